//! One replica's dealings with one job's row: what to write next, and what a reply means.
//!
//! A claimant reads no clock and does no I/O. In the `Now` that it is told, `wall` is the store's
//! time. It decides from the row as it last saw it, which is safe because the store refuses a write
//! that was decided from an older revision, or that comes before its time.

use std::mem;
use std::sync::Arc;

use async_calendar::Overlap;

use super::claim::{Claim, Hold, Replica, State, cut_short, draw, held_run};
use super::ticks::{NEVER, Ticks};
use super::timing::{Timing, whole_micros};
use crate::scheduler::rules::Calendar;
use crate::store::{Answer, Attempt, InForce, Lease, Stored, Write};
use crate::task::{Ending, TaskError, TaskErrorKind};
use crate::time::{Nanos, Now, SECOND};

/// How often a row is read while a tick waits for another replica's lease.
const POLL: Nanos = SECOND / 2;
/// The same while a `run_now` waits. Ticks stand back for a whole `POLL`, so that it gets its turn.
const EAGER_POLL: Nanos = SECOND / 10;

/// What the replica would do, if it could.
#[derive(Clone, Copy, Default)]
pub(super) struct Wants {
    pub(super) ticks: bool,
    /// The tick of a `run_now` that waits.
    pub(super) manual: Option<Nanos>,
    /// To follow the row, and start runs.
    pub(super) watches: bool,
    /// To have the row say what is in force here.
    pub(super) describes: bool,
    /// To write the row, even with nothing else to say.
    pub(super) has_news: bool,
    /// To read the row this often, if at all.
    pub(super) refresh: Option<Nanos>,
}

#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "it is never kept")]
pub(super) enum Step {
    /// Read the row, after this write if there is one.
    Ask(Option<Write>),
    /// Until then, on the monotonic clock.
    Wait(Nanos),
}

#[derive(Debug, PartialEq)]
pub(super) enum Event {
    /// The run is this replica's, with this fencing token. `end` or `give_back` must follow.
    Won(Box<Claim>, u64),
    /// That many skips and misses get no run.
    Passed(u64, u64),
    /// That many ticks are passed over, because they may have run.
    Forgotten(u64),
    /// The lease of this replica's run has gone.
    Lost,
    /// This replica's run has the lease, and is queued on an executor that has been paused.
    HeldBack,
    /// As `Lost`, because the run's next attempt would wait on such an executor.
    RetryHeldBack,
    /// This replica was the first to see that another's lease ran out. With the report.
    CutShort(String),
    /// The job is a one-shot, and some replica has had its run.
    Spent,
    /// A `run_now` found the lease taken, under `overlap = "skip"`.
    Taken,
    Unreachable(String),
}

#[derive(Default)]
pub(super) struct Claimant {
    stored: Option<Arc<Stored>>,
    /// When `stored` was read.
    seen: Option<Now>,
    /// Whether it must be read again before anything is decided.
    is_stale: bool,
    /// Whether an exchange has failed since.
    has_failed: bool,
    has_written: bool,
    /// When an outage ended with no row in the store, which may have had one meanwhile.
    found_empty: Nanos,
    /// Another replica's lease counts as live until then.
    grace: Nanos,
    hold: Option<Hold>,
    /// A claim that may have been written, and whose run has not started.
    doubt: Option<Box<Claim>>,
    /// The claim that is on its way, and what else that write brings about.
    claim: Option<Box<Claim>>,
    outcome: Vec<Event>,
}

impl Claimant {
    pub(super) fn stored(&self, timing: &Timing) -> Arc<Stored> {
        (self.stored.clone()).unwrap_or_else(|| timing.blank_row(self.found_empty).into())
    }

    pub(super) fn look_again(&mut self) {
        self.is_stale = true;
    }

    /// Whether the row must be read again before it says anything of now.
    #[cfg(feature = "dashboard")]
    pub(super) fn is_stale(&self) -> bool {
        self.is_stale || self.seen.is_none()
    }

    pub(super) fn has_looked_since(&self, mono: Nanos) -> bool {
        self.seen.is_some_and(|seen| seen.mono >= mono)
    }

    /// Whether the row, if there is one, shows that the job was there at this replica's start.
    pub(super) fn is_stamped(&self) -> bool {
        self.has_written || (self.seen.is_some() && self.stored.is_none())
    }

    /// Whether another replica's lease is live.
    pub(super) fn is_taken(&self, now: Now) -> bool {
        let is_live = |it: &Stored| it.row.held && it.lease_until.max(self.grace) > now.wall;
        self.hold.is_none() && self.stored.as_deref().is_some_and(is_live)
    }

    /// Whether the store has, or may have, a lease of this replica's with no run behind it.
    pub(super) fn owes_release(&self) -> bool {
        self.hold.as_ref().is_some_and(Hold::is_over)
            || self.claim.is_some()
            || (self.doubt.is_some() && self.has_failed)
    }

    pub(super) fn is_releasing(&self) -> bool {
        (self.hold.as_ref()).is_some_and(|hold| hold.state == State::Ended)
    }

    pub(super) fn is_idle(&self) -> bool {
        self.hold.is_none() && !self.owes_release()
    }

    /// When the run must stop unless its lease is renewed, on the monotonic clock.
    pub(super) fn deadline(&self) -> Nanos {
        self.hold.as_ref().map_or(NEVER, Hold::deadline)
    }

    /// Whether this replica has the lease for a run that is yet to start.
    pub(super) fn awaits_start(&self) -> bool {
        (self.hold.as_ref()).is_some_and(|hold| !hold.has_started && hold.deadline() != NEVER)
    }

    /// The lease of that run, if it has one.
    pub(super) fn hold(&mut self, run: i64) -> Option<&mut Hold> {
        self.hold.as_mut().filter(|hold| hold.claim.run == run)
    }

    /// Gives up the lease of the run if it was not renewed by `mono`.
    pub(super) fn expire(&mut self, mono: Nanos) -> Option<Event> {
        let is_late = |it: &&mut Hold| it.deadline() <= mono;
        self.hold.as_mut().filter(is_late)?.state = State::Lost;
        Some(Event::Lost)
    }

    /// Puts the row back as it was, so that another replica can have the tick.
    pub(super) fn give_back(&mut self, claim: Box<Claim>) {
        self.hold = Some(Hold::new(claim, State::Unwanted));
    }

    /// The exchange failed, and its write may or may not be made.
    pub(super) fn fail(&mut self) {
        (self.is_stale, self.has_failed) = (true, true);
        self.outcome.clear();
        self.doubt = self.claim.take().or(self.doubt.take());
    }

    /// After an `Ask`, the next call that concerns the store is `hear` or `fail`.
    pub(super) fn step(
        &mut self,
        replica: &Replica,
        timing: &Timing,
        wants: Wants,
        now: Now,
        calendar: &mut Calendar,
    ) -> Step {
        let wants_row =
            wants.watches || wants.describes || wants.has_news || wants.refresh.is_some();
        if !wants_row && self.is_idle() && self.doubt.is_none() {
            return Step::Wait(NEVER);
        }
        let Some(seen) = self.seen.filter(|_| !self.is_stale) else {
            return Step::Ask(None);
        };
        let stored = &self.stored(timing);
        let mut ticks = Ticks {
            timing,
            stored,
            calendar,
        };
        let step = match self.settle(replica, stored, now) {
            Some(step) => step,
            None if wants.watches => self.pursue(replica, &mut ticks, wants, seen, now),
            None => look_by(NEVER, wants, seen, now),
        };
        let in_force = wants.describes.then(|| ticks.in_force());
        let is_news = |it: &InForce| *it != stored.row.in_force || !self.is_stamped();
        let mut write = match step {
            Step::Ask(Some(write)) => write,
            Step::Wait(_) if wants.has_news || in_force.iter().any(is_news) => stored.rewrite(),
            step => return step,
        };
        write.row.in_force = in_force.unwrap_or(write.row.in_force);
        if self.deadline() != NEVER {
            // Each write during a run renews its lease.
            write.lease = Lease::For(replica.lease);
        }
        Step::Ask(Some(write))
    }

    /// Renews, releases or confirms what this replica has claimed.
    fn settle(&mut self, replica: &Replica, stored: &Stored, now: Now) -> Option<Step> {
        let row = &stored.row;
        let Some(hold) = &self.hold else {
            // It was written after all. Writing it again proves that nobody has taken over since.
            let claim = self.doubt.take_if(|claim| claim.stands_in(row))?;
            let mut write = stored.rewrite();
            (write.lease, self.claim) = (claim.lease(replica), Some(claim));
            return Some(Step::Ask(Some(write)));
        };
        let (is_told, mut write) = (row.attempt == hold.attempt, stored.rewrite());
        write.row.attempt = hold.attempt;
        match hold.state {
            State::Running { renew_at, .. } if now.mono < renew_at && is_told => {
                return Some(Step::Wait(renew_at));
            }
            State::Running { .. } => {}
            State::Lost => return Some(Step::Wait(NEVER)),
            State::Ended if row.run == hold.claim.run && (row.held || !is_told) => {
                (write.row.held, write.row.claim, write.lease) = (false, None, Lease::For(0));
            }
            State::Unwanted if hold.claim.stands_in(row) => {
                let before = &hold.claim.before;
                (write.row, write.lease) = (before.row.clone(), Lease::Until(before.lease_until));
                (write.row.held, write.row.log) = (false, row.log.clone());
            }
            State::Ended | State::Unwanted => {
                self.hold = None;
                return None;
            }
        }
        Some(Step::Ask(Some(write)))
    }

    /// Takes what is due, or says when to look again.
    fn pursue(
        &mut self,
        replica: &Replica,
        ticks: &mut Ticks<'_>,
        wants: Wants,
        seen: Now,
        now: Now,
    ) -> Step {
        let (stored, is_manual) = (ticks.stored, wants.manual.is_some());
        let local = |time: Nanos| time - now.wall + now.mono;
        let look_at = if !self.is_taken(now) {
            match self.take(replica, ticks, wants, now.wall) {
                Ok(write) => return Step::Ask(Some(write)),
                Err(due) => local(due),
            }
        } else if is_manual && !stored.row.wanted {
            let mut write = stored.rewrite();
            write.row.wanted = true;
            return Step::Ask(Some(write));
        } else {
            // The lease may have been released just after it was seen, and a delay counts from then.
            let soonest = ticks.due() - (stored.lease_until - seen.wall);
            let poll = match (is_manual, wants.ticks) {
                (true, _) => seen.mono + EAGER_POLL,
                (_, true) => local(soonest).max(seen.mono + POLL),
                _ => NEVER,
            };
            poll.min(local(stored.lease_until.max(self.grace)))
        };
        look_by(look_at, wants, seen, now)
    }

    /// Claims a run, passes over ticks that get none, or just clears a lease that has run out.
    /// With nothing to write, gives when there will be.
    fn take(
        &mut self,
        replica: &Replica,
        ticks: &mut Ticks<'_>,
        wants: Wants,
        now: Nanos,
    ) -> Result<Write, Nanos> {
        let (stored, timing, repeat) = (ticks.stored, ticks.timing, ticks.repeat());
        let (mut write, mut attempt, mut turn, mut due) = (stored.rewrite(), None, None, NEVER);
        let first_attempt = |tick, missed| Attempt {
            number: 1,
            tick,
            missed,
        };
        if let Some((next, at)) = repeat {
            // Only the tick of a `run_now` is past the mark, and it needs no schedule.
            if wants.ticks || wants.manual.is_some() || next.tick > stored.row.tick {
                due = at;
                attempt = (due <= now).then_some(next);
            }
        } else if let Some(tick) = wants.manual {
            (due, attempt) = (0, Some(first_attempt(tick, 0)));
            write.row.delay_from = Some(ticks.delay_from());
        } else if let Some(passed) = wants.ticks.then(|| ticks.forgotten()).flatten() {
            (write.row.tick, write.row.delay_from) = passed.marks;
            self.outcome.push(Event::Forgotten(passed.misses));
        } else if wants.ticks {
            let stands_back = stored.row.wanted.then_some(stored.lease_until + POLL);
            due = ticks.due().max(stands_back.unwrap_or_default());
            if let Some(taken) = (due <= now).then(|| ticks.turn(now)).flatten() {
                (due, (write.row.tick, write.row.delay_from)) = (taken.due, taken.marks);
                let queued = taken.skips * u64::from(timing.overlap != Overlap::Skip);
                if taken.runs {
                    attempt = Some(first_attempt(taken.tick, taken.misses + queued));
                    turn = Some(taken);
                } else {
                    self.outcome.push(Event::Passed(taken.skips, taken.misses));
                }
            }
        }
        write.not_before = if due <= now { due } else { 0 };
        (write.row.held, write.row.wanted) = (false, false);
        write.row.attempt = repeat.and(stored.row.attempt);
        if stored.row.held {
            write.not_before = write.not_before.max(stored.lease_until);
            let holder = stored.row.replica.clone().unwrap_or_default();
            let cause = cut_short(&holder, repeat.map(|it| it.0.number));
            let ending = Ending::NoValue(TaskError::new(TaskErrorKind::Cancelled, cause.clone()));
            write
                .row
                .log
                .runs
                .merge(held_run(&stored.row).ended(&ending).into());
            write.has_new_runs = true;
            self.outcome.push(Event::CutShort(cause));
        }
        let Some(attempt) = attempt else {
            return (!self.outcome.is_empty()).then_some(write).ok_or(due);
        };
        let claim = Box::new(Claim {
            run: draw(),
            attempt,
            due,
            turn,
            is_leased: timing.needs_lease(),
            is_repeatable: timing.retry.is_some(),
            before: self.stored(timing),
        });
        (write.row.replica, write.row.run) = (Some(replica.name.clone()), claim.run);
        write.row.held = claim.is_leased;
        write.row.attempt = claim.is_repeatable.then_some(attempt);
        write.row.claim = (claim.is_leased).then(|| claim.run_at(replica, now).into());
        (write.lease, self.claim) = (claim.lease(replica), Some(claim));
        Ok(write)
    }

    /// `sent` is when the request left, on the monotonic clock.
    pub(super) fn hear(
        &mut self,
        replica: &Replica,
        Answer { written, stored }: Answer,
        sent: Nanos,
        now: Now,
    ) -> Vec<Event> {
        let token = stored.as_ref().map_or(0, |it| it.revision as u64);
        self.has_written |= written;
        self.learn(stored, replica, now);
        let mut events = mem::take(&mut self.outcome);
        events.retain(|_| written);
        // The store's lease began after `sent`. The last tenth is for the run to stop in.
        let deadline = sent + replica.lease - replica.lease / 10;
        let renew_at = sent + replica.lease / 3;
        let running = State::Running { renew_at, deadline };
        let stands = |claim: &Claim| self.stored.iter().any(|it| claim.stands_in(&it.row));
        match (self.claim.take(), &mut self.hold) {
            (Some(claim), _) if written && now.mono < deadline => {
                self.hold = claim.is_leased.then(|| Hold::new(claim.clone(), running));
                self.doubt = None;
                events.push(Event::Won(claim, token));
            }
            // The reply came too late, or a write of its own that failed has landed since.
            (Some(claim), _) if stands(&claim) => self.doubt = Some(claim),
            (_, Some(hold)) if written && hold.deadline() != NEVER => {
                hold.state = running;
            }
            _ => {}
        }
        if self.hold.as_ref().is_some_and(|hold| !stands(&hold.claim)) {
            events.extend(self.expire(NEVER - 1));
        }
        events
    }

    fn learn(&mut self, mut found: Option<Stored>, replica: &Replica, now: Now) {
        let revision = found.as_ref().map_or(0, |it| it.revision);
        if let Some(known) = self.stored.take() {
            // A store that has lost writes, and does not say until when, may have forgotten any
            // tick until now. The copy here knows more, and goes back with the next write.
            let forgotten = match found.as_ref().map_or(0, |it| it.forgotten) {
                noted if noted > known.forgotten => noted,
                _ if revision < known.revision => whole_micros(now.wall),
                _ => known.forgotten,
            };
            let best = found.filter(|_| revision > known.revision);
            found = Some(Stored {
                revision,
                forgotten,
                ..best.unwrap_or_else(|| Arc::unwrap_or_clone(known))
            });
        }
        if let Some(stored) = &mut found {
            let written_at = Nanos::from(revision) * 1000;
            if written_at < stored.forgotten {
                // The run may have ended long since.
                stored.row.attempt = None;
            }
            if written_at < replica.last_start && !self.has_written {
                stored.row.in_force.until.get_or_insert(written_at);
            }
            // Its holder was cut off too, and may yet say that its run ended well.
            let was_live = self.seen.is_none_or(|seen| seen.wall < stored.lease_until);
            if self.has_failed && stored.row.held && was_live {
                self.grace = now.wall + replica.lease;
            }
        } else if self.has_failed {
            self.found_empty = whole_micros(now.wall);
        }
        (self.stored, self.seen) = (found.map(Arc::new), Some(now));
        (self.is_stale, self.has_failed) = (false, false);
    }
}

/// Waits until `time`, or until the row is due to be read anyway.
fn look_by(time: Nanos, wants: Wants, seen: Now, now: Now) -> Step {
    match wants
        .refresh
        .map_or(time, |span| time.min(seen.mono + span))
    {
        time if time <= now.mono => Step::Ask(None),
        time => Step::Wait(time),
    }
}
