//! Reads all of a function's `#[scheduled]` attributes.

use async_calendar::job::{DEFAULT_ATTEMPTS, DEFAULT_BACKOFF, Key, Options};
use async_calendar::{display_duration, parse_duration};
use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{format_ident, quote};
use syn::spanned::Spanned;
use syn::{Attribute, Error, ItemImpl, Meta, Path, Result, parse_quote};

use crate::errors::Errors;
use crate::function::Function;
use crate::options::{self, Entry, Spec};
use crate::run_options::{EXECUTOR, RETRY, RETRY_OPTIONS, TIMEOUT};
use crate::runtime::{CRATE, Runtime};
use crate::{text, value};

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
    options::is_led_by(options, CONSUMED)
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
    is_trigger(entry) || entry.spec.name == "initial_delay"
}

pub(super) fn is_trigger(entry: &Entry) -> bool {
    Key::named(entry.spec.name).is_some_and(Key::is_trigger)
}

/// One option, checked.
pub(super) struct Setting {
    pub(super) entry: Entry,
    /// Each key with the text that the runtime reads.
    pub(super) values: Vec<(Key, String)>,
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

    fn read(&mut self, entry: &Entry, errors: &mut Errors) -> Result<Vec<(Key, String)>> {
        Ok(match Key::named(entry.spec.name) {
            Some(key @ Key::Cluster) => Vec::from_iter(entry.flag()?.then(|| (key, "true".into()))),
            Some(key) => vec![(key, checked(key, entry)?)],
            None if entry.spec.name == RETRY.name => retry(entry, errors)?,
            None => {
                self.own_runtime = Some(Runtime::parse(entry)?);
                Vec::new()
            }
        })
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

/// The text of an option, checked as start-up will check it.
fn checked(key: Key, entry: &Entry) -> Result<String> {
    use Key::{Attempts, Backoff, FixedDelay, FixedRate, InitialDelay, Jitter, Timeout};
    let check = |text: &str| Options::default().set(key, text);
    let is_duration = [
        FixedRate,
        FixedDelay,
        InitialDelay,
        Jitter,
        Timeout,
        Backoff,
    ]
    .contains(&key);
    let text = match value::string(entry) {
        _ if key == Attempts => value::integer(entry)?.to_string(),
        Err(_) if is_duration => display_duration(value::duration(entry)?).to_string(),
        _ => {
            return text::checked(entry, |text, is_default| {
                // Here milliseconds go without quotes, so a quoted number has lost its unit.
                if is_duration && !is_default && text.parse::<f64>().is_ok() {
                    parse_duration(text)?;
                }
                check(text)
            });
        }
    };
    let written = entry.value()?;
    check(&text).map_err(|error| Error::new_spanned(written, error))?;
    Ok(text)
}

fn retry(entry: &Entry, errors: &mut Errors) -> Result<Vec<(Key, String)>> {
    let given = options::parse(entry.list()?, RETRY_OPTIONS, errors);
    let mut values = vec![
        (Key::Attempts, DEFAULT_ATTEMPTS.to_string()),
        (Key::Backoff, display_duration(DEFAULT_BACKOFF).to_string()),
    ];
    for (key, text) in &mut values {
        let entry = given.iter().find(|entry| entry.spec.name == key.name());
        if let Some(written) = entry.and_then(|entry| errors.check(checked(*key, entry))) {
            *text = written;
        }
    }
    Ok(values)
}
