//! An executor's workers: pool threads for `fn`s, and tokio tasks for `async fn`s. Both go through
//! the same `cycle`.

mod cycle;
mod names;
mod record;
mod runtime;
mod standby;
mod threads;

use std::sync::{Arc, Weak};
use std::time::Duration;

use crossbeam_utils::CachePadded;
use slab::Slab;
use tokio::runtime::Handle;

use self::cycle::Cycle;
#[cfg(all(test, model))]
pub(super) use self::cycle::SKIP_LAST_LOOK;
use self::names::Names;
pub(super) use self::record::{Awaited, Lender, Role, Waiting, Worker};
use self::runtime::PoolRuntime;
use self::standby::Standby;
use self::threads::Threads;
use super::observe::Unfinished;
use super::pool::{Pool, Slot};
use crate::sync::atomic::AtomicBool;
use crate::sync::atomic::Ordering::{Relaxed, SeqCst};
use crate::sync::{Event, Mutex};
use crate::task::{Call, Host, Kind, State, TaskError, TaskErrorKind};

/// At most this many threads are asked whether they are waiting. They stand for the rest.
const THREADS_ASKED: usize = 32;

/// Why a worker is woken.
enum Assignment {
    /// Take a slot and work through the queue. The worker is marked as the searcher of its kind.
    Search(Kind),
    /// Run this call in this slot.
    Run(Arc<dyn Call>, Slot),
}

impl Assignment {
    fn kind(&self) -> Kind {
        match self {
            Self::Search(kind) => *kind,
            Self::Run(call, _) => call.header().status().kind(),
        }
    }
}

pub(super) struct Workers {
    pub(super) pool: Pool,
    /// The executor, which owns this.
    host: Weak<dyn Host>,
    records: CachePadded<Mutex<Slab<Arc<Worker>>>>,
    pub(super) threads: Threads,
    pub(super) runtime: PoolRuntime,
    names: Names,
    standby: Standby,
    has_had_fn: AtomicBool,
    /// Announced when a worker is sent for.
    pub(super) woken: Event,
    /// Announced when the last slot that may open is taken.
    pub(super) saturated: Event,
    /// Announced when a worker that pauses may no longer need to.
    pub(super) reconsider: Event,
    /// What closing the app has cancelled.
    pub(super) abandoned: Mutex<Unfinished>,
}

impl Workers {
    pub(super) fn new(pool: Pool, host: Weak<dyn Host>, shared_runtime: Option<Handle>) -> Self {
        Self {
            names: Names::new(&pool.settings.get().thread_name_prefix),
            abandoned: Mutex::new(Unfinished::new(&pool.name, &[], 0)),
            pool,
            host,
            records: CachePadded::default(),
            threads: Threads::default(),
            runtime: PoolRuntime::new(shared_runtime),
            standby: Standby::default(),
            has_had_fn: AtomicBool::new(false),
            woken: Event::default(),
            saturated: Event::default(),
            reconsider: Event::default(),
        }
    }

    fn host(&self) -> Arc<dyn Host> {
        (self.host.upgrade()).expect("whoever uses the workers holds their executor")
    }

    /// A call of `kind` has been queued. Sends for a worker, unless one is searching already or no
    /// slot may open.
    #[inline]
    pub(super) fn wake(self: &Arc<Self>, kind: Kind) {
        if kind == Kind::Blocking && !self.has_had_fn.load(Relaxed) {
            self.has_had_fn.store(true, SeqCst);
        }
        if (self.pool.slots).begin_search(kind, |taken| self.pool.may_open(taken)) {
            self.dispatch(Assignment::Search(kind));
        }
    }

    /// Restores the invariant of the slots after a searcher, a slot or a limit has gone.
    pub(super) fn wake_for_backlog(self: &Arc<Self>) {
        if !self.pool.queue.is_empty() && !self.pool.shared.is_closed() {
            // A thread can pass any call on, whereas an async worker may sit on a blocked runtime.
            let by_thread = self.has_had_fn.load(SeqCst) && !self.threads.has_backlog();
            self.wake(if by_thread {
                Kind::Blocking
            } else {
                Kind::Async
            });
        }
    }

    fn dispatch(self: &Arc<Self>, assignment: Assignment) {
        self.woken.announce();
        let sent = match assignment.kind() {
            Kind::Blocking => self.threads.dispatch(self, assignment),
            Kind::Async => self.runtime.dispatch(self, assignment),
        };
        if let Err((assignment, error)) = sent {
            let reason = format!(
                "executor `{}` could not start a thread: {error}",
                self.pool.name
            );
            self.pool.warnings.refused_thread(&reason);
            Cycle::new(assignment).fail(self, &TaskError::new(TaskErrorKind::Rejected, reason));
        }
    }

    /// Resolves an admitted call to `error` if it is still queued.
    pub(super) fn withdraw(&self, call: &dyn Call, error: TaskError) {
        self.host()
            .abort(call, error, |state| state == State::Queued);
    }

    /// How long a searcher waits before it takes a slot, and then asks again.
    fn pause_before_search(&self, kind: Kind) -> Option<Duration> {
        let pool = &self.pool;
        let may_start = || !pool.queue.is_empty() && !pool.shared.is_closed();
        let for_rate = pool.settings.is_paced().then(|| pool.time_to_wait());
        (for_rate.flatten().filter(|_| may_start())).or_else(|| self.standby.pause(pool, kind))
    }

    /// How long a worker waits before it starts `call`, and then asks again. `None` counts a start.
    #[cold]
    fn pause_before_start(&self, call: &dyn Call) -> Option<Duration> {
        if let Some(error) = self.pool.expiry(call) {
            self.withdraw(call, error);
        }
        (call.header().state() == State::Queued).then(|| self.pool.start())?
    }

    /// Cancels what the workers have, once the app has closed and its queue has been cancelled.
    pub(super) fn close(self: &Arc<Self>) {
        self.pool.room.announce();
        self.reconsider.announce();
        // Until it starts, a call on its caller's thread is none of the pool's.
        let calls = self
            .in_batches()
            .into_iter()
            .chain(self.started(Worker::is_caller));
        calls.for_each(|call| self.abandon(&*call));
    }

    /// The calls that workers have picked, or are about to.
    pub(super) fn in_batches(&self) -> Vec<Arc<dyn Call>> {
        let records = self
            .records()
            .into_iter()
            .filter(|worker| !worker.is_caller());
        let batches = Vec::from_iter(records.filter_map(|worker| worker.batch()));
        distinct(
            batches
                .iter()
                .flat_map(|batch| batch.calls())
                .cloned()
                .collect(),
        )
    }

    pub(super) fn abandon(&self, call: &dyn Call) {
        let mut abandoned = self.abandoned.lock();
        // A `fn` that timed out earlier has resolved, but is left behind all the same.
        if abandoned.add(call) {
            drop(abandoned);
            let reason = "the app shut down without waiting for it";
            (self.host()).cancel(call, TaskError::new(TaskErrorKind::Cancelled, reason));
        }
    }

    pub(super) fn records(&self) -> Vec<Arc<Worker>> {
        self.records
            .lock()
            .iter()
            .map(|(_, it)| Arc::clone(it))
            .collect()
    }

    /// The calls whose attempts have started and not ended, on the workers that are `wanted`.
    pub(super) fn started(&self, wanted: impl Fn(&Worker) -> bool) -> Vec<Arc<dyn Call>> {
        let records = self.records().into_iter().filter(|worker| wanted(worker));
        distinct(records.filter_map(|worker| worker.running()).collect())
    }

    /// Leaves out a task that waits while another runs in its slot.
    pub(super) fn running(&self) -> Vec<Arc<dyn Call>> {
        self.started(|worker| !worker.has_stand_in())
    }

    /// Whether some `fn` computes, sleeps or does I/O, and so will end with no help from a caller.
    pub(super) fn has_independent_thread(&self) -> bool {
        let records = self.records();
        let threads = (records.iter()).filter(|it| it.is_thread() && it.running().is_some());
        (threads.take(THREADS_ASKED)).any(|it| !it.may_wait_for_thread())
    }

    /// About how many slots have a task that is waiting for something, rather than computing.
    pub(super) fn waiting(&self) -> usize {
        let mut records = self.records();
        records.retain(|it| !it.is_caller() && it.running().is_some() && !it.has_stand_in());
        let (threads, tasks): (Vec<_>, Vec<_>) = records.iter().partition(|it| it.is_thread());
        let asked = Vec::from_iter(threads.iter().step_by(threads.len() / THREADS_ASKED + 1));
        let asleep = asked.iter().filter(|worker| worker.is_asleep()).count();
        // A runtime that has an idle thread has no task ready but those that it is polling.
        let suspended =
            (self.runtime.busy_threads_if_any_idle()).map(|busy| tasks.len().saturating_sub(busy));
        (asleep * threads.len())
            .checked_div(asked.len())
            .unwrap_or(0)
            + suspended.unwrap_or(0)
    }
}

/// Several workers may show one call: they share batches, and race for calls that are lent.
fn distinct(mut calls: Vec<Arc<dyn Call>>) -> Vec<Arc<dyn Call>> {
    calls.sort_unstable_by_key(|call| call.address());
    calls.dedup_by_key(|call| call.address());
    calls
}
