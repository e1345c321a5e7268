//! Watches a busy executor: warns of what an operator should know, sizes an elastic pool, and
//! enforces `queue_timeout`.
//! An idle executor has no timer running.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::sleep;

use super::gate::Gate;
use super::observe::Unfinished;
use super::settings::Growth;

const CHECK_EVERY: Duration = Duration::from_secs(1);
/// Checks without progress before a pool with a backlog counts as stuck.
const STUCK: u32 = 5;
const NEARLY_FULL_PERCENT: u64 = 80;
const RESIZE_EVERY: Duration = Duration::from_millis(50);

pub(super) fn start(gate: &Arc<Gate>) {
    let service = &gate.pool().shared.service;
    service.spawn(warn(Arc::clone(gate)));
    service.spawn(resize(Arc::clone(gate)));
    service.spawn(expire(Arc::clone(gate)));
}

async fn warn(gate: Arc<Gate>) {
    let (workers, pool) = (&gate.workers, gate.pool());
    let calls = |queued| Unfinished::new(&pool.name, &workers.started(|_| true), queued);
    let (mut without_progress, mut probe) = (0, None::<JoinHandle<()>>);
    let mut ended = 0;
    loop {
        // A call may end before this wakes. Going back to listening would have each call wake it.
        let is_in_use = || !pool.is_idle() || pool.in_flight.released() != ended;
        (workers.woken)
            .until(|| is_in_use() || pool.counters.is_sparse() || without_progress > 0)
            .await;
        ended = pool.in_flight.released();
        sleep(CHECK_EVERY).await;
        pool.counters.relax(CHECK_EVERY / 2);
        pool.queue.trim();

        let (queued, capacity) = (gate.queued(), pool.limits().capacity);
        let placed = (queued + gate.pending().1) as u64;
        if placed.saturating_mul(100).checked_div(capacity) >= Some(NEARLY_FULL_PERCENT) {
            pool.warnings.nearly_full(&pool.name, placed, capacity);
        }
        let is_blocked = probe.as_ref().is_some_and(|probe| !probe.is_finished());
        let is_still = placed > 0
            && pool.in_flight.released() == ended
            && (pool.slots.taken() > 0 || is_blocked)
            && !pool.settings.is_paused();
        without_progress = if is_still { without_progress + 1 } else { 0 };
        pool.counters.note_stalled(without_progress);
        if without_progress >= STUCK {
            pool.warnings
                .stuck(without_progress, &calls(placed as usize));
        }
        // A trivial task that has not run since the last check shows that no thread is free.
        if !is_blocked {
            let busy = workers.runtime.started().filter(|_| !pool.is_idle());
            probe = busy.map(|runtime| runtime.spawn(async {}));
        } else {
            pool.warnings.blocked(&pool.name, &calls(0));
        }
    }
}

/// Takes the calls that are past `queue_timeout` out of the queue.
async fn expire(gate: Arc<Gate>) {
    let (workers, pool) = (&gate.workers, gate.pool());
    let timeout = || pool.settings.get().queue_timeout;
    loop {
        pool.settings.changed.until(|| timeout().is_some()).await;
        workers.woken.until(|| !pool.is_idle()).await;
        let (limit, mut next) = (timeout().unwrap_or_default(), Duration::ZERO);
        let mut expired = pool.queue.oldest_while(|call| {
            let stamp = call.header().status().data();
            next = pool.queued_for(stamp);
            // A call that was queued before there was a timeout has no time.
            next >= limit || stamp == 0
        });
        expired.retain(|call| pool.expiry(&**call).is_some());
        if expired.is_empty() {
            // The settings may change meanwhile.
            sleep(limit.saturating_sub(next).min(CHECK_EVERY)).await;
            continue;
        }
        let (gate, (done, is_done)) = (Arc::clone(&gate), oneshot::channel::<()>());
        pool.shared.offload(move || {
            for call in expired {
                gate.pool()
                    .expiry(&*call)
                    .into_iter()
                    .for_each(|it| gate.workers.withdraw(&*call, it));
            }
            drop(done);
        });
        _ = is_done.await;
    }
}

async fn resize(gate: Arc<Gate>) {
    let (workers, pool) = (&gate.workers, gate.pool());
    let is_saturated = || pool.slots.taken() >= pool.limits().max;
    let is_elastic = || pool.settings.get().growth == Growth::Elastic;
    loop {
        pool.settings.changed.until(is_elastic).await;
        workers.saturated.until(is_saturated).await;
        loop {
            sleep(RESIZE_EVERY).await;
            let has_backlog = is_saturated() && !pool.queue.is_empty();
            let has_grown = pool.settings.stretch(slots_for(
                pool.limits().max,
                workers.waiting() as u64,
                has_backlog,
            ));
            workers.wake_for_backlog();
            pool.room.announce();
            if !has_grown {
                break;
            }
        }
    }
}

/// An elastic pool has twice as many slots as it has `waiting` tasks. So it doubles while all of
/// them wait, and tasks that compute add nothing. It at most halves at a time.
fn slots_for(slots: u64, waiting: u64, has_backlog: bool) -> u64 {
    let most = if has_backlog { u64::MAX } else { slots };
    (2 * waiting).clamp(slots / 2, most)
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_backlog_behind_waiting_tasks_adds_slots() {
        for case @ (slots, waiting, has_backlog, expected) in [
            (8, 8, true, 16),
            (8, 8, false, 8),
            (8, 6, true, 12),
            (8, 4, true, 8),
            (64, 20, false, 40),
            (64, 0, true, 32),
        ] {
            assert_eq!(
                super::slots_for(slots, waiting, has_backlog),
                expected,
                "{case:?}"
            );
        }
    }
}
