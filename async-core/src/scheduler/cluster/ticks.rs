//! What is due, given a job's row? All times are on the store's clock, so every replica gives the
//! same answer. This is the only statement of the rules, whatever the store.

use std::iter;
use std::sync::Arc;

use async_calendar::Overlap;

use super::timing::{NEVER_RAN, NO_ROW, Series, Timing};
use crate::scheduler::rules::{Cadence, Calendar, Schedule, misfire};
use crate::store::{Attempt, InForce, Stored};
use crate::time::{Nanos, SECOND, nanos};

pub(super) const NEVER: Nanos = Nanos::MAX / 2;

/// The ticks that are due, as one write.
#[derive(Clone, Debug, Default, PartialEq)]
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

pub(super) struct Ticks<'a> {
    pub(super) timing: &'a Timing,
    pub(super) stored: &'a Stored,
    pub(super) calendar: &'a mut Calendar,
}

impl Ticks<'_> {
    /// When the next turn is due, if no lease stands in its way.
    pub(super) fn due(&mut self) -> Nanos {
        let firsts = self.timing.series.iter().filter_map(|it| self.first(it));
        firsts.map(|(_, due)| due).min().unwrap_or(NEVER)
    }

    /// What is due at `now`, when the lease has ended.
    pub(super) fn turn(&mut self, now: Nanos) -> Option<Turn> {
        let all = &self.timing.series;
        // The row has one mark for all the schedules, so one run stands for them all.
        let turns = all.iter().filter_map(|series| self.turn_of(series, now));
        let mut turn = turns.reduce(|a, b| {
            let is_first = (a.runs, a.tick) >= (b.runs, b.tick);
            let (main, other) = if is_first { (a, b) } else { (b, a) };
            let delay_from = (main.marks.1.zip(other.marks.1)).map(|(a, b)| a.max(b));
            Turn {
                skips: main.skips + other.skips + u64::from(other.runs),
                misses: main.misses + other.misses,
                marks: (main.marks.0.max(other.marks.0), delay_from),
                ..main
            }
        })?;
        for series in all.iter().filter(|_| all.len() > 1) {
            turn.skips += self.overtaken(series, turn.marks.0, now).unwrap_or(0);
        }
        Some(turn)
    }

    /// Passes over the ticks that may have run without the row saying so.
    pub(super) fn forgotten(&mut self) -> Option<Turn> {
        let end = Some(self.stored.forgotten).filter(|&end| end > self.stored.row.tick)?;
        let mut turn = Turn {
            marks: (end + 1, self.stored.row.delay_from),
            ..Turn::default()
        };
        // With no row, a delay and a one-shot count from this replica's start: no other had that tick.
        let is_blank = self.stored.row.in_force.schedules.as_deref() == Some(NO_ROW);
        let is_own = |it: &Series| is_blank && (it.is_delay() || it.schedule.is_one_shot());
        for series in self.timing.series.iter().filter(|it| !is_own(it)) {
            if let Some(first) = self.uncovered(series).filter(|&tick| tick <= end) {
                turn.misses += self.calendar.latest_of(&series.schedule, first, end).1 + 1;
                turn.marks.1 = series.is_delay().then_some(end).or(turn.marks.1);
            }
        }
        (turn.misses > 0).then_some(turn)
    }

    /// The attempt that follows if the row's run was cut short, and when it is due.
    pub(super) fn repeat(&self) -> Option<(Attempt, Nanos)> {
        let (last, retry) = self.stored.row.attempt.zip(self.timing.retry.as_ref())?;
        let number = last.number.saturating_add(1);
        let due = self.stored.lease_until + nanos(retry.backoff_after(last.number));
        (last.number < retry.values.attempts).then_some((Attempt { number, ..last }, due))
    }

    /// What the row should say of the schedules, by this replica's account.
    pub(super) fn in_force(&mut self) -> InForce {
        let (timing, row) = (self.timing, &self.stored.row);
        if timing.off_since.is_some() {
            return InForce {
                until: row.in_force.until.or(timing.off_since),
                ..row.in_force.clone()
            };
        }
        let since = timing.series.iter().map(|series| {
            let own = timing.origin.max(series.floor).max(row.tick);
            self.stored_since(series).unwrap_or(own)
        });
        InForce {
            schedules: Some(Arc::clone(&timing.keys)),
            since: since.max().unwrap_or_default(),
            until: None,
        }
    }

    /// Up to `count` fires after `now`, in order.
    pub(super) fn upcoming(&mut self, count: usize, now: Nanos) -> Vec<Nanos> {
        let row = &self.stored.row;
        let is_running = (row.held || self.repeat().is_some()) && row.delay_from.is_none();
        let mut fires = Vec::new();
        for series in self.timing.series.iter() {
            let Some((first, due)) = self.first(series) else {
                continue;
            };
            let mut after = |tick| self.after(&series.schedule, tick);
            let next = after(first.max(now));
            if next.is_none() || due > now {
                fires.extend((!is_running || !series.is_delay()).then_some(due));
            }
            let later = iter::successors(next, |&tick| after(tick)).take(count);
            fires.extend(later.filter(|&tick| tick > due));
        }
        fires.sort_unstable();
        fires.truncate(count);
        fires
    }

    pub(super) fn has_one_shot(&mut self) -> bool {
        let mut all = self.timing.series.iter();
        all.any(|it| it.schedule.is_one_shot() && self.uncovered(it).is_some())
    }

    /// Since when the row shows `series` to have been in force, with no tick left out.
    fn stored_since(&mut self, series: &Series) -> Option<Nanos> {
        let (timing, row) = (self.timing, &self.stored.row);
        let is_named = match &row.in_force.schedules {
            Some(keys) if *keys != timing.keys => keys.lines().any(|key| key == series.key),
            _ => !self.has_foreign_tick(),
        };
        let left_out = (row.in_force.until).and_then(|until| self.after(&series.schedule, until));
        let is_unbroken = left_out.is_none_or(|tick| tick > timing.origin.max(series.floor));
        (is_named && is_unbroken).then_some(row.in_force.since)
    }

    /// Whether the row's tick is none of these schedules'. That shows a change which their keys
    /// do not: in a zone's rules, or since a row of format 1. Other marks are not whole seconds.
    fn has_foreign_tick(&mut self) -> bool {
        let (timing, row) = (self.timing, &self.stored.row);
        (row.in_force.since + 1..timing.origin).contains(&row.tick)
            && row.tick % SECOND == 0
            && timing.series.iter().all(|series| {
                (self.after(&series.schedule, row.tick - 1)).is_some_and(|next| next != row.tick)
            })
    }

    /// The first tick since `series` came into force that the row does not cover.
    fn uncovered(&mut self, series: &Series) -> Option<Nanos> {
        let (origin, row) = (self.timing.origin, &self.stored.row);
        let delay = nanos(series.schedule.initial_delay);
        let since = (self.stored_since(series)).map_or(origin, |since| since.min(origin));
        // A tick at the very end of the initial delay counts.
        let floor = series.floor.max(since + (delay - 1).max(0));
        match series.schedule.cadence {
            Cadence::Delay(_) if self.delay_from() == NEVER_RAN => Some(floor.max(row.tick)),
            Cadence::Delay(gap) => Some(floor.max(self.delay_from() + nanos(gap))),
            Cadence::Once => {
                // A row that was made later than the tick may replace one that the store has lost.
                // Replicas that start together share one run. A row that this replica made, and
                // that only `run_now` has claimed since, is still at `origin`.
                let is_open = match row.replica {
                    None => row.tick <= origin + delay,
                    Some(_) => row.tick <= origin && row.tick < origin + delay,
                };
                is_open.then_some(origin + delay)
            }
            _ => self.after(&series.schedule, floor.max(row.tick)),
        }
    }

    /// That tick, and when it is due on this replica.
    fn first(&mut self, series: &Series) -> Option<(Nanos, Nanos)> {
        let not_before = self.timing.origin + nanos(series.schedule.initial_delay);
        let tick = self.uncovered(series)?;
        let tick = tick.max(if series.is_delay() { not_before } else { 0 });
        let due = tick + self.jitter(&series.schedule, tick);
        Some((tick, due.max(not_before)))
    }

    fn turn_of(&mut self, series: &Series, now: Nanos) -> Option<Turn> {
        let (first, first_due) = self.first(series).filter(|&(_, due)| due <= now)?;
        let (schedule, free_at) = (&series.schedule, self.stored.lease_until);
        // Jitter is not lateness, so a tick overtakes another only when its own jitter must be over.
        let end = first.max(now - nanos(schedule.jitter));
        let mut latest = |end| self.calendar.latest_of(schedule, first, end);
        let (tick, overtaken) = latest(end);
        let blocked = match first < free_at {
            true => latest(end.min(free_at - 1)).1 + 1,
            false => 0,
        };
        let was_blocked = tick < free_at;
        let late = |tick: Nanos| end - tick.max(free_at);
        let is_dropped = was_blocked && self.timing.overlap == Overlap::Skip;
        let runs = !is_dropped && misfire::runs(schedule.misfire, late(first), late(tick));
        let (runs, delay_from) = match schedule.cadence {
            Cadence::Delay(_) if runs || self.delay_from() == NEVER_RAN => (true, None),
            Cadence::Delay(_) => (false, Some(now)),
            // It has no later tick to fall back on.
            Cadence::Once => (true, Some(self.delay_from())),
            _ => (runs, Some(self.delay_from())),
        };
        let skips = blocked - u64::from(runs && was_blocked);
        Some(Turn {
            tick,
            due: if tick == first { first_due } else { tick },
            runs,
            skips,
            misses: overtaken + 1 - u64::from(runs) - skips,
            marks: (tick.max(self.stored.row.tick), delay_from),
        })
    }

    /// The ticks of `series` that `mark` covers while their jitter still holds them back.
    fn overtaken(&mut self, series: &Series, mark: Nanos, now: Nanos) -> Option<u64> {
        let schedule = &series.schedule;
        let covered = match self.turn_of(series, now) {
            Some(own) => own.tick,
            None => self.first(series)?.0 - 1,
        };
        let next = self.after(schedule, covered).filter(|&next| next <= mark)?;
        Some(self.calendar.latest_of(schedule, next, mark).1 + 1)
    }

    pub(super) fn delay_from(&self) -> Nanos {
        (self.stored.row.delay_from).unwrap_or(self.stored.lease_until)
    }

    /// The next tick of a schedule that has its ticks fixed in advance. A rate's count from the epoch.
    fn after(&mut self, schedule: &Schedule, time: Nanos) -> Option<Nanos> {
        match &schedule.cadence {
            Cadence::Cron(cron) => self.calendar.next(cron, schedule.zone, time),
            Cadence::Rate(period) => Some(time - time.rem_euclid(nanos(*period)) + nanos(*period)),
            Cadence::Delay(_) | Cadence::Once => None,
        }
    }

    /// The same on every replica, or the one that drew the least would always win.
    fn jitter(&self, schedule: &Schedule, tick: Nanos) -> Nanos {
        let mix = |seed: u64, byte| seed.wrapping_mul(31).wrapping_add(u64::from(byte));
        let seed = self.timing.name.bytes().fold(tick as u64, mix);
        fastrand::Rng::with_seed(seed).i128(0..=nanos(schedule.jitter))
    }
}
