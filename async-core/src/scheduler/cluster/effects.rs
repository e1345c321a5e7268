//! Carries out what the store has decided, outside the desk's lock.

use std::sync::Arc;

use tokio::sync::oneshot;

use super::Cluster;
use super::seat::Claim;
use super::ticks::Turn;
use crate::executor::CallRef;
use crate::log::one_line;
use crate::scheduler::Tick;
use crate::scheduler::record::Record;
use crate::scheduler::run::{Launch, Run};
use crate::task::{Failure, FailureKind, TaskErrorKind};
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
                    refuse(launch, TaskErrorKind::Rejected, reason);
                }
                Effect::Passed(record, turn) => count(&record, &turn),
                Effect::Saw(record, replica) => record.state.lock().history.last_replica = replica,
                Effect::Lost(record, canceller) => {
                    // The run ends as cancelled, which is no failure when a user asks for it.
                    record.state.lock().history.failures += 1;
                    // Cancelling may drop the user's future.
                    let executors = &record.shared.executors;
                    let error = crate::TaskError::from(TaskErrorKind::Cancelled).expected();
                    executors
                        .offload(move || canceller.iter().for_each(|it| it.cancel(error.clone())));
                    let cause = "its run lost its lease, and was cancelled";
                    report(&record, FailureKind::Cancelled, cause.into());
                }
                Effect::CutShort(record, replica) => {
                    let cause = format!(
                        "its run on replica {} was cut short: the lease ran out, and that tick is not repeated",
                        one_line(&replica)
                    );
                    report(&record, FailureKind::Cancelled, cause);
                }
                Effect::Unreachable(record, reason) => {
                    let cause =
                        format!("it waits, because the cluster's store cannot be used: {reason}");
                    report(&record, FailureKind::NotRunning, cause);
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
        if let Some(canceller) = launch.go_claimed(run, token) {
            drop(self.edit(record, |post| post.started(run, canceller)));
        }
        ended
    }
}

/// `None` if the job was paused or removed while the claim was on its way.
fn scheduled(record: &Arc<Record>, turn: &Turn, now: Now) -> Option<Launch> {
    let mut state = record.state.lock();
    let queued = match state.setup.overlap {
        async_calendar::Overlap::Skip => 0,
        _ => turn.skips,
    };
    let tick = Tick::new(to_date(turn.tick)).with_missed(turn.misses + queued);
    let due = turn.due - now.wall + now.mono;
    let run = (!state.paused).then(|| Run::new(Arc::clone(record), tick, due, true))?;
    let launch = Launch::new(run, &mut state)?;
    drop(state);
    count(record, turn);
    Some(launch)
}

fn count(record: &Record, turn: &Turn) {
    let (skips, misses) = (turn.skips, turn.misses);
    let mut state = record.state.lock();
    state.history.skips += skips;
    state.history.misses += misses;
    drop(state);
    if skips > 0 {
        record.warn_overdue(format_args!("its last run outlasted {skips} tick(s)"));
    } else if misses > 0 {
        record.warn_overdue(format_args!("no replica was in time for {misses} tick(s)"));
    }
}

fn report(record: &Record, kind: FailureKind, cause: String) {
    let executor = record.state.lock().executor.clone();
    let failure = Failure::new(&record.name, executor.name(), kind, cause);
    let executors = Arc::clone(&record.shared.executors);
    (record.shared.executors).offload(move || executors.report(failure));
}

/// Ends a `run_now` that gets no lease. A handle's callback is user code.
pub(super) fn refuse(launch: Launch, kind: TaskErrorKind, reason: &'static str) {
    let executors = Arc::clone(&launch.record().shared.executors);
    executors.offload(move || launch.refuse(kind, reason));
}

pub(super) fn refuse_as_stopping(launch: Launch) {
    let reason = "its replica is stopping or the job has gone, so it takes no lease";
    report(launch.record(), FailureKind::NotRunning, reason.into());
    refuse(launch, TaskErrorKind::NotRunning, reason);
}
