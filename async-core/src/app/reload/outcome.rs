//! What a reload changed, or why it changed nothing.

use std::fmt;
use std::time::Duration;

use async_calendar::display_duration;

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

    /// Whether every executor and job is as it was.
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
        for ((key, old), (_, new)) in live_keys(old).into_iter().zip(live_keys(new)) {
            if old != new {
                let change = format!("executor `{name}`: {key} {old} -> {new}");
                self.changes.push(change);
            }
        }
    }

    pub(super) fn note_job(&mut self, job: &JobStatus) {
        let state = match job.zone {
            _ if !job.enabled => "disabled".to_owned(),
            Some(zone) => format!("{} in {zone}", job.schedule),
            None => job.schedule.clone(),
        };
        self.changes.push(format!("job `{}`: {state}", job.name));
    }

    pub(super) fn note_shutdown_timeout(&mut self, old: Option<Duration>, new: Option<Duration>) {
        if old != new {
            let show = |limit| display_duration(limit).to_string();
            let [old, new] = [old, new].map(|limit| limit.map_or("none".into(), show));
            let change = format!("shutdown: timeout {old} -> {new}");
            self.changes.push(change);
        }
    }
}

fn live_keys(settings: &ExecutorSettings) -> [(&'static str, String); 8] {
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
