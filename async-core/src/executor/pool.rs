//! One executor's state, and the steps that callers and workers share.

use std::sync::Arc;
use std::time::Duration;

use slab::Slab;
use tokio::runtime::Handle;

use super::admission::Limits;
use super::crew::Crew;
use super::ledger::Ledger;
use super::monitor::Monitor;
use super::names::Names;
use super::queue::Queue;
use super::reconfigure::Tuning;
use super::room::Room;
use super::runtime::PoolRuntime;
use super::sampler::Sampler;
use super::seat::Seat;
use super::shared::Shared;
use super::shift::{Order, Shift};
use super::stream::Stream;
use super::threads::Threads;
use super::{Executor, ExecutorConfig, ExecutorSettings, Unfinished};
use crate::sync::Mutex;
use crate::sync::atomic::Ordering::{Relaxed, SeqCst};
use crate::sync::atomic::{AtomicBool, AtomicU64};
use crate::task::{Call, Lane, Phase, TaskError, TaskErrorKind};

/// Why a call was not queued.
pub(super) enum Refusal {
    Full,
    /// The app is too far into its shutdown.
    Unwelcome,
}

pub(super) struct Pool {
    pub(super) name: String,
    pub(super) shared: Arc<Shared>,
    pub(super) tuning: Tuning,
    pub(super) ledger: Ledger,
    pub(super) queue: Queue,
    pub(super) crew: Crew,
    pub(super) room: Room,
    pub(super) stream: Stream,
    pub(super) seats: Mutex<Slab<Arc<Seat>>>,
    pub(super) threads: Threads,
    pub(super) runtime: PoolRuntime,
    pub(super) names: Names,
    pub(super) sampler: Sampler,
    pub(super) monitor: Monitor,
    pub(super) peak: AtomicU64,
    pub(super) found_full: AtomicU64,
    /// What closing the app has cancelled.
    pub(super) abandoned: Mutex<Unfinished>,
    has_had_fn: AtomicBool,
}

impl Pool {
    pub(super) fn new(
        name: String,
        config: ExecutorConfig,
        settings: ExecutorSettings,
        shared: Arc<Shared>,
        shared_runtime: Option<Handle>,
    ) -> Self {
        Self {
            abandoned: Mutex::new(Unfinished::none(&name)),
            name,
            shared,
            names: Names::new(&settings.thread_name_prefix),
            tuning: Tuning::new(config, settings),
            ledger: Ledger::default(),
            queue: Queue::default(),
            crew: Crew::default(),
            room: Room::default(),
            stream: Stream::default(),
            seats: Mutex::default(),
            threads: Threads::default(),
            runtime: PoolRuntime::new(shared_runtime),
            sampler: Sampler::default(),
            monitor: Monitor::default(),
            peak: AtomicU64::new(0),
            found_full: AtomicU64::new(0),
            has_had_fn: AtomicBool::new(false),
        }
    }

    #[inline]
    pub(super) fn limits(&self) -> Limits {
        self.tuning.limits()
    }

    pub(super) fn settings(&self) -> Arc<ExecutorSettings> {
        self.tuning.settings()
    }

    pub(super) fn keep_alive(&self) -> Duration {
        self.settings().keep_alive
    }

    /// Admits and queues a call, if fewer than `bound` are in flight and `welcome` agrees.
    #[inline]
    pub(super) fn enqueue(
        self: &Arc<Self>,
        call: Arc<dyn Call>,
        bound: u64,
        welcome: impl Fn(&Shared) -> bool,
    ) -> Result<(), (Arc<dyn Call>, Refusal)> {
        let lane = call.header().lane;
        if lane == Lane::Blocking && !self.has_had_fn.load(Relaxed) {
            self.has_had_fn.store(true, SeqCst);
        }
        let entrance = self.queue.entrance();
        if !welcome(&self.shared) {
            return Err((call, Refusal::Unwelcome));
        }
        if !self.ledger.admit(bound, &entrance) {
            return Err((call, Refusal::Full));
        }
        entrance.push(call);
        self.summon(lane);
        Ok(())
    }

    /// Sends for a worker, unless one is searching already or no slot may open.
    #[inline]
    pub(super) fn summon(self: &Arc<Self>, lane: Lane) {
        if self.crew.begin_search(lane, |taken| self.may_open(taken)) {
            self.dispatch(Order::Search(lane));
        }
    }

    /// Restores the crew's invariant after a searcher, a slot or a limit has gone.
    pub(super) fn summon_for_backlog(self: &Arc<Self>) {
        if !self.queue.is_empty() && !self.shared.is_closed() {
            // A thread can pass any call on, whereas an async worker may sit on a blocked runtime.
            self.summon(if self.has_had_fn.load(SeqCst) {
                Lane::Blocking
            } else {
                Lane::Async
            });
        }
    }

    pub(super) fn dispatch(self: &Arc<Self>, order: Order) {
        Monitor::watch(self);
        let sent = match order.lane() {
            Lane::Blocking => self.threads.dispatch(self, order),
            Lane::Async => self.runtime.dispatch(self, order),
        };
        if let Err((order, error)) = sent {
            let reason = format!("executor `{}` could not start a thread: {error}", self.name);
            if self.monitor.refused_thread.allows() {
                crate::log::warn!("{reason}");
            }
            Shift::new(order).fail(self, &TaskError::new(TaskErrorKind::Rejected, reason));
        }
    }

    #[inline]
    fn may_open(&self, taken: u64) -> bool {
        self.limits()
            .may_open(taken, |count| self.ledger.in_flight_above(count))
    }

    pub(super) fn take_slot(&self) -> bool {
        self.crew.take_slot(|taken| self.may_open(taken))
    }

    pub(super) fn may_spin(&self, lane: Lane) -> bool {
        let taken = self.crew.slots_taken();
        match lane {
            Lane::Blocking => taken <= self.limits().core,
            // Spinning would keep other tasks from the runtime's thread.
            Lane::Async => !self.runtime.is_shared && (taken == 1 || self.ledger.in_flight() <= 1),
        }
    }

    pub(super) fn note_peak(&self) {
        let taken = self.crew.slots_taken();
        if taken > self.peak.load(Relaxed) {
            self.peak
                .fetch_max(taken.min(self.ledger.in_flight()), Relaxed);
        }
    }

    /// Frees the place of a call that has ended.
    #[inline]
    pub(super) fn release(&self) {
        self.ledger.release();
        self.room.announce();
    }

    /// Frees the place of a call that no worker will see to.
    pub(super) fn release_unrun(&self) {
        self.release();
        self.shared.announce_quiet();
    }

    /// Resolves an admitted call to `error`, whether it is queued or running.
    pub(super) fn abort(self: &Arc<Self>, call: &dyn Call, error: TaskError) {
        if call
            .abort(&Executor::new(self), error, false)
            .is_some_and(Phase::is_queued)
        {
            self.queue.note_stale();
            self.release_unrun();
        }
    }

    /// Resolves a call to `error` if it is still queued.
    pub(super) fn withdraw(self: &Arc<Self>, call: &dyn Call, error: TaskError) {
        if call.abort(&Executor::new(self), error, true).is_some() {
            self.release_unrun();
        }
    }

    pub(super) fn withdraw_queued(self: &Arc<Self>, error: &TaskError, go_on: impl Fn() -> bool) {
        while go_on()
            && let Some(call) = self.queue.pop()
        {
            self.withdraw(&*call, error.clone());
        }
    }

    /// Cancels everything, once the app has closed.
    pub(super) fn close(self: &Arc<Self>) {
        self.room.announce();
        // The queue goes first: a parent that is cancelled must not get its child started.
        std::iter::from_fn(|| self.queue.pop()).for_each(|call| self.abandon(&*call));
        // Until it starts, a call on its caller's seat is none of the pool's.
        let mut calls = self.running();
        let seats = self.seats.lock();
        let batches = seats
            .iter()
            .filter(|(_, seat)| !seat.is_caller())
            .filter_map(|(_, seat)| seat.batch());
        batches.for_each(|batch| calls.extend_from_slice(batch.calls()));
        drop(seats);
        distinct(calls)
            .iter()
            .for_each(|call| self.abandon(&**call));
    }

    pub(super) fn abandon(self: &Arc<Self>, call: &dyn Call) {
        let reason = "the app shut down without waiting for it";
        let error = TaskError::new(TaskErrorKind::Cancelled, reason);
        let before = call.abort(&Executor::new(self), error, false);
        // A `fn` that timed out earlier has resolved, but is left behind all the same.
        if before.is_some() || call.header().phase().is_running() {
            let was_queued = before.is_some_and(Phase::is_queued);
            self.abandoned.lock().add(call, !was_queued);
            if was_queued {
                self.release_unrun();
            }
        }
    }

    /// The calls that have started and not ended.
    pub(super) fn running(&self) -> Vec<Arc<dyn Call>> {
        let mut calls: Vec<_> = self
            .seats
            .lock()
            .iter()
            .filter_map(|(_, seat)| seat.call())
            .collect();
        calls.retain(|call| call.header().phase().is_running());
        distinct(calls)
    }

    /// Workers hold their slots through callbacks and reports, so this covers those too.
    pub(super) fn is_idle(&self) -> bool {
        self.ledger.in_flight() == 0 && self.crew.slots_taken() == 0
    }
}

/// Several seats may show one call: they share batches, and race for calls that are lent.
fn distinct(mut calls: Vec<Arc<dyn Call>>) -> Vec<Arc<dyn Call>> {
    let address = |call: &Arc<dyn Call>| Arc::as_ptr(call).addr();
    calls.sort_unstable_by_key(address);
    calls.dedup_by_key(|call| address(call));
    calls
}
