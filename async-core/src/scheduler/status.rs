use std::time::Duration;

use async_calendar::{Overlap, Zone};
use chrono::{DateTime, SecondsFormat, Utc};

use crate::store::JobRun;
use crate::task::Outcome;

/// A job's settings and history at one moment, from [`Job::status`](crate::Job::status).
///
/// For a `cluster` job, `paused`, `current_run` and the fields named `last_…` are the cluster's, as the
/// store said when it was last asked. The counts are this replica's.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct JobStatus {
    /// The job's name.
    pub name: String,
    /// Its schedules in words, such as `cron 0 0 9 * * *` or `every 5s`; `-` if it has none.
    pub schedule: String,
    /// Each of them, with its zone.
    pub schedules: Vec<ScheduleStatus>,
    /// Whether it runs once across replicas.
    pub cluster: bool,
    /// The zone of its first cron schedule, if it has one.
    pub zone: Option<Zone>,
    /// The executor that runs it.
    pub executor: String,
    /// What happens when a run falls due during another.
    pub overlap: Overlap,
    /// Up to five coming fires, soonest first. A fixed delay has one at most, and none while it runs.
    pub next_fires: Vec<DateTime<Utc>>,
    /// Whether it has a schedule: it is neither switched off nor removed.
    pub enabled: bool,
    /// Whether it is paused.
    pub paused: bool,
    /// The runs that have been handed to the executor and have not ended. Those of a removed
    /// job of the same name count as one.
    pub running: usize,
    /// Those of `running` that wait: for a slot, for the lease, or for their next attempt.
    pub waiting: usize,
    /// Whether a run is waiting for those to end.
    pub queued: bool,
    /// The oldest run that has started and not ended here, or else the one that another replica has
    /// claimed. That one has a `replica` and the claim's time as its start, and may still be waiting there.
    pub current_run: Option<JobRun>,
    /// The first of [`Job::history`](crate::Job::history).
    pub last_run: Option<JobRun>,
    /// When the latest run started.
    pub last_start: Option<DateTime<Utc>>,
    /// How long after it was due the latest run started. Jitter is not lateness.
    pub last_lateness: Option<Duration>,
    /// How long the last run to end took.
    pub last_duration: Option<Duration>,
    /// The outcome of the last run to have one. A `fn` that has timed out has it while it runs on.
    pub last_outcome: Option<Outcome>,
    /// Why it did not succeed, if it did not.
    pub last_error: Option<String>,
    /// What the latest run last gave to [`progress`](crate::progress), as `(done, total)`.
    pub progress: Option<(u64, u64)>,
    /// When a run last ended in success.
    pub last_success: Option<DateTime<Utc>>,
    /// When it last had any other outcome, but for an outage of the cluster's store.
    pub last_failure: Option<DateTime<Utc>>,
    /// For a `cluster` job, the replica that ran it last.
    pub last_replica: Option<String>,
    /// The runs that have started.
    pub runs: u64,
    /// The runs that returned an `Err`, panicked, timed out or could not be started.
    pub failures: u64,
    /// The runs dropped by the overlap rule, or by a full executor under `overlap = "allow"`.
    pub skips: u64,
    /// The ticks that got no run of their own because of a stall or a clock jump.
    pub misses: u64,
}

/// One of a job's schedules.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ScheduleStatus {
    /// In words, such as `cron 0 0 9 * * *` or `every 5s`.
    pub text: String,
    /// `None` unless it is a cron schedule.
    pub zone: Option<Zone>,
}

pub(super) fn is_failure(outcome: Option<Outcome>) -> bool {
    outcome.is_some_and(|outcome| outcome != Outcome::Succeeded)
}

impl JobStatus {
    pub(super) const NEXT_FIRES: usize = 5;

    /// The first of [`next_fires`](Self::next_fires).
    pub fn next_fire(&self) -> Option<DateTime<Utc>> {
        self.next_fires.first().copied()
    }

    /// Whether its last outcome is not a success.
    pub fn is_failing(&self) -> bool {
        is_failure(self.last_outcome)
    }

    /// Its schedules, each with its zone.
    pub(crate) fn schedules_in_words(&self) -> String {
        let words = |ScheduleStatus { text, zone }: &ScheduleStatus| match zone {
            Some(zone) => format!("{text} in {zone}"),
            None => text.clone(),
        };
        Vec::from_iter(self.schedules.iter().map(words)).join("; ")
    }

    /// The job's line in the start-up log.
    pub(super) fn announce(&self) {
        let Self { name, executor, .. } = self;
        let Some(next) = self.next_fire() else {
            return tracing::info!(target: "async_core", "job `{name}` is disabled");
        };
        let schedules = self.schedules_in_words();
        let next = self.zone.unwrap_or(Zone::UTC).at(next);
        let next = next.to_rfc3339_opts(SecondsFormat::Secs, true);
        tracing::info!(
            target: "async_core",
            "job `{name}`: {schedules}, on executor `{executor}`; next fire at {next}"
        );
    }
}
