//! All of a replica's entries: gathers what they have to ask into a batch, and hands out the reply.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::claim::Replica;
use super::claimant::Step;
use super::entry::{Effect, Entry};
use super::program::Program;
use super::ticks::NEVER;
use super::timing::{ONCE, whole_micros};
use crate::scheduler::rules::Calendar;
use crate::store::{Ask, Memory, Reply};
use crate::time::{Nanos, Now, SECOND};

/// The most jobs in one exchange, which keeps a server's pause and a reply short.
const BATCH: usize = 500;
/// When the estimate of the store's clock moves by more than this, the entries plan again.
const DRIFT: Nanos = SECOND / 200;

pub(super) struct Batcher {
    pub(super) replica: Replica,
    pub(super) program: Program,
    pub(super) entries: BTreeMap<Arc<str>, Entry>,
    /// The store, unless the driver has a server.
    pub(super) memory: Memory,
    /// The store's time minus the monotonic clock's. Until the store answers, the local time's.
    pub(super) offset: Nanos,
    has_answered: bool,
    /// Why the last exchange that failed did.
    last_fault: String,
    pub(super) is_stopped: bool,
}

impl Batcher {
    pub(super) fn new(replica: Replica, now: Now) -> Self {
        Self {
            replica,
            program: Program::new(),
            entries: BTreeMap::new(),
            memory: Memory::default(),
            offset: now.wall - now.mono,
            has_answered: false,
            last_fault: String::new(),
            is_stopped: false,
        }
    }

    /// With the store's time.
    pub(super) fn at(&self, mono: Nanos) -> Now {
        let wall = mono + self.offset;
        Now { mono, wall }
    }

    pub(super) fn next_wake(&self) -> Nanos {
        let wakes = self.entries.values().map(|entry| entry.wake);
        wakes.fold(self.program.wake, Nanos::min)
    }

    /// What is to be asked now. Unless it is empty, `hear` or `fail` must follow.
    pub(super) fn gather(&mut self, mono: Nanos, may_tick: bool) -> Vec<Ask> {
        let (now, allowed) = (self.at(mono), (!self.is_stopped, may_tick));
        let program = self.ask_for_program(mono);
        let mut due = Vec::from_iter(self.entries.iter_mut().filter(|it| it.1.wake <= mono));
        // Renewals go first, then whoever has waited longest.
        due.sort_by_key(|(_, entry)| (entry.claimant.deadline(), entry.wake));
        let mut calendar = Calendar::default();
        let asks = due.into_iter().filter_map(|(name, entry)| {
            let (wake, write) = match entry.step(&self.replica, allowed, now, &mut calendar) {
                Step::Wait(until) => (until, None),
                Step::Ask(write) => (mono, Some(write)),
            };
            entry.wake = wake;
            let job = Arc::clone(name);
            Some(Ask { job, write: write? })
        });
        // It goes first, since the others' answers are read in its light.
        let asks = program.into_iter().chain(asks.take(BATCH)).collect();
        self.entries.retain(|name, entry| {
            let is_vacant = entry.is_vacant();
            if is_vacant {
                // No later job needs the row of a one-shot, and there may be no end of them.
                self.memory.forget_if(name, ONCE);
            }
            !is_vacant
        });
        asks
    }

    fn ask_for_program(&mut self, mono: Nanos) -> Option<Ask> {
        let program = &mut self.program;
        if program.owes_write() && (self.is_stopped || program.wake <= mono) {
            program.wake = match self.entries.values().all(|it| it.claimant.is_stamped()) {
                true => mono,
                false if self.is_stopped => NEVER,
                false => mono + self.replica.lease,
            };
        }
        (program.wake <= mono).then(|| program.ask())
    }

    /// Whether a shutdown should wait for a write.
    pub(super) fn owes_write(&self) -> bool {
        self.entries.values().any(Entry::owes_write)
            || (self.program.owes_write() && !self.is_cut_off())
    }

    /// `sent` and `received` are monotonic.
    pub(super) fn hear(
        &mut self,
        asks: &[Ask],
        reply: Reply,
        sent: Nanos,
        received: Nanos,
    ) -> Vec<Effect> {
        // The store read its clock between the two. An estimate that fits is kept, so that one
        // slow reply does not spoil it.
        let (least, most) = (reply.now - received, reply.now - sent);
        let mut offset = self.offset.clamp(least, most);
        if !std::mem::replace(&mut self.has_answered, true) {
            // The first request waited for its connection, so the reply's time is the closer.
            offset = least;
            let span = whole_micros(offset - self.offset);
            (self.entries.values_mut()).for_each(|entry| entry.timing.shift(span));
        }
        if (offset - self.offset).abs() > DRIFT {
            self.wake_all();
        }
        self.offset = offset;
        let (now, mut effects) = (self.at(received), Vec::new());
        for (ask, answer) in asks.iter().zip(reply.answers) {
            if Arc::ptr_eq(&ask.job, &self.program.key) {
                let last_start =
                    (self.program).hear(answer, reply.now, received + self.replica.lease);
                self.replica.last_start = last_start.unwrap_or(self.replica.last_start);
            } else if let Some(entry) = self.entries.get_mut(&ask.job) {
                let events = entry.hear(&self.replica, answer, sent, now);
                effects.extend(events.into_iter().map(|it| (Arc::clone(&entry.record), it)));
            }
        }
        effects
    }

    pub(super) fn fail(&mut self, asks: &[Ask], reason: &str) -> Vec<Effect> {
        reason.clone_into(&mut self.last_fault);
        self.program.failures += u32::from(Arc::ptr_eq(&asks[0].job, &self.program.key));
        let fail = |ask: &Ask| self.entries.get_mut(&ask.job)?.fail(reason);
        asks.iter().filter_map(fail).collect()
    }

    pub(super) fn is_cut_off(&self) -> bool {
        self.program.failures > 1 || self.entries.values().any(Entry::is_cut_off)
    }

    pub(super) fn outage(&self) -> Option<String> {
        self.is_cut_off().then(|| self.last_fault.clone())
    }

    /// Gives up the leases that were not renewed in time, or whose runs cannot start, and says when
    /// the next would run out.
    pub(super) fn expire(&mut self, mono: Nanos) -> (Vec<Effect>, Nanos) {
        let lost = Vec::from_iter(self.entries.values_mut().filter_map(|it| it.expire(mono)));
        let deadlines = self.entries.values().map(|it| it.claimant.deadline());
        (lost, deadlines.min().unwrap_or(NEVER))
    }

    pub(super) fn wake_all(&mut self) {
        self.entries.values_mut().for_each(|entry| entry.wake = 0);
    }
}
