//! What a job's options and signature must be, taken together.

use quote::ToTokens;
use syn::{Error, FnArg, GenericParam, ReturnType, Type, TypeParamBound};

use super::parse::{Job, Schedule, is_schedule, is_trigger};
use crate::async_task::borrows;
use crate::errors::Errors;
use crate::registration::Receiver;
use crate::types;

/// The options that belong to the job, not to one of its schedules.
const SHARED: [&str; 6] = ["name", "overlap", "executor", "timeout", "retry", "cluster"];

pub(super) fn options(job: &Job<'_>, errors: &mut Errors) {
    for one in &job.schedules {
        schedule(one, errors);
    }
    for name in SHARED {
        let mut settings = job.settings(name);
        let Some(first) = settings.next() else {
            continue;
        };
        for other in settings.filter(|other| other.values != first.values) {
            let problem = format!(
                "the schedules of a function share one job, so they share its `{name}`; give it once"
            );
            errors.at(&other.entry, problem);
        }
    }
    if let Some(cluster) = job
        .settings("cluster")
        .find(|cluster| !cluster.values.is_empty())
        && job.settings("name").next().is_none()
    {
        errors.at(
            &cluster.entry,
            "`cluster` needs `name = \"..\"`, which is the job's key in the store and must outlive a renamed function",
        );
    }
}

fn schedule(schedule: &Schedule, errors: &mut Errors) {
    let entries = || schedule.settings.iter().map(|setting| &setting.entry);
    if !entries().any(is_schedule) {
        let problem = "`#[scheduled]` needs `cron`, `fixed_rate`, `fixed_delay` or `initial_delay`; \
                       write it like `#[scheduled(fixed_rate = \"5s\")]`";
        errors.check::<()>(Err(Error::new(schedule.span, problem)));
        return;
    }
    let mut triggers = entries().filter(|entry| is_trigger(entry));
    let first = triggers
        .next()
        .map_or("initial_delay", |entry| entry.spec.name);
    for other in triggers {
        let name = other.spec.name;
        errors.at(other, format!("`{first}` and `{name}` are two schedules; keep one, or give each its own `#[scheduled]`"));
    }
}

pub(super) fn signature(job: &Job<'_>, errors: &mut Errors) {
    let sig = &job.function.sig;
    if job.block.is_none() && (sig.receiver().is_some() || job.function.body.is_none()) {
        return errors.at(
            &sig.ident,
            "a scheduled method needs `#[component]` on its `impl` block, and an instance given to `.manage(..)`",
        );
    }
    if job.block.is_none() && types::mentions(sig.to_token_stream(), &["Self"]) {
        return errors.at(
            &sig.ident,
            "a scheduled associated function needs `#[component]` on its `impl` block",
        );
    }
    let generics = job.block.iter().flat_map(|block| &block.generics.params);
    if let Some(parameter) = generics
        .chain(
            sig.generics
                .params
                .iter()
                .filter(|it| !matches!(it, GenericParam::Lifetime(_))),
        )
        .next()
    {
        return errors.at(parameter, "a job cannot be generic, because nobody calls it to choose the types; use concrete ones");
    }
    if let syn::Safety::Unsafe(keyword) = &sig.safety {
        errors.at(keyword, "a job cannot be `unsafe`, because the scheduler upholds no condition; use an `unsafe` block inside");
    }
    if let ReturnType::Type(_, output) = &sig.output {
        if matches!(types::peel(output), Type::Never(_)) {
            errors.at(output, "a run must end, or the shutdown waits for it; remove the `-> !`, and leave any loop when `async_core::is_shutting_down()`");
        } else if let Some(borrow) = borrows::find(output).filter(|_| !is_future(output)) {
            let fix = borrow.instead;
            errors.at(
                borrow.tokens,
                format!("a job's result outlives its run, so it cannot borrow; write {fix}"),
            );
        }
    }
    for input in &sig.inputs {
        match input {
            FnArg::Receiver(receiver) if Receiver::of(receiver).is_none() => errors.at(
                receiver,
                "a job runs on the shared, managed instance; take `&self` or `self: &Arc<Self>`, and keep what changes in a `Mutex` or an atomic",
            ),
            FnArg::Typed(input) if matches!(types::peel(&input.ty), Type::ImplTrait(_)) => errors.at(
                &input.ty,
                "a job cannot be generic; take `Inject<dyn Trait>`, and give the value to `.manage_arc(..)`",
            ),
            _ => {}
        }
    }
}

/// Whether a type is written as a future, as `#[async_trait]` writes one. The generated code
/// refuses any other that turns out to be one.
pub(super) fn is_future(ty: &Type) -> bool {
    let names_future = |text: String| text.ends_with("Future");
    match types::peel(ty) {
        Type::ImplTrait(opaque) => opaque.bounds.iter().any(|bound| {
            matches!(bound, TypeParamBound::Trait(it)
                if it.path.segments.last().is_some_and(|last| names_future(last.ident.to_string())))
        }),
        ty if types::is_named(ty, "Pin") => types::display(ty).contains("Future"),
        ty => types::last_segment(ty).is_some_and(|last| names_future(last.ident.to_string())),
    }
}
