//! The states of a call, and the word that holds them.

/// How far a call has come. A call is a sequence of attempts:
///
/// ```text
/// New ──► Pending ──► InLine ──► Queued ──► Running ──► Done
///            ▲                                │   │       ▲
///            └──────────── retry ─────────────┘   └► Stopping
/// ```
///
/// - The state changes only under the cell's lock, and whoever changes it first wins. So a call may
///   be in the queue and in a loan at once, and a timer may resolve one whose body still runs.
/// - A call skips the states that it has no use for. A plain one is born `Queued`, and is admitted or refused before anyone has its handle.
/// - A call *resolves* once, on leaving `Running` or an earlier state for `Stopping` or `Done`.
///   That fixes its outcome, which is counted, and goes to its handle or else to the failure handler.
/// - It takes a place in its executor while `InLine`, `Queued`, `Running` or `Stopping`, and a slot in the
///   last two. Whoever takes it out of those states gives the place back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    /// Made, and not yet submitted.
    New,
    /// Waits for a time, with no slot and no thread.
    Pending,
    /// Waits for the calls before it that have its `ordered_by` key.
    InLine,
    /// Waits for a slot.
    Queued,
    Running,
    /// Cancelled or timed out, while its body still runs.
    Stopping,
    Done,
}

impl State {
    pub(crate) fn is_resolved(self) -> bool {
        matches!(self, Self::Stopping | Self::Done)
    }

    pub(crate) fn holds_slot(self) -> bool {
        matches!(self, Self::Running | Self::Stopping)
    }
}

/// Where a call's body runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A `fn`, on a pool thread.
    Blocking,
    /// An `async fn`, on the executor's runtime.
    Async,
}

/// A call's state and what goes with it, in one word so that a plain call stays small.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Status(pub(super) u64);

impl Status {
    const STATE: u64 = 0b111;
    const ASYNC: u64 = 1 << 3;
    const DETACHED: u64 = 1 << 4;
    const LATE: u64 = 1 << 5;
    const HELD: u64 = 1 << 6;
    const FLAGS: u64 = Self::ASYNC | Self::DETACHED | Self::LATE;
    /// Like `HELD`, it ends with the state.
    const INTERRUPTED: u64 = 1 << 7;
    const DATA_SHIFT: u32 = 8;

    #[inline]
    pub(crate) fn new(kind: Kind) -> Self {
        Self(if kind == Kind::Async { Self::ASYNC } else { 0 })
    }

    #[inline]
    pub(crate) fn state(self) -> State {
        match self.0 & Self::STATE {
            0 => State::New,
            1 => State::Pending,
            2 => State::InLine,
            3 => State::Queued,
            4 => State::Running,
            5 => State::Stopping,
            _ => State::Done,
        }
    }

    /// | State | Data |
    /// |---|---|
    /// | `Pending` | The call's key among the pending ones |
    /// | `InLine` | 1 if it will never get its turn, and else 0 |
    /// | `Queued` | Since when, or 0. The lowest bit says whether the attempt is to be timed. |
    /// | `Running`, `Stopping` | The attempts before this one |
    #[inline]
    pub(crate) fn data(self) -> u64 {
        self.0 >> Self::DATA_SHIFT
    }

    #[inline]
    pub(crate) fn to(self, state: State, data: u64) -> Self {
        Self(self.0 & Self::FLAGS | state as u64 | data << Self::DATA_SHIFT)
    }

    #[inline]
    pub(crate) fn kind(self) -> Kind {
        match self.0 & Self::ASYNC {
            0 => Kind::Blocking,
            _ => Kind::Async,
        }
    }

    /// Whether the handle is gone, so that a failure goes to the failure handler.
    #[inline]
    pub(crate) fn is_detached(self) -> bool {
        self.0 & Self::DETACHED != 0
    }

    #[inline]
    pub(crate) fn detached(self) -> Self {
        Self(self.0 | Self::DETACHED)
    }

    /// Whether the call came from outside during the drain, or from a call that did.
    #[inline]
    pub(crate) fn is_late(self) -> bool {
        self.0 & Self::LATE != 0
    }

    pub(crate) fn late(self) -> Self {
        Self(self.0 | Self::LATE)
    }

    /// Whether the call is new, and is submitted plainly as soon as it is waited on or dropped.
    #[inline]
    pub(crate) fn is_held(self) -> bool {
        self.0 & Self::HELD != 0
    }

    pub(crate) fn held(self) -> Self {
        Self(self.0 | Self::HELD)
    }

    /// Whether the running attempt is past its `attempt_timeout`.
    #[inline]
    pub(super) fn is_interrupted(self) -> bool {
        self.0 & Self::INTERRUPTED != 0
    }

    pub(super) fn interrupted(self) -> Self {
        Self(self.0 | Self::INTERRUPTED)
    }

    /// Whether the running attempt should stop.
    #[inline]
    pub(crate) fn is_cancelled(self) -> bool {
        self.state() == State::Stopping || self.is_interrupted()
    }
}

#[cfg(test)]
mod tests {
    use super::State::*;
    use super::*;

    #[test]
    fn a_new_state_keeps_the_flags() {
        for state in [New, Pending, InLine, Queued, Running, Stopping, Done] {
            let before = Status::new(Kind::Async).detached().late().to(Pending, 7);
            let after = before.to(state, 1 << 55);
            assert_eq!((after.state(), after.data()), (state, 1 << 55));
            assert!(after.is_detached() && after.is_late() && after.kind() == Kind::Async);
        }
    }
}
