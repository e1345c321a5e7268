//! Reads all of a function's `#[scheduled]` attributes.

use async_calendar::job::Key;
use proc_macro2::{Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Attribute, Expr, ItemImpl, Path, Result};

use crate::errors::Errors;
use crate::function::{Function, ends_in};
use crate::options::{self, Entry, Spec};
use crate::registration::{self, Raw};
use crate::run_options::{EXECUTOR, RETRY, Retry, TIMEOUT, checked};
use crate::runtime::{CRATE, Runtime};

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

/// Takes the options out of each `#[scheduled]` among `attrs`.
pub(super) fn consume(attrs: &mut [Attribute]) -> Vec<Raw> {
    registration::consume(attrs, |path, options| {
        ends_in(path, "scheduled") || is_renamed(path, options)
    })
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
    /// The `when` of its `retry`.
    pub(super) when: Option<Expr>,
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
            when: None,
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
            None if entry.spec.name == RETRY.name => {
                let retry = Retry::parse(entry, checked, errors)?;
                if let Some(when) = retry.when {
                    let text = |when: &Expr| when.to_token_stream().to_string();
                    if self
                        .when
                        .as_ref()
                        .is_some_and(|first| text(first) != text(&when))
                    {
                        errors.at(&when, "the schedules of a function share one job, so they share its `when`; give it once");
                    }
                    self.when = Some(when);
                }
                retry.texts
            }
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
