//! The clock, real or virtual, and the one timer behind timeouts, backoff and schedules.

mod clock;
mod countdown;
mod timer;

pub(crate) use clock::{
    CatchUp, Clock, Due, Nanos, Now, SECOND, duration, from_date, nanos, to_date,
};
pub(crate) use countdown::Countdown;
pub(crate) use timer::{Alarm, Timer};
