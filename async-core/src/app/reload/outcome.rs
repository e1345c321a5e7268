//! What a reload changed, or why it changed nothing.

use std::fmt;
use std::time::Duration;

use async_calendar::display_duration;

use crate::app::bindings::Bound;
use crate::log::one_line;
use crate::{Config, ExecutorSettings, JobStatus, Problem, StartError};

/// What [`App::reload`](crate::App::reload) changed. It displays as one line.
#[derive(Clone, Debug)]
pub struct Reloaded {
    config: Config,
    changes: Vec<String>,
}

impl Reloaded {
    /// Each change in words, such as ``executor `mail`: core_size 2 -> 4``.
    pub fn changes(&self) -> &[String] {
        &self.changes
    }

    /// Whether every executor, task and job is as it was.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    /// The configuration as it was just read, for the application's own tables.
    pub fn config(&self) -> &Config {
        &self.config
    }

    pub(super) fn new(config: Config) -> Self {
        let changes = Vec::new();
        Self { config, changes }
    }

    pub(super) fn note_executor(
        &mut self,
        name: &str,
        old: &ExecutorSettings,
        new: &ExecutorSettings,
    ) {
        self.note(
            &format!("executor `{name}`"),
            live_keys(old),
            live_keys(new),
        );
    }

    pub(super) fn note_task(&mut self, old: &Bound, new: &Bound) {
        let keys = |it: &Bound| {
            [
                ("executor", it.executor.clone()),
                ("timeout", limit(it.timeout)),
                ("retry", or_none(it.retry)),
            ]
        };
        self.note(&format!("task `{}`", new.task.name()), keys(old), keys(new));
    }

    fn note<const N: usize>(
        &mut self,
        subject: &str,
        old: [(&str, String); N],
        new: [(&str, String); N],
    ) {
        for ((key, old), (_, new)) in old.into_iter().zip(new) {
            if old != new {
                self.changes
                    .push(format!("{subject}: {key} {old} -> {new}"));
            }
        }
    }

    pub(super) fn note_job(&mut self, job: &JobStatus) {
        let state = match job.enabled {
            true => job.schedules_in_words(),
            false => "disabled".to_owned(),
        };
        self.changes.push(format!("job `{}`: {state}", job.name));
    }

    pub(super) fn note_shutdown_timeout(&mut self, old: Option<Duration>, new: Option<Duration>) {
        self.note(
            "shutdown",
            [("timeout", limit(old))],
            [("timeout", limit(new))],
        );
    }
}

fn or_none(value: Option<impl ToString>) -> String {
    value.map_or("none".into(), |value| value.to_string())
}

fn limit(limit: Option<Duration>) -> String {
    or_none(limit.map(display_duration))
}

fn live_keys(settings: &ExecutorSettings) -> [(&'static str, String); 10] {
    macro_rules! shown {
        ($key:ident $(, $show:ident)?) => {
            (stringify!($key), $($show)?(settings.$key.clone()).to_string())
        };
    }
    [
        shown!(core_size),
        shown!(max_size),
        shown!(growth),
        shown!(queue_capacity),
        shown!(keep_alive, display_duration),
        shown!(allow_core_thread_timeout),
        shown!(rejection),
        shown!(rate_limit, or_none),
        shown!(queue_timeout, limit),
        shown!(wait_for_tasks_on_shutdown),
    ]
}

impl fmt::Display for Reloaded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the configuration was reloaded: ")?;
        match self.is_empty() {
            true => f.write_str("nothing changed"),
            false => f.write_str(&one_line(&self.changes.join("; "))),
        }
    }
}

/// Why a reload changed nothing. `Debug` prints as `Display`.
#[derive(Clone)]
pub struct ReloadError(pub(super) StartError);

impl ReloadError {
    /// The problems, in the order of their files and lines. There is at least one.
    pub fn problems(&self) -> &[Problem] {
        self.0.problems()
    }
}

impl fmt::Display for ReloadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the configuration was not reloaded, and nothing has changed:")?;
        (self.problems().iter()).try_for_each(|problem| write!(f, "\n  - {problem}"))
    }
}

impl fmt::Debug for ReloadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for ReloadError {}
