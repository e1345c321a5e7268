//! One replica's dealings with one job's row: what to write next, and what a reply means.
//!
//! A seat reads no clock and does no I/O. In the `Now` that it is told, `wall` is the store's time.
//! It decides from the row as it last saw it, which is safe because the store refuses a write that
//! was decided from an older revision, or that comes before its time.

use std::mem;

use super::store::{Answer, Lease, Row, Stored, Write};
use super::ticks::{NEVER, Rules, Turn, first_row};
use crate::scheduler::agenda::Calendar;
use crate::scheduler::clock::{Nanos, Now, SECOND};

/// How often a row is read while a tick waits for another replica's lease.
const POLL: Nanos = SECOND / 2;
/// The same while a `run_now` waits. Ticks stand back for a whole `POLL`, so that it gets its turn.
const EAGER_POLL: Nanos = SECOND / 10;

/// What is the same for all of a replica's seats.
pub(super) struct Replica {
    pub(super) name: String,
    pub(super) lease: Nanos,
    /// How often an idle row is read, to keep up with the store's clock and others' runs.
    pub(super) refresh: Nanos,
}

/// What the replica would start, if it could.
#[derive(Clone, Copy)]
pub(super) struct Wants {
    pub(super) ticks: bool,
    pub(super) manual: bool,
    /// Whether the job is still here, and the app is not stopping.
    pub(super) news: bool,
}

#[derive(Debug)]
pub(super) enum Step {
    /// Read the row, after this write if there is one.
    Ask(Option<Write>),
    /// Until then, on the monotonic clock.
    Wait(Nanos),
}

#[derive(Debug, PartialEq)]
pub(super) enum Event {
    /// The run is this replica's. It must be followed by `end` or `give_back`.
    Won {
        claim: Box<Claim>,
        token: u64,
    },
    Passed(Turn),
    /// The lease of this replica's run has gone.
    Lost,
    /// Another replica's lease ran out, and this one was the first to see it.
    CutShort {
        replica: String,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Claim {
    pub(super) run: i64,
    /// `None` for `run_now`.
    pub(super) turn: Option<Turn>,
    is_leased: bool,
    before: Stored,
}

/// What the write that is on its way is for.
#[derive(Default)]
enum Purpose {
    #[default]
    Other,
    Claim(Box<Claim>),
    Pass(Turn),
    Renew,
}

enum Hold {
    /// The times are monotonic.
    Running {
        run: i64,
        renew_at: Nanos,
        deadline: Nanos,
    },
    /// Cancelled, and yet to end.
    Lost {
        run: i64,
    },
    Ended {
        run: i64,
    },
    /// Won, but never started.
    Unwanted(Box<Claim>),
}

#[derive(Default)]
pub(super) struct Seat {
    stored: Option<Stored>,
    /// When `stored` was read, unless an exchange has failed since.
    seen: Option<Now>,
    /// The ticks up to here may have run without the row saying so.
    floor: Option<Nanos>,
    hold: Option<Hold>,
    /// A claim that may have been written, and whose run has not started.
    doubt: Option<Box<Claim>>,
    purpose: Purpose,
    /// The replica whose expired lease the write replaces.
    ousts: Option<String>,
}

impl Seat {
    pub(super) fn stored(&self) -> Option<&Stored> {
        self.stored.as_ref()
    }

    pub(super) fn look_again(&mut self) {
        self.seen = None;
    }

    /// Whether another replica's lease is live.
    pub(super) fn is_taken(&self, now: Now) -> bool {
        let is_live = |it: &Stored| it.row.held && it.lease_until > now.wall;
        self.hold.is_none() && self.stored.as_ref().is_some_and(is_live)
    }

    /// Whether the store has, or may have, a lease of this replica's with no run behind it.
    pub(super) fn owes_release(&self) -> bool {
        matches!(self.hold, Some(Hold::Ended { .. } | Hold::Unwanted(_)))
            || matches!(self.purpose, Purpose::Claim(_))
            || (self.doubt.is_some() && self.seen.is_none())
    }

    pub(super) fn is_idle(&self) -> bool {
        self.hold.is_none() && !self.owes_release()
    }

    /// When the run must stop unless its lease is renewed, on the monotonic clock.
    pub(super) fn deadline(&self) -> Nanos {
        match self.hold {
            Some(Hold::Running { deadline, .. }) => deadline,
            _ => NEVER,
        }
    }

    /// Gives up the lease of the run, if there is one.
    pub(super) fn lose(&mut self) -> Option<Event> {
        let Some(Hold::Running { run, .. }) = self.hold else {
            return None;
        };
        self.hold = Some(Hold::Lost { run });
        Some(Event::Lost)
    }

    pub(super) fn end(&mut self, ended: i64) {
        if let Some(Hold::Running { run, .. } | Hold::Lost { run }) = self.hold
            && run == ended
        {
            self.hold = Some(Hold::Ended { run });
        }
    }

    /// Puts the row back as it was, so that another replica can have the tick.
    pub(super) fn give_back(&mut self, claim: Box<Claim>) {
        self.hold = Some(Hold::Unwanted(claim));
    }

    /// After an `Ask`, the next call to the seat that concerns the store is `hear` or `fail`.
    pub(super) fn step(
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

    /// The exchange failed, and its write may or may not be made.
    pub(super) fn fail(&mut self) {
        (self.seen, self.ousts) = (None, None);
        if let Purpose::Claim(claim) = mem::take(&mut self.purpose) {
            self.doubt = Some(claim);
        }
    }

    /// `sent` is when the request left, on the monotonic clock.
    pub(super) fn hear(
        &mut self,
        replica: &Replica,
        Answer { written, stored }: Answer,
        sent: Nanos,
        now: Now,
    ) -> Vec<Event> {
        let revision = |stored: &Option<Stored>| stored.as_ref().map_or(0, |it| it.revision);
        let token = revision(&stored);
        if token < revision(&self.stored) {
            // The store has lost writes, and so may have forgotten any tick until now.
            self.floor = Some(now.wall);
        }
        (self.stored, self.seen) = (stored, Some(now));

        let ousted = self.ousts.take().filter(|_| written);
        let mut events = Vec::from_iter(ousted.map(|replica| Event::CutShort { replica }));
        // The store's lease began after `sent`. The last tenth is for the run to stop in.
        let deadline = sent + replica.lease - replica.lease / 10;
        let renew_at = sent + replica.lease / 3;
        let running = |run| {
            Some(Hold::Running {
                run,
                renew_at,
                deadline,
            })
        };
        match mem::take(&mut self.purpose) {
            // A write of its own that failed may have landed since, and left the claim standing.
            Purpose::Claim(claim) if !written => {
                if self
                    .stored
                    .as_ref()
                    .is_some_and(|it| claim.stands_in(&it.row))
                {
                    self.doubt = Some(claim);
                }
            }
            _ if !written => {}
            Purpose::Claim(claim) if now.mono >= deadline => self.doubt = Some(claim),
            Purpose::Claim(claim) => {
                self.hold = running(claim.run).filter(|_| claim.is_leased);
                self.doubt = None;
                events.push(Event::Won {
                    claim,
                    token: token as u64,
                });
            }
            Purpose::Pass(turn) => events.push(Event::Passed(turn)),
            Purpose::Renew => {
                if let Some(Hold::Running { run, .. }) = self.hold {
                    self.hold = running(run);
                }
            }
            Purpose::Other => {}
        }
        if let Some(Hold::Running { run, .. }) = self.hold
            && !(self.stored.as_ref()).is_some_and(|it| it.row.run == run && it.row.held)
        {
            events.extend(self.lose());
        }
        events
    }
}

impl Claim {
    fn stands_in(&self, row: &Row) -> bool {
        row.run == self.run && row.held == self.is_leased
    }

    fn lease(&self, replica: &Replica) -> Lease {
        match self.is_leased {
            true => Lease::For(replica.lease),
            false => Lease::Until(self.before.lease_until),
        }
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

/// From the system's randomness. `fastrand` is seeded by the clock, which replicas may share.
pub(super) fn draw() -> i64 {
    use std::hash::{BuildHasher, RandomState};
    RandomState::new().hash_one(0) as i64
}
