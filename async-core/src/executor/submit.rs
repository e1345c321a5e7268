//! Carries out the admission of one call.

use std::sync::Arc;
use std::time::Duration;

use super::admission::{self, MOST_HELD, Overflow};
use super::seat::{self, Role, Seat};
use super::{Executor, RejectedCall};
use crate::log;
use crate::sync::atomic::Ordering::Relaxed;
use crate::task::{Call, TaskError, TaskErrorKind, Venue, block_on, block_until};

impl Executor {
    #[inline]
    pub(super) fn submit(&self, call: Arc<dyn Call>) {
        if let Some(call) = self.try_submit(call, self.pool.limits().bound()) {
            self.overflow(call);
        }
    }

    /// Gives the call back if `bound` calls are in flight.
    #[inline]
    pub(super) fn try_submit(&self, call: Arc<dyn Call>, bound: u64) -> Option<Arc<dyn Call>> {
        let pool = &self.pool;
        if pool.shared.accepts() {
            if !pool.ledger.admit(bound) {
                return Some(call);
            }
            // Asked again now that the call is counted, or a drain could miss it.
            if pool.shared.accepts() {
                pool.enqueue(call);
                return None;
            }
            pool.release_unrun();
        }
        self.turn_away(&*call);
        None
    }

    #[cold]
    fn overflow(&self, call: Arc<dyn Call>) {
        let pool = &self.pool;
        // A drain waits for this caller, whose call came in time.
        let _errand = pool.shared.errand();
        if !pool.shared.accepts() {
            return self.turn_away(&*call);
        }
        let policy = pool.settings().rejection;
        pool.found_full.fetch_add(1, Relaxed);
        pool.shared.hooks.rejected(&RejectedCall {
            task: call.header().name(),
            executor: &pool.name,
            policy,
        });
        match admission::overflow(policy, call.header().lane, seat::caller_of(pool)) {
            Overflow::Block => self.conclude_wait(call, block_on(self.admit_in_turn())),
            Overflow::BlockBriefly(patience) => self.block_briefly(call, patience),
            Overflow::Hold => self.hold(call),
            Overflow::RunOnCaller => self.run_here(call),
            Overflow::Refuse => self.refuse(&*call, self.full()),
            Overflow::Discard => self.refuse(&*call, self.full().expected()),
            Overflow::DiscardOldest => self.replace_oldest(call),
        }
    }

    /// Gives `false` if the app closes first.
    async fn admit_in_turn(&self) -> bool {
        let pool = &self.pool;
        let _turn = pool.room.turnstile.lock().await;
        loop {
            let freed = pool.room.watch();
            if pool.shared.is_closed() {
                return false;
            }
            if pool.ledger.admit(pool.limits().bound()) {
                return true;
            }
            freed.await;
        }
    }

    fn conclude_wait(&self, call: Arc<dyn Call>, admitted: bool) {
        if admitted {
            self.pool.enqueue(call)
        } else {
            self.turn_away(&*call)
        }
    }

    fn block_briefly(&self, call: Arc<dyn Call>, patience: Duration) {
        // Callers share the wait, so that two pools that fill each other stall once, not per call.
        let waited = self.pool.room.stalled_for(self.pool.ledger.released());
        match block_until(self.admit_in_turn(), Some(patience.saturating_sub(waited))) {
            Some(admitted) => self.conclude_wait(call, admitted),
            None => self.hold(call),
        }
    }

    fn hold(&self, call: Arc<dyn Call>) {
        let pool = &self.pool;
        if !pool
            .ledger
            .admit(pool.limits().bound().saturating_add(MOST_HELD))
        {
            let reason = format!(
                "executor `{}` is full, and holds {MOST_HELD} more calls",
                pool.name
            );
            return self.refuse(&*call, TaskError::new(TaskErrorKind::Rejected, reason));
        }
        if pool.monitor.held.allows() {
            log::warn!(
                "executor `{}` is full, and holds a call to `{}` past its queue_capacity because \
                 the caller cannot block; pace the caller with `executor.ready().await`",
                pool.name,
                call.header().name()
            );
        }
        pool.enqueue(call);
    }

    fn run_here(&self, call: Arc<dyn Call>) {
        let _scope = self.pool.shared.enter();
        let seat = Seat::take(&self.pool, Role::Caller(Seat::current()));
        let _seated = seat.enter();
        let _runtime = self.pool.runtime.started().map(|runtime| runtime.enter());
        seat.set_call(Some(Arc::clone(&call)));
        call.run(self, Venue::Caller);
    }

    fn replace_oldest(&self, call: Arc<dyn Call>) {
        let pool = &self.pool;
        loop {
            // Calls that a waking worker is about to start only pass through the queue.
            let limits = pool.limits();
            let unfilled = limits.max.saturating_sub(pool.crew.slots_taken())
                + u64::from(pool.crew.has_searcher());
            let passing = (pool.queue.len() as u64)
                .saturating_sub(limits.capacity)
                .min(unfilled);
            let oldest = pool
                .queue
                .oldest(passing as usize, |call| call.header().steering().is_none());
            // One for one, so that a pool that was shrunk keeps what it accepted.
            let replaced =
                oldest.map(|oldest| oldest.abort(self, self.full().expected(), true).is_some());
            if replaced == Some(true) {
                self.warn_of_rejection();
                return pool.enqueue(call);
            }
            if pool.ledger.admit(limits.bound()) {
                return pool.enqueue(call);
            }
            if replaced.is_none() {
                return self.refuse(&*call, self.full().expected());
            }
        }
    }

    pub(super) fn full(&self) -> TaskError {
        TaskError::new(
            TaskErrorKind::Rejected,
            format!("executor `{}` is full", self.pool.name),
        )
    }

    pub(super) fn refuse(&self, call: &dyn Call, error: TaskError) {
        self.warn_of_rejection();
        call.abort(self, error, true);
    }

    fn warn_of_rejection(&self) {
        if self.pool.monitor.rejections.allows() {
            let settings = self.pool.settings();
            log::warn!(
                "executor `{}` is rejecting calls: its {} slots and its queue of {} are full \
                 (rejection = \"{}\"); raise max_size or queue_capacity, or slow the callers",
                self.pool.name,
                settings.max_size,
                settings.queue_capacity,
                settings.rejection
            );
        }
    }

    #[cold]
    fn turn_away(&self, call: &dyn Call) {
        let reason = "the app is shutting down, or has shut down";
        call.abort(
            self,
            TaskError::new(TaskErrorKind::NotRunning, reason),
            true,
        );
    }
}
