//! Storage format 1: what a store keeps for each job, and the one operation on it.
//!
//! A store knows no rule of scheduling. It writes a row atomically if nobody has written it since
//! the writer saw it, and if its own clock has reached a given time. `postgres/` and `redis/` spell
//! that out for their servers, which keep times as microseconds since the Unix epoch.

use std::sync::Arc;

/// A time since the Unix epoch, or a span.
pub(super) type Nanos = i128;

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
}

/// A row, with what the store has stamped on it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Stored {
    /// Rises with each write, and is never below the store's clock in microseconds, so it goes on
    /// rising after the store has lost its data. A claim's revision is its fencing token.
    pub revision: i64,
    /// When the latest lease ends, or ended.
    pub lease_until: Nanos,
    pub row: Row,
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
    pub not_before: Nanos,
    pub lease: Lease,
    pub row: Row,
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

/// How the servers spell the values.
#[cfg(any(feature = "postgres", feature = "redis"))]
pub(super) mod wire {
    use super::{Lease, Nanos};

    pub(in super::super) const FORMAT: i32 = 1;

    /// Rounds up, so that a stored tick is never before the one that was claimed.
    pub(in super::super) fn to_micros(time: Nanos) -> i64 {
        (time + 999).div_euclid(1000).clamp(0, i64::MAX.into()) as i64
    }

    pub(in super::super) fn from_micros(micros: i64) -> Nanos {
        Nanos::from(micros) * 1000
    }

    /// The amount, and whether it counts from the write.
    pub(in super::super) fn lease(lease: Lease) -> (i64, bool) {
        match lease {
            Lease::For(span) => (to_micros(span), true),
            Lease::Until(end) => (to_micros(end), false),
        }
    }

    pub(in super::super) fn check_format(found: i32) -> Result<(), String> {
        if found <= FORMAT {
            return Ok(());
        }
        Err(format!(
            "the namespace has storage format {found}, and this build knows only format {FORMAT}; \
             upgrade async-core, or choose another `namespace`"
        ))
    }
}
