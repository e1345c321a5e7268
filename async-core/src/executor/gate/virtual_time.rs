//! The pending calls of a test app, as `advance` sees them.

use tokio::sync::oneshot;

use super::Gate;
use super::pending::Base;
use crate::task::{Call, State};
use crate::time::Nanos;

/// How long until a call is due on the virtual clock; not positive if one is.
pub(in crate::executor) fn due_in(gate: &Gate) -> Option<Nanos> {
    next(gate).map(|(left, _)| left)
}

fn next(gate: &Gate) -> Option<(Nanos, Base)> {
    let mut locked = gate.lock();
    let left = |base| {
        Some((
            locked.waiting.pending.next_due(base)? - locked.now(base),
            base,
        ))
    };
    [Base::Virtual, Base::Wall]
        .into_iter()
        .filter_map(left)
        .min_by_key(|&(left, _)| left)
}

/// Moves on the call that has been due for longest. Gives the end of its attempt, if it has its turn.
pub(in crate::executor) fn end_next_wait(gate: &Gate) -> Option<oneshot::Receiver<()>> {
    let (_, base) = next(gate)?;
    let mut locked = gate.lock();
    let now = locked.now(base);
    let (key, call) = locked.waiting.pending.pop_due(base, now)?;
    let ended = call.header().watch_attempt();
    // A call that was aborted before it had the watcher would keep it.
    let is_pending = call.header().state() == State::Pending;
    let has_turn = (locked.waiting.lines.of(&*call))
        .is_none_or(|line| std::sync::Arc::ptr_eq(&line.first, &call));
    locked.end_wait(key, call);
    (is_pending && has_turn).then_some(ended)
}

/// Whether an attempt is queued or running that a backoff may follow.
pub(in crate::executor) fn may_back_off(gate: &Gate) -> bool {
    let is_retried = |call: &dyn Call| call.header().retry().is_some();
    // In the order that a call takes, and a worker's batch holds it from the queue to its end.
    gate.pool()
        .queue
        .oldest(|call, _, _| is_retried(call))
        .is_some()
        || (gate.workers.in_batches().iter()).any(|call| {
            matches!(call.header().state(), State::Queued | State::Running) && is_retried(&**call)
        })
}
