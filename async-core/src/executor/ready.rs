//! Waiting for room without making a call.

use std::sync::Arc;

use super::pool::Pool;
use super::seat::Seat;

/// A borrower may wait for room in turn, and so on down the whole queue, each `fn` on a thread of
/// its own. So only this many tasks beyond the slots lend at once, and the next does not wait.
const MOST_NESTED: u64 = 64;

impl Pool {
    pub(super) fn is_full(&self) -> bool {
        self.ledger.in_flight_above(self.limits().bound() - 1) && !self.shared.is_closed()
    }

    pub(super) async fn ready(self: &Arc<Self>) {
        let mut lender = None;
        while lender.is_some() || self.is_full() {
            let freed = self.room.watch();
            let seat = Seat::current_in(self);
            let is_lent = seat.as_ref().is_some_and(|seat| seat.is_lent());
            if is_lent && lender.is_some() {
                // The borrower may be waiting for this task, which need not wait if both have a slot.
                if !self.ledger.in_flight_above(self.limits().max) || self.shared.is_closed() {
                    return;
                }
            } else if !self.is_full() {
                return;
            } else if let Some(seat) = seat {
                let most = self.limits().max.saturating_add(MOST_NESTED);
                lender = lender.or_else(|| self.room.lender(most));
                let oldest = self.queue.oldest(|_, _, _| true);
                let Some(oldest) = oldest.filter(|_| lender.is_some()) else {
                    return;
                };
                seat.lend(oldest);
            }
            freed.await;
        }
    }
}
