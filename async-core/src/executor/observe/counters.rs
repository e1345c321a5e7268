//! What an executor counts and times as calls end.

use std::time::Duration;

use super::census::Census;
use super::functions::Functions;
use super::sampler::{Sampler, Thinning};
use super::stats::ExecutorStats;
use crate::sync::atomic::AtomicU64;
use crate::sync::atomic::Ordering::Relaxed;
use crate::task::{Function, Header, Outcome};

/// The executor's counts of outcomes are the sums of its functions', so a call is counted once.
#[derive(Default)]
pub(in crate::executor) struct Counters {
    functions: Functions,
    sampler: Sampler,
    thinning: Thinning,
    peak: AtomicU64,
    found_full: AtomicU64,
    stalled_seconds: AtomicU64,
}

impl Counters {
    #[inline]
    pub(in crate::executor) fn count(&self, call: &Header, outcome: Outcome) {
        self.functions.with(call, |tally| tally.count(outcome));
    }

    pub(in crate::executor) fn count_retry(&self, call: &Header) {
        self.functions.with(call, |tally| tally.count_retry());
    }

    pub(in crate::executor) fn count_found_full(&self) {
        self.found_full.fetch_add(1, Relaxed);
    }

    pub(in crate::executor) fn note_running(&self, tasks: u64) {
        self.peak.fetch_max(tasks, Relaxed);
    }

    pub(in crate::executor) fn peak(&self) -> u64 {
        self.peak.load(Relaxed)
    }

    pub(in crate::executor) fn note_stalled(&self, seconds: u32) {
        self.stalled_seconds.store(seconds.into(), Relaxed);
    }

    pub(in crate::executor) fn stalled_for(&self) -> Duration {
        Duration::from_secs(self.stalled_seconds.load(Relaxed))
    }

    /// Whether to time a call. A function that is rare is timed even among a flood of others.
    #[inline]
    pub(in crate::executor) fn picks(&self, function: &Function) -> bool {
        fastrand::u32(..) & self.thinning.load(Relaxed) & function.thinning.load(Relaxed) == 0
    }

    pub(in crate::executor) fn sample(&self, call: &Header, waited: Duration, ran: Duration) {
        let own = &call.function().thinning;
        // A function that is timed more often than the rest must not weigh more in the executor's sample.
        if fastrand::u32(..) & self.thinning.load(Relaxed) & !own.load(Relaxed) == 0 {
            self.sampler.record(waited, ran, &self.thinning);
        }
        (self.functions).with(call, |tally| tally.sampler.record(waited, ran, own));
    }

    pub(in crate::executor) fn is_sparse(&self) -> bool {
        self.thinning.load(Relaxed) != 0
    }

    /// Goes back to timing every call once a burst is `over`, when samples would be too rare to tell.
    pub(in crate::executor) fn relax(&self, over: Duration) {
        if self.sampler.has_rested(over) {
            self.thinning.store(0, Relaxed);
        }
    }

    pub(in crate::executor) fn census(&self) -> Census<'_> {
        Census::new(&self.functions)
    }

    /// The figures that are recorded. Of those of the moment, it has only each function's.
    pub(in crate::executor) fn stats(&self, census: &Census<'_>) -> ExecutorStats {
        let functions = census.functions();
        let (queue_wait, run_time) = self.sampler.percentiles();
        let sums = ExecutorStats::of_outcomes(|outcome| {
            functions.iter().map(|it| it.count(outcome)).sum()
        });
        ExecutorStats {
            peak: self.peak() as usize,
            found_full: self.found_full.load(Relaxed),
            stalled_for: self.stalled_for(),
            retries: functions.iter().map(|it| it.retries).sum(),
            queue_wait,
            run_time,
            functions,
            ..sums
        }
    }
}
