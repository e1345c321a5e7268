//! Which tick is next, given a job's row? All times are on the store's clock, so every replica
//! gives the same answer. This is the only statement of the rules, whatever the store.

use async_calendar::Overlap;

use crate::scheduler::rules::{Cadence, Calendar, Schedule, misfire};
use crate::store::{Row, Stored};
use crate::time::{Nanos, nanos};

pub(super) const NEVER: Nanos = Nanos::MAX / 2;
/// A new row's `delay_from`: the first run of a fixed delay is due at once.
const UNRESTED: Nanos = 0;

/// A job's schedules, as this replica has them.
#[derive(Clone, Copy)]
pub(super) struct Rules<'a> {
    pub(super) name: &'a str,
    pub(super) schedules: &'a [Schedule],
    pub(super) overlap: Overlap,
    /// What initial delays count from.
    pub(super) origin: Nanos,
    /// Ticks up to here are not made up for: they fell in a pause, or under another schedule.
    pub(super) floor: Nanos,
}

/// The ticks that are due, as one write.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Turn {
    /// The latest of them.
    pub(super) tick: Nanos,
    /// When its run should start.
    pub(super) due: Nanos,
    pub(super) runs: bool,
    /// The ticks that the overlap rule leaves without a run of their own.
    pub(super) skips: u64,
    /// The others that get none.
    pub(super) misses: u64,
    /// The row's new `tick` and `delay_from`.
    pub(super) marks: (Nanos, Option<Nanos>),
}

/// The row of a job that starts for the first time at `origin`, with nothing to make up for.
pub(super) fn first_row(origin: Nanos) -> Row {
    Row {
        tick: origin,
        delay_from: Some(UNRESTED),
        ..Row::default()
    }
}

impl Stored {
    pub(super) fn delay_from(&self) -> Nanos {
        self.row.delay_from.unwrap_or(self.lease_until)
    }
}

impl Rules<'_> {
    /// Runs that may overlap need no lease, but a fixed delay counts from the end of one.
    pub(super) fn needs_lease(&self) -> bool {
        let is_delay = |it: &Schedule| matches!(it.cadence, Cadence::Delay(_));
        self.overlap != Overlap::Allow || self.schedules.iter().any(is_delay)
    }

    /// When the next turn is due, if no lease stands in its way.
    pub(super) fn due(&self, stored: &Stored, calendar: &mut Calendar) -> Nanos {
        let firsts = (self.schedules.iter()).filter_map(|it| self.first(it, stored, calendar));
        firsts.map(|(_, due)| due).min().unwrap_or(NEVER)
    }

    /// What is due at `now`, when the lease has ended.
    pub(super) fn turn(
        &self,
        stored: &Stored,
        now: Nanos,
        calendar: &mut Calendar,
    ) -> Option<Turn> {
        let turns = self.schedules.iter().filter_map(|schedule| {
            let first = (self.first(schedule, stored, calendar)).filter(|&(_, due)| due <= now)?;
            Some(self.turn_of(schedule, first, stored, now, calendar))
        });
        // The row has one mark for all the schedules, so one run stands for them all.
        let mut turn = turns.reduce(|a, b| {
            let (main, other) = if (a.runs, a.tick) >= (b.runs, b.tick) {
                (a, b)
            } else {
                (b, a)
            };
            let rests = main.marks.1.is_none() || other.marks.1.is_none();
            let delay_from = main.marks.1.max(other.marks.1).filter(|_| !rests);
            Turn {
                skips: main.skips + other.skips + u64::from(other.runs),
                misses: main.misses + other.misses,
                marks: (main.marks.0.max(other.marks.0), delay_from),
                ..main
            }
        })?;
        turn.skips += (self.schedules.iter())
            .filter(|_| self.schedules.len() > 1)
            .filter_map(|schedule| self.overtaken(schedule, stored, turn.marks.0, now, calendar))
            .sum::<u64>();
        Some(turn)
    }

    /// The schedule's ticks that `mark` covers while their jitter still holds them back.
    fn overtaken(
        &self,
        schedule: &Schedule,
        stored: &Stored,
        mark: Nanos,
        now: Nanos,
        calendar: &mut Calendar,
    ) -> Option<u64> {
        if !matches!(schedule.cadence, Cadence::Cron(_) | Cadence::Rate(_)) {
            return None;
        }
        let (mut next, due) = self.first(schedule, stored, calendar)?;
        if due <= now {
            let own = self.turn_of(schedule, (next, due), stored, now, calendar);
            next = after(schedule, own.tick, calendar)?;
        }
        (next <= mark).then(|| calendar.latest_of(schedule, next, mark).1 + 1)
    }

    /// Up to `count` coming fires of each schedule, in no order.
    pub(super) fn upcoming(
        &self,
        stored: &Stored,
        count: usize,
        calendar: &mut Calendar,
    ) -> Vec<Nanos> {
        let mut fires = Vec::new();
        for schedule in self.schedules {
            let is_running = stored.row.held && stored.row.delay_from.is_none();
            if is_running && matches!(schedule.cadence, Cadence::Delay(_)) {
                continue;
            }
            if let Some((first, due)) = self.first(schedule, stored, calendar) {
                let ticks =
                    std::iter::successors(Some(first), |&tick| after(schedule, tick, calendar));
                fires.push(due);
                fires.extend(ticks.take(count).filter(|&tick| tick > due));
            }
        }
        fires
    }

    /// The schedule's first tick that the row does not cover, and when it is due.
    fn first(
        &self,
        schedule: &Schedule,
        stored: &Stored,
        calendar: &mut Calendar,
    ) -> Option<(Nanos, Nanos)> {
        let row = &stored.row;
        let not_before = self.origin + nanos(schedule.initial_delay);
        let is_new = row.replica.is_none();
        let tick = match schedule.cadence {
            Cadence::Delay(_) if stored.delay_from() == UNRESTED => not_before.max(row.tick),
            Cadence::Delay(gap) => (stored.delay_from() + nanos(gap)).max(not_before),
            // A row that was made later than the tick may replace one that the store has lost.
            Cadence::Once if is_new => (row.tick <= not_before).then_some(not_before)?,
            // Replicas that start together share one run. A row that this replica made, and that
            // only `run_now` has claimed since, is still at `origin`.
            Cadence::Once => {
                (row.tick <= self.origin && row.tick < not_before).then_some(not_before)?
            }
            _ => {
                let delayed = is_new && !schedule.initial_delay.is_zero();
                let covered = row.tick.max(self.floor);
                let from = if delayed { not_before - 1 } else { covered };
                after(schedule, covered.max(from), calendar)?
            }
        };
        Some((tick, (tick + self.jitter(schedule, tick)).max(not_before)))
    }

    fn turn_of(
        &self,
        schedule: &Schedule,
        (first, first_due): (Nanos, Nanos),
        stored: &Stored,
        now: Nanos,
        calendar: &mut Calendar,
    ) -> Turn {
        // Jitter is not lateness, so a tick overtakes another only when its own jitter must be over.
        let end = first.max(now - nanos(schedule.jitter));
        let (tick, overtaken) = calendar.latest_of(schedule, first, end);
        let free_at = stored.lease_until;
        let blocked = if first < free_at {
            calendar.latest_of(schedule, first, end.min(free_at - 1)).1 + 1
        } else {
            0
        };
        let was_blocked = tick < free_at;
        let late = |tick: Nanos| end - tick.max(free_at);
        let is_dropped = was_blocked && self.overlap == Overlap::Skip;
        let delay_from = Some(stored.delay_from());
        let runs = !is_dropped && misfire::runs(schedule.misfire, late(first), late(tick));
        let (runs, marks) = match schedule.cadence {
            Cadence::Delay(_) => {
                let runs = runs || delay_from == Some(UNRESTED);
                (runs, (tick, (!runs).then_some(now)))
            }
            // It has no later tick to fall back on.
            Cadence::Once => (true, (tick, delay_from)),
            _ => (runs, (tick, delay_from)),
        };
        let skips = blocked - u64::from(runs && was_blocked);
        Turn {
            tick,
            due: if tick == first { first_due } else { tick },
            runs,
            skips,
            misses: overtaken + 1 - u64::from(runs) - skips,
            marks: (marks.0.max(stored.row.tick), marks.1),
        }
    }

    /// The same on every replica, or the one that drew the least would always win.
    fn jitter(&self, schedule: &Schedule, tick: Nanos) -> Nanos {
        let mix = |seed: u64, byte| seed.wrapping_mul(31).wrapping_add(u64::from(byte));
        match nanos(schedule.jitter) {
            0 => 0,
            most => {
                fastrand::Rng::with_seed(self.name.bytes().fold(tick as u64, mix)).i128(0..=most)
            }
        }
    }
}

/// The next tick of a schedule that has its ticks fixed in advance. A rate's count from the epoch.
fn after(schedule: &Schedule, time: Nanos, calendar: &mut Calendar) -> Option<Nanos> {
    match &schedule.cadence {
        Cadence::Cron(cron) => calendar.next(cron, schedule.zone, time),
        Cadence::Rate(period) => Some(time - time.rem_euclid(nanos(*period)) + nanos(*period)),
        Cadence::Delay(_) | Cadence::Once => None,
    }
}
