//! What has come of a job's runs.

use crate::store::{JobRun, Runs};
use crate::task::{Ending, Outcome};
use crate::time::{Nanos, from_date, nanos};

#[derive(Default)]
pub(super) struct History {
    pub(super) last_start: Option<Nanos>,
    pub(super) last_lateness: Option<Nanos>,
    pub(super) last_duration: Option<Nanos>,
    pub(super) last_outcome: Option<Outcome>,
    pub(super) last_error: Option<String>,
    pub(super) last_success: Option<Nanos>,
    pub(super) last_failure: Option<Nanos>,
    pub(super) progress: Option<(u64, u64)>,
    pub(super) last_replica: Option<String>,
    /// The runs that have ended: this process's, or a cluster job's on any replica.
    recent: Runs,
    /// A cluster job's that have ended here, and are not in the store yet.
    unwritten: Runs,
    /// The run that has the lease on another replica. Boxed, since few jobs have one.
    pub(super) elsewhere: Option<Box<JobRun>>,
    pub(super) runs: u64,
    pub(super) failures: u64,
    pub(super) skips: u64,
    pub(super) misses: u64,
}

/// A cluster job as its row shows it, with what this replica is yet to write there.
pub(in crate::scheduler) struct ClusterView {
    pub(in crate::scheduler) recent: Runs,
    pub(in crate::scheduler) unwritten: Runs,
    pub(in crate::scheduler) elsewhere: Option<JobRun>,
    pub(in crate::scheduler) last_success: Option<Nanos>,
    pub(in crate::scheduler) last_replica: Option<String>,
    /// Whether the latest run replaces the last outcome that is known here.
    pub(in crate::scheduler) is_news: bool,
}

impl History {
    pub(super) fn note(&mut self, ending: &Ending, wall: Nanos) {
        let outcome = ending.outcome();
        self.failures += u64::from(!matches!(outcome, Outcome::Succeeded | Outcome::Cancelled));
        self.set_outcome(outcome, ending.cause(), wall);
    }

    pub(super) fn set_outcome(&mut self, outcome: Outcome, error: Option<String>, wall: Nanos) {
        (self.last_outcome, self.last_error) = (Some(outcome), error);
        match outcome {
            Outcome::Succeeded => self.last_success = Some(wall),
            _ => self.last_failure = Some(wall),
        }
    }

    pub(super) fn note_outage(&mut self, cause: String) {
        self.failures += 1;
        (self.last_outcome, self.last_error) = (Some(Outcome::NotRunning), Some(cause));
    }

    pub(super) fn follow(&mut self, view: ClusterView) {
        if view.is_news {
            let latest = view.recent.latest_with(&view.unwritten);
            self.last_start = latest.and_then(|run| run.started_at.map(from_date));
            self.last_lateness = latest.and_then(|run| run.lateness.map(nanos));
            self.last_duration = latest.and_then(|run| run.duration.map(nanos));
            self.last_outcome = latest.and_then(|run| run.outcome);
            self.last_error = latest.and_then(|run| run.error.clone());
            let has_failed = |run: &&JobRun| run.outcome != Some(Outcome::Succeeded);
            let failed = view
                .recent
                .iter()
                .chain(view.unwritten.iter())
                .filter(has_failed);
            self.last_failure = failed.map(JobRun::end).max();
        }
        (self.last_success, self.last_replica) = (view.last_success, view.last_replica);
        (self.recent, self.unwritten) = (view.recent, view.unwritten);
        self.elsewhere = view.elsewhere.map(Box::new);
    }

    /// A run of a job without `cluster` has ended.
    pub(super) fn push(&mut self, run: JobRun) {
        // It may have had `cluster` until now.
        if self.unwritten.latest().is_some() {
            self.recent = self.recent.with(&std::mem::take(&mut self.unwritten));
        }
        self.recent.push(run);
    }

    pub(super) fn last_run(&self) -> Option<&JobRun> {
        self.recent.latest_with(&self.unwritten)
    }

    pub(super) fn all(&self) -> Runs {
        self.recent.with(&self.unwritten)
    }
}
