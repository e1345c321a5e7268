//! Reads all of a function's `#[scheduled]` attributes.

use async_calendar::{Cron, Misfire, Overlap, Zone};
use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{format_ident, quote};
use syn::spanned::Spanned;
use syn::{Attribute, ItemImpl, Meta, Path, Result, parse_quote};

use crate::errors::Errors;
use crate::function::Function;
use crate::options::{self, Entry, Spec};
use crate::run_options::{self, EXECUTOR, RETRY, TIMEOUT};
use crate::runtime::{CRATE, Runtime};
use crate::text::{self, Sense};

const OPTIONS: &[Spec] = &[
    Spec::new("cron", r#"cron = "0 0 9 * * MON-FRI""#),
    Spec::new("zone", r#"zone = "Asia/Shanghai""#).in_spring(&["timezone"]),
    Spec::new("fixed_rate", r#"fixed_rate = "5s""#).in_spring(&["fixedRateString"]),
    Spec::new("fixed_delay", r#"fixed_delay = "5s""#).in_spring(&["fixedDelayString"]),
    Spec::new("initial_delay", r#"initial_delay = "5s""#).in_spring(&["initialDelayString"]),
    Spec::new("name", r#"name = "daily_report""#),
    Spec::new("overlap", r#"overlap = "skip""#),
    Spec::new("misfire", r#"misfire = "skip""#),
    Spec::new("jitter", r#"jitter = "30s""#),
    Spec::new("cluster", "cluster"),
    EXECUTOR,
    TIMEOUT,
    RETRY,
    CRATE,
];

/// An attribute has one of these at most.
pub(super) const TRIGGERS: [&str; 3] = ["cron", "fixed_rate", "fixed_delay"];

/// Replaces the options of an attribute that has been read. The attribute stays, and does nothing,
/// so that the user's import of it is still used.
const CONSUMED: &str = "__consumed";

/// An attribute whose options have not been read.
pub(super) struct Raw {
    span: Span,
    options: TokenStream,
    conditions: Vec<TokenStream>,
}

impl Raw {
    pub(super) fn new(span: Span, options: TokenStream) -> Self {
        Self {
            span,
            options,
            conditions: Vec::new(),
        }
    }
}

pub(super) fn is_consumed(options: &TokenStream) -> bool {
    matches!(options.clone().into_iter().next(), Some(TokenTree::Ident(word)) if word == CONSUMED)
}

/// Takes the options out of each `#[scheduled]` among `attrs`.
pub(super) fn consume(attrs: &mut [Attribute]) -> Vec<Raw> {
    let metas = attrs.iter_mut().map(|attr| &mut attr.meta);
    metas.flat_map(take).collect()
}

fn take(meta: &mut Meta) -> Vec<Raw> {
    let options = match meta {
        Meta::List(list) if list.path.is_ident("cfg_attr") => {
            return take_conditional(&mut list.tokens);
        }
        Meta::List(list) => list.tokens.clone(),
        _ => TokenStream::new(),
    };
    let path = meta.path();
    let is_named = (path.segments.last()).is_some_and(|last| last.ident == "scheduled");
    if is_consumed(&options) || !(is_named || is_renamed(path, &options)) {
        return Vec::new();
    }
    let (span, marker) = (path.span(), format_ident!("{CONSUMED}"));
    *meta = parse_quote!(#path(#marker));
    vec![Raw::new(span, options)]
}

/// The compiler leaves a method's `cfg_attr` unresolved while the block's attribute runs.
fn take_conditional(arguments: &mut TokenStream) -> Vec<Raw> {
    let parts = options::split_at_commas(arguments.clone());
    let mut parts = Vec::from_iter(parts.into_iter().map(TokenStream::from_iter));
    let [condition, attributes @ ..] = &mut parts[..] else {
        return Vec::new();
    };
    let mut taken = Vec::new();
    for attribute in attributes {
        if let Ok(mut meta) = syn::parse2(attribute.clone()) {
            taken.extend(take(&mut meta));
            *attribute = quote!(#meta);
        }
    }
    for raw in &mut taken {
        raw.conditions.push(condition.clone());
    }
    *arguments = quote!(#(#parts),*);
    taken
}

/// A macro cannot see imports, so `use scheduled as every` is known by its options.
fn is_renamed(path: &Path, options: &TokenStream) -> bool {
    let mut errors = Errors::default();
    let entries = options::parse(options.clone(), OPTIONS, &mut errors);
    let schedules = |entry: &Entry| matches!(entry.key, TokenTree::Ident(_)) && is_schedule(entry);
    path.get_ident().is_some() && errors.is_empty() && entries.iter().any(schedules)
}

pub(super) fn is_schedule(entry: &Entry) -> bool {
    TRIGGERS.contains(&entry.spec.name) || entry.spec.name == "initial_delay"
}

/// One option, checked.
pub(super) struct Setting {
    pub(super) entry: Entry,
    /// The variants of the runtime's `Key`, each with the text that the runtime reads.
    pub(super) values: Vec<(&'static str, String)>,
}

pub(super) struct Schedule {
    pub(super) span: Span,
    /// The predicates of each `cfg_attr` around it.
    pub(super) conditions: Vec<TokenStream>,
    pub(super) settings: Vec<Setting>,
}

pub(super) struct Job<'a> {
    pub(super) schedules: Vec<Schedule>,
    own_runtime: Option<Runtime>,
    outer_runtime: &'a Runtime,
    pub(super) function: &'a Function,
    /// The `#[component]` around it.
    pub(super) block: Option<&'a ItemImpl>,
}

impl<'a> Job<'a> {
    pub(super) fn parse(
        attributes: Vec<Raw>,
        function: &'a Function,
        block: Option<&'a ItemImpl>,
        outer_runtime: &'a Runtime,
        errors: &mut Errors,
    ) -> Self {
        let mut job = Self {
            schedules: Vec::new(),
            own_runtime: None,
            outer_runtime,
            function,
            block,
        };
        for Raw {
            span,
            options,
            conditions,
        } in attributes
        {
            let mut settings = Vec::new();
            for entry in options::parse(options, OPTIONS, errors) {
                let values = job.read(&entry, errors);
                settings.extend(errors.check(values).map(|values| Setting { entry, values }));
            }
            job.schedules.push(Schedule {
                span,
                conditions,
                settings,
            });
        }
        job
    }

    fn read(&mut self, entry: &Entry, errors: &mut Errors) -> Result<Vec<(&'static str, String)>> {
        let value = match entry.spec.name {
            "cron" => ("Cron", text::parsed::<Cron>(entry, Sense::Trigger)?),
            "zone" => ("Zone", text::parsed::<Zone>(entry, Sense::Any)?),
            "fixed_rate" => ("FixedRate", text::duration(entry, Sense::Period)?),
            "fixed_delay" => ("FixedDelay", text::duration(entry, Sense::Period)?),
            "initial_delay" => ("InitialDelay", text::duration(entry, Sense::Trigger)?),
            "name" => ("Name", text::name(entry)?),
            "overlap" => ("Overlap", text::parsed::<Overlap>(entry, Sense::Any)?),
            "misfire" => ("Misfire", text::parsed::<Misfire>(entry, Sense::Any)?),
            "jitter" => ("Jitter", text::duration(entry, Sense::Any)?),
            "executor" => ("Executor", text::name(entry)?),
            "timeout" => ("Timeout", text::duration(entry, Sense::Limit)?),
            "cluster" => {
                return Ok(Vec::from_iter(
                    entry.flag()?.then(|| ("Cluster", String::new())),
                ));
            }
            "retry" => return retry(entry, errors),
            _ => {
                self.own_runtime = Some(Runtime::parse(entry)?);
                return Ok(Vec::new());
            }
        };
        Ok(vec![value])
    }

    pub(super) fn runtime(&self) -> &Runtime {
        self.own_runtime.as_ref().unwrap_or(self.outer_runtime)
    }

    /// Each time that an option is given, in any of the attributes.
    pub(super) fn settings(&self, name: &str) -> impl Iterator<Item = &Setting> {
        let all = self
            .schedules
            .iter()
            .flat_map(|schedule| &schedule.settings);
        all.filter(move |setting| setting.entry.spec.name == name)
    }
}

/// As for `#[async_task]`, but `backoff` may hold a placeholder.
fn retry(entry: &Entry, errors: &mut Errors) -> Result<Vec<(&'static str, String)>> {
    const BACKOFF: &[Spec] = &[Spec::new("backoff", r#"backoff = "1s""#)];

    let mut written = options::split_at_commas(entry.list()?);
    let is_backoff =
        |run: &Vec<TokenTree>| matches!(&run[0], TokenTree::Ident(key) if key == "backoff");
    let backoff = written
        .iter()
        .position(is_backoff)
        .map(|at| written.remove(at));
    let backoff = options::parse(backoff.into_iter().flatten().collect(), BACKOFF, errors);
    let rest = options::parse(quote!(retry(#(#(#written)*),*)), OPTIONS, errors);
    let Some(retry) = rest
        .first()
        .and_then(|rest| run_options::retry(rest, errors))
    else {
        return Ok(Vec::new());
    };
    let backoff = match backoff.first() {
        Some(backoff) => text::duration(backoff, Sense::Any)?,
        None => text::exact(retry.backoff),
    };
    Ok(vec![
        ("Attempts", retry.attempts.to_string()),
        ("Backoff", backoff),
    ])
}
