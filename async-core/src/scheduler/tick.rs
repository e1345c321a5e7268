use std::num::NonZeroU64;
use std::sync::Once;

use async_calendar::Zone;
use chrono::{DateTime, FixedOffset, Utc};

/// The occasion for one run of a job. A job gets it by taking it as a parameter.
///
/// ```standalone_crate
/// use async_core::{Tick, scheduled};
///
/// #[scheduled(cron = "@daily")]
/// fn close_books(tick: Tick) {
///     println!("closing {}", tick.local().date_naive());
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tick {
    scheduled_at: DateTime<Utc>,
    zone: Zone,
    missed: u64,
    token: Option<NonZeroU64>,
}

impl Tick {
    /// A tick in UTC with nothing missed, for calling a job directly.
    pub fn new(scheduled_at: DateTime<Utc>) -> Self {
        Self {
            scheduled_at,
            zone: Zone::UTC,
            missed: 0,
            token: None,
        }
    }

    /// The same tick, of a schedule in `zone`.
    ///
    /// ```
    /// use async_core::Tick;
    ///
    /// let tick = Tick::new("2027-01-04T16:30:00Z".parse()?).with_zone("Asia/Shanghai".parse()?);
    /// assert_eq!(tick.local().to_rfc3339(), "2027-01-05T00:30:00+08:00");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn with_zone(self, zone: Zone) -> Self {
        Self { zone, ..self }
    }

    /// The same tick, standing in for `missed` earlier ones.
    #[must_use]
    pub fn with_missed(self, missed: u64) -> Self {
        Self { missed, ..self }
    }

    /// The same tick, with a [fencing token](Self::fencing_token). Zero stands for none.
    #[must_use]
    pub fn with_fencing_token(self, token: u64) -> Self {
        let token = NonZeroU64::new(token);
        Self { token, ..self }
    }

    /// For a `cluster` job, a number that is greater than that of any earlier run, on any replica.
    /// It fits an `i64`.
    ///
    /// Store it with what the job writes, and refuse a write that carries a lower one: that shuts
    /// out a run which has lost its lease and is yet to notice.
    pub fn fencing_token(&self) -> Option<u64> {
        self.token.map(NonZeroU64::get)
    }

    /// The instant that the schedule named, before any jitter or delay. Take a date or a time of
    /// day from [`local`](Self::local) instead.
    ///
    /// A run that stands in for several ticks gets the latest. For
    /// [`Job::run_now`](crate::Job::run_now) it is the time of that call.
    pub fn scheduled_at(&self) -> DateTime<Utc> {
        self.scheduled_at
    }

    /// [`scheduled_at`](Self::scheduled_at), as the clocks of the schedule's zone show it.
    pub fn local(&self) -> DateTime<FixedOffset> {
        // Only cron needs the zone in order to fire, so start-up has checked no other job's.
        if let Err(error) = self.zone.resolve() {
            static WARNED: Once = Once::new();
            WARNED.call_once(|| crate::log::error!("a tick's local time is UTC: {error}"));
        }
        self.zone.at(self.scheduled_at)
    }

    /// How many earlier ticks this run stands in for: those lost to a stall or a clock jump, and
    /// those that fell due while it was queued behind the previous run.
    ///
    /// Past 4,096 ticks of an unevenly spaced cron schedule, the count is an estimate.
    pub fn missed(&self) -> u64 {
        self.missed
    }
}
