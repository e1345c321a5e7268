//! Decides whether and when a call is queued, and takes one out again that is aborted.
//!
//! Locks nest in this order: the pending calls, the queue, a call's cell.

mod blocked;
mod host;
mod overflow;
mod pending;
mod policy;
mod ready;

use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::runtime::Handle;

use self::blocked::Blocked;
use self::pending::Pending;
use self::ready::Lenders;
pub(super) use self::ready::ready;
use super::observe::Unfinished;
use super::pool::{Pool, Refusal};
use super::scope;
use super::shared::Stage;
use super::worker::{Worker, Workers};
use crate::sync::{self, Mutex, MutexGuard};
use crate::task::{Call, State, Status, TaskError, TaskErrorKind, waker_fn};

/// Pending calls past this many take places in the queue's capacity, so that callers are slowed.
const MOST_PENDING: usize = 2_000_000;

/// What a job's run gets when its executor is full.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum WhenFull {
    /// It is queued past the capacity.
    Queue,
    /// It resolves to `Rejected`, which is no failure. `on_rejected` is told.
    Skip,
}

pub(super) struct Gate {
    this: Weak<Self>,
    pub(super) workers: Arc<Workers>,
    pending: Mutex<Pending>,
    blocked: Blocked,
    lenders: Lenders,
}

impl Gate {
    pub(super) fn new(pool: Pool, shared_runtime: Option<Handle>) -> Arc<Self> {
        Arc::new_cyclic(|this: &Weak<Self>| Self {
            this: this.clone(),
            workers: Arc::new(Workers::new(pool, this.clone(), shared_runtime)),
            pending: Mutex::default(),
            blocked: Blocked::default(),
            lenders: Lenders::default(),
        })
    }

    fn this(&self) -> Arc<Self> {
        self.this
            .upgrade()
            .expect("a gate is only made in an `Arc`")
    }

    #[inline]
    pub(super) fn pool(&self) -> &Pool {
        &self.workers.pool
    }

    /// Queues a call or refuses it. `when_full` is a run's; any other call gets the pool's policy.
    #[inline]
    pub(super) fn admit(&self, call: Arc<dyn Call>, when_full: Option<WhenFull>) {
        let bound = match when_full {
            Some(WhenFull::Queue) => u64::MAX,
            _ => self.pool().limits().bound(),
        };
        if let Err((call, _)) = self.enqueue(call, bound, Stage::Draining) {
            self.admit_slowly(call, bound, when_full.is_some());
        }
    }

    #[cold]
    fn admit_slowly(&self, call: Arc<dyn Call>, bound: u64, is_run: bool) {
        let shared = &self.pool().shared;
        if sync::is_internal_thread() {
            let gate = self.this();
            return shared.offload(move || gate.admit_slowly(call, bound, is_run));
        }
        // Asked twice, so that callers who are refused cannot keep the app busy.
        let busy = self.accepts().map(|_| shared.busy());
        let Some(is_late) = busy.as_ref().and_then(|_| self.accepts()) else {
            return self.turn_away(&*call);
        };
        if is_late {
            call.update(&|status| Some(status.late()));
        }
        match self.enqueue(call, bound, Stage::Sealed) {
            Ok(()) => {}
            Err((call, Refusal::TooLate)) => self.turn_away(&*call),
            Err((call, Refusal::Full)) if is_run => overflow::skip(self, &*call),
            Err((call, Refusal::Full)) => overflow::handle(self, call),
        }
    }

    /// Whether a call from this thread is late, unless it comes too late.
    fn accepts(&self) -> Option<bool> {
        let shared = &self.pool().shared;
        if !shared.has_reached(Stage::Draining) {
            Some(false)
        } else if shared.has_reached(Stage::Sealed) {
            None
        } else if scope::is_inside(shared.id) {
            Some(Worker::current_call().is_some_and(|call| call.header().status().is_late()))
        } else {
            // This thread may be a helper of one of those calls.
            shared.app.upgrade()?.has_timely_calls().then_some(true)
        }
    }

    #[inline]
    fn enqueue(
        &self,
        call: Arc<dyn Call>,
        bound: u64,
        until: Stage,
    ) -> Result<(), (Arc<dyn Call>, Refusal)> {
        let kind = call.header().status().kind();
        let parent = Worker::current_in(&self.workers).map(|worker| (worker, Arc::clone(&call)));
        if self.pool().enqueue(call, bound, until)? {
            parent
                .into_iter()
                .for_each(|(worker, call)| worker.loan().note_own(call));
            self.workers.wake(kind);
        }
        Ok(())
    }

    fn turn_away(&self, call: &dyn Call) {
        let reason = "the app is shutting down, or has shut down";
        call.abort(
            self,
            TaskError::new(TaskErrorKind::NotRunning, reason),
            |_| true,
        );
    }

    /// Resolves a call that has been submitted to `error`, if `wanted` accepts its state.
    pub(super) fn abort(
        &self,
        call: &dyn Call,
        error: TaskError,
        wanted: fn(State) -> bool,
    ) -> bool {
        let before = call.abort(self, error, wanted);
        before.map(|status| self.forget(status)).is_some()
    }

    /// Frees what an aborted call had while it was in `status`.
    fn forget(&self, status: Status) {
        let pool = self.pool();
        match status.state() {
            State::Queued => {
                pool.queue.note_stale();
                pool.release(status);
            }
            State::Pending => {
                let mut pending = self.pending.lock();
                let call = pending.remove(status.data());
                self.unlock(pending);
                drop(call);
                pool.room.announce();
            }
            _ => return,
        }
        pool.shared.maybe_idle.announce();
    }

    /// As [`Host::retry`](crate::task::Host::retry).
    fn retry(
        &self,
        call: &Arc<dyn Call>,
        after: Duration,
        suspend: &mut dyn FnMut(u64) -> bool,
    ) -> bool {
        let shared = &self.pool().shared;
        let mut pending = self.pending.lock();
        if shared.is_closed() || self.discards_queue() || !suspend(pending.next_key()) {
            return false;
        }
        let now = if after.is_zero() {
            Duration::ZERO
        } else {
            shared.timer.elapsed()
        };
        pending.insert(Arc::clone(call), Some(now.saturating_add(after)));
        self.queue_due(pending, now);
        true
    }

    /// Queues the calls that are due at `now`, and sets the alarm for the next.
    fn queue_due(&self, mut pending: MutexGuard<'_, Pending>, now: Duration) {
        let pool = self.pool();
        let mut queued = Vec::new();
        while let Some((key, call)) = pending.pop_due(now) {
            // It was accepted once. Whoever has aborted it, or closed the app, removes it.
            if let Ok(true) = pool.enqueue(call, u64::MAX, Stage::Closed) {
                queued.extend(pending.remove(key));
            }
        }
        if let Some(due) = pending.next_due()
            && pending.alarm.as_ref().is_none_or(|(rings, _)| due < *rings)
        {
            let (gate, timer) = (self.this(), &pool.shared.timer);
            let ring = waker_fn(move || {
                let mut pending = gate.pending.lock();
                pending.alarm = None;
                gate.queue_due(pending, gate.pool().shared.timer.elapsed());
            });
            pending.alarm = Some((due, timer.set(due.saturating_sub(timer.elapsed()), ring)));
        }
        self.unlock(pending);
        for call in queued {
            self.workers.wake(call.header().status().kind());
            call.wake_waiter();
        }
    }

    fn unlock(&self, pending: MutexGuard<'_, Pending>) {
        let overflow = pending.len().saturating_sub(MOST_PENDING);
        self.pool().settings.set_overflow(overflow as u64);
    }

    pub(super) fn pending(&self) -> usize {
        self.pending.lock().len()
    }

    pub(super) fn has_timely_calls(&self) -> bool {
        // Held, so that no call moves between the two unseen.
        let pending = self.pending.lock();
        let is_timely = |call: &Arc<dyn Call>| !call.header().status().is_late();
        pending.has_timely_calls()
            || self.pool().has_timely_calls()
            || self
                .workers
                .started(Worker::is_caller)
                .iter()
                .any(is_timely)
    }

    pub(super) fn is_idle(&self) -> bool {
        let pending = self.pending.lock();
        pending.len() == 0 && self.pool().is_idle()
    }

    /// What a drain is waiting for.
    pub(super) fn unfinished(&self) -> Unfinished {
        let mut calls = self.workers.started(|_| true);
        calls.extend(self.pending.lock().calls());
        Unfinished::new(&self.pool().name, &calls, self.workers.queued())
    }

    fn discards_queue(&self) -> bool {
        let pool = self.pool();
        pool.shared.has_reached(Stage::Draining) && !pool.settings.get().wait_for_tasks_on_shutdown
    }

    /// The drain has begun. If the executor does not wait for its queue, none of that starts from
    /// now on. Cancelling runs callbacks and failure handlers, so a spare thread does it.
    pub(super) fn begin_drain(&self) {
        if !self.discards_queue() {
            return;
        }
        let pool = self.pool();
        let mut pending = self.pending.lock();
        for call in pool
            .queue
            .take_all()
            .into_iter()
            .chain(self.workers.threads.backlog())
        {
            let key = pending.next_key();
            if call.update(&|it| (it.state() == State::Queued).then(|| it.to(State::Pending, key)))
            {
                pool.release(call.header().status());
                pending.insert(call, None);
            }
        }
        pending.alarm = None;
        let (gate, calls) = (self.this(), pending.calls());
        pool.shared.offload(move || {
            let reason = "it was still queued at shutdown, and wait_for_tasks_on_shutdown is false";
            for call in calls {
                gate.abort(
                    &*call,
                    TaskError::new(TaskErrorKind::Cancelled, reason),
                    |it| it == State::Pending,
                );
            }
        });
    }

    /// Cancels everything, once the app has closed.
    pub(super) fn close(&self) {
        let pending = self.pending.lock().calls();
        pending
            .iter()
            .for_each(|call| self.workers.abandon(&**call));
        self.workers.close();
    }
}
