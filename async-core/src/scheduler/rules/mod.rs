//! What fires next, and does it run? These rules read no clock and take no lock, and hold for
//! local and cluster jobs alike.

mod calendar;
pub(super) mod misfire;
pub(super) mod overlap;
mod schedule;

pub(super) use self::calendar::Calendar;
pub(super) use self::schedule::{Cadence, Schedule};
