//! The two clocks that schedules follow, read together.

use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};

use crate::sync::Mutex;

/// A point on either clock, or a span. No sum of `Duration`s overflows it.
pub(super) type Nanos = i128;

pub(super) const SECOND: Nanos = 1_000_000_000;

pub(super) fn nanos(span: Duration) -> Nanos {
    span.as_nanos() as Nanos
}

/// Saturates at both ends.
pub(super) fn duration(span: Nanos) -> Duration {
    Duration::from_nanos_u128(span.clamp(0, nanos(Duration::MAX)) as u128)
}

pub(super) fn from_date(date: DateTime<Utc>) -> Nanos {
    Nanos::from(date.timestamp()) * SECOND + Nanos::from(date.timestamp_subsec_nanos())
}

/// Saturates at the last date that chrono has.
pub(super) fn to_date(wall: Nanos) -> DateTime<Utc> {
    i64::try_from(wall.div_euclid(SECOND))
        .ok()
        .and_then(|seconds| DateTime::from_timestamp(seconds, wall.rem_euclid(SECOND) as u32))
        .unwrap_or(DateTime::<Utc>::MAX_UTC)
}

/// One reading of both clocks.
#[derive(Clone, Copy, Debug)]
pub(super) struct Now {
    /// Since the scheduler started. It never steps.
    pub(super) mono: Nanos,
    /// Since the Unix epoch. It may step either way.
    pub(super) wall: Nanos,
}

impl Now {
    pub(super) fn starting_at(date: DateTime<Utc>) -> Self {
        let wall = from_date(date);
        Self { mono: 0, wall }
    }

    pub(super) fn after(self, span: Nanos) -> Self {
        Self {
            mono: self.mono + span,
            wall: self.wall + span,
        }
    }
}

pub(super) enum Clock {
    Real { started: Instant },
    Virtual(Mutex<Now>),
}

impl Clock {
    pub(super) fn now(&self) -> Now {
        match self {
            Self::Real { started } => Now {
                wall: from_date(Utc::now()),
                mono: nanos(started.elapsed()),
            },
            Self::Virtual(now) => *now.lock(),
        }
    }

    /// Moves a virtual clock. Nothing moves the real one.
    pub(super) fn set(&self, change: impl FnOnce(Now) -> Now) {
        if let Self::Virtual(now) = self {
            let mut now = now.lock();
            *now = change(*now);
        }
    }
}
