//! One executor's queue and slots. It starts nothing: `worker` acts on its answers.

mod batch;
mod in_flight;
mod limits;
mod loan;
mod queue;
mod rate;
mod slots;

use std::sync::Arc;
use std::time::Duration;

use async_calendar::display_duration;

pub(super) use self::batch::Batch;
use self::in_flight::InFlight;
pub(super) use self::limits::{Change, Limits, LiveSettings};
pub(super) use self::loan::{AfterLoan, Loan, Slot};
use self::queue::Queue;
use self::rate::Rate;
use self::slots::Slots;
use super::observe::{Counters, Warnings};
use super::shared::{Shared, Stage};
use crate::sync::Event;
use crate::task::{Call, Function, State, Status, TaskError, TaskErrorKind};

/// Whoever waits for a paused executor is woken when it resumes, so any long time will do.
const WHILE_PAUSED: Duration = Duration::from_secs(3600);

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
    pub(super) rate: Rate,
    /// Announced whenever a full pool may have room, or a lent slot has come back.
    pub(super) room: Event,
    pub(super) counters: Counters,
    pub(super) warnings: Warnings,
}

impl Pool {
    pub(super) fn new(name: String, settings: LiveSettings, shared: Arc<Shared>) -> Self {
        Self {
            name,
            shared,
            rate: Rate::new(settings.get().rate_limit),
            settings,
            in_flight: InFlight::default(),
            queue: Queue::default(),
            slots: Slots::default(),
            room: Event::default(),
            counters: Counters::default(),
            warnings: Warnings::default(),
        }
    }

    #[inline]
    pub(super) fn limits(&self) -> Limits {
        self.settings.limits()
    }

    /// The data of a call that is queued now: the time if it will be needed, and whether it is timed.
    #[inline]
    pub(super) fn stamp(&self, function: &Function) -> u64 {
        let is_timed = self.counters.picks(function);
        match is_timed || self.settings.is_paced() {
            true => (self.shared.timer.elapsed().as_micros() as u64 + 1) << 1 | u64::from(is_timed),
            false => 0,
        }
    }

    /// The time since `stamp`, rounded down. Zero if it has no time.
    pub(super) fn queued_for(&self, stamp: u64) -> Duration {
        let since = |micros| {
            self.shared
                .timer
                .elapsed()
                .saturating_sub(Duration::from_micros(micros))
        };
        Some(stamp >> 1)
            .filter(|&micros| micros > 0)
            .map_or(Duration::ZERO, since)
    }

    /// Gives a call a place as `Queued` or `InLine`, if fewer than `bound` are in flight and the app
    /// has not reached `until`. Gives `false` for a call that has been aborted meanwhile.
    #[inline]
    pub(super) fn admit(
        &self,
        call: Arc<dyn Call>,
        state: State,
        bound: u64,
        until: Stage,
    ) -> Result<bool, (Arc<dyn Call>, Refusal)> {
        let mut queue = self.queue.lock();
        if self.shared.has_reached(until) {
            return Err((call, Refusal::TooLate));
        }
        // Counted first, since whoever aborts a call that has a place counts it out.
        if !self.in_flight.admit(bound, &queue) {
            return Err((call, Refusal::Full));
        }
        let status = call.header().status();
        if status.state() != state && !self.mark(&*call, state, |it| !it.state().is_resolved()) {
            self.in_flight.release();
            drop(queue);
            return Ok(false);
        }
        if status.is_late() {
            *queue.late() += 1;
        }
        if state == State::Queued {
            queue.push(call);
        }
        Ok(true)
    }

    /// Queues a call that has a place already, if `wanted` accepts its status.
    pub(super) fn queue_placed(&self, call: &Arc<dyn Call>, wanted: fn(Status) -> bool) -> bool {
        let is_queued = self.mark(&**call, State::Queued, wanted);
        if is_queued {
            self.queue.lock().push(Arc::clone(call));
        }
        is_queued
    }

    fn mark(&self, call: &dyn Call, state: State, wanted: fn(Status) -> bool) -> bool {
        let data = if state == State::Queued {
            self.stamp(call.header().function())
        } else {
            0
        };
        call.update(&|status| wanted(status).then(|| status.to(state, data)))
    }

    /// `None` unless a pause or the rate limit keeps an attempt from starting now.
    pub(super) fn time_to_wait(&self) -> Option<Duration> {
        (self.settings.is_paused().then_some(WHILE_PAUSED)).or_else(|| self.rate.time_to_wait())
    }

    /// As `time_to_wait`, and `None` counts a start.
    pub(super) fn start(&self) -> Option<Duration> {
        (self.settings.is_paused().then_some(WHILE_PAUSED)).or_else(|| self.rate.start())
    }

    /// The error of a call that has been queued for longer than `queue_timeout`.
    pub(super) fn expiry(&self, call: &dyn Call) -> Option<TaskError> {
        let (limit, status) = (self.settings.get().queue_timeout?, call.header().status());
        (status.state() == State::Queued && self.queued_for(status.data()) >= limit).then(|| {
            let reason = format!(
                "it was queued for {}, its executor's queue_timeout",
                display_duration(limit)
            );
            TaskError::new(TaskErrorKind::TimedOut, reason)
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
