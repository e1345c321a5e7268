//! An executor's counts, and a snapshot of them.

use crossbeam_utils::CachePadded;

use super::sampler::{Percentiles, Sampler};
use crate::sync::atomic::AtomicU64;
use crate::sync::atomic::Ordering::Relaxed;
use crate::task::Outcome;

/// What an executor is doing, and how its calls have ended. From
/// [`Executor::stats`](crate::Executor::stats).
///
/// Each call is counted under exactly one outcome, before its handle resolves.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ExecutorStats {
    /// Tasks that have started and not ended. That includes a timed-out `fn` that goes on and a call
    /// that its caller runs, but not a task that waits while another runs in its slot.
    pub running: usize,
    /// Calls that wait for a slot.
    pub queued: usize,
    /// Calls that wait for a delay, a backoff, their key's turn or the rate limit.
    pub pending: usize,
    /// Threads for `fn`s, busy or idle.
    pub threads: usize,
    /// Threads of the executor's own runtime.
    pub async_threads: usize,
    /// The most tasks that have run at once, leaving out those that their callers ran.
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
    /// See [`Outcome::Duplicate`].
    pub duplicate: u64,
    /// Attempts that failed and were to be followed by another. They are no outcome.
    pub retries: u64,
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
            Outcome::Duplicate => self.duplicate,
        }
    }
}

#[derive(Default)]
pub(in crate::executor) struct Counters {
    outcomes: CachePadded<[AtomicU64; Outcome::ALL.len()]>,
    peak: AtomicU64,
    found_full: AtomicU64,
    retries: AtomicU64,
}

impl Counters {
    #[inline]
    pub(in crate::executor) fn count(&self, outcome: Outcome) {
        self.outcomes[outcome as usize].fetch_add(1, Relaxed);
    }

    pub(in crate::executor) fn count_found_full(&self) {
        self.found_full.fetch_add(1, Relaxed);
    }

    pub(in crate::executor) fn count_retry(&self) {
        self.retries.fetch_add(1, Relaxed);
    }

    pub(in crate::executor) fn note_running(&self, tasks: u64) {
        self.peak.fetch_max(tasks, Relaxed);
    }

    pub(in crate::executor) fn peak(&self) -> u64 {
        self.peak.load(Relaxed)
    }

    /// The figures that are recorded, without those of the moment.
    pub(in crate::executor) fn stats(&self, sampler: &Sampler) -> ExecutorStats {
        let counted = |outcome: Outcome| self.outcomes[outcome as usize].load(Relaxed);
        let (queue_wait, run_time) = sampler.percentiles();
        ExecutorStats {
            peak: self.peak() as usize,
            found_full: self.found_full.load(Relaxed),
            succeeded: counted(Outcome::Succeeded),
            failed: counted(Outcome::Failed),
            rejected: counted(Outcome::Rejected),
            cancelled: counted(Outcome::Cancelled),
            timed_out: counted(Outcome::TimedOut),
            not_running: counted(Outcome::NotRunning),
            duplicate: counted(Outcome::Duplicate),
            retries: self.retries.load(Relaxed),
            queue_wait,
            run_time,
            ..ExecutorStats::default()
        }
    }
}
