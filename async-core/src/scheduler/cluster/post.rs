//! A seat, together with the job and the runs that it serves.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use async_calendar::Overlap;

use super::effects::Effect;
use super::seat::{Event, Replica, Seat, Step, Wants};
use super::ticks::{Rules, first_row};
use crate::executor::CallRef;
use crate::scheduler::job::{Launch, Record, RunId};
use crate::scheduler::rules::{Calendar, Schedule};
use crate::scheduler::spec::{Change, Setup};
use crate::store::{Answer, Stored};
use crate::time::{Nanos, Now};

/// A moment, which may have come before the store's clock was known.
#[derive(Clone, Copy)]
enum Moment {
    Local(Nanos),
    Store(Nanos),
}

impl Default for Moment {
    fn default() -> Self {
        Self::Store(0)
    }
}

impl Moment {
    /// In whole microseconds, so that it comes back from a store as it went in.
    fn read(self, now: Now) -> Nanos {
        match self {
            Self::Local(mono) => (mono - now.mono + now.wall).div_euclid(1000) * 1000,
            Self::Store(time) => time,
        }
    }
}

#[derive(Default)]
struct Timing {
    schedules: Vec<Schedule>,
    overlap: Overlap,
    origin: Moment,
    floor: Moment,
}

impl Timing {
    fn rules<'a>(&'a self, name: &'a str, now: Now) -> Rules<'a> {
        Rules {
            name,
            schedules: &self.schedules,
            overlap: self.overlap,
            origin: self.origin.read(now),
            floor: self.floor.read(now),
        }
    }
}

/// The run that has the lease.
pub(super) struct Holder {
    claim: i64,
    record: Arc<Record>,
    canceller: Option<CallRef>,
}

/// It goes by the job's name, and outlives a removed job until its lease is released.
#[derive(Default)]
pub(super) struct Post {
    pub(super) seat: Seat,
    record: Option<Arc<Record>>,
    timing: Timing,
    paused: bool,
    /// A run from before the job's settings changed is still going, perhaps with no lease.
    pub(super) awaits_rest: bool,
    /// Calls of `run_now`.
    waiting: VecDeque<Launch>,
    holder: Option<Holder>,
    /// When the seat is to be asked again, on the monotonic clock.
    pub(super) wake: Nanos,
    /// The exchanges that have failed since the seat last got what it wanted. A good read does not
    /// clear them, because a store that is full or read-only still answers those.
    failures: u32,
}

impl Post {
    pub(super) fn enrol(
        &mut self,
        record: &Arc<Record>,
        setup: &Setup,
        change: Option<Change>,
        paused: bool,
        mono: Nanos,
    ) {
        let timing = &mut self.timing;
        let is_new = self.record.is_none() || timing.schedules.is_empty();
        let is_kept = |new: &Schedule| timing.schedules.iter().any(|old| new.has_ticks_of(old));
        let is_same = setup.schedules.iter().all(is_kept);
        let has_one_shot = setup.schedules.iter().any(Schedule::is_one_shot);
        if is_new || (change == Some(Change::Rescheduled) && (has_one_shot || !is_same)) {
            timing.origin = Moment::Local(mono);
        }
        if change.is_some() && !is_same {
            timing.floor = Moment::Local(mono);
        }
        (timing.schedules, timing.overlap) = (setup.schedules.clone(), setup.overlap);
        (self.record, self.paused) = (Some(Arc::clone(record)), paused);
    }

    pub(super) fn withdraw(&mut self) -> VecDeque<Launch> {
        (self.record, self.timing) = (None, Timing::default());
        self.take_waiting()
    }

    pub(super) fn take_waiting(&mut self) -> VecDeque<Launch> {
        mem::take(&mut self.waiting)
    }

    pub(super) fn is_vacant(&self) -> bool {
        self.record.is_none() && self.seat.is_idle()
    }

    pub(super) fn set_paused(&mut self, paused: bool, mono: Nanos) {
        if mem::replace(&mut self.paused, paused) && !paused {
            self.timing.floor = Moment::Local(mono);
        }
    }

    /// Gives the launch back if the job has gone.
    pub(super) fn queue(&mut self, launch: Launch) -> Option<Launch> {
        if self.record.is_none() {
            return Some(launch);
        }
        self.waiting.push_back(launch);
        self.seat.look_again();
        None
    }

    pub(super) fn unqueue(&mut self, run: RunId) -> Option<Launch> {
        let place = self.waiting.iter().position(|launch| launch.id() == run)?;
        self.waiting.remove(place)
    }

    /// Gives `canceller` back if the run has ended already, for the caller to drop outside the lock.
    pub(super) fn started(&mut self, claim: i64, canceller: CallRef) -> Option<CallRef> {
        match self.holder.as_mut().filter(|holder| holder.claim == claim) {
            Some(holder) => holder.canceller.replace(canceller),
            None => Some(canceller),
        }
    }

    /// Gives what the caller drops outside the lock.
    pub(super) fn end(&mut self, claim: i64) -> Option<Holder> {
        self.seat.end(claim);
        self.holder.take_if(|holder| holder.claim == claim)
    }

    pub(super) fn step(
        &mut self,
        name: &str,
        replica: &Replica,
        allowed: Wants,
        now: Now,
        calendar: &mut Calendar,
    ) -> Step {
        let manual = !self.waiting.is_empty();
        let wants = Wants {
            ticks: allowed.ticks && !self.paused && !self.awaits_rest,
            manual: allowed.manual && manual,
            news: allowed.news && (manual || !self.timing.schedules.is_empty()),
        };
        let rules = self.timing.rules(name, now);
        let step = self.seat.step(replica, rules, wants, now, calendar);
        if matches!(step, Step::Wait(_)) {
            self.failures = 0;
        }
        step
    }

    /// Fixes the moments on the store's clock, so that a better estimate of it does not move them.
    pub(super) fn pin(&mut self, now: Now) {
        for moment in [&mut self.timing.origin, &mut self.timing.floor] {
            *moment = Moment::Store(moment.read(now));
        }
    }

    pub(super) fn upcoming(
        &self,
        name: &str,
        count: usize,
        now: Now,
        calendar: &mut Calendar,
    ) -> Vec<Nanos> {
        if self.paused {
            return Vec::new();
        }
        let mut rules = self.timing.rules(name, now);
        rules.floor = rules.floor.max(now.wall);
        let mut fires = rules.upcoming(&self.stored(rules), count, calendar);
        fires.sort_unstable();
        fires.truncate(count);
        fires
    }

    pub(super) fn has_one_shot_left(&self, name: &str, now: Now) -> bool {
        let rules = self.timing.rules(name, now);
        let is_left = |schedules| {
            let (rules, mut calendar) = (Rules { schedules, ..rules }, Calendar::default());
            !(rules.upcoming(&self.stored(rules), 1, &mut calendar)).is_empty()
        };
        (rules.schedules.chunks(1)).any(|one| one[0].is_one_shot() && is_left(one))
    }

    /// The row, or what it will be once it is made.
    fn stored(&self, rules: Rules<'_>) -> Stored {
        self.seat.stored().cloned().unwrap_or_else(|| Stored {
            row: first_row(rules.origin),
            ..Stored::default()
        })
    }

    pub(super) fn hear(
        &mut self,
        replica: &Replica,
        answer: Answer,
        (sent, now): (Nanos, Now),
        effects: &mut Vec<Effect>,
    ) {
        if answer.written {
            self.failures = 0;
        }
        if let (Some(record), Some(stored)) = (&self.record, &answer.stored) {
            effects.push(Effect::Saw(Arc::clone(record), stored.row.replica.clone()));
        }
        for event in self.seat.hear(replica, answer, sent, now) {
            effects.extend(self.effect_of(event, now));
        }
        if self.timing.overlap == Overlap::Skip && self.seat.is_taken(now) {
            effects.extend(self.waiting.drain(..).map(Effect::Skip));
        }
    }

    pub(super) fn expire(&mut self, now: Now) -> Option<Effect> {
        let lost = (self.seat.deadline() <= now.mono).then(|| self.seat.lose())??;
        self.effect_of(lost, now)
    }

    /// Gives a report once for each outage.
    pub(super) fn fail(&mut self, reason: &str) -> Option<Effect> {
        let was_cut_off = self.is_cut_off();
        self.seat.fail();
        self.failures = self.failures.saturating_add(1);
        let record = self.record.clone()?;
        (self.is_cut_off() && !was_cut_off).then(|| Effect::Unreachable(record, reason.into()))
    }

    /// One failure may be no more than a connection that was closed while idle.
    pub(super) fn is_cut_off(&self) -> bool {
        self.failures > 1
    }

    fn effect_of(&mut self, event: Event, now: Now) -> Option<Effect> {
        let record = self.record.clone();
        match event {
            Event::Won { claim, token } => {
                let manual = (claim.turn.is_none())
                    .then(|| self.waiting.pop_front())
                    .flatten();
                let Some(record) = record.filter(|_| claim.turn.is_some() || manual.is_some())
                else {
                    self.seat.give_back(claim);
                    return None;
                };
                self.holder = Some(Holder {
                    claim: claim.run,
                    record: Arc::clone(&record),
                    canceller: None,
                });
                Some(Effect::Start {
                    record,
                    claim,
                    token,
                    manual,
                    now,
                })
            }
            Event::Passed(turn) => Some(Effect::Passed(record?, turn)),
            Event::CutShort { replica } => Some(Effect::CutShort(record?, replica)),
            Event::Lost => {
                let holder = self.holder.take()?;
                Some(Effect::Lost(holder.record, holder.canceller))
            }
        }
    }
}
