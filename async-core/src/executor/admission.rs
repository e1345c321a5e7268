//! The pool's decisions: run, queue, grow or refuse. Pure functions of its counts.
//!
//! Every admitted call goes through the one queue, and is *in flight* until it ends. So admission
//! is a bound on one number, and does not depend on how quickly a worker wakes.

use std::time::Duration;

use super::{ExecutorSettings, Growth, Rejection};
use crate::task::Lane;

/// The most calls that are held past a full queue, for callers that cannot block.
pub(super) const MOST_HELD: u64 = 1_000_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Limits {
    /// Slots that open whenever a call is waiting.
    pub(super) core: u64,
    pub(super) max: u64,
    pub(super) capacity: u64,
}

impl Limits {
    pub(super) fn of(settings: &ExecutorSettings) -> Self {
        let core = match settings.growth {
            Growth::QueueFirst => settings.core_size.max(1),
            Growth::Eager => settings.max_size,
        };
        Self {
            core: core as u64,
            max: settings.max_size as u64,
            capacity: settings.queue_capacity as u64,
        }
    }

    /// A call is admitted while fewer than this are in flight.
    #[inline]
    pub(super) fn bound(self) -> u64 {
        self.max.saturating_add(self.capacity)
    }

    /// Whether one more slot may open beside the `taken` ones. The count in flight costs a cache
    /// miss, so it is only asked for between `core` and `max`.
    #[inline]
    pub(super) fn may_open(self, taken: u64, in_flight_above: impl FnOnce(u64) -> bool) -> bool {
        taken < self.core
            || (taken < self.max && in_flight_above(taken.saturating_add(self.capacity)))
    }
}

/// Who made a call, as far as blocking them goes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Caller {
    /// A plain thread, or `main` on a multi-thread runtime.
    Thread,
    /// A `fn` of another executor, which might in turn be what this one waits for.
    OtherExecutor,
    /// A tokio task, a current-thread runtime, or a task of this executor.
    MustNotBlock,
}

/// What happens to a call that finds its executor full.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Overflow {
    Block,
    /// Block until no task has ended for this long, then hold.
    BlockBriefly(Duration),
    /// Admit it past the capacity.
    Hold,
    RunOnCaller,
    Refuse,
    Discard,
    DiscardOldest,
}

pub(super) fn overflow(policy: Rejection, lane: Lane, caller: Caller) -> Overflow {
    match (policy, lane, caller) {
        (Rejection::Abort, ..) => Overflow::Refuse,
        (Rejection::Discard, ..) => Overflow::Discard,
        (Rejection::DiscardOldest, ..) => Overflow::DiscardOldest,
        (Rejection::CallerRuns, Lane::Blocking, _) => Overflow::RunOnCaller,
        (.., Caller::Thread) => Overflow::Block,
        (.., Caller::OtherExecutor) => Overflow::BlockBriefly(Duration::from_secs(1)),
        (.., Caller::MustNotBlock) => Overflow::Hold,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ExecutorConfig;

    fn limits(config: ExecutorConfig) -> Limits {
        Limits::of(&config.resolve("pool").unwrap())
    }

    /// How many of `calls` held tasks run.
    fn running(limits: Limits, calls: u64) -> u64 {
        (0..calls)
            .take_while(|&taken| limits.may_open(taken, |count| calls > count))
            .count() as u64
    }

    #[test]
    fn a_pool_fills_its_core_then_its_queue_then_grows() {
        let limits = limits(
            ExecutorConfig::new()
                .core_size(5)
                .max_size(10)
                .queue_capacity(25),
        );
        for (calls, expected) in [(1, 1), (5, 5), (6, 5), (30, 5), (31, 6), (35, 10), (99, 10)] {
            assert_eq!(running(limits, calls), expected, "{calls} calls");
        }
        assert_eq!(limits.bound(), 35);
    }

    #[test]
    fn an_eager_pool_grows_before_it_queues() {
        let limits = limits(
            ExecutorConfig::new()
                .core_size(2)
                .max_size(4)
                .growth(Growth::Eager),
        );
        assert_eq!([3, 4, 5].map(|calls| running(limits, calls)), [3, 4, 4]);
    }

    #[test]
    fn a_pool_without_a_core_still_runs_its_queue() {
        let limits = limits(
            ExecutorConfig::new()
                .core_size(0)
                .max_size(4)
                .queue_capacity(9),
        );
        assert_eq!(running(limits, 1), 1);
    }

    #[test]
    fn only_a_caller_that_can_block_is_blocked() {
        let brief = Overflow::BlockBriefly(Duration::from_secs(1));
        for (policy, lane, caller, expected) in [
            (
                Rejection::Wait,
                Lane::Blocking,
                Caller::Thread,
                Overflow::Block,
            ),
            (Rejection::Wait, Lane::Async, Caller::OtherExecutor, brief),
            (
                Rejection::Wait,
                Lane::Blocking,
                Caller::MustNotBlock,
                Overflow::Hold,
            ),
            (
                Rejection::CallerRuns,
                Lane::Blocking,
                Caller::MustNotBlock,
                Overflow::RunOnCaller,
            ),
            (
                Rejection::CallerRuns,
                Lane::Async,
                Caller::Thread,
                Overflow::Block,
            ),
            (
                Rejection::CallerRuns,
                Lane::Async,
                Caller::MustNotBlock,
                Overflow::Hold,
            ),
            (
                Rejection::Abort,
                Lane::Async,
                Caller::Thread,
                Overflow::Refuse,
            ),
        ] {
            assert_eq!(
                overflow(policy, lane, caller),
                expected,
                "{policy} {lane:?} {caller:?}"
            );
        }
    }
}
