//! Carries out the admission of one call.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Handle;

use super::admission::{self, Limits, MOST_HELD, Overflow};
use super::batch::Batch;
use super::pool::Refusal;
use super::seat::{self, Role, Seat};
use super::shared::Shared;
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
        self.unless_full(self.pool.enqueue(call, bound, Shared::accepts))
    }

    /// As `try_submit`, for a call that came before the drain.
    fn try_again(&self, call: Arc<dyn Call>, bound: u64) -> Option<Arc<dyn Call>> {
        self.unless_full(self.pool.enqueue(call, bound, |shared| !shared.is_closed()))
    }

    #[inline]
    fn unless_full(&self, queued: Result<(), (Arc<dyn Call>, Refusal)>) -> Option<Arc<dyn Call>> {
        match queued.err()? {
            (call, Refusal::Full) => return Some(call),
            (call, Refusal::Unwelcome) => self.turn_away(&*call),
        }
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
            Overflow::Block => block_on(self.submit_in_turn(&call)),
            Overflow::BlockBriefly(patience) => self.block_briefly(call, patience),
            Overflow::Hold => self.hold(call),
            Overflow::RunOnCaller => self.run_here(call),
            Overflow::Refuse => self.refuse(&*call, self.full()),
            Overflow::Discard => self.refuse(&*call, self.full().expected()),
            Overflow::DiscardOldest => self.replace_oldest(call),
        }
    }

    async fn submit_in_turn(&self, call: &Arc<dyn Call>) {
        let pool = &self.pool;
        let _turn = pool.room.turnstile.lock().await;
        loop {
            let freed = pool.room.watch();
            if self
                .try_again(Arc::clone(call), pool.limits().bound())
                .is_none()
            {
                return;
            }
            freed.await;
        }
    }

    fn block_briefly(&self, call: Arc<dyn Call>, patience: Duration) {
        // Callers share the wait, so that two pools that fill each other stall once, not per call.
        let waited = self.pool.room.stalled_for(self.pool.ledger.released());
        if block_until(
            self.submit_in_turn(&call),
            Some(patience.saturating_sub(waited)),
        )
        .is_none()
        {
            self.hold(call);
        }
    }

    fn hold(&self, call: Arc<dyn Call>) {
        let pool = &self.pool;
        if self
            .try_again(
                Arc::clone(&call),
                pool.limits().bound().saturating_add(MOST_HELD),
            )
            .is_some()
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
    }

    fn run_here(&self, call: Arc<dyn Call>) {
        let _scope = self.pool.shared.enter();
        let seat = Seat::take(&self.pool, Role::Caller(Seat::current()));
        let _seated = seat.enter();
        // The caller's own runtime stays, since it decides whether this thread may block.
        let has_none = Handle::try_current().is_err_and(|error| error.is_missing_context());
        let runtime = self.pool.runtime.started().filter(|_| has_none);
        let _runtime = runtime.map(Handle::enter);
        seat.set_batch(Some(Batch::new(vec![Arc::clone(&call)])));
        call.run(&call, self, Venue::Caller);
    }

    fn replace_oldest(&self, call: Arc<dyn Call>) {
        let pool = &self.pool;
        loop {
            let limits = pool.limits();
            let Some(oldest) = self.oldest_waiting(limits) else {
                if let Some(call) = self.try_again(call, limits.bound()) {
                    self.refuse(&*call, self.full().expected());
                }
                return;
            };
            if oldest.abort(self, self.full().expected(), true).is_some() {
                self.warn_of_rejection();
                // One for one and past the bound, so that a pool that was shrunk keeps what it took.
                self.try_again(call, u64::MAX);
                pool.queue.note_stale();
                return pool.release_unrun();
            }
            if self.try_again(Arc::clone(&call), limits.bound()).is_none() {
                return;
            }
        }
    }

    /// Spares a job's run, and the calls that waking workers are about to start.
    fn oldest_waiting(&self, limits: Limits) -> Option<Arc<dyn Call>> {
        let spared = Cell::new(false);
        let oldest_past = |free_slots: u64| {
            self.pool.queue.oldest(|call, before, behind| {
                let is_passing = (before as u64) < free_slots && behind as u64 >= limits.capacity;
                spared.set(spared.get() || is_passing);
                !is_passing && call.header().steering().is_none()
            })
        };
        let oldest = oldest_past(limits.max);
        if !spared.get() {
            return oldest;
        }
        // Stale entries may have swollen `behind`, so the slots are worth counting.
        oldest_past(limits.max.saturating_sub(self.pool.running().len() as u64))
    }

    pub(super) fn refuse_run(&self, call: &dyn Call, refusal: Refusal) {
        if let Refusal::Unwelcome = refusal {
            return self.turn_away(call);
        }
        self.pool.found_full.fetch_add(1, Relaxed);
        self.pool.shared.hooks.rejected(&RejectedCall {
            task: call.header().name(),
            executor: &self.pool.name,
            policy: self.pool.settings().rejection,
        });
        self.refuse(call, self.full().expected());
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
