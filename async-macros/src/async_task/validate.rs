//! Finds what keeps a function from being a task, and the options that do not fit it.

use async_calendar::words;
use proc_macro2::Ident;
use quote::ToTokens;
use syn::{Expr, FnArg, Meta, Receiver, Safety, Type};

use super::parse::Task;
use super::{borrows, durable, inputs, order};
use crate::errors::Errors;
use crate::function::is_inject;
use crate::types;

const OUTLIVES: &str = "a task outlives its call";

/// The mistakes that leave no way to submit the body.
pub(super) fn signature(task: &Task) -> Errors {
    let sig = &task.function.sig;
    let mut errors = Errors::default();
    let or_skip = if task.options.inherited {
        "\nto keep this method as it is, put `#[async_task(skip)]` on it"
    } else {
        ""
    };
    let mut refuse =
        |tokens: &dyn ToTokens, message: &str| errors.at(tokens, format!("{message}{or_skip}"));

    // The rest of such a signature is not the user's.
    if task.function.is_from_async_trait() {
        let name = &sig.ident;
        let message = format!(
            "`#[async_trait]` makes this method return a future, and nothing would run it; declare \
             `fn {name}(self: Arc<Self>, ..) -> TaskHandle<..>;` in the trait, and remove `#[async_trait]`"
        );
        refuse(name, &message);
        return errors;
    }
    if let Some(token) = &sig.constness {
        refuse(
            token,
            "a task runs on an executor, never at compile time; remove `const`",
        );
    }
    if let Safety::Unsafe(token) = &sig.safety {
        refuse(
            token,
            &format!(
                "{OUTLIVES}, and so what the caller promised; remove `unsafe`, and use an `unsafe` block in the body"
            ),
        );
    }
    if let Some(abi) = &sig.abi {
        refuse(
            abi,
            "foreign code cannot use a `TaskHandle`; remove `extern`, and call this task from an `extern` function",
        );
    }
    if task.function.body.is_none() {
        let output = types::display(&task.output);
        let name = &sig.ident;
        refuse(
            name,
            &format!(
                "`#[async_task]` goes on the method in the trait's `impl`; here, declare \
             `fn {name}(self: Arc<Self>, ..) -> TaskHandle<{output}>;` without it"
            ),
        );
    }

    let mut borrows_input = false;
    for input in &sig.inputs {
        match input {
            FnArg::Receiver(receiver) => {
                let Some(message) = receiver_mistake(receiver) else {
                    continue;
                };
                refuse(receiver, &message);
            }
            FnArg::Typed(argument) if argument.attrs.iter().any(is_inject) => {
                let ty = types::peel(&argument.ty);
                if let Type::Reference(reference) = ty {
                    let target = types::display(&reference.elem);
                    let is_inject = types::is_named(&reference.elem, "Inject");
                    let fix = if is_inject {
                        target
                    } else {
                        format!("Inject<{target}>")
                    };
                    refuse(
                        ty,
                        &format!("the app gives its values as `Inject<T>`; write `{fix}`"),
                    );
                } else if types::mentions(ty.to_token_stream(), &["impl"]) {
                    refuse(
                        ty,
                        "the app finds a value by its type; write `Inject<dyn Trait>`, and give the value to `.manage_arc(..)`",
                    );
                }
                continue;
            }
            FnArg::Typed(argument) => {
                let Some(borrow) = borrows::find(&argument.ty) else {
                    continue;
                };
                refuse(
                    &borrow.tokens,
                    &format!(
                        "{OUTLIVES}, so it cannot borrow an argument; write {}",
                        borrow.instead
                    ),
                );
            }
        }
        borrows_input = true;
    }
    // A result that borrows from a borrowed input is the same mistake.
    if !borrows_input && let Some(borrow) = borrows::find(&task.output) {
        refuse(
            &borrow.tokens,
            &format!(
                "a result outlives its task, so it cannot borrow; write {}",
                borrow.instead
            ),
        );
    }
    if let Some(error) = boxed_error(&task.output) {
        let name = types::display(error);
        let message = format!("a task's result crosses threads; write `Box<{name} + Send + Sync>`");
        refuse(error, &message);
    }
    if errors.is_empty() && task.options.durable.is_some() {
        durable::check(task, &mut errors);
    }
    errors
}

/// The `dyn Error` in `Result<T, Box<dyn Error>>`. The compiler finds the rest of what is not `Send`.
fn boxed_error(ty: &Type) -> Option<&Type> {
    let (name, inner) = types::last_argument(ty)?;
    match types::display(inner).as_str() {
        "dyn Error" | "dyn error::Error" | "dyn std::error::Error" if name == "Box" => Some(inner),
        _ => boxed_error(inner).filter(|_| name == "Result"),
    }
}

fn receiver_mistake(receiver: &Receiver) -> Option<String> {
    let ty = inputs::type_of(receiver);
    borrows::find(&ty)?;
    match ty {
        Type::Reference(reference) if reference.mutability.is_some() => Some(format!(
            "{OUTLIVES}, so it cannot take `&mut self`; write `&self`, and keep what changes in a `Mutex` or an atomic"
        )),
        Type::Reference(reference)
            if ["Self", "Arc"]
                .iter()
                .any(|name| types::is_named(&reference.elem, name)) =>
        {
            None
        }
        _ => Some(format!(
            "{OUTLIVES}, so it cannot borrow this receiver; write `&self`, `self: Arc<Self>` or `self`"
        )),
    }
}

/// Removes the options that do not fit the function. That is a mistake only in its own attribute:
/// an `impl` block's options apply to the methods that they fit.
pub(super) fn options(task: &mut Task, errors: &mut Errors) {
    for attr in task.inputs.iter().filter_map(|input| input.inject.as_ref()) {
        match &attr.meta {
            Meta::Path(_) => {}
            Meta::List(list) if list.tokens.to_string() == "generic" => {}
            _ => errors.at(
                attr,
                "the app finds a value by its type alone; write `#[inject]`",
            ),
        }
    }
    let errors = if task.options.inherited {
        &mut Errors::default()
    } else {
        errors
    };

    let returns_nothing = types::is_unit(&task.output);
    if let Some(retry) = task
        .options
        .retry
        .take_if(|it| returns_nothing && it.needs_result())
    {
        errors.at(retry.key, "only a returned `Err` is retried, and this function returns nothing; return a `Result`, or remove `retry`");
    }

    for name in std::mem::take(&mut task.options.args) {
        match task.input(&name) {
            Some(input) if input.inject.is_some() => errors.at(&name, not_passed(&name)),
            Some(_) => task.options.args.push(name),
            None => errors.at(&name, no_such_argument(task, &name)),
        }
    }
    if let Some(key) = task.options.ordered_by.take() {
        match key_mistake(task, &key) {
            Some(message) => errors.at(key, message),
            None => task.options.ordered_by = Some(key),
        }
    }
}

fn not_passed(name: &Ident) -> String {
    format!(
        "`{name}` is injected when the task runs, so the call does not have it; name an argument that the caller gives"
    )
}

fn key_mistake(task: &Task, key: &Expr) -> Option<String> {
    let (injected, passed): (Vec<_>, Vec<_>) =
        task.inputs.iter().partition(|input| input.inject.is_some());
    if let Some(name) = injected
        .iter()
        .flat_map(|input| input.bindings())
        .find(|name| order::reads(key, name))
    {
        return Some(not_passed(&name));
    }
    if passed.iter().any(|input| order::reads_input(key, input)) {
        return None;
    }
    let names = Vec::from_iter(
        passed
            .iter()
            .flat_map(|input| input.bindings())
            .map(|name| name.to_string()),
    );
    let fix = match words::closest(&order::first_word(key), names.iter().map(String::as_str)) {
        Some(meant) if matches!(key, Expr::Lit(_)) => {
            format!("write `ordered_by = {meant}`, without quotes")
        }
        Some(meant) => format!("did you mean `{meant}`?"),
        None if names.is_empty() => {
            "to run all its calls one at a time, give it an executor with `core_size = 1`"
                .to_owned()
        }
        None => format!("choose from `{}`", names.join("`, `")),
    };
    Some(format!(
        "`ordered_by` names no argument of `{}`; {fix}",
        task.function.sig.ident
    ))
}

fn no_such_argument(task: &Task, name: &Ident) -> String {
    let names = Vec::from_iter(
        task.inputs
            .iter()
            .filter_map(|input| Some(input.name.as_ref()?.to_string())),
    );
    let fix = match words::closest(&name.to_string(), names.iter().map(String::as_str)) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None if names.len() < task.inputs.len() => {
            "to report a pattern, give the whole argument a name".to_owned()
        }
        None if names.is_empty() => "remove `args`".to_owned(),
        None => format!("choose from `{}`", names.join("`, `")),
    };
    format!(
        "`{}` has no argument `{name}`; {fix}",
        task.function.sig.ident
    )
}
