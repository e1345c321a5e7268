//! A worker's stretch of work, from being woken to going idle. Threads and async workers share it.

use std::sync::Arc;

use super::batch::Batch;
use super::loan::{Sequel, Slot};
use super::pool::Pool;
use super::queue::Origin;
use super::seat::Seat;
use super::stream::{self, Advice, Stopwatch};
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
    /// Calls picked from the current batch.
    ran: usize,
    stopwatch: Option<Stopwatch>,
    stood_down: bool,
}

impl Shift {
    pub(super) fn new(order: Order) -> Self {
        let lane = order.lane();
        let (in_hand, slot) = match order {
            Order::Search(_) => (None, None),
            Order::Run(call, slot) => (Some(call), Some(slot)),
        };
        let searching = slot.is_none();
        Self {
            lane,
            slot,
            searching,
            in_hand,
            ran: 0,
            stopwatch: None,
            stood_down: false,
        }
    }

    pub(super) fn is_searching(&self) -> bool {
        self.searching
    }

    /// Seats the next batch, to be gone through with [`next`](Self::next). After `None`, the worker
    /// must [`end`](Self::end) the shift.
    pub(super) fn next_batch(&mut self, seat: &Seat, pace: &mut Pace) -> Option<Arc<Batch>> {
        let batch = self.find_batch(&seat.pool, pace);
        self.ran = 0;
        seat.set_batch(batch.clone());
        batch
    }

    #[inline]
    pub(super) fn next<'b>(&mut self, seat: &Seat, batch: &'b Batch) -> Option<&'b Arc<dyn Call>> {
        let pool = &seat.pool;
        if self.ran > 0 {
            self.settle(seat);
            self.keep_slot(pool)?;
        }
        loop {
            let (index, call) = batch.pick()?;
            if self.stop_searching(pool) {
                pool.note_peak();
                // This call may take long, so whatever is behind it needs a searcher of its own.
                pool.summon_for_backlog();
            }
            // Checked with the batch seated, so that either this or the closer's sweep sees the call.
            if pool.shared.is_closed() {
                pool.abandon(&**call);
            } else if call.header().lane == self.lane {
                self.ran += 1;
                seat.set_index(index);
                return Some(call);
            } else {
                self.in_hand = Some(Arc::clone(call));
                return None;
            }
        }
    }

    /// Leaves the slot to a borrower that outlives the task that lent it.
    #[inline]
    pub(super) fn settle(&mut self, seat: &Seat) {
        if let Some(loan) = seat.take_loan() {
            self.slot = loan.settle(self.slot.take());
        }
    }

    /// Gives the slot up if the pool has shrunk.
    #[inline]
    fn keep_slot(&mut self, pool: &Pool) -> Option<()> {
        if matches!(self.slot, Some(Slot::Own)) && pool.crew.close_slot_above(pool.limits().max) {
            self.slot = None;
        }
        self.slot.as_ref().map(drop)
    }

    fn find_batch(&mut self, pool: &Arc<Pool>, pace: &mut Pace) -> Option<Arc<Batch>> {
        self.in_hand = self.in_hand.take().or_else(|| self.next_borrowed(pool));
        if self.in_hand.is_some() {
            let own = self
                .in_hand
                .take_if(|call| call.header().lane == self.lane)?;
            return Some(Batch::new(vec![own]));
        }
        if self.slot.is_none() && self.searching && pool.take_slot() {
            self.slot = Some(Slot::Own);
        }
        self.keep_slot(pool)?;
        if let Some(stopwatch) = self.stopwatch.take() {
            self.follow(stopwatch.stop(self.ran).advice(), pool);
        }
        if self.stood_down || pool.shared.is_closed() {
            return None;
        }
        let (batch, origin) = pool.queue.front().or_else(|| self.spin(pool, pace))?;
        self.stopwatch = Stopwatch::start(&batch, origin);
        Some(batch)
    }

    fn follow(&mut self, advice: Advice, pool: &Pool) {
        match advice {
            Advice::Share => pool.stream.end(),
            Advice::Stream { .. } | Advice::StandDown => pool.stream.begin(),
            Advice::CarryOn | Advice::Gather => {}
        }
        self.stood_down = advice == Advice::StandDown;
        if matches!(advice, Advice::Gather | Advice::Stream { backlog: false })
            && pool.may_spin(self.lane)
        {
            stream::gather();
        }
    }

    /// With a borrowed slot, gives the lender's next call, or else leaves the slot own or gone.
    #[inline]
    fn next_borrowed(&mut self, pool: &Pool) -> Option<Arc<dyn Call>> {
        while let Some(Slot::Borrowed(loan)) = &self.slot {
            self.slot = match loan.sequel() {
                Sequel::Run(call) => return Some(call),
                Sequel::Inherit(slot) => Some(slot),
                Sequel::Returned => {
                    // The lender may be waiting in `ready`.
                    pool.room.announce();
                    None
                }
            };
        }
        None
    }

    /// Only the lane's searcher or a stream's worker spins, so that an idle pool takes one core at most.
    fn spin(&mut self, pool: &Pool, pace: &mut Pace) -> Option<(Arc<Batch>, Origin)> {
        if !pool.may_spin(self.lane) {
            return None;
        }
        self.searching = self.searching || pool.crew.begin_search(self.lane, |_| true);
        let look = || pool.queue.is_stirred().then(|| pool.queue.front())?;
        (self.searching || pool.stream.is_on()).then(|| pace.spin(look))?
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
        while let Some(call) = self.in_hand.take().or_else(|| self.next_borrowed(pool)) {
            pool.withdraw(&*call, error.clone());
        }
        let was_searching = self.searching;
        self.give_back(pool);
        if !was_searching {
            pool.summon_for_backlog();
        } else if self.lane == Lane::Blocking
            && pool.threads.count() == 0
            && pool.runtime.started().is_some()
        {
            // With no thread to come back to the queue, the runtime runs what it can of it.
            pool.summon(Lane::Async);
        } else {
            // Summoning again would fail again. Any other worker will get to the queue in time.
            pool.withdraw_queued(error, || pool.crew.is_empty());
        }
    }

    fn give_back(&mut self, pool: &Pool) {
        if self.slot.take().is_some() {
            pool.crew.close_slot_above(0);
        }
        self.stop_searching(pool);
        if !self.stood_down {
            pool.stream.end();
        }
        pool.shared.announce_quiet();
    }
}
