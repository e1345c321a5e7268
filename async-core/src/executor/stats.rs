//! A snapshot of one executor.

use super::pool::Pool;
use super::{Executor, Percentiles};
use crate::sync::atomic::Ordering::Relaxed;
use crate::task::Outcome;

/// What an executor is doing, and how its calls have ended. From [`Executor::stats`].
///
/// Each call is counted under exactly one outcome, before its handle resolves.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ExecutorStats {
    /// Tasks that have started and not ended. That includes a timed-out `fn` that goes on, a call
    /// that its caller runs, and a task that has lent its slot.
    pub running: usize,
    /// Calls that were accepted and have not started.
    pub queued: usize,
    /// Threads for `fn`s, busy or idle.
    pub threads: usize,
    /// Threads of the executor's own runtime.
    pub async_threads: usize,
    /// The most slots that have been in use at once.
    pub peak: usize,
    /// Calls that found pool and queue full, whatever the policy then did with them.
    pub found_full: u64,
    /// See [`Outcome::Succeeded`].
    pub succeeded: u64,
    /// See [`Outcome::Failed`].
    pub failed: u64,
    /// See [`Outcome::Rejected`].
    pub rejected: u64,
    /// See [`Outcome::Cancelled`].
    pub cancelled: u64,
    /// See [`Outcome::TimedOut`].
    pub timed_out: u64,
    /// See [`Outcome::NotRunning`].
    pub not_running: u64,
    /// From the call to its start.
    pub queue_wait: Percentiles,
    /// From its start to its end.
    pub run_time: Percentiles,
}

impl ExecutorStats {
    /// The calls that ended with `outcome`.
    pub fn count(&self, outcome: Outcome) -> u64 {
        match outcome {
            Outcome::Succeeded => self.succeeded,
            Outcome::Failed => self.failed,
            Outcome::Rejected => self.rejected,
            Outcome::Cancelled => self.cancelled,
            Outcome::TimedOut => self.timed_out,
            Outcome::NotRunning => self.not_running,
        }
    }
}

pub(super) struct Load {
    running: usize,
    pub(super) queued: usize,
}

impl Pool {
    pub(super) fn load(&self) -> Load {
        let running = self.running().len();
        let on_callers = self
            .seats
            .lock()
            .iter()
            .filter(|(_, seat)| seat.is_caller())
            .count();
        let admitted = running.saturating_sub(on_callers);
        Load {
            running,
            queued: (self.ledger.in_flight() as usize).saturating_sub(admitted),
        }
    }
}

impl Executor {
    /// The executor's figures now. They stay readable after the app has shut down.
    pub fn stats(&self) -> ExecutorStats {
        let pool = &self.pool;
        let (queue_wait, run_time) = pool.sampler.percentiles();
        let Load { running, queued } = pool.load();
        ExecutorStats {
            running,
            queued,
            threads: pool.threads.count(),
            async_threads: pool.runtime.threads(),
            peak: pool.peak.load(Relaxed) as usize,
            found_full: pool.found_full.load(Relaxed),
            succeeded: pool.ledger.counted(Outcome::Succeeded),
            failed: pool.ledger.counted(Outcome::Failed),
            rejected: pool.ledger.counted(Outcome::Rejected),
            cancelled: pool.ledger.counted(Outcome::Cancelled),
            timed_out: pool.ledger.counted(Outcome::TimedOut),
            not_running: pool.ledger.counted(Outcome::NotRunning),
            queue_wait,
            run_time,
        }
    }
}
