//! What a seat asks of the store next.

use super::{Claim, Hold, Purpose, Replica, Seat, Step, Wants, draw};
use crate::scheduler::cluster::ticks::{NEVER, Rules, Turn, first_row};
use crate::scheduler::rules::Calendar;
use crate::store::{Lease, Row, Stored, Write};
use crate::time::{Nanos, Now, SECOND};

/// How often a row is read while a tick waits for another replica's lease.
const POLL: Nanos = SECOND / 2;
/// The same while a `run_now` waits. Ticks stand back for a whole `POLL`, so that it gets its turn.
const EAGER_POLL: Nanos = SECOND / 10;

impl Seat {
    /// After an `Ask`, the next call to the seat that concerns the store is `hear` or `fail`.
    pub(in crate::scheduler::cluster) fn step(
        &mut self,
        replica: &Replica,
        mut rules: Rules<'_>,
        wants: Wants,
        now: Now,
        calendar: &mut Calendar,
    ) -> Step {
        if !wants.news && self.is_idle() && self.doubt.is_none() {
            return Step::Wait(NEVER);
        }
        let Some(seen) = self.seen else {
            return Step::Ask(None);
        };
        let stored = self.stored.clone().unwrap_or_default();
        if let Some(step) = self.settle(replica, &stored, now) {
            return step;
        }
        if !wants.news {
            return Step::Wait(NEVER);
        }
        rules.floor = rules.floor.max(self.floor.unwrap_or(rules.floor));
        if self.stored.is_none() {
            let row = first_row(rules.origin.max(rules.floor));
            return rewrite(&stored, row, Lease::Until(0));
        }
        let local = |time: Nanos| time - now.wall + now.mono;
        let mut due = |stored: &Stored| match wants.ticks {
            true => rules.due(stored, calendar),
            false => NEVER,
        };
        let look_at = if self.is_taken(now) {
            if wants.manual && !stored.row.wanted {
                let row = Row {
                    wanted: true,
                    ..stored.row.clone()
                };
                return rewrite(&stored, row, Lease::Until(stored.lease_until));
            }
            // The lease may have been released just after it was seen.
            let soonest = due(&Stored {
                lease_until: seen.wall,
                ..stored.clone()
            });
            let poll = match wants.manual {
                true => seen.mono + EAGER_POLL,
                false => local(soonest).max(seen.mono + POLL),
            };
            poll.min(local(stored.lease_until))
        } else {
            let mut due = due(&stored);
            if stored.row.wanted {
                due = due.max(stored.lease_until + POLL);
            }
            let turn = (due <= now.wall && !wants.manual)
                .then(|| rules.turn(&stored, now.wall, calendar))
                .flatten();
            if wants.manual || turn.is_some() || stored.row.held {
                return self.take(replica, rules.needs_lease(), stored, turn, wants.manual);
            }
            local(due)
        };
        match look_at.min(seen.mono + replica.refresh) {
            time if time <= now.mono => Step::Ask(None),
            time => Step::Wait(time),
        }
    }

    /// Renews, releases or confirms what this replica has claimed.
    fn settle(&mut self, replica: &Replica, stored: &Stored, now: Now) -> Option<Step> {
        let row = stored.row.clone();
        match &self.hold {
            Some(Hold::Running { renew_at, .. }) if now.mono < *renew_at => {
                return Some(Step::Wait(*renew_at));
            }
            Some(Hold::Running { .. }) => {
                self.purpose = Purpose::Renew;
                return Some(rewrite(stored, row, Lease::For(replica.lease)));
            }
            Some(Hold::Lost { .. }) => return Some(Step::Wait(NEVER)),
            Some(Hold::Ended { run }) if row.run == *run && row.held => {
                return Some(rewrite(stored, Row { held: false, ..row }, Lease::For(0)));
            }
            Some(Hold::Unwanted(claim)) if claim.stands_in(&row) => {
                let row = Row {
                    held: false,
                    ..claim.before.row.clone()
                };
                return Some(rewrite(stored, row, Lease::Until(claim.before.lease_until)));
            }
            _ => self.hold = None,
        }
        // It was written after all. Writing it again proves that nobody has taken over since.
        let claim = self.doubt.take_if(|claim| claim.stands_in(&row))?;
        let lease = claim.lease(replica);
        self.purpose = Purpose::Claim(claim);
        Some(rewrite(stored, row, lease))
    }

    /// Claims a run, passes over ticks that get none, or just clears a lease that has run out.
    fn take(
        &mut self,
        replica: &Replica,
        is_leased: bool,
        before: Stored,
        turn: Option<Turn>,
        is_manual: bool,
    ) -> Step {
        let marks = (before.row.tick, Some(before.delay_from()));
        let (tick, delay_from) = turn.as_ref().map_or(marks, |turn| turn.marks);
        let mut write = Write {
            revision: before.revision,
            not_before: turn.as_ref().map_or(0, |turn| turn.due),
            lease: Lease::Until(before.lease_until),
            row: Row {
                tick,
                delay_from,
                held: false,
                wanted: false,
                ..before.row.clone()
            },
        };
        if before.row.held {
            write.not_before = write.not_before.max(before.lease_until);
            self.ousts = before.row.replica.clone();
        }
        if is_manual || turn.as_ref().is_some_and(|turn| turn.runs) {
            let claim = Box::new(Claim {
                run: draw(),
                turn,
                is_leased,
                before,
            });
            write.row.replica = Some(replica.name.clone());
            (write.row.run, write.row.held) = (claim.run, is_leased);
            write.lease = claim.lease(replica);
            self.purpose = Purpose::Claim(claim);
        } else if let Some(turn) = turn {
            self.purpose = Purpose::Pass(turn);
        }
        Step::Ask(Some(write))
    }
}

fn rewrite(stored: &Stored, row: Row, lease: Lease) -> Step {
    Step::Ask(Some(Write {
        revision: stored.revision,
        not_before: 0,
        lease,
        row,
    }))
}
