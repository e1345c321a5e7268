//! Decides whether and when a call is queued, and takes one out again that is aborted.
//!
//! Locks nest in this order: the waiting calls, the queue, a call's cell.

mod blocked;
pub(super) mod drain;
mod host;
mod lines;
mod overflow;
mod pending;
mod policy;
mod ready;
mod retried;
mod virtual_time;
mod waiting;
mod waits;

use std::sync::{Arc, Weak};
use std::time::Duration;

use crossbeam_utils::CachePadded;
use tokio::runtime::Handle;

use self::blocked::Blocked;
use self::pending::Base;
use self::ready::Lenders;
pub(super) use self::ready::ready;
pub(crate) use self::virtual_time::VirtualTime;
use self::waiting::{Locked, MOST_PENDING, Waiting};
pub(super) use self::waits::break_circles;
use super::observe::Census;
use super::pool::{Pool, Refusal};
use super::scope;
use super::shared::Stage;
use super::worker::{Worker, Workers};
use crate::registry::TaskFn;
use crate::sync::{self, Mutex};
use crate::task::{Call, State, Status, TaskError, TaskErrorKind, waker_fn};
use crate::time::{Due, Nanos, from_date, nanos};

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
    waiting: CachePadded<Mutex<Waiting>>,
    blocked: Blocked,
    lenders: Lenders,
    /// Whether the app's clock is, kept where a call finds it soonest.
    is_virtual: bool,
    /// Whether anyone will ask what tasks wait for.
    notes_waits: bool,
}

impl Gate {
    pub(super) fn new(pool: Pool, shared_runtime: Option<Handle>) -> Arc<Self> {
        let is_virtual = pool.shared.timer.clock().is_virtual();
        Arc::new_cyclic(|this: &Weak<Self>| Self {
            this: this.clone(),
            is_virtual,
            workers: Arc::new(Workers::new(pool, this.clone(), shared_runtime)),
            waiting: CachePadded::default(),
            blocked: Blocked::default(),
            lenders: Lenders::default(),
            notes_waits: is_virtual || TaskFn::all().any(|task| task.is_ordered),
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

    fn lock(&self) -> Locked<'_> {
        Locked::new(self.waiting.lock(), &self.workers)
    }

    /// Queues a call or refuses it. `when_full` is a run's; any other call gets the pool's policy.
    #[inline]
    pub(super) fn admit(&self, call: Arc<dyn Call>, when_full: Option<WhenFull>) {
        let bound = match when_full {
            Some(WhenFull::Queue) => u64::MAX,
            _ => self.pool().limits().bound(),
        };
        if let Err((call, _)) = self.enqueue(call, bound, Stage::Draining) {
            self.admit_slowly(call, move |gate, call| {
                match gate.enqueue(call, bound.max(gate.bound()), Stage::Sealed) {
                    Ok(()) => {}
                    Err((call, Refusal::TooLate)) => gate.turn_away(&*call),
                    Err((call, Refusal::Full)) if when_full.is_some() => {
                        overflow::skip(gate, &*call)
                    }
                    Err((call, Refusal::Full)) => overflow::handle(gate, call),
                }
            });
        }
    }

    /// A call is admitted while fewer than this are in flight. Calls that are held in line past the
    /// capacity do not count, so that a hot key cannot keep others from the free slots.
    fn bound(&self) -> u64 {
        let (limits, in_line) = (self.pool().limits(), self.waiting.lock().in_line as u64);
        limits.bound_past(in_line.saturating_sub(limits.capacity))
    }

    /// Whether a call might find no room: any, or one that would have to wait for its turn.
    pub(super) fn is_full(&self) -> bool {
        let (pool, capacity) = (self.pool(), self.pool().limits().capacity.max(1));
        let has_full_lines = || self.waiting.lock().in_line as u64 >= capacity;
        pool.is_full()
            || pool.in_flight.reaches(capacity) && !pool.shared.is_closed() && has_full_lines()
    }

    fn has_come(&self, due: Due) -> bool {
        match due {
            Due::After(delay) => delay.is_zero(),
            Due::At(date) => from_date(date) <= self.pool().shared.timer.clock().now().wall,
        }
    }

    /// Makes a new call pending until `due`.
    fn admit_delayed(&self, call: Arc<dyn Call>, due: Due) {
        let clock = self.pool().shared.timer.clock();
        let due = match due {
            Due::At(date) => (Base::Wall, from_date(date)),
            Due::After(delay) if clock.is_virtual() => {
                (Base::Virtual, clock.now().mono + nanos(delay))
            }
            Due::After(delay) => (
                Base::Real,
                nanos(self.pool().shared.timer.elapsed()) + nanos(delay),
            ),
        };
        if self.delay(&call, due, Stage::Draining).is_ok() {
            return;
        }
        self.admit_slowly(call, move |gate, call| {
            match gate.delay(&call, due, Stage::Sealed) {
                Ok(()) => drain::cancel_if_distant(gate, &call, due, false),
                Err(Refusal::TooLate) => gate.turn_away(&*call),
                Err(Refusal::Full) => {
                    let reason = format!(
                        "executor `{}` has {MOST_PENDING} pending calls, which is the limit",
                        gate.pool().name
                    );
                    call.abort(
                        gate,
                        TaskError::new(TaskErrorKind::Rejected, reason),
                        |_| true,
                    );
                }
            }
        });
    }

    /// For a call that has met the drain or a limit. The drain waits for `admit`.
    #[cold]
    fn admit_slowly(
        &self,
        call: Arc<dyn Call>,
        admit: impl FnOnce(&Self, Arc<dyn Call>) + Send + 'static,
    ) {
        let shared = &self.pool().shared;
        let decide = |gate: &Self| {
            // Asked twice, so that callers who are refused cannot keep the app busy.
            let busy = gate.accepts().map(|_| gate.pool().shared.busy());
            let Some(is_late) = busy.as_ref().and_then(|_| gate.accepts()) else {
                return gate.turn_away(&*call);
            };
            if is_late {
                call.update(&|status| Some(status.late()));
            }
            admit(gate, call);
        };
        if sync::is_internal_thread() {
            let gate = self.this();
            return shared.offload(move || decide(&gate));
        }
        decide(self);
    }

    /// Whether a call from this thread is late, unless it comes too late.
    pub(super) fn accepts(&self) -> Option<bool> {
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
        let parent = Worker::current_in(&self.workers).map(|worker| (worker, Arc::clone(&call)));
        if call.order_key().is_some() {
            self.lock().join(call, bound, until)?;
        } else {
            if self.is_virtual {
                self.note_retried(&call);
            }
            let kind = call.header().status().kind();
            self.pool().admit(call, State::Queued, bound, until)?;
            self.workers.wake(kind);
        }
        parent
            .into_iter()
            .for_each(|(worker, call)| worker.loan().note_own(call));
        Ok(())
    }

    #[cold]
    fn note_retried(&self, call: &Arc<dyn Call>) {
        self.lock().note_retried(call);
    }

    fn delay(&self, call: &Arc<dyn Call>, due: (Base, Nanos), until: Stage) -> Result<(), Refusal> {
        let mut locked = self.lock();
        locked.delay(call, due, until)?;
        self.set_alarm(&mut locked);
        Ok(())
    }

    fn set_alarm(&self, locked: &mut Locked<'_>) {
        locked.set_alarm(|| {
            let gate = self.this();
            waker_fn(move || {
                let mut locked = gate.lock();
                locked.waiting.alarm = None;
                locked.end_due_waits();
                gate.set_alarm(&mut locked);
                drop(locked);
                // A call that is in line now, behind a delayed one, no longer keeps a test app busy.
                gate.pool().shared.maybe_idle.announce();
            })
        });
    }

    fn turn_away(&self, call: &dyn Call) {
        let reason = "the app is shutting down, or has shut down";
        call.abort(
            self,
            TaskError::new(TaskErrorKind::NotRunning, reason),
            |_| true,
        );
    }

    /// Frees what an aborted call had while it was in `status`.
    fn forget(&self, call: &dyn Call, status: Status) {
        let (pool, state) = (self.pool(), status.state());
        if !matches!(state, State::Pending | State::InLine | State::Queued) {
            return;
        }
        if state != State::Queued || call.order_key().is_some() {
            self.lock().remove(call, status);
        }
        if state == State::Pending {
            pool.room.announce();
        } else {
            pool.queue.note_stale();
            pool.release(status);
            self.workers.reconsider.announce();
        }
        pool.shared.maybe_idle.announce();
    }

    /// As [`Host::retry`](crate::task::Host::retry).
    fn back_off(
        &self,
        call: &Arc<dyn Call>,
        pause: Duration,
        suspend: &mut dyn FnMut(u64) -> bool,
    ) -> bool {
        let (pool, mut locked) = (self.pool(), self.lock());
        if pool.shared.is_closed()
            || drain::discards_queue(self)
            || !suspend(locked.waiting.pending.next_key())
        {
            return false;
        }
        pool.counters.count_retry(call.header());
        locked.back_off(call, pause);
        self.set_alarm(&mut locked);
        drop(locked);
        if pool.shared.has_reached(Stage::Draining) {
            let due = nanos(pool.shared.timer.elapsed()) + nanos(pause);
            drain::cancel_if_distant(self, call, (Base::Real, due), true);
            if !pause.is_zero() {
                drain::tell_of_backoffs(self, std::slice::from_ref(call));
            }
        }
        true
    }

    /// The calls in the queue.
    pub(super) fn queued(&self) -> usize {
        let started = self.workers.started(|worker| !worker.is_caller()).len();
        let waiting = self.waiting.lock();
        (self.pool().in_flight.count() as usize).saturating_sub(started + waiting.in_line)
    }

    /// The unfinished calls, by function.
    pub(super) fn census(&self) -> Census<'_> {
        let mut census = self.pool().counters.census();
        let (running, backlog) = (self.workers.running(), self.workers.threads.backlog());
        census.add(State::Running, running.len(), running.iter());
        census.add(State::Queued, backlog.len(), backlog.iter());
        self.pool().queue.add_to(&mut census);
        let waiting = self.waiting.lock();
        let in_line = waiting.lines.iter().flat_map(|line| line.entries());
        census.add(State::InLine, waiting.in_line, in_line);
        census.add(
            State::Pending,
            waiting.pending.len(),
            waiting.pending.calls(),
        );
        census
    }

    /// The calls that wait for a time, and those that wait for their turn.
    pub(super) fn pending(&self) -> (usize, usize) {
        let waiting = self.waiting.lock();
        (waiting.pending.len(), waiting.in_line)
    }
}
