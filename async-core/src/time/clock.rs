//! The two clocks that schedules follow, read together.

use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};

use crate::sync::Mutex;

/// A point on either clock, or a span. No sum of `Duration`s overflows it.
pub(crate) type Nanos = i128;

pub(crate) const SECOND: Nanos = 1_000_000_000;

pub(crate) fn nanos(span: Duration) -> Nanos {
    span.as_nanos() as Nanos
}

/// Saturates at both ends.
pub(crate) fn duration(span: Nanos) -> Duration {
    Duration::from_nanos_u128(span.clamp(0, nanos(Duration::MAX)) as u128)
}

pub(crate) fn from_date(date: DateTime<Utc>) -> Nanos {
    Nanos::from(date.timestamp()) * SECOND + Nanos::from(date.timestamp_subsec_nanos())
}

/// Saturates at the last date that chrono has.
pub(crate) fn to_date(wall: Nanos) -> DateTime<Utc> {
    i64::try_from(wall.div_euclid(SECOND))
        .ok()
        .and_then(|seconds| DateTime::from_timestamp(seconds, wall.rem_euclid(SECOND) as u32))
        .unwrap_or(DateTime::<Utc>::MAX_UTC)
}

/// One reading of both clocks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Now {
    /// Since the app started. It never steps.
    pub(crate) mono: Nanos,
    /// Since the Unix epoch. It may step either way.
    pub(crate) wall: Nanos,
}

impl Now {
    pub(crate) fn starting_at(date: DateTime<Utc>) -> Self {
        let wall = from_date(date);
        Self { mono: 0, wall }
    }

    pub(crate) fn after(self, span: Nanos) -> Self {
        Self {
            mono: self.mono + span,
            wall: self.wall + span,
        }
    }
}

/// When a delayed call is due.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Due {
    After(Duration),
    At(DateTime<Utc>),
}

/// Something that goes by a virtual clock, and must be waited for at each of its steps.
pub(crate) trait CatchUp: Send {
    /// Gives the monotonic time up to which the clock may move.
    fn catch_up(&mut self) -> impl Future<Output = Nanos> + Send;
}

impl CatchUp for () {
    async fn catch_up(&mut self) -> Nanos {
        Nanos::MAX
    }
}

pub(crate) enum Clock {
    Real { started: Instant },
    Virtual(Mutex<Now>),
}

impl Clock {
    pub(crate) fn real() -> Self {
        let started = Instant::now();
        Self::Real { started }
    }

    pub(crate) fn virtual_from(start: DateTime<Utc>) -> Self {
        Self::Virtual(Mutex::new(Now::starting_at(start)))
    }

    pub(crate) fn is_virtual(&self) -> bool {
        matches!(self, Self::Virtual(_))
    }

    pub(crate) fn now(&self) -> Now {
        match self {
            Self::Real { started } => Now {
                wall: from_date(Utc::now()),
                mono: nanos(started.elapsed()),
            },
            Self::Virtual(now) => *now.lock(),
        }
    }

    /// Moves a virtual clock. Nothing moves the real one.
    pub(crate) fn set(&self, change: impl FnOnce(Now) -> Now) {
        if let Self::Virtual(now) = self {
            let mut now = now.lock();
            *now = change(*now);
        }
    }
}
