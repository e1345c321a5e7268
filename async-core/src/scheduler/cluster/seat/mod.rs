//! One replica's dealings with one job's row: what to write next, and what a reply means.
//!
//! A seat reads no clock and does no I/O. In the `Now` that it is told, `wall` is the store's time.
//! It decides from the row as it last saw it, which is safe because the store refuses a write that
//! was decided from an older revision, or that comes before its time.

mod step;

use std::mem;

use super::ticks::{NEVER, Turn};
use crate::store::{Answer, Lease, Row, Stored, Write};
use crate::time::{Nanos, Now};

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

/// From the system's randomness. `fastrand` is seeded by the clock, which replicas may share.
pub(super) fn draw() -> i64 {
    use std::hash::{BuildHasher, RandomState};
    RandomState::new().hash_one(0) as i64
}
