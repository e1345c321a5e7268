//! Lays `[jobs.NAME]` over a function's attributes, and fills in their placeholders.

use std::fmt::Display;
use std::time::Duration;

use async_calendar::{DISABLED, ParseError, Template, parse_duration};

use super::declared::{Declared, Key, Written, option};
use super::rules::Cadence;
use super::wanted::{Draft, Options, Wanted};
use crate::config::{Config, JobSettings, Problem, Problems, Switch};
use crate::executor::DEFAULT;
use crate::task::{Retry, TaskFn};

/// An option that the table overrides is not read, so its placeholder needs no value.
pub(super) struct Resolver<'a> {
    pub(super) declared: &'a Declared,
    pub(super) config: &'a Config,
    pub(super) problems: &'a mut Problems,
}

impl Resolver<'_> {
    pub(super) fn name(&mut self) -> String {
        self.shared(Key::Name, not_blank)
            .unwrap_or_else(|| self.declared.function.to_owned())
    }

    /// `task` is the function's `#[async_task]`, if it has one.
    pub(super) fn wanted(
        &mut self,
        name: &str,
        table: &JobSettings,
        task: Option<&TaskFn>,
    ) -> Wanted {
        let written = Options {
            executor: (table.common.executor.clone())
                .or_else(|| self.shared(Key::Executor, not_blank)),
            timeout: table
                .common
                .timeout
                .or_else(|| self.shared(Key::Timeout, duration)),
            retry: table.common.retry.or_else(|| self.retry()),
            overlap: table
                .common
                .overlap
                .or_else(|| self.shared(Key::Overlap, str::parse)),
            cluster: (table.cluster).unwrap_or(self.declared.shared(Key::Cluster).is_some()),
        };
        let stacked = task.map(|task| Options {
            executor: Some(self.executor_of(task)),
            timeout: task.time_limit(),
            retry: task.retry_policy(),
            ..Options::default()
        });
        let wanted = Wanted {
            drafts: self.drafts(name, table),
            options: written.over(&stacked.unwrap_or_default()),
        };
        if let Some(fault) = wanted.fault() {
            self.problems
                .push(Problem::at(&self.declared.place(), fault));
        }
        wanted
    }

    /// The check of every `#[async_task]` reports a placeholder that has no value.
    fn executor_of(&self, task: &TaskFn) -> String {
        let value = |key: &str| Some(self.config.text(key)?.0);
        let name = Template::parse(task.executor()).and_then(|name| name.resolve(value));
        name.unwrap_or_else(|_| DEFAULT.to_owned())
    }

    fn retry(&mut self) -> Option<Retry> {
        let attempts = self.shared(Key::Attempts, str::parse)?;
        Some(Retry::new(attempts, self.shared(Key::Backoff, duration)?))
    }

    fn drafts(&mut self, name: &str, table: &JobSettings) -> Vec<Draft> {
        if table.common.enabled == Some(false) {
            return Vec::new();
        }
        let attributes = self.declared.attributes;
        let triggers = [
            table.cron.clone().map(|cron| on(cron).map(Cadence::Cron)),
            table.fixed_rate.map(|period| on(period).map(Cadence::Rate)),
            table.fixed_delay.map(|gap| on(gap).map(Cadence::Delay)),
        ];
        if triggers.iter().all(Option::is_none) {
            let draft = |&written| {
                let cadence = self.cadence(written)?;
                self.draft(cadence, &[written], table)
            };
            return attributes.iter().filter_map(draft).collect();
        }
        // The table's trigger replaces all those of the attributes.
        let mut triggers = triggers.into_iter().flatten().flatten();
        let cadence = triggers.next();
        if triggers.next().is_some() {
            let message =
                format!("job `{name}` has more than one of `cron`, `fixed_rate` and `fixed_delay`");
            let problem = Problem::new(self.config.place(&["jobs", name]), message);
            self.problems
                .push(problem.fix("keep one; \"-\" switches off one that a lower layer sets"));
        }
        Vec::from_iter(cadence.and_then(|cadence| self.draft(cadence, attributes, table)))
    }

    /// `None` if the schedule is switched off, or cannot be read.
    fn cadence(&mut self, written: Written) -> Option<Cadence> {
        if let Some(text) = option(written, Key::Cron) {
            self.read(Key::Cron, text, switch(str::parse))?
                .map(Cadence::Cron)
        } else if let Some(text) = option(written, Key::FixedRate) {
            self.read(Key::FixedRate, text, switch(duration))?
                .map(Cadence::Rate)
        } else if let Some(text) = option(written, Key::FixedDelay) {
            self.read(Key::FixedDelay, text, switch(duration))?
                .map(Cadence::Delay)
        } else {
            Some(Cadence::Once)
        }
    }

    /// Takes each option from the table, else from the first of `attributes` that has it.
    fn draft(
        &mut self,
        cadence: Cadence,
        attributes: &[Written],
        table: &JobSettings,
    ) -> Option<Draft> {
        let text = |key| attributes.iter().find_map(|written| option(written, key));
        let initial_delay = match (table.initial_delay, text(Key::InitialDelay)) {
            (None, Some(text)) => Some(self.read(Key::InitialDelay, text, switch(duration))??),
            (delay, _) => delay,
        };
        Some(Draft {
            cadence,
            initial_delay,
            zone: (table.common.zone)
                .or_else(|| self.read(Key::Zone, text(Key::Zone)?, str::parse)),
            jitter: (table.common.jitter)
                .or_else(|| self.read(Key::Jitter, text(Key::Jitter)?, duration)),
            misfire: (table.common.misfire)
                .or_else(|| self.read(Key::Misfire, text(Key::Misfire)?, str::parse)),
        })
    }

    fn shared<T, E: Display>(
        &mut self,
        key: Key,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Option<T> {
        self.read(key, self.declared.shared(key)?, parse)
    }

    /// `None` after a problem.
    fn read<T, E: Display>(
        &mut self,
        key: Key,
        text: &str,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Option<T> {
        let mut source = String::new();
        let filled = Template::parse(text).and_then(|template| {
            template.resolve(|key| {
                let (value, place) = self.config.text(key)?;
                source = format!(", set by {place}");
                Some(value)
            })
        });
        let error = match filled.map(|filled| parse(filled.trim())) {
            Ok(Ok(value)) => return Some(value),
            Ok(Err(error)) => error.to_string(),
            // The key may well be in the layer that could not be read.
            Err(_) if !self.config.is_whole() => return None,
            Err(error) => error.to_string(),
        };
        let message = format!("`{} = {text:?}`{source}: {error}", key.name());
        self.problems
            .push(Problem::at(&self.declared.place(), message));
        None
    }
}

fn on<T>(switch: Switch<T>) -> Option<T> {
    match switch {
        Switch::On(value) => Some(value),
        Switch::Off => None,
    }
}

/// Reads `"-"` as `None`.
fn switch<T>(
    parse: impl FnOnce(&str) -> Result<T, ParseError>,
) -> impl FnOnce(&str) -> Result<Option<T>, ParseError> {
    move |text| (text != DISABLED).then(|| parse(text)).transpose()
}

/// A bare integer is milliseconds, as it is in the attribute and in `[jobs.NAME]`.
fn duration(text: &str) -> Result<Duration, ParseError> {
    match text.parse::<u64>() {
        Ok(millis) => parse_duration(&format!("{millis}ms")),
        Err(_) => parse_duration(text),
    }
}

fn not_blank(text: &str) -> Result<String, &'static str> {
    (!text.is_empty())
        .then(|| text.to_owned())
        .ok_or("it is empty")
}
