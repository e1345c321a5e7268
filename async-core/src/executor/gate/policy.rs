//! What a call gets from a full executor. A pure function of the policy, the call and its caller.

use crate::executor::settings::Rejection;
use crate::task::Kind;

/// Who made a call, as far as blocking them goes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Caller {
    /// The program's first thread, unless it drives a current-thread runtime.
    Main,
    /// A thread that the pool's own tasks might be waiting for, as they do for rayon's.
    Thread,
    /// A tokio task, a current-thread runtime, or a task of this executor.
    MustNotBlock,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Overflow {
    Block,
    /// Block while tasks keep ending, and hold the call if they stop.
    BlockUnlessStalled,
    /// Admit it past the capacity.
    Hold,
    RunOnCaller,
    Refuse,
    Discard,
    DiscardOldest,
}

/// `may_run_here` says whether the call may start at once, one level deeper on its caller's stack.
pub(super) fn overflow(
    policy: Rejection,
    kind: Kind,
    caller: Caller,
    may_run_here: bool,
) -> Overflow {
    match (policy, caller) {
        (Rejection::Abort, _) => Overflow::Refuse,
        (Rejection::Discard, _) => Overflow::Discard,
        (Rejection::DiscardOldest, _) => Overflow::DiscardOldest,
        (Rejection::CallerRuns, _) if kind == Kind::Blocking && may_run_here => {
            Overflow::RunOnCaller
        }
        (_, Caller::Main) => Overflow::Block,
        (_, Caller::Thread) => Overflow::BlockUnlessStalled,
        (_, Caller::MustNotBlock) => Overflow::Hold,
    }
}

#[cfg(test)]
mod tests {
    use super::Caller::*;
    use super::Kind::*;
    use super::Overflow::*;
    use super::Rejection::{Abort, CallerRuns, Wait};

    #[test]
    fn only_a_caller_that_can_block_is_blocked() {
        for case @ (policy, kind, caller, may_run_here, expected) in [
            (Wait, Blocking, Main, true, Block),
            (Wait, Async, Thread, true, BlockUnlessStalled),
            (Wait, Blocking, MustNotBlock, true, Hold),
            (CallerRuns, Blocking, MustNotBlock, true, RunOnCaller),
            (CallerRuns, Blocking, MustNotBlock, false, Hold),
            (CallerRuns, Async, Main, true, Block),
            (CallerRuns, Async, MustNotBlock, true, Hold),
            (Abort, Async, Main, true, Refuse),
        ] {
            assert_eq!(
                super::overflow(policy, kind, caller, may_run_here),
                expected,
                "{case:?}"
            );
        }
    }
}
