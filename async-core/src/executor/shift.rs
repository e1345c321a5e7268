//! A worker's stretch of work, from being woken to going idle. Threads and async workers share it.

use std::sync::Arc;

use super::loan::{Sequel, Slot};
use super::pool::Pool;
use super::seat::Seat;
use crate::task::{Call, Lane, Pace, TaskError};

/// Why a worker is woken.
pub(super) enum Order {
    /// Take a slot and work through the queue. The worker is marked as the lane's searcher.
    Search(Lane),
    /// Run this call in this slot.
    Run(Arc<dyn Call>, Slot),
}

impl Order {
    pub(super) fn lane(&self) -> Lane {
        match self {
            Self::Search(lane) => *lane,
            Self::Run(call, _) => call.header().lane,
        }
    }
}

pub(super) struct Shift {
    lane: Lane,
    slot: Option<Slot>,
    searching: bool,
    /// A call that is this shift's to see to: its first, or at its end one for the other lane.
    in_hand: Option<Arc<dyn Call>>,
}

impl Shift {
    pub(super) fn new(order: Order) -> Self {
        let lane = order.lane();
        match order {
            Order::Search(_) => Self {
                lane,
                slot: None,
                searching: true,
                in_hand: None,
            },
            Order::Run(call, slot) => Self {
                lane,
                slot: Some(slot),
                searching: false,
                in_hand: Some(call),
            },
        }
    }

    /// Seats the next call to run. After `None`, the worker must [`end`](Self::end) the shift.
    #[inline]
    pub(super) fn next(&mut self, seat: &Seat, pace: &mut Pace) -> Option<Arc<dyn Call>> {
        let pool = &seat.pool;
        self.settle(seat);
        loop {
            let Some(call) = self.in_hand.take().or_else(|| self.find(pool, pace)) else {
                break;
            };
            if call.header().lane != self.lane {
                self.in_hand = Some(call);
                break;
            }
            seat.set_call(Some(Arc::clone(&call)));
            // Checked after taking the seat, so that either this or the closer's sweep sees the call.
            if !pool.shared.is_closed() {
                return Some(call);
            }
            pool.abandon(&*call);
        }
        seat.set_call(None);
        None
    }

    /// Leaves the slot to a borrower that outlives the task that lent it.
    #[inline]
    pub(super) fn settle(&mut self, seat: &Seat) {
        if let Some(loan) = seat.take_loan() {
            self.slot = loan.settle(self.slot.take());
        }
    }

    #[inline]
    fn find(&mut self, pool: &Arc<Pool>, pace: &mut Pace) -> Option<Arc<dyn Call>> {
        if let Some(call) = self.next_borrowed() {
            return Some(call);
        }
        if self.slot.is_none() && self.searching && pool.take_slot() {
            self.slot = Some(Slot::Own);
        }
        self.slot.as_ref()?;
        if pool.crew.close_slot_above(pool.limits().max) {
            self.slot = None;
        }
        if self.slot.is_none() || pool.shared.is_closed() {
            return None;
        }
        let call = pool.queue.pop().or_else(|| self.spin(pool, pace))?;
        if self.stop_searching(pool) {
            pool.note_peak();
            // This call may take long, so whatever is behind it needs a searcher of its own.
            pool.summon_for_backlog();
        }
        Some(call)
    }

    /// With a borrowed slot, gives the lender's next call, or else leaves the slot own or gone.
    #[inline]
    fn next_borrowed(&mut self) -> Option<Arc<dyn Call>> {
        while let Some(Slot::Borrowed(loan)) = &self.slot {
            self.slot = match loan.sequel() {
                Sequel::Run(call) => return Some(call),
                Sequel::Inherit(slot) => Some(slot),
                Sequel::Returned => None,
            };
        }
        None
    }

    /// Only the lane's searcher spins, so an idle pool never takes more than a core.
    fn spin(&mut self, pool: &Pool, pace: &mut Pace) -> Option<Arc<dyn Call>> {
        if !pool.may_spin(self.lane) {
            return None;
        }
        self.searching = self.searching || pool.crew.begin_search(self.lane, |_| true);
        self.searching.then(|| pace.spin(|| pool.queue.pop()))?
    }

    #[inline]
    fn stop_searching(&mut self, pool: &Pool) -> bool {
        let was_searching = std::mem::take(&mut self.searching);
        if was_searching {
            pool.crew.end_search(self.lane);
        }
        was_searching
    }

    /// Passes on or gives back what the shift holds. A thread does this once it can be woken again.
    pub(super) fn end(mut self, pool: &Arc<Pool>) {
        if let Some(call) = self.in_hand.take()
            && let Some(slot) = self.slot.take()
        {
            pool.dispatch(Order::Run(call, slot));
        }
        self.give_back(pool);
        #[cfg(all(test, model))]
        if super::model::SKIP_LAST_LOOK.get() {
            return;
        }
        pool.summon_for_backlog();
    }

    /// Ends a shift that has no worker: its thread was refused, or its runtime has stopped.
    pub(super) fn fail(mut self, pool: &Arc<Pool>, error: &TaskError) {
        while let Some(call) = self.in_hand.take().or_else(|| self.next_borrowed()) {
            pool.withdraw(&*call, error.clone());
        }
        let was_searching = self.searching;
        self.give_back(pool);
        if was_searching {
            // Summoning again would fail again. Any other worker will get to the queue in time.
            pool.withdraw_queued(error, || pool.crew.is_empty());
        } else {
            pool.summon_for_backlog();
        }
    }

    fn give_back(&mut self, pool: &Pool) {
        if self.slot.take().is_some() {
            pool.crew.close_slot_above(0);
        }
        self.stop_searching(pool);
        pool.shared.announce_quiet();
    }
}
