//! The armed series, soonest first, on each clock.

use std::collections::BTreeSet;

use super::series::Series;
use crate::time::{Nanos, Now};

/// A job's key, and the index of one of its series.
pub(super) type Place = (usize, usize);

#[derive(Default)]
pub(super) struct Queues {
    wall: BTreeSet<(Nanos, Place)>,
    mono: BTreeSet<(Nanos, Place)>,
}

impl Queues {
    pub(super) fn insert(&mut self, place: Place, series: &Series) {
        if let Some(due) = series.due() {
            self.of(series).insert((due, place));
        }
    }

    pub(super) fn remove(&mut self, place: Place, series: &Series) {
        if let Some(due) = series.due() {
            self.of(series).remove(&(due, place));
        }
    }

    /// How long until something is due; not positive if something is.
    pub(super) fn wait(&self, now: Now) -> Option<Nanos> {
        self.heads(now)
            .into_iter()
            .flatten()
            .min()
            .map(|head| head.0)
    }

    /// Takes the series that has been due for longest.
    pub(super) fn pop_due(&mut self, now: Now) -> Option<Place> {
        let heads @ [wall, _] = self.heads(now);
        let head @ (wait, place) = heads.into_iter().flatten().min()?;
        if wait > 0 {
            return None;
        }
        let queue = if wall == Some(head) {
            &mut self.wall
        } else {
            &mut self.mono
        };
        queue.pop_first();
        Some(place)
    }

    pub(super) fn watches_wall_clock(&self) -> bool {
        !self.wall.is_empty()
    }

    fn heads(&self, now: Now) -> [Option<(Nanos, Place)>; 2] {
        [(&self.wall, now.wall), (&self.mono, now.mono)]
            .map(|(queue, now)| queue.first().map(|&(due, place)| (due - now, place)))
    }

    fn of(&mut self, series: &Series) -> &mut BTreeSet<(Nanos, Place)> {
        if series.schedule.follows_wall_clock() {
            &mut self.wall
        } else {
            &mut self.mono
        }
    }
}
