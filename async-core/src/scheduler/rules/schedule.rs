//! One schedule of a job, with every default filled in.

use std::fmt;
use std::time::Duration;

use async_calendar::{Cron, Misfire, Zone, display_duration};

#[derive(Clone, Debug, PartialEq)]
pub(in crate::scheduler) enum Cadence {
    Cron(Cron),
    Rate(Duration),
    Delay(Duration),
    Once,
}

#[derive(Clone, Debug, PartialEq)]
pub(in crate::scheduler) struct Schedule {
    pub(in crate::scheduler) cadence: Cadence,
    pub(in crate::scheduler) zone: Zone,
    pub(in crate::scheduler) initial_delay: Duration,
    pub(in crate::scheduler) jitter: Duration,
    pub(in crate::scheduler) misfire: Misfire,
}

impl Schedule {
    pub(in crate::scheduler) fn follows_wall_clock(&self) -> bool {
        matches!(self.cadence, Cadence::Cron(_))
    }

    pub(in crate::scheduler) fn is_one_shot(&self) -> bool {
        self.cadence == Cadence::Once
    }

    /// Whether a change from `other` leaves every tick where it was.
    pub(in crate::scheduler) fn has_ticks_of(&self, other: &Self) -> bool {
        (&self.cadence, self.initial_delay) == (&other.cadence, other.initial_delay)
            && (self.zone == other.zone || !self.follows_wall_clock())
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.cadence {
            Cadence::Cron(cron) => write!(f, "cron {cron}"),
            Cadence::Rate(period) => write!(f, "every {}", display_duration(*period)),
            Cadence::Delay(gap) => write!(f, "{} after each run", display_duration(*gap)),
            Cadence::Once => write!(f, "once, after {}", display_duration(self.initial_delay)),
        }
    }
}
