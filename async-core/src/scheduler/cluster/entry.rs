//! One job on this replica: its settings, its claimant, and the runs that wait for it.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use async_calendar::Overlap;

use super::claim::Replica;
use super::claimant::{Claimant, Event, Step, Wants};
use super::ticks::Ticks;
use super::timing::Timing;
use crate::executor::CallRef;
use crate::scheduler::job::{Launch, Record};
use crate::scheduler::rules::Calendar;
use crate::scheduler::spec::{Change, Setup};
use crate::store::Answer;
use crate::time::{Nanos, Now, from_date};

/// What is to be done about a job, once the lock is free.
pub(super) type Effect = (Arc<Record>, Event);

/// It goes by the job's name, and outlives a removed job until the store has been told.
pub(super) struct Entry {
    pub(super) record: Arc<Record>,
    pub(super) claimant: Claimant,
    pub(super) timing: Timing,
    pub(super) is_enrolled: bool,
    /// A process whose scheduler is off tells the row so once, and then leaves it to the others.
    follows_row: bool,
    /// The job was switched off, and the row is yet to say so.
    is_untold: bool,
    /// A run from before the job's settings changed is still going, perhaps with no lease.
    pub(super) awaits_rest: bool,
    /// Calls of `run_now`.
    pub(super) waiting: VecDeque<Launch>,
    /// The run that has the lease.
    pub(super) call: Option<CallRef>,
    /// When the claimant is to be asked again, on the monotonic clock.
    pub(super) wake: Nanos,
    /// The exchanges that have failed since the claimant last got what it wanted. A good read does
    /// not clear them, because a store that is full or read-only still answers those.
    failures: u32,
    is_reported: bool,
}

impl Entry {
    pub(super) fn new(record: Arc<Record>) -> Self {
        Self {
            timing: Timing {
                name: Arc::clone(&record.name),
                ..Timing::default()
            },
            record,
            claimant: Claimant::default(),
            is_enrolled: false,
            follows_row: false,
            is_untold: false,
            awaits_rest: false,
            waiting: VecDeque::new(),
            call: None,
            wake: 0,
            failures: 0,
            is_reported: false,
        }
    }

    pub(super) fn enrol(&mut self, setup: &Setup, change: Option<Change>, now: Nanos) {
        let is_reschedule = change == Some(Change::Rescheduled);
        (self.timing).set_schedules(&setup.schedules, is_reschedule, now);
        self.timing.overlap = setup.overlap;
        self.timing.retry = setup
            .retry
            .clone()
            .filter(|retry| retry.values.attempts > 1);
        (self.is_enrolled, self.follows_row) = (true, setup.is_scheduler_on);
        self.awaits_rest = self.record.holds_delay() && setup.overlap != Overlap::Allow;
        self.set_paused(self.record.is_paused(), now);
    }

    pub(super) fn withdraw(&mut self, now: Nanos) -> VecDeque<Launch> {
        (self.is_enrolled, self.follows_row) = (false, false);
        self.timing.set_schedules(&[], false, now);
        self.set_paused(true, now);
        mem::take(&mut self.waiting)
    }

    pub(super) fn set_paused(&mut self, is_paused: bool, now: Nanos) {
        let was_on = self.timing.off_since.is_none();
        self.timing.set_paused(is_paused, now);
        if was_on && self.timing.off_since.is_some() {
            self.is_untold = true;
            self.claimant.look_again();
        }
    }

    pub(super) fn is_vacant(&self) -> bool {
        !self.is_enrolled && !self.is_untold && self.claimant.is_idle()
    }

    /// Whether a shutdown should wait for a write.
    pub(super) fn owes_write(&self) -> bool {
        self.claimant.owes_release() || (self.is_untold && !self.is_cut_off())
    }

    /// One failure may be no more than a connection that was closed while idle.
    pub(super) fn is_cut_off(&self) -> bool {
        self.failures > 1
    }

    pub(super) fn ticks<T>(&self, ask: impl FnOnce(Ticks) -> T) -> T {
        ask(Ticks {
            timing: &self.timing,
            stored: &self.claimant.stored(&self.timing),
            calendar: &mut Calendar::default(),
        })
    }

    pub(super) fn step(
        &mut self,
        replica: &Replica,
        (is_open, may_tick): (bool, bool),
        now: Now,
        calendar: &mut Calendar,
    ) -> Step {
        let follows_row = is_open && self.follows_row;
        let manual = (self.waiting.front()).map(|it| from_date(it.tick().scheduled_at()));
        let wants = Wants {
            ticks: follows_row && may_tick && self.timing.off_since.is_none() && !self.awaits_rest,
            manual,
            watches: follows_row || manual.is_some(),
            describes: follows_row || self.is_untold,
        };
        let step = (self.claimant).step(replica, &self.timing, wants, now, calendar);
        if matches!(step, Step::Wait(_)) {
            (self.failures, self.is_reported, self.is_untold) = (0, false, false);
        }
        step
    }

    pub(super) fn hear(
        &mut self,
        replica: &Replica,
        answer: Answer,
        sent: Nanos,
        now: Now,
    ) -> Vec<Event> {
        if answer.written {
            (self.failures, self.is_reported) = (0, false);
        }
        if let Some(stored) = answer.stored.as_ref().filter(|_| self.is_enrolled) {
            self.record.saw_replica(stored.row.replica.clone());
        }
        let mut events = self.claimant.hear(replica, answer, sent, now);
        let is_one_shot = matches!(&self.timing.series[..], [it] if it.schedule.is_one_shot());
        if is_one_shot && !self.ticks(|mut ticks| ticks.has_one_shot()) {
            events.push(Event::Spent);
        }
        let is_skipping = self.timing.overlap == Overlap::Skip && !self.waiting.is_empty();
        events.extend((is_skipping && self.claimant.is_taken(now)).then_some(Event::Taken));
        events
    }

    /// Gives a report once for each outage, unless the job has nothing to run here.
    pub(super) fn fail(&mut self, reason: &str) -> Option<Effect> {
        self.claimant.fail();
        self.failures = self.failures.saturating_add(1);
        let is_held_up = !self.timing.series.is_empty() || !self.waiting.is_empty();
        (self.is_cut_off() && is_held_up && !mem::replace(&mut self.is_reported, true))
            .then(|| (Arc::clone(&self.record), Event::Unreachable(reason.into())))
    }
}
