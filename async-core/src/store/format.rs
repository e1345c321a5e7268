//! Storage format 3: what a store keeps for each job, and the one operation on it.
//!
//! A store knows no rule of scheduling. It writes a row atomically if nobody has written it since
//! the writer saw it, and if its own clock has reached a given time. `postgres/` and `redis/` spell
//! that out for their servers, as `wire` says.

use std::sync::Arc;

use super::history::{JobRun, Runs};
use crate::time::Nanos;

/// What the replicas write. Every time is on the store's clock.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Row {
    /// Every tick up to here has been claimed or passed over.
    pub tick: Nanos,
    /// What a fixed delay counts from. `None` is the end of the lease.
    pub delay_from: Option<Nanos>,
    /// Who claimed the latest run.
    pub replica: Option<String>,
    /// A random number, by which that replica knows its claim.
    pub run: i64,
    /// Whether that run's lease is yet to be released.
    pub held: bool,
    /// Whether a `run_now` is waiting for the lease.
    pub wanted: bool,
    pub in_force: InForce,
    /// The latest run, for as long as it would be repeated if it were cut short.
    pub attempt: Option<Attempt>,
    /// The run that has the lease, as it was claimed, unless that was in an older format.
    pub claim: Option<Arc<JobRun>>,
    pub log: Log,
}

/// What has been done to the job, and what came of its runs. No claim depends on it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Log {
    /// Since when the job has been paused for every replica.
    pub paused: Option<Nanos>,
    /// When the last such pause ended.
    pub resumed: Option<Nanos>,
    /// When a run last ended in success, which may be before all of `runs`.
    pub succeeded: Option<Nanos>,
    pub runs: Runs,
}

/// The schedules that the row was written under.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct InForce {
    /// One a line. `None` in a row of format 1, which does not say.
    pub schedules: Option<Arc<str>>,
    pub since: Nanos,
    /// When the job was paused, disabled or removed.
    pub until: Option<Nanos>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Attempt {
    /// From 1.
    pub number: u32,
    pub tick: Nanos,
    /// The earlier ticks that the run stands for.
    pub missed: u64,
}

/// A row, with what the store has stamped on it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Stored {
    /// Rises with each write, and is never below the store's clock in microseconds, so it goes on
    /// rising after the store has lost its data. A claim's revision is its fencing token.
    pub revision: i64,
    /// When the latest lease ends, or ended.
    pub lease_until: Nanos,
    /// The store may have lost writes to the row that were made before this.
    pub forgotten: Nanos,
    pub row: Row,
}

impl Stored {
    /// Writes the row as it is.
    pub(crate) fn rewrite(&self) -> Write {
        Write {
            revision: self.revision,
            forgotten: self.forgotten,
            not_before: 0,
            lease: Lease::Until(self.lease_until),
            row: self.row.clone(),
            has_new_runs: false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Lease {
    /// From the moment of the write.
    For(Nanos),
    Until(Nanos),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Write {
    /// The revision that it replaces, or 0 to make the row.
    pub revision: i64,
    /// The write is refused if the row has a later one, which the writer did not reckon with.
    pub forgotten: Nanos,
    pub not_before: Nanos,
    pub lease: Lease,
    pub row: Row,
    /// Otherwise the row's runs are those of `revision`, and need not be sent.
    pub has_new_runs: bool,
}

/// Reads a job's row, after trying `write`. A batch names each job once.
#[derive(Debug)]
pub(crate) struct Ask {
    pub job: Arc<str>,
    pub write: Option<Write>,
}

#[derive(Debug)]
pub(crate) struct Answer {
    pub written: bool,
    pub stored: Option<Stored>,
}

#[derive(Debug)]
pub(crate) struct Reply {
    /// The store's clock, at some moment between the request and the reply.
    pub now: Nanos,
    /// In the order of the asks.
    pub answers: Vec<Answer>,
}
