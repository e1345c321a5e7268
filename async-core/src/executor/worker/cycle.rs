//! A worker's way from being woken to going idle. Threads and async workers share it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::standby::TINY;
use super::{Assignment, Worker, Workers};
use crate::executor::pool::{AfterLoan, Batch, Pool, Slot};
use crate::sync::MODEL;
use crate::task::{Call, Host, Kind, Spin, TaskError};

/// How long a worker lets tiny calls gather, rather than fight their caller for the queue's lock.
const GATHER: Duration = Duration::from_micros(2);

#[cfg(all(test, model))]
thread_local! {
    /// The fault that the model puts in on purpose: a worker goes idle without a last look at the queue.
    pub(in crate::executor) static SKIP_LAST_LOOK: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

pub(super) struct Cycle {
    kind: Kind,
    slot: Option<Slot>,
    pub(super) searching: bool,
    /// A call that is this worker's to see to: its first, or at its end one of the other kind.
    in_hand: Option<Arc<dyn Call>>,
    /// Calls picked from the current batch.
    ran: usize,
    ran_since_spin: u32,
    /// When this worker got that batch, and its size. A lone call is spared the clock.
    timed: Option<(Instant, usize)>,
    /// A bit for the index of each of those that has an order key.
    ordered: u64,
    /// Whether that batch is the queue's, rather than the call that was in hand.
    is_from_queue: bool,
    /// Whether the latest call has had to wait for something.
    has_waited: bool,
    must_end: bool,
}

impl Cycle {
    pub(super) fn new(assignment: Assignment) -> Self {
        let kind = assignment.kind();
        let (in_hand, slot) = match assignment {
            Assignment::Search(_) => (None, None),
            Assignment::Run(call, slot) => (Some(call), Some(slot)),
        };
        Self {
            kind,
            searching: slot.is_none(),
            slot,
            in_hand,
            ran: 0,
            ran_since_spin: 0,
            timed: None,
            ordered: 0,
            is_from_queue: false,
            has_waited: false,
            must_end: false,
        }
    }

    /// The next batch, to be gone through with [`next`](Self::next). After `None`, the worker must
    /// [`end`](Self::end) the cycle.
    pub(super) fn next_batch(&mut self, worker: &Worker, host: &dyn Host) -> Option<Arc<Batch>> {
        if let ordered @ 1.. = std::mem::take(&mut self.ordered)
            && let Some(batch) = worker.batch()
        {
            let calls = batch
                .calls()
                .iter()
                .enumerate()
                .filter(|(index, _)| ordered >> index & 1 == 1);
            host.forget_turns(&mut calls.map(|(_, call)| &**call));
        }
        self.ran_since_spin = self.ran_since_spin.saturating_add(self.ran as u32);
        let batch = self.find_batch(&worker.workers);
        self.ran = 0;
        let size = batch.as_ref().map_or(0, |batch| batch.calls().len());
        self.timed = (size > 1 && !MODEL).then(|| (Instant::now(), size));
        worker.set_batch(batch.clone());
        batch
    }

    #[inline]
    pub(super) fn next<'b>(
        &mut self,
        worker: &Worker,
        batch: &'b Batch,
    ) -> Option<&'b Arc<dyn Call>> {
        let workers = &worker.workers;
        if self.ran > 0 {
            self.settle(worker);
            self.keep_slot(workers)?;
        }
        // While a pause or the rate limit holds the queue back, only the searcher waits, and with no slot.
        if self.is_from_queue
            && workers.pool.settings.is_paced()
            && workers.pool.time_to_wait().is_some()
        {
            self.must_end = true;
            return None;
        }
        loop {
            let (index, call) = batch.pick()?;
            if self.stop_searching(&workers.pool) {
                note_slot(workers);
                // This call may take long, so whatever is behind it needs a searcher of its own.
                workers.wake_for_backlog();
            }
            // Checked with the batch set, so that either this or the closer's sweep sees the call.
            if workers.pool.shared.is_closed() {
                workers.abandon(&**call);
            } else if call.header().status().kind() == self.kind {
                (self.ran, self.has_waited) = (self.ran + 1, false);
                self.ordered |= u64::from(call.order_key().is_some()) << index;
                worker.set_index(index);
                return Some(call);
            } else {
                self.in_hand = Some(Arc::clone(call));
                return None;
            }
        }
    }

    /// The call is waiting, so those behind it need another worker.
    #[inline]
    pub(super) fn note_wait(&mut self, workers: &Workers) {
        self.has_waited = true;
        if workers.standby.end() {
            workers.reconsider.announce();
        }
    }

    /// Whether the slot is about to go back to a lender that is likely to lend it again at once.
    pub(super) fn may_borrow_again(&self) -> bool {
        matches!(&self.slot, Some(Slot::Borrowed(loan)) if loan.has_only_unawaited())
    }

    /// Leaves the slot to a borrower that outlives the task that lent it.
    #[inline]
    pub(super) fn settle(&mut self, worker: &Worker) {
        worker.settle(&mut self.slot);
    }

    /// Gives the slot up if the pool has shrunk, or if an older call is waiting for this thread.
    #[inline]
    fn keep_slot(&mut self, workers: &Workers) -> Option<()> {
        if matches!(self.slot, Some(Slot::Own)) {
            let yields =
                self.kind == Kind::Blocking && self.ran > 0 && workers.threads.has_backlog();
            let most = if yields { 0 } else { workers.pool.limits().max };
            if workers.pool.slots.close_above(most) {
                self.slot = None;
            }
        }
        self.slot.as_ref().map(drop)
    }

    fn find_batch(&mut self, workers: &Workers) -> Option<Arc<Batch>> {
        let pool = &workers.pool;
        self.in_hand = self.in_hand.take().or_else(|| self.next_borrowed(pool));
        self.is_from_queue = self.in_hand.is_none();
        if self.in_hand.is_some() {
            let own = (self.in_hand).take_if(|call| call.header().status().kind() == self.kind)?;
            return Some(Batch::new(vec![own]));
        }
        if self.slot.is_none() && self.searching && pool.take_slot() {
            self.slot = Some(Slot::Own);
        }
        self.keep_slot(workers)?;
        if self.must_end || pool.shared.is_closed() {
            return None;
        }
        if let Some((began, size)) = self.timed
            && began.elapsed() < TINY * self.ran as u32
        {
            // Workers that share tiny calls only get in each other's way.
            if self.ran < size && pool.slots.close_above(1) {
                self.slot = None;
                return None;
            }
            if size < Batch::FULL && self.may_spin(workers) {
                let began = Instant::now();
                while began.elapsed() < GATHER {
                    std::hint::spin_loop();
                }
            }
        }
        pool.queue.front().or_else(|| self.spin(workers))
    }

    /// With a borrowed slot, gives the lender's next call, or else leaves the slot own or gone.
    #[inline]
    fn next_borrowed(&mut self, pool: &Pool) -> Option<Arc<dyn Call>> {
        while let Some(Slot::Borrowed(loan)) = &self.slot {
            pool.queue.note_stale();
            self.slot = match loan.after_call() {
                AfterLoan::Run(call) => return Some(call),
                AfterLoan::Keep(slot) => Some(slot),
                AfterLoan::Returned => {
                    // The lender may be waiting in `ready`.
                    pool.room.announce();
                    None
                }
            };
        }
        None
    }

    fn may_spin(&self, workers: &Workers) -> bool {
        let pool = &workers.pool;
        match self.kind {
            Kind::Blocking => pool.slots.taken() <= pool.limits().core,
            // It would hold up the program's own tasks, or others that have waited for the same.
            Kind::Async => !workers.runtime.is_shared && !self.has_waited,
        }
    }

    /// Only the searcher spins, or the last worker while the searcher stands by. So an idle pool
    /// takes one core at most.
    fn spin(&mut self, workers: &Workers) -> Option<Arc<Batch>> {
        let pool = &workers.pool;
        if !self.may_spin(workers) {
            return None;
        }
        self.searching = self.searching || pool.slots.begin_search(self.kind, |_| true);
        let look = || pool.queue.has_news().then(|| pool.queue.front())?;
        (self.searching || (workers.standby.is_on() && pool.slots.taken() == 1))
            .then(|| Spin::ForCall.until(std::mem::take(&mut self.ran_since_spin), look))?
    }

    #[inline]
    fn stop_searching(&mut self, pool: &Pool) -> bool {
        let was_searching = std::mem::take(&mut self.searching);
        if was_searching {
            pool.slots.end_search(self.kind);
        }
        was_searching
    }

    /// Passes on or gives back what the worker holds. A thread does this once it can be woken again.
    pub(super) fn end(mut self, workers: &Arc<Workers>) {
        if let Some(call) = self.in_hand.take()
            && let Some(slot) = self.slot.take()
        {
            workers.dispatch(Assignment::Run(call, slot));
        }
        self.give_back(workers);
        #[cfg(all(test, model))]
        if SKIP_LAST_LOOK.get() {
            return;
        }
        workers.wake_for_backlog();
    }

    /// Ends a cycle that has no worker: its thread was refused, or its runtime has stopped.
    pub(super) fn fail(mut self, workers: &Arc<Workers>, error: &TaskError) {
        let pool = &workers.pool;
        while let Some(call) = self.in_hand.take().or_else(|| self.next_borrowed(pool)) {
            workers.withdraw(&*call, error.clone());
        }
        let was_searching = self.searching;
        self.give_back(workers);
        if !was_searching {
            workers.wake_for_backlog();
        } else if self.kind == Kind::Blocking
            && workers.threads.count() == 0
            && workers.runtime.started().is_some()
        {
            // With no thread to come back to the queue, the runtime runs what it can of it.
            workers.wake(Kind::Async);
        } else {
            // Waking another would fail again. Any other worker will get to the queue in time.
            while pool.slots.is_empty()
                && let Some(call) = pool.queue.pop()
            {
                workers.withdraw(&*call, error.clone());
            }
        }
    }

    fn give_back(&mut self, workers: &Workers) {
        let pool = &workers.pool;
        if self.slot.take().is_some() {
            pool.slots.close_above(0);
        }
        self.stop_searching(pool);
        if pool.slots.taken() == 0 {
            workers.reconsider.announce();
        }
        pool.shared.maybe_idle.announce();
    }
}

/// A searcher has found a call for its slot.
fn note_slot(workers: &Workers) {
    let pool = &workers.pool;
    let taken = pool.slots.taken();
    if taken > pool.counters.peak() {
        pool.counters
            .note_running(taken.min(pool.in_flight.count()));
    }
    if taken >= pool.limits().max {
        workers.saturated.announce();
    }
}
