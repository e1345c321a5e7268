//! One job's settings, runs and history.

use std::sync::Arc;

use super::Shared;
use super::body::Body;
use super::plan::Function;
use super::rules::Schedule;
use super::run::Run;
use super::status::JobStatus;
use super::wanted::{Setup, Wanted};
use crate::executor::Executor;
use crate::sync::Mutex;
use crate::task::Outcome;
use crate::time::{Nanos, duration, to_date};

pub(super) struct Record {
    pub(super) shared: Arc<Shared>,
    pub(super) name: Arc<str>,
    /// Its key in the agenda, until it is removed.
    pub(super) key: usize,
    /// `None` for a job that was added at run time.
    pub(super) function: Option<Function>,
    pub(super) state: Mutex<State>,
}

pub(super) struct State {
    /// `None` once the job is removed, or if its function lacks a managed value.
    pub(super) body: Option<Body>,
    pub(super) wanted: Wanted,
    /// What the attributes and the configuration last asked for. A reload that does not change
    /// this leaves a `reschedule` standing.
    pub(super) configured: Option<Wanted>,
    pub(super) setup: Setup,
    pub(super) executor: Executor,
    /// Changed only under the table's lock too, as is `paused`.
    pub(super) removed: bool,
    pub(super) paused: bool,
    pub(super) running: usize,
    /// Starts when `running` reaches zero.
    pub(super) queued: Option<Arc<Run>>,
    /// A fixed delay stands still until the job is idle.
    pub(super) holds_delay: bool,
    pub(super) history: History,
}

#[derive(Default)]
pub(super) struct History {
    pub(super) last_start: Option<Nanos>,
    pub(super) last_lateness: Option<Nanos>,
    pub(super) last_duration: Option<Nanos>,
    pub(super) last_outcome: Option<Outcome>,
    pub(super) last_error: Option<String>,
    pub(super) last_success: Option<Nanos>,
    pub(super) last_replica: Option<String>,
    pub(super) runs: u64,
    pub(super) failures: u64,
    pub(super) skips: u64,
    pub(super) misses: u64,
}

impl State {
    pub(super) fn new(
        body: Option<Body>,
        wanted: Wanted,
        setup: Setup,
        executor: Executor,
    ) -> Self {
        Self {
            body,
            wanted,
            configured: None,
            setup,
            executor,
            removed: false,
            paused: false,
            running: 0,
            queued: None,
            holds_delay: false,
            history: History::default(),
        }
    }

    pub(super) fn status(&self, name: &str, next_fires: Vec<Nanos>) -> JobStatus {
        let (schedules, history) = (&self.setup.schedules, &self.history);
        let texts = Vec::from_iter(schedules.iter().map(Schedule::to_string));
        let cron = schedules
            .iter()
            .find(|schedule| schedule.follows_wall_clock());
        JobStatus {
            name: name.to_owned(),
            schedule: if texts.is_empty() {
                async_calendar::DISABLED.into()
            } else {
                texts.join("; ")
            },
            zone: cron.map(|schedule| schedule.zone),
            executor: self.executor.name().to_owned(),
            overlap: self.setup.overlap,
            next_fires: next_fires.into_iter().map(to_date).collect(),
            enabled: !schedules.is_empty() && !self.removed,
            paused: self.paused,
            running: self.running,
            queued: self.queued.is_some(),
            last_start: history.last_start.map(to_date),
            last_lateness: history.last_lateness.map(duration),
            last_duration: history.last_duration.map(duration),
            last_outcome: history.last_outcome,
            last_error: history.last_error.clone(),
            last_success: history.last_success.map(to_date),
            last_replica: history.last_replica.clone(),
            runs: history.runs,
            failures: history.failures,
            skips: history.skips,
            misses: history.misses,
        }
    }
}
