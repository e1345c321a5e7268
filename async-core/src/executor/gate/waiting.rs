//! The calls that wait for a time or for their turn, and their way into the queue.

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use super::lines::{Line, Lines};
use super::pending::{Base, Pending};
use super::retried::Retried;
use crate::executor::pool::Refusal;
use crate::executor::shared::Stage;
use crate::executor::worker::{Lender, Workers};
use crate::sync::MutexGuard;
use crate::task::{Call, Kind, State, Status};
use crate::time::{Alarm, Nanos, SECOND, duration, nanos};

/// The most delayed calls. Backoffs past this many take places in the queue's capacity instead, so
/// that callers are slowed.
pub(super) const MOST_PENDING: usize = 2_000_000;
/// The data of a call that is in line and will never get its turn.
const PARKED: u64 = 1;

#[derive(Default)]
pub(super) struct Waiting {
    pub(super) pending: Pending,
    pub(super) lines: Lines,
    /// Empty unless the clock is virtual.
    retried: Retried,
    /// The calls that are `InLine`. Each has a place in the pool.
    pub(super) in_line: usize,
    /// With the real time that it rings at.
    pub(super) alarm: Option<(Nanos, Alarm)>,
}

/// The lock on [`Waiting`]. Workers are woken once it has been dropped.
pub(super) struct Locked<'a> {
    // Dropped in this order.
    pub(super) waiting: MutexGuard<'a, Waiting>,
    after: AfterUnlock<'a>,
}

struct AfterUnlock<'a> {
    workers: &'a Arc<Workers>,
    /// By kind, whether a call was queued.
    queued: [bool; 2],
    /// Calls that whoever waits for them may now lend a slot to.
    awaited: Vec<Arc<dyn Call>>,
    loans: Vec<(Lender, Arc<dyn Call>)>,
    dropped: Vec<Arc<dyn Call>>,
}

impl Drop for AfterUnlock<'_> {
    fn drop(&mut self) {
        for kind in [Kind::Blocking, Kind::Async] {
            if self.queued[kind as usize] {
                self.workers.wake(kind);
            }
        }
        self.awaited.iter().for_each(|call| call.wake_waiter());
        self.loans
            .drain(..)
            .for_each(|(lender, call)| lender.offer(call));
    }
}

impl<'a> Locked<'a> {
    pub(super) fn new(waiting: MutexGuard<'a, Waiting>, workers: &'a Arc<Workers>) -> Self {
        let after = AfterUnlock {
            workers,
            queued: [false; 2],
            awaited: Vec::new(),
            loans: Vec::new(),
            dropped: Vec::new(),
        };
        Self { waiting, after }
    }

    pub(super) fn now(&self, base: Base) -> Nanos {
        let timer = &self.after.workers.pool.shared.timer;
        match base {
            Base::Real => nanos(timer.elapsed()),
            Base::Virtual => timer.clock().now().mono,
            Base::Wall => timer.clock().now().wall,
        }
    }

    /// Gives a call a place in the pool: in the queue, or else in its key's line.
    fn place(
        &mut self,
        call: &Arc<dyn Call>,
        is_first: bool,
        bound: u64,
        until: Stage,
    ) -> Result<bool, Refusal> {
        let pool = &self.after.workers.pool;
        let (state, bound) = match is_first {
            true => (State::Queued, bound),
            // The places that stand for slots are kept for calls that can use them.
            false if self.waiting.in_line as u64 + pool.limits().max >= bound => (State::InLine, 0),
            false => (State::InLine, bound),
        };
        let kind = call.header().status().kind();
        let placed = pool.admit(Arc::clone(call), state, bound, until);
        if !placed.map_err(|(_, refusal)| refusal)? {
            return Ok(false);
        }
        match is_first {
            true => self.after.queued[kind as usize] = true,
            false => self.waiting.in_line += 1,
        }
        self.note_retried(call);
        Ok(true)
    }

    /// Admits a new call that has an order key.
    pub(super) fn join(
        &mut self,
        call: Arc<dyn Call>,
        bound: u64,
        until: Stage,
    ) -> Result<(), (Arc<dyn Call>, Refusal)> {
        let is_free = self.waiting.lines.is_free(&*call, &mut self.after.dropped);
        match self.place(&call, is_free, bound, until) {
            Ok(true) => self.waiting.lines.join(call, is_free),
            Ok(false) => self.after.dropped.push(call),
            Err(refusal) => return Err((call, refusal)),
        }
        Ok(())
    }

    /// Makes a new call pending. It takes its place in its key's line now.
    pub(super) fn delay(
        &mut self,
        call: &Arc<dyn Call>,
        due: (Base, Nanos),
        until: Stage,
    ) -> Result<(), Refusal> {
        if self.after.workers.pool.shared.has_reached(until) {
            return Err(Refusal::TooLate);
        }
        if self.waiting.pending.len() >= MOST_PENDING {
            return Err(Refusal::Full);
        }
        let key = self.waiting.pending.next_key();
        if call.update(&|it| (it.state() == State::New).then(|| it.to(State::Pending, key))) {
            self.waiting.pending.insert(Arc::clone(call), None, &[due]);
            if call.order_key().is_some() {
                let is_free = self.waiting.lines.is_free(&**call, &mut self.after.dropped);
                self.waiting.lines.join(Arc::clone(call), is_free);
            }
        }
        Ok(())
    }

    /// Makes a call that has just been suspended pending.
    pub(super) fn back_off(&mut self, call: &Arc<dyn Call>, pause: Duration) {
        let key = self.waiting.pending.next_key();
        let bases: &[Base] = match pause {
            Duration::ZERO => &[],
            _ if self.is_virtual() => &[Base::Real, Base::Virtual],
            _ => &[Base::Real],
        };
        let due = Vec::from_iter(
            bases
                .iter()
                .map(|&base| (base, self.now(base) + nanos(pause))),
        );
        self.waiting
            .pending
            .insert(Arc::clone(call), Some(pause), &due);
        self.note_count();
        if pause.is_zero() {
            self.end_wait(key, Arc::clone(call));
        }
    }

    /// Moves a pending call on. It was accepted once, so the capacity does not apply.
    pub(super) fn end_wait(&mut self, key: u64, call: Arc<dyn Call>) {
        let is_first =
            (self.waiting.lines.of(&*call)).is_none_or(|line| Arc::ptr_eq(&line.first, &call));
        // Otherwise whoever has aborted it, or closed the app, removes it.
        if let Ok(true) = self.place(&call, is_first, u64::MAX, Stage::Closed) {
            if is_first && let Some(line) = self.waiting.lines.of(&*call) {
                self.after.offer_loans(line);
            }
            self.waiting.pending.remove(key);
            self.note_count();
            self.after.awaited.push(call);
        }
    }

    /// Moves on a few of the calls that are due in real time, so that the lock is soon free again.
    pub(super) fn end_due_waits(&mut self) {
        for &base in self.real_bases() {
            let now = self.now(base);
            for _ in 0..256 {
                let Some((key, call)) = self.waiting.pending.pop_due(base, now) else {
                    break;
                };
                self.end_wait(key, call);
            }
        }
    }

    /// Has the timer wake `ring()` when the next call is due, unless it will sooner.
    pub(super) fn set_alarm(&mut self, ring: impl FnOnce() -> Waker) {
        let bases = self.real_bases();
        let rings_at = |base| {
            let due = self.waiting.pending.next_due(base)?;
            // The wall clock may jump, so it is read every second.
            let on_wall = || self.now(Base::Real) + (due - self.now(base)).min(SECOND);
            Some(if base == Base::Real { due } else { on_wall() })
        };
        if let Some(at) = bases.iter().copied().filter_map(rings_at).min()
            && self
                .waiting
                .alarm
                .as_ref()
                .is_none_or(|&(rings, _)| at < rings)
        {
            let (timer, left) = (
                &self.after.workers.pool.shared.timer,
                at - self.now(Base::Real),
            );
            self.waiting.alarm = Some((at, timer.set(duration(left), ring())));
        }
    }

    pub(super) fn is_virtual(&self) -> bool {
        self.after.workers.pool.shared.timer.clock().is_virtual()
    }

    /// What the timer watches. `advance` watches the rest.
    fn real_bases(&self) -> &'static [Base] {
        match self.is_virtual() {
            true => &[Base::Real],
            false => &[Base::Real, Base::Wall],
        }
    }

    pub(super) fn note_retried(&mut self, call: &Arc<dyn Call>) {
        if self.is_virtual() {
            self.waiting.retried.note(call);
        }
    }

    /// In a test app, the calls that are queued or running and may back off.
    pub(super) fn retried(&mut self) -> Vec<Arc<dyn Call>> {
        self.waiting.retried.under_way(&mut self.after.dropped)
    }

    fn note_count(&self) {
        let overflow = self.waiting.pending.len().saturating_sub(MOST_PENDING);
        self.after
            .workers
            .pool
            .settings
            .set_overflow(overflow as u64);
    }

    /// Takes out a call that was aborted in `status`, or whose last attempt has ended.
    pub(super) fn remove(&mut self, call: &dyn Call, status: Status) {
        match status.state() {
            State::Pending => {
                self.after
                    .dropped
                    .extend(self.waiting.pending.remove(status.data()));
                self.note_count();
            }
            State::InLine => self.waiting.in_line -= 1,
            _ => {}
        }
        let has_its_turn = |it: Status| it.state() == State::InLine && it.data() != PARKED;
        let Waiting {
            lines,
            retried,
            in_line,
            ..
        } = &mut *self.waiting;
        if let Some(line) = lines.leave(call, &mut self.after.dropped)
            && self
                .after
                .workers
                .pool
                .queue_placed(&line.first, has_its_turn)
        {
            self.after.queued[line.first.header().status().kind() as usize] = true;
            self.after.offer_loans(line);
            if self.after.workers.pool.shared.timer.clock().is_virtual() {
                retried.note(&line.first);
            }
            *in_line -= 1;
        }
    }

    /// Keeps every call that has not started from ever starting, and gives them.
    pub(super) fn park_all(&mut self) -> Vec<Arc<dyn Call>> {
        let (workers, waiting) = (self.after.workers, &mut *self.waiting);
        let mut calls = workers.pool.queue.take_all();
        calls.extend(workers.threads.backlog());
        let park = |call: &Arc<dyn Call>, from| {
            call.update(&|it| (it.state() == from).then(|| it.to(State::InLine, PARKED)))
        };
        calls.retain(|call| park(call, State::Queued));
        waiting.in_line += calls.len();
        let behind = waiting.lines.iter().flat_map(|line| line.behind());
        calls.extend(behind.filter(|call| park(call, State::InLine)).cloned());
        waiting.pending.freeze();
        calls.extend(waiting.pending.calls().cloned());
        calls
    }
}

impl AfterUnlock<'_> {
    /// The first in `line` has been queued.
    fn offer_loans(&mut self, line: &mut Line) {
        for lender in line.lenders() {
            self.loans.push((lender, Arc::clone(&line.first)));
        }
    }
}
