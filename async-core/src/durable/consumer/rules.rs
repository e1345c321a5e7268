//! What becomes of a claimed call, and how many calls to hold. Pure, and the same for every store.

use std::time::Duration;

use crate::executor::Slots;
use crate::store::calls::Claimed;
use crate::task::{TaskError, TaskErrorKind};

/// A call that has been out during this many crashes runs alone, so the next crash is its own.
pub(super) const ALONE_AFTER: u32 = 2;
/// Three more, since a deploy or an outage may strike a harmless call too.
const DEAD_AFTER: u32 = ALONE_AFTER + 3;
/// Calls are fetched ahead for about this long.
pub(super) const AHEAD: Duration = Duration::from_millis(100);
/// Calls go back that have waited this long for an executor on which nothing ends.
pub(super) const STALL: Duration = Duration::from_secs(1);
const MOST_AHEAD: usize = 4000;

#[derive(Debug)]
pub(super) enum Start {
    /// With what is left of its `timeout`.
    Attempt {
        timeout: Option<Duration>,
    },
    GiveBack,
    Forget,
    Dead(TaskError),
}

pub(super) fn start(call: &Claimed, timeout: Option<Duration>) -> Start {
    match timeout {
        _ if call.arguments.is_none() => Start::GiveBack,
        _ if call.is_cancelled => Start::Forget,
        _ if call.crashes >= DEAD_AFTER => Start::Dead(TaskError::new(
            TaskErrorKind::Failed,
            format!(
                "its process died or lost its lease {} times while it had this call, at last with no other",
                call.crashes
            ),
        )),
        Some(limit) if call.spent >= limit => Start::Dead(TaskError::timed_out("it", limit)),
        _ => Start::Attempt {
            timeout: timeout.map(|limit| limit - call.spent),
        },
    }
}

/// Whether such an error is the call's own doing. What a pool or a shutdown does never ends one.
pub(super) fn ends(kind: TaskErrorKind, has_started: bool) -> bool {
    has_started && matches!(kind, TaskErrorKind::Panicked | TaskErrorKind::TimedOut)
}

/// How many calls an executor should have. It has lately ended `brief` calls within [`AHEAD`].
pub(super) fn target(slots: Slots, brief: usize) -> usize {
    // A pool that may grow does so only for calls that are queued.
    let open = slots
        .open
        .saturating_add(slots.open / 4 + 1)
        .min(slots.most);
    if open == 0 {
        0
    } else {
        open.saturating_add(brief.min(MOST_AHEAD))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_executor_gets_its_slots_and_what_it_ends_in_a_moment() {
        for (open, most, brief, expected) in [
            (2, 2, 0, 2),
            (2, 2, 40, 42),
            (8, 10_000, 0, 11),
            (8, 8, 1_000_000, 8 + MOST_AHEAD),
            (0, 0, 40, 0),
            (usize::MAX, usize::MAX, 1, usize::MAX),
        ] {
            assert_eq!(
                target(Slots { open, most }, brief),
                expected,
                "{open} {most} {brief}"
            );
        }
    }

    #[test]
    fn a_timeout_covers_the_attempts_of_other_processes() {
        let second = Duration::from_secs(1);
        let after = |seconds| Claimed {
            spent: seconds * second,
            arguments: Some("{}".into()),
            ..Claimed::default()
        };
        let left = start(&after(3), Some(5 * second));
        assert!(matches!(left, Start::Attempt { timeout } if timeout == Some(2 * second)));
        assert!(matches!(start(&after(5), Some(5 * second)), Start::Dead(_)));
    }
}
