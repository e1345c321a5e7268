//! Carries out what the store has decided, outside the desk's lock.

use std::sync::{Arc, Weak};

use tokio::sync::oneshot;

use super::Cluster;
use super::seat::Claim;
use super::ticks::Turn;
use crate::executor::CallRef;
use crate::log::one_line;
use crate::scheduler::job::{Launch, Record};
use crate::scheduler::tick::Tick;
use crate::task::{Ending, Observer, TaskErrorKind};
use crate::time::{Now, to_date};

pub(super) enum Effect {
    Start {
        record: Arc<Record>,
        claim: Box<Claim>,
        token: u64,
        manual: Option<Launch>,
        /// With the store's time.
        now: Now,
    },
    /// A `run_now` found the lease taken, under `overlap = "skip"`.
    Skip(Launch),
    Passed(Arc<Record>, Turn),
    /// Who ran the job last.
    Saw(Arc<Record>, Option<String>),
    Lost(Arc<Record>, Option<CallRef>),
    CutShort(Arc<Record>, String),
    Unreachable(Arc<Record>, String),
}

impl Cluster {
    /// Under a virtual clock, gives the ends of the scheduled runs that it has started.
    pub(super) fn carry_out(&self, effects: Vec<Effect>) -> Vec<oneshot::Receiver<()>> {
        let mut ends = Vec::new();
        for effect in effects {
            match effect {
                Effect::Start {
                    record,
                    claim,
                    token,
                    manual,
                    now,
                } => {
                    ends.extend(self.launch(&record, claim, token, manual, now));
                }
                Effect::Skip(launch) => {
                    let reason = "its last run is still going, on another replica";
                    launch.refuse(TaskErrorKind::Rejected, reason);
                }
                Effect::Passed(record, turn) => record.count(turn.skips, turn.misses),
                Effect::Saw(record, replica) => record.saw_replica(replica),
                Effect::Lost(record, canceller) => {
                    // Cancelling may drop the user's future.
                    let executors = &record.context.executors;
                    let error = crate::TaskError::from(TaskErrorKind::Cancelled).expected();
                    executors
                        .offload(move || canceller.iter().for_each(|it| it.cancel(error.clone())));
                    let cause = "its run lost its lease, and was cancelled";
                    record.fail(TaskErrorKind::Cancelled, cause.into());
                }
                Effect::CutShort(record, replica) => {
                    let cause = format!(
                        "its run on replica {} was cut short: the lease ran out, and that tick is not repeated",
                        one_line(&replica)
                    );
                    record.fail(TaskErrorKind::Cancelled, cause);
                }
                Effect::Unreachable(record, reason) => {
                    let cause =
                        format!("it waits, because the cluster's store cannot be used: {reason}");
                    record.fail(TaskErrorKind::NotRunning, cause);
                }
            }
        }
        ends
    }

    fn launch(
        &self,
        record: &Arc<Record>,
        claim: Box<Claim>,
        token: u64,
        manual: Option<Launch>,
        now: Now,
    ) -> Option<oneshot::Receiver<()>> {
        // Under a virtual clock, a run that ends at once comes back here for the next.
        let _launching = (!self.is_virtual).then(|| self.launching.lock());
        let stopped = self.desk.lock().stopped;
        let launch = match (manual, &claim.turn) {
            (Some(launch), _) if stopped => {
                refuse_as_stopping(launch);
                None
            }
            (None, Some(turn)) if !stopped => scheduled(record, turn, now),
            (manual, _) => manual,
        };
        let run = claim.run;
        let Some(launch) = launch else {
            drop(self.edit(record, |post| {
                let holder = post.end(run);
                post.seat.give_back(claim);
                holder
            }));
            return None;
        };
        let ended = (self.is_virtual && claim.turn.is_some()).then(|| launch.watch());
        let observer = Arc::new(Claimed {
            cluster: self.this.clone(),
            record: Arc::clone(record),
            claim: run,
        });
        if let Some(canceller) = launch.submit_claimed(1, token, observer) {
            drop(self.edit(record, |post| post.started(run, canceller)));
        }
        ended
    }
}

/// Follows the run that a claim has started.
struct Claimed {
    cluster: Weak<Cluster>,
    record: Arc<Record>,
    claim: i64,
}

impl Observer for Claimed {
    fn started(&self, _attempt: u32) {}

    fn resolved(&self, _ending: &Ending) {}

    fn ended(&self) {
        if let Some(cluster) = self.cluster.upgrade() {
            cluster.release(&self.record, self.claim);
        }
    }
}

/// `None` if the job was paused or removed while the claim was on its way.
fn scheduled(record: &Arc<Record>, turn: &Turn, now: Now) -> Option<Launch> {
    let queued = match record.setup().overlap {
        async_calendar::Overlap::Skip => 0,
        _ => turn.skips,
    };
    let tick = Tick::new(to_date(turn.tick)).with_missed(turn.misses + queued);
    let launch = record.claimed(tick, turn.due - now.wall + now.mono)?;
    record.count(turn.skips, turn.misses);
    Some(launch)
}

pub(super) fn refuse_as_stopping(launch: Launch) {
    let reason = "its replica is stopping or the job has gone, so it takes no lease";
    launch.refuse(TaskErrorKind::NotRunning, reason);
}
