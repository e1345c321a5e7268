//! The armed series, soonest first, on each clock.

use std::collections::BTreeSet;

use super::series::Series;
use crate::time::{Nanos, Now};

/// A job's key, and the index of one of its series.
pub(super) type Place = (usize, usize);

/// The monotonic clock's queue, and then the wall clock's.
#[derive(Default)]
pub(super) struct Queues([BTreeSet<(Nanos, Place)>; 2]);

impl Queues {
    pub(super) fn insert(&mut self, place: Place, series: &Series) {
        self.of(series).extend(series.due().map(|due| (due, place)));
    }

    pub(super) fn remove(&mut self, place: Place, series: &Series) {
        if let Some(due) = series.due() {
            self.of(series).remove(&(due, place));
        }
    }

    /// How long until something is due.
    pub(super) fn wait(&self, now: Now) -> Option<Nanos> {
        self.soonest(now).map(|(wait, ..)| wait.max(0))
    }

    /// Takes the series that has been due for longest.
    pub(super) fn pop_due(&mut self, now: Now) -> Option<Place> {
        let (_, place, clock) = self.soonest(now).filter(|&(wait, ..)| wait <= 0)?;
        self.0[clock].pop_first().and(Some(place))
    }

    pub(super) fn watches_wall_clock(&self) -> bool {
        !self.0[1].is_empty()
    }

    fn soonest(&self, now: Now) -> Option<(Nanos, Place, usize)> {
        let head = |(clock, now): (usize, Nanos)| {
            (self.0[clock].first()).map(|&(due, place)| (due - now, place, clock))
        };
        [(0, now.mono), (1, now.wall)]
            .into_iter()
            .filter_map(head)
            .min()
    }

    fn of(&mut self, series: &Series) -> &mut BTreeSet<(Nanos, Place)> {
        &mut self.0[usize::from(series.schedule.follows_wall_clock())]
    }
}
