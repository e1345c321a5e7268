//! What a drain does with the calls that have not started.

use std::collections::HashSet;
use std::sync::Arc;

use super::Gate;
use super::pending::Base;
use super::waiting::Locked;
use crate::executor::observe::Unfinished;
use crate::executor::shared::Stage;
use crate::executor::worker::Worker;
use crate::task::{Call, Host, State, TaskError, TaskErrorKind};
use crate::time::{Nanos, SECOND};

/// A drain waits for a delay that ends this soon after its start.
const SOON: Nanos = 10 * SECOND;

pub(super) fn discards_queue(gate: &Gate) -> bool {
    let pool = gate.pool();
    pool.shared.has_reached(Stage::Draining) && !pool.settings.get().wait_for_tasks_on_shutdown
}

/// If the executor does not wait for its queue, none of that starts once this returns.
pub(in crate::executor) fn begin(gate: &Gate) {
    if discards_queue(gate) {
        let reason = "it was still queued at shutdown, and wait_for_tasks_on_shutdown is false";
        let calls = gate.lock().park_all();
        cancel(gate, calls, reason);
    }
    cancel_distant(gate);
    let waiting = gate.waiting.lock();
    let backoffs = waiting.pending.on(Base::Real).filter(|it| it.2);
    let calls = Vec::from_iter(backoffs.map(|(call, ..)| Arc::clone(call)));
    drop(waiting);
    tell_of_backoffs(gate, &calls);
}

/// Nothing else would explain why a program that has done its work does not end.
pub(super) fn tell_of_backoffs(gate: &Gate, calls: &[Arc<dyn Call>]) {
    let pool = gate.pool();
    if !calls.is_empty() && !pool.shared.is_signalled() {
        (pool.warnings).awaiting_backoffs(|| Unfinished::new(&pool.name, calls, 0));
    }
}

/// Whether the drain has begun, and does not wait for a call that is due then.
fn is_distant(
    gate: &Gate,
    locked: &Locked<'_>,
    (base, due): (Base, Nanos),
    is_backoff: bool,
) -> bool {
    let shared = &gate.pool().shared;
    shared.drain_began().is_some_and(|began| {
        let is_soon = due - locked.now(base) <= began + SOON - locked.now(Base::Real);
        match is_backoff {
            true => base == Base::Real && shared.is_signalled() && !is_soon,
            false => locked.is_virtual() || !is_soon,
        }
    })
}

/// Cancels the pending calls that the drain does not wait for.
pub(in crate::executor) fn cancel_distant(gate: &Gate) {
    let locked = gate.lock();
    let mut calls = Vec::new();
    for base in [Base::Real, Base::Virtual, Base::Wall] {
        let on_base = locked.waiting.pending.on(base);
        let distant = on_base
            .filter(|&(_, due, is_backoff)| is_distant(gate, &locked, (base, due), is_backoff));
        calls.extend(distant.map(|(call, ..)| Arc::clone(call)));
    }
    cancel_with_those_behind(gate, locked, calls);
}

/// The same for a call that has just become pending.
pub(super) fn cancel_if_distant(
    gate: &Gate,
    call: &Arc<dyn Call>,
    due: (Base, Nanos),
    is_backoff: bool,
) {
    let locked = gate.lock();
    if is_distant(gate, &locked, due, is_backoff) {
        cancel_with_those_behind(gate, locked, vec![Arc::clone(call)]);
    }
}

fn cancel_with_those_behind(gate: &Gate, mut locked: Locked<'_>, calls: Vec<Arc<dyn Call>>) {
    let distant: HashSet<_> = calls.iter().map(|call| call.address()).collect();
    let (mut lines_seen, mut all) = (HashSet::new(), Vec::new());
    for call in calls {
        match locked.waiting.lines.of(&*call) {
            None => all.push(call),
            Some(line) if lines_seen.insert(line.first.address()) => {
                let whole = std::iter::once(&line.first).chain(line.behind());
                all.extend(
                    whole
                        .skip_while(|it| !distant.contains(&it.address()))
                        .cloned(),
                );
            }
            Some(_) => {}
        }
    }
    drop(locked);
    // The last of a line goes first, so that none gets the turn of one before it.
    all.reverse();
    let reason =
        "the app shut down, and it or a call that it was ordered behind was not due within 10 s";
    cancel(gate, all, reason);
}

/// Cancelling runs callbacks and failure handlers, so a spare thread does it.
fn cancel(gate: &Gate, calls: Vec<Arc<dyn Call>>, reason: &'static str) {
    if calls.is_empty() {
        return;
    }
    let this = gate.this();
    gate.pool().shared.offload(move || {
        let has_not_started = |state| matches!(state, State::Pending | State::InLine);
        for call in calls {
            this.abort(
                &*call,
                TaskError::new(TaskErrorKind::Cancelled, reason),
                has_not_started,
            );
        }
    });
}

/// Cancels everything, once the app has closed.
pub(in crate::executor) fn close(gate: &Gate) {
    let calls = gate.lock().park_all();
    calls.iter().for_each(|call| gate.workers.abandon(&**call));
    gate.workers.close();
}

pub(in crate::executor) fn has_timely_calls(gate: &Gate) -> bool {
    // Held, so that no call moves between the two unseen.
    let waiting = gate.waiting.lock();
    let is_timely = |call: &Arc<dyn Call>| !call.header().status().is_late();
    waiting.pending.has_timely_calls()
        || gate.pool().has_timely_calls()
        || gate
            .workers
            .started(Worker::is_caller)
            .iter()
            .any(is_timely)
}

/// Unless `with_delayed`, leaves out the delayed calls and those that are ordered behind them.
pub(in crate::executor) fn is_idle(gate: &Gate, with_delayed: bool) -> bool {
    let (waiting, pool) = (gate.waiting.lock(), gate.pool());
    if with_delayed || waiting.pending.len() == waiting.pending.backoffs() {
        return waiting.pending.len() == 0 && pool.is_idle();
    }
    // With nothing queued, running or backing off, a call is only in line behind a delayed one.
    waiting.pending.backoffs() == 0
        && pool.in_flight.count() == waiting.in_line as u64
        && pool.slots.taken() == 0
}

/// What a drain is waiting for.
pub(in crate::executor) fn unfinished(gate: &Gate) -> Unfinished {
    let mut calls = gate.workers.started(|_| true);
    let waiting = gate.waiting.lock();
    calls.extend(waiting.pending.calls().cloned());
    calls.extend(waiting.lines.iter().flat_map(|line| line.behind()).cloned());
    drop(waiting);
    Unfinished::new(&gate.pool().name, &calls, gate.queued())
}
