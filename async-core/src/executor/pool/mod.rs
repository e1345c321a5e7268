//! One executor's queue and slots. It starts nothing: `worker` acts on its answers.

mod batch;
mod in_flight;
mod limits;
mod loan;
mod queue;
mod slots;

use std::sync::Arc;

pub(super) use self::batch::Batch;
use self::in_flight::InFlight;
pub(super) use self::limits::{Change, Limits, LiveSettings};
pub(super) use self::loan::{AfterLoan, Loan, Slot};
use self::queue::Queue;
use self::slots::Slots;
use super::observe::{Counters, Sampler, Warnings};
use super::shared::{Shared, Stage};
use crate::sync::Event;
use crate::task::{Call, State, Status};

/// Why a call was not queued.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Refusal {
    Full,
    /// The app is too far into its shutdown.
    TooLate,
}

pub(super) struct Pool {
    pub(super) name: String,
    pub(super) shared: Arc<Shared>,
    pub(super) settings: LiveSettings,
    pub(super) in_flight: InFlight,
    pub(super) queue: Queue,
    pub(super) slots: Slots,
    /// Announced whenever a full pool may have room, or a lent slot has come back.
    pub(super) room: Event,
    pub(super) counters: Counters,
    pub(super) sampler: Sampler,
    pub(super) warnings: Warnings,
}

impl Pool {
    pub(super) fn new(name: String, settings: LiveSettings, shared: Arc<Shared>) -> Self {
        Self {
            name,
            shared,
            settings,
            in_flight: InFlight::default(),
            queue: Queue::default(),
            slots: Slots::default(),
            room: Event::default(),
            counters: Counters::default(),
            sampler: Sampler::default(),
            warnings: Warnings::default(),
        }
    }

    #[inline]
    pub(super) fn limits(&self) -> Limits {
        self.settings.limits()
    }

    /// The time now, if a call that is queued now is to be timed, and else 0.
    #[inline]
    pub(super) fn stamp(&self) -> u64 {
        match self.sampler.picks() {
            true => self.shared.timer.elapsed().as_micros() as u64 + 1,
            false => 0,
        }
    }

    /// Admits and queues a call, if fewer than `bound` are in flight and the app has not reached
    /// `until`. Gives `false` for a call that has been aborted meanwhile.
    #[inline]
    pub(super) fn enqueue(
        &self,
        call: Arc<dyn Call>,
        bound: u64,
        until: Stage,
    ) -> Result<bool, (Arc<dyn Call>, Refusal)> {
        let mut queue = self.queue.lock();
        if self.shared.has_reached(until) {
            return Err((call, Refusal::TooLate));
        }
        // Counted first, since whoever aborts a queued call counts it out.
        if !self.in_flight.admit(bound, &queue) {
            return Err((call, Refusal::Full));
        }
        let status = call.header().status();
        if status.state() != State::Queued && !self.mark_queued(&*call) {
            self.in_flight.release();
            drop(queue);
            return Ok(false);
        }
        if status.is_late() {
            *queue.late() += 1;
        }
        queue.push(call);
        Ok(true)
    }

    fn mark_queued(&self, call: &dyn Call) -> bool {
        let stamp = self.stamp();
        call.update(&|status| {
            (!status.state().is_resolved()).then(|| status.to(State::Queued, stamp))
        })
    }

    /// Frees the place of a call that has left the queue or its slot.
    #[inline]
    pub(super) fn release(&self, status: Status) {
        let mut queue = status.is_late().then(|| self.queue.lock());
        self.in_flight.release();
        queue.iter_mut().for_each(|queue| *queue.late() -= 1);
        drop(queue);
        self.room.announce();
    }

    /// Whether a call that is not late is in flight.
    pub(super) fn has_timely_calls(&self) -> bool {
        let mut queue = self.queue.lock();
        self.in_flight.count() > *queue.late()
    }

    /// Whether one more slot may open beside the `taken` ones.
    #[inline]
    pub(super) fn may_open(&self, taken: u64) -> bool {
        (self.limits()).may_open(taken, |count| self.in_flight.is_above(count))
    }

    pub(super) fn take_slot(&self) -> bool {
        self.slots.take(|taken| self.may_open(taken))
    }

    pub(super) fn is_full(&self) -> bool {
        self.in_flight.reaches(self.limits().bound()) && !self.shared.is_closed()
    }

    /// Workers hold their slots through callbacks and reports, so this covers those too.
    pub(super) fn is_idle(&self) -> bool {
        self.in_flight.count() == 0 && self.slots.taken() == 0
    }
}
