//! Cron expressions, durations, time zones and next-fire times for `async-core`.
//!
//! The attributes check their literals with this crate at compile time, and the runtime checks its
//! configuration with it at start-up, so both accept the same text and give the same messages.
//! It starts no thread and reads no clock.

mod cron;
mod duration;
mod error;
pub mod job;
mod policy;
mod template;
pub mod words;
mod zone;

pub use self::cron::Cron;
pub use self::duration::{MAX_DURATION, display_duration, parse_duration};
pub use self::error::ParseError;
pub use self::policy::{Misfire, Overlap};
pub use self::template::Template;
pub use self::zone::Zone;

/// The text that switches a schedule off, in place of a cron expression or a duration.
pub const DISABLED: &str = "-";

/// The longest text, in bytes, that any parser here accepts.
pub const MAX_TEXT_LEN: usize = 1024;
