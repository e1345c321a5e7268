//! Waiting for room without making a call.

use tokio::sync::Semaphore;

use super::Gate;
use crate::executor::worker::{Waiting, Worker};

/// A borrower may wait for room in turn, and so on down the whole queue, each `fn` on a thread of
/// its own. So only this many tasks beyond the slots lend at once, and the next does not wait.
const MOST_NESTED: u64 = 64;

/// Counts the tasks that lend their slots while they wait for room.
pub(super) struct Lenders(Semaphore);

impl Default for Lenders {
    fn default() -> Self {
        Self(Semaphore::new(Semaphore::MAX_PERMITS))
    }
}

pub(in crate::executor) async fn ready(gate: &Gate) {
    let (pool, lenders) = (gate.pool(), &gate.lenders.0);
    let mut lending: Option<(Waiting, _)> = None;
    while lending.is_some() || gate.is_full() {
        let freed = pool.room.listen();
        if lending
            .as_ref()
            .is_some_and(|(waiting, _)| waiting.lender.loan.is_out())
        {
            // The borrower may be waiting for this task, which need not wait if both have a slot.
            if !pool.in_flight.is_above(pool.limits().max) || pool.shared.is_closed() {
                return;
            }
        } else if !gate.is_full() {
            return;
        } else if let Some(worker) = Worker::current_in(&gate.workers) {
            let (waiting, _) = match &mut lending {
                Some(lending) => lending,
                None => {
                    let count = (Semaphore::MAX_PERMITS - lenders.available_permits()) as u64;
                    if count >= pool.limits().max.saturating_add(MOST_NESTED) {
                        return;
                    }
                    lending.insert((Waiting::begin(worker), lenders.try_acquire()))
                }
            };
            let Some(oldest) = pool.queue.oldest(|_, _, _| true) else {
                return;
            };
            waiting.lender.offer_now(oldest);
        }
        freed.await;
    }
}
