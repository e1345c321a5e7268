//! From wall time to instants, across clock changes. All times are seconds from 1970.
//!
//! A zone is asked only for its offset at an instant, which has one answer everywhere; chrono's
//! zones differ in how they read a wall time at the very edge of a change. Offsets are under a day,
//! and a zone is taken to change at most once in two days, as all of the IANA database's do.

use super::wall::{DAY, END, Fields};

/// A zone's offset from UTC at an instant.
type Offsets<'a> = &'a dyn Fn(i64) -> i64;

/// A clock change: the offset is `before` until the instant `at`, and `after` from then on.
struct Change {
    at: i64,
    before: i64,
    after: i64,
}

impl Change {
    /// The change later than `from` and no later than `to`, if there is one.
    fn between(offset_at: Offsets<'_>, mut from: i64, mut to: i64) -> Option<Self> {
        let (before, after) = (offset_at(from), offset_at(to));
        if before == after {
            return None;
        }
        while to - from > 1 {
            let middle = from.midpoint(to);
            if offset_at(middle) == before {
                from = middle
            } else {
                to = middle
            }
        }
        Some(Self {
            at: to,
            before,
            after,
        })
    }

    /// The wall time at which the clock stops.
    fn leaves(&self) -> i64 {
        self.at + self.before
    }

    /// The wall time from which it goes on.
    fn resumes(&self) -> i64 {
        self.at + self.after
    }
}

/// The first fire later than `now`.
pub(super) fn next_fire(fields: &Fields, offset_at: Offsets<'_>, now: i64) -> Option<i64> {
    if now >= END + DAY {
        return None;
    }
    let now = now.max(-DAY);
    let ahead = next_by_wall(fields, offset_at, now);
    if fields.repeats {
        // If the clock goes back first, wall times that are already past come again.
        let horizon = ahead.unwrap_or(i64::MAX).min(now + DAY);
        if let Some(change) = Change::between(offset_at, now, horizon)
            && let Some(wall) = fields.next(change.resumes() - 1)
            && wall < change.leaves()
        {
            return Some(wall - change.after);
        }
    }
    ahead
}

/// The first fire of a wall time that is later than the one at `now`.
fn next_by_wall(fields: &Fields, offset_at: Offsets<'_>, now: i64) -> Option<i64> {
    let mut past = now + offset_at(now);
    loop {
        let wall = fields.next(past)?;
        let Some(change) = Change::between(offset_at, wall - DAY, wall + DAY) else {
            return Some(wall - offset_at(wall));
        };
        let (first, second) = (wall - change.before, wall - change.after);
        match (wall < change.leaves(), wall >= change.resumes()) {
            (true, _) if first > now => return Some(first),
            // Repeated, and `now` is in the second pass.
            (true, _) if !fields.repeats => past = change.leaves() - 1,
            (true, _) | (false, true) => return Some(second),
            // Skipped.
            (false, false) if fields.makes_up_gaps => return Some(change.at),
            (false, false) => past = change.resumes() - 1,
        }
    }
}
