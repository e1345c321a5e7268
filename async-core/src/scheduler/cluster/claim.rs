//! A claim on a run, and the lease that this replica holds for it.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use super::ticks::{NEVER, Turn};
use crate::log::one_line;
use crate::store::{Attempt, JobRun, Lease, Row, Stored};
use crate::time::{Nanos, duration, to_date};

/// What is the same for all of a replica's jobs.
pub(super) struct Replica {
    pub(super) name: String,
    pub(super) lease: Nanos,
    /// How often an idle row is read, to keep up with the store's clock and others' runs.
    pub(super) refresh: Nanos,
    /// The latest start of its program before its own. A job whose row is older was left out then.
    pub(super) last_start: Nanos,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Claim {
    /// A random number, by which it is known in the row.
    pub(super) run: i64,
    pub(super) attempt: Attempt,
    pub(super) due: Nanos,
    /// `None` for `run_now`, and for an attempt after the first.
    pub(super) turn: Option<Turn>,
    pub(super) is_leased: bool,
    pub(super) is_repeatable: bool,
    pub(super) before: Arc<Stored>,
}

impl Claim {
    pub(super) fn is_manual(&self) -> bool {
        self.turn.is_none() && self.attempt.number == 1
    }

    pub(super) fn stands_in(&self, row: &Row) -> bool {
        row.run == self.run && row.held == self.is_leased
    }

    /// Its run, if that starts `now`.
    pub(super) fn run_at(&self, replica: &Replica, now: Nanos) -> JobRun {
        // That of a `run_now` is due as soon as it is asked for.
        let due = self.due.max(self.attempt.tick);
        JobRun {
            started_at: Some(to_date(now)),
            lateness: Some(duration(now - due)),
            attempt: self.attempt.number,
            replica: Some(replica.name.clone()),
            claim: self.run,
            ..JobRun::of(to_date(self.attempt.tick))
        }
    }

    pub(super) fn lease(&self, replica: &Replica) -> Lease {
        match self.is_leased {
            true => Lease::For(replica.lease),
            false => Lease::Until(self.before.lease_until),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum State {
    /// The times are monotonic.
    Running {
        renew_at: Nanos,
        deadline: Nanos,
    },
    /// Cancelled, and yet to end.
    Lost,
    Ended,
    /// Won, but never started.
    Unwanted,
}

pub(super) struct Hold {
    pub(super) claim: Box<Claim>,
    pub(super) state: State,
    /// What the row should say: the attempt that a crash now would cut short.
    pub(super) attempt: Option<Attempt>,
    pub(super) has_started: bool,
    is_cancelled: bool,
}

impl Hold {
    pub(super) fn new(claim: Box<Claim>, state: State) -> Self {
        Self {
            attempt: claim.is_repeatable.then_some(claim.attempt),
            claim,
            state,
            has_started: false,
            is_cancelled: false,
        }
    }

    pub(super) fn deadline(&self) -> Nanos {
        match self.state {
            State::Running { deadline, .. } => deadline,
            _ => NEVER,
        }
    }

    pub(super) fn is_over(&self) -> bool {
        matches!(self.state, State::Ended | State::Unwanted)
    }

    pub(super) fn start(&mut self, number: u32) {
        self.has_started = true;
        self.attempt.iter_mut().for_each(|it| it.number = number);
    }

    /// A run is cut short if it is cancelled for want of its lease, or because its replica stops.
    /// Any other outcome is the tick's last word.
    pub(super) fn resolve(&mut self, is_cancelled: bool, is_stopping: bool) {
        let is_cut_short = is_cancelled && (is_stopping || self.state == State::Lost);
        self.attempt.take_if(|_| !is_cut_short);
        self.is_cancelled = is_cancelled;
    }

    pub(super) fn end(&mut self) {
        self.state = match self.is_cancelled && !self.has_started {
            true => State::Unwanted,
            false => State::Ended,
        };
    }
}

/// The run that has the row's lease. Of one that an older version claimed, little is known.
pub(super) fn held_run(row: &Row) -> JobRun {
    let mut run = row.claim.as_deref().cloned().unwrap_or_else(|| JobRun {
        replica: row.replica.clone(),
        claim: row.run,
        ..JobRun::of(to_date(row.tick))
    });
    run.attempt = row.attempt.map_or(run.attempt, |it| it.number);
    run
}

/// The report of a run whose lease ran out, with the attempt to come.
pub(super) fn cut_short(replica: &str, next: Option<u32>) -> String {
    let fate = match next {
        Some(number) => format!("that tick is repeated as attempt {number}"),
        None => "that tick is not repeated".into(),
    };
    let replica = one_line(&replica);
    format!("its run on replica {replica} was cut short: the lease ran out, and {fate}")
}

/// From the system's randomness. `fastrand` is seeded by the clock, which replicas may share.
pub(super) fn draw() -> i64 {
    RandomState::new().hash_one(0) as i64
}
