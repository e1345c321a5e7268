//! Follows a run that this replica has claimed.

use std::sync::Arc;

use super::Cluster;
use super::claim::{Claim, Hold};
use crate::store::JobRun;
use crate::sync::Mutex;
use crate::task::{Ending, Observer, Outcome};
use crate::time::{Nanos, duration};

/// Tells a lease how its run goes, and the job's log how it went.
pub(super) struct Claimed {
    cluster: Arc<Cluster>,
    job: Arc<str>,
    claim: Box<Claim>,
    /// When the run started, on the monotonic clock, and its latest attempt.
    progress: Mutex<Option<(Nanos, u32)>>,
}

impl Claimed {
    pub(super) fn new(cluster: Arc<Cluster>, job: Arc<str>, claim: Box<Claim>) -> Self {
        Self {
            cluster,
            job,
            claim,
            progress: Mutex::default(),
        }
    }

    /// `change` is also told whether the replica is stopping.
    fn tell(&self, has_ended: bool, change: impl FnOnce(&mut Hold, bool)) {
        let mut batcher = self.cluster.batcher.lock();
        let is_stopping = batcher.is_stopped;
        let Some(entry) = batcher.entries.get_mut(&self.job) else {
            return;
        };
        let (mut must_write, mut call) = (has_ended, None);
        if let Some(hold) = entry.claimant.hold(self.claim.run) {
            let before = hold.attempt;
            change(hold, is_stopping);
            must_write |= hold.attempt != before;
            call = entry.call.take_if(|_| hold.is_over());
        }
        if must_write {
            entry.wake = 0;
            drop((batcher, call));
            self.cluster.attend();
        }
    }

    fn log(&self, ending: &Ending) {
        let started = self.progress.lock().take();
        let (mut batcher, now) = self.cluster.lock();
        let run = match started {
            Some((start, attempt)) => JobRun {
                duration: Some(duration(now.mono - start)),
                attempt,
                ..(self.claim).run_at(&batcher.replica, now.wall - (now.mono - start))
            },
            // Its tick is given back, or counts as a skip.
            None if matches!(ending.outcome(), Outcome::Cancelled | Outcome::Rejected) => return,
            None => JobRun {
                started_at: None,
                lateness: None,
                ..self.claim.run_at(&batcher.replica, now.wall)
            },
        };
        if let Some(entry) = batcher.entries.get_mut(&self.job) {
            entry.add_run(run.ended(ending), now);
        }
    }
}

impl Observer for Claimed {
    fn started(&self, attempt: u32) {
        let now = self.cluster.now().mono;
        self.progress.lock().get_or_insert((now, 0)).1 = attempt;
        self.tell(false, |hold, _| hold.start(attempt));
    }

    fn resolved(&self, ending: &Ending) {
        self.log(ending);
        let is_cancelled = matches!(ending.outcome(), Outcome::Cancelled | Outcome::NotRunning);
        self.tell(false, |hold, is_stopping| {
            hold.resolve(is_cancelled, is_stopping)
        });
    }

    fn ended(&self) {
        self.tell(true, |hold, _| hold.end());
    }
}
