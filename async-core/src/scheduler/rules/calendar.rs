//! Cron searches, made once for all the jobs that share a schedule.

use std::collections::HashMap;

use async_calendar::{Cron, Zone};

use super::schedule::{Cadence, Schedule};
use crate::time::{Nanos, SECOND, from_date, nanos, to_date};

/// Missed ticks are counted one by one up to here, and extrapolated beyond.
const COUNTED: u64 = 4096;

/// Remembers answers until [`forget`](Self::forget). Ticks fall on whole seconds, so questions
/// are rounded down to one.
#[derive(Default)]
pub(in crate::scheduler) struct Calendar {
    next: HashMap<(Cron, Zone, Nanos), Option<Nanos>>,
    latest: HashMap<(Cron, Zone, Nanos, Nanos), (Nanos, u64)>,
}

impl Calendar {
    pub(in crate::scheduler) fn next(
        &mut self,
        cron: &Cron,
        zone: Zone,
        after: Nanos,
    ) -> Option<Nanos> {
        let after = whole_second(after);
        *(self.next.entry((cron.clone(), zone, after))).or_insert_with(|| next(cron, zone, after))
    }

    /// The last tick up to `end`, and how many come before it, counting from the tick `first`.
    pub(in crate::scheduler) fn latest_of(
        &mut self,
        schedule: &Schedule,
        first: Nanos,
        end: Nanos,
    ) -> (Nanos, u64) {
        match &schedule.cadence {
            Cadence::Cron(cron) => self.latest(cron, schedule.zone, first, end),
            Cadence::Rate(period) => {
                let periods = (end - first) / nanos(*period);
                (first + periods * nanos(*period), periods as u64)
            }
            Cadence::Delay(_) | Cadence::Once => (first, 0),
        }
    }

    fn latest(&mut self, cron: &Cron, zone: Zone, first: Nanos, end: Nanos) -> (Nanos, u64) {
        let end = whole_second(end);
        if end <= first {
            return (first, 0);
        }
        *(self.latest.entry((cron.clone(), zone, first, end)))
            .or_insert_with(|| latest(cron, zone, first, end))
    }

    pub(in crate::scheduler) fn forget(&mut self) {
        *self = Self::default();
    }
}

fn whole_second(wall: Nanos) -> Nanos {
    wall - wall.rem_euclid(SECOND)
}

fn next(cron: &Cron, zone: Zone, after: Nanos) -> Option<Nanos> {
    cron.next_in(zone, to_date(after)).map(from_date)
}

fn latest(cron: &Cron, zone: Zone, first: Nanos, end: Nanos) -> (Nanos, u64) {
    let due_after = |after| next(cron, zone, after).filter(|&tick| tick <= end);
    let mut counted_to = first;
    for before in 0..COUNTED {
        match due_after(counted_to) {
            Some(tick) => counted_to = tick,
            None => return (counted_to, before),
        }
    }
    // Bisect: `latest` is a tick, and there is none in `(bound, end]`.
    let (mut latest, mut bound) = (counted_to, end);
    while latest < bound {
        let middle = whole_second(latest.midpoint(bound));
        match due_after(middle) {
            Some(tick) => latest = tick,
            None => bound = middle,
        }
    }
    let before = Nanos::from(COUNTED) * (latest - first) / (counted_to - first);
    (latest, before as u64)
}
