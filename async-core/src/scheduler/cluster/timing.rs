//! A job's schedules as this replica has them, and since when. Times are on the store's clock.

use std::mem;
use std::sync::Arc;

use async_calendar::Overlap;

use crate::scheduler::rules::{Cadence, Schedule};
use crate::store::Stored;
use crate::task::RetryPolicy;
use crate::time::{Nanos, nanos};

/// A new row's `delay_from`: the first run of a fixed delay is due at once.
pub(super) const NEVER_RAN: Nanos = 0;
/// The schedules of a row that this replica has never seen.
pub(super) const NO_ROW: &str = "-";
pub(super) const ONCE: &str = "once";

pub(super) struct Series {
    pub(super) schedule: Schedule,
    /// What fixes its ticks, as a row names it. This text is part of the storage format.
    pub(super) key: String,
    /// Ticks up to here fell in a pause, or under another schedule.
    pub(super) floor: Nanos,
}

#[derive(Default)]
pub(super) struct Timing {
    pub(super) name: Arc<str>,
    pub(super) series: Vec<Series>,
    /// The keys of them all, one a line.
    pub(super) keys: Arc<str>,
    pub(super) overlap: Overlap,
    pub(super) retry: Option<RetryPolicy>,
    /// What initial delays count from.
    pub(super) origin: Nanos,
    /// Since when the job has been paused, or without a schedule.
    pub(super) off_since: Option<Nanos>,
}

impl Timing {
    /// A `reschedule` starts the initial delays again, unless it changes nothing.
    pub(super) fn set_schedules(&mut self, new: &[Schedule], is_reschedule: bool, now: Nanos) {
        let (old, is_first) = (mem::take(&mut self.series), self.origin == 0);
        // A one-shot names a time from now, so it is never unchanged.
        let is_kept = |new: &Schedule| {
            !new.is_one_shot() && old.iter().any(|old| new.has_ticks_of(&old.schedule))
        };
        if old.is_empty() || (is_reschedule && !new.iter().all(is_kept)) {
            self.origin = now;
        }
        let had_no_delay = !old.is_empty() && !old.iter().any(Series::is_delay);
        for schedule in new.iter().cloned() {
            let key = match &schedule.cadence {
                Cadence::Cron(cron) => format!("cron {cron} in {}", schedule.zone),
                Cadence::Rate(period) => format!("rate {}ns", period.as_nanos()),
                Cadence::Delay(gap) => format!("delay {}ns", gap.as_nanos()),
                Cadence::Once => ONCE.into(),
            };
            let same = old.iter().find(|it| schedule.has_ticks_of(&it.schedule));
            let floor = match (same, &schedule.cadence) {
                (Some(same), _) => same.floor,
                _ if is_first => 0,
                // The change itself causes no run.
                (_, Cadence::Delay(gap)) if had_no_delay && schedule.initial_delay.is_zero() => {
                    now + nanos(*gap)
                }
                _ => now,
            };
            self.series.push(Series {
                schedule,
                key,
                floor,
            });
        }
        self.keys = Vec::from_iter(self.series.iter().map(|it| &*it.key))
            .join("\n")
            .into();
    }

    /// It follows each `set_schedules`.
    pub(super) fn set_paused(&mut self, is_paused: bool, now: Nanos) {
        if is_paused || self.series.is_empty() {
            self.off_since.get_or_insert(now);
        } else if self.off_since.take().is_some() {
            self.pass_over(now);
        }
    }

    /// No tick up to `end` runs, or is made up.
    pub(super) fn pass_over(&mut self, end: Nanos) {
        (self.series.iter_mut()).for_each(|it| it.floor = it.floor.max(end));
    }

    /// Moves times that were taken before the store's clock was known.
    pub(super) fn shift(&mut self, span: Nanos) {
        let floors = self.series.iter_mut().map(|it| &mut it.floor);
        let times = floors.chain([&mut self.origin]).chain(&mut self.off_since);
        times.filter(|it| **it != 0).for_each(|it| *it += span);
    }

    /// Runs that may overlap need no lease, unless their end matters: a fixed delay counts from
    /// it, and a run is repeated if it does not come.
    pub(super) fn needs_lease(&self) -> bool {
        let has_delay = self.series.iter().any(Series::is_delay);
        self.overlap != Overlap::Allow || has_delay || self.retry.is_some()
    }

    /// Stands for a row that the store does not have. Nothing was in force, so nothing is made up.
    pub(super) fn blank_row(&self, forgotten: Nanos) -> Stored {
        let mut stored = Stored {
            forgotten,
            ..Stored::default()
        };
        (stored.row.tick, stored.row.delay_from) = (self.origin, Some(NEVER_RAN));
        stored.row.in_force.schedules = Some(NO_ROW.into());
        stored.row.in_force.until = Some(self.origin);
        stored
    }
}

impl Series {
    pub(super) fn is_delay(&self) -> bool {
        matches!(self.schedule.cadence, Cadence::Delay(_))
    }
}

/// So that a time comes back from a store as it went in.
pub(super) fn whole_micros(time: Nanos) -> Nanos {
    time.div_euclid(1000) * 1000
}
