//! A job's options, and the one check of each that the attribute, the configuration and `Trigger`
//! all make.

use std::time::Duration;

use crate::{Cron, DISABLED, Misfire, Overlap, ParseError, Zone, parse_duration};

/// The `attempts` of a `retry` that leaves them out.
pub const DEFAULT_ATTEMPTS: u32 = 3;
/// The `backoff` of a `retry` that leaves it out.
pub const DEFAULT_BACKOFF: Duration = Duration::from_secs(1);

/// A value, or the `"-"` that switches its schedule off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Switch<T> {
    /// `"-"`.
    Off,
    /// Anything else.
    On(T),
}

impl<T> Switch<T> {
    /// The value, unless it is switched off.
    pub fn on(self) -> Option<T> {
        match self {
            Self::On(value) => Some(value),
            Self::Off => None,
        }
    }
}

macro_rules! options {
    ($($key:ident $name:ident: $type:ty = $parse:expr,)+) => {
        /// The name of an option.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Key {
            $(#[doc = stringify!($name)] $key),+
        }

        impl Key {
            /// The key as it is written.
            pub fn name(self) -> &'static str {
                match self { $(Self::$key => stringify!($name)),+ }
            }

            /// The key that is written as `name`.
            pub fn named(name: &str) -> Option<Self> {
                [$(Self::$key),+].into_iter().find(|key| key.name() == name)
            }
        }

        /// The options that one layer gives.
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct Options {
            $(#[doc = stringify!($name)] pub $name: Option<$type>),+
        }

        impl Options {
            /// Sets an option from its text, in which placeholders have been filled in. Empty text
            /// leaves it out, as in Spring, unless it is a schedule.
            ///
            /// # Errors
            ///
            /// If no job can have this value. The message has the fix.
            pub fn set(&mut self, key: Key, text: &str) -> Result<(), ParseError> {
                match (key, text.trim()) {
                    (_, "") if key.is_trigger() => return Err(fault(key, "is empty", SWITCH_OFF)),
                    (_, "") => {}
                    $((Key::$key, text) => self.$name = Some($parse(key, text)?),)+
                }
                Ok(())
            }

            /// Whether the option is set.
            pub fn has(&self, key: Key) -> bool {
                match key { $(Key::$key => self.$name.is_some()),+ }
            }

            /// These options, and those of `base` that they leave out.
            #[must_use]
            pub fn over(self, base: &Self) -> Self {
                Self { $($name: self.$name.or_else(|| base.$name.clone())),+ }
            }
        }
    };
}

options! {
    Cron cron: Switch<Cron> = |_, text| switch(text, str::parse),
    FixedRate fixed_rate: Switch<Duration> = period,
    FixedDelay fixed_delay: Switch<Duration> = period,
    InitialDelay initial_delay: Switch<Duration> = |_, text| switch(text, duration),
    Zone zone: Zone = |_, text| str::parse(text),
    Jitter jitter: Duration = |_, text| duration(text),
    Misfire misfire: Misfire = |_, text| str::parse(text),
    Name name: String = |_, text| Ok(String::from(text)),
    Overlap overlap: Overlap = |_, text| str::parse(text),
    Executor executor: String = |_, text| Ok(String::from(text)),
    Timeout timeout: Duration = |key, text| above_zero(key, text, "leave it out for no limit"),
    Attempts attempts: u32 = attempts,
    Backoff backoff: Duration = |_, text| duration(text),
    Cluster cluster: bool = |_, text| Ok(text == "true"),
}

impl Options {
    /// How many of the [triggers](Key::TRIGGERS) are set and not switched off.
    pub fn triggers_on(&self) -> usize {
        let periods = [self.fixed_rate, self.fixed_delay].into_iter();
        let periods = periods.flatten().filter_map(Switch::on);
        usize::from(matches!(self.cron, Some(Switch::On(_)))) + periods.count()
    }
}

impl Key {
    /// The options that each make a schedule. A schedule has one at most.
    pub const TRIGGERS: [Self; 3] = [Self::Cron, Self::FixedRate, Self::FixedDelay];

    /// Whether it is one of [`TRIGGERS`](Self::TRIGGERS).
    pub fn is_trigger(self) -> bool {
        Self::TRIGGERS.contains(&self)
    }

    /// Whether it belongs to one schedule, rather than to the whole job.
    pub fn is_of_schedule(self) -> bool {
        self.is_trigger()
            || [Self::InitialDelay, Self::Zone, Self::Jitter, Self::Misfire].contains(&self)
    }
}

const SWITCH_OFF: &str = r#"to switch the schedule off, write "-""#;

fn fault(key: Key, problem: &str, fix: &str) -> ParseError {
    ParseError::new(format!("`{}` {problem}; {fix}", key.name()))
}

fn switch<T>(
    text: &str,
    parse: impl FnOnce(&str) -> Result<T, ParseError>,
) -> Result<Switch<T>, ParseError> {
    match text {
        DISABLED => Ok(Switch::Off),
        _ => parse(text).map(Switch::On),
    }
}

fn period(key: Key, text: &str) -> Result<Switch<Duration>, ParseError> {
    switch(text, |text| above_zero(key, text, SWITCH_OFF))
}

fn above_zero(key: Key, text: &str, fix: &str) -> Result<Duration, ParseError> {
    match duration(text)? {
        Duration::ZERO => Err(fault(key, "must be longer than zero", fix)),
        duration => Ok(duration),
    }
}

/// A bare integer is milliseconds, as in Spring.
fn duration(text: &str) -> Result<Duration, ParseError> {
    match integer(text) {
        Some(millis) => parse_duration(&format!("{millis}ms")),
        None => parse_duration(text),
    }
}

fn attempts(key: Key, text: &str) -> Result<u32, ParseError> {
    let problem = match integer(text).map(u32::try_from) {
        Some(Ok(0)) => "includes the first, so it must be at least 1",
        Some(Ok(attempts)) => return Ok(attempts),
        _ => "must be a whole number below 2^32",
    };
    Err(fault(key, problem, "write 1 for no retries"))
}

fn integer(text: &str) -> Option<u128> {
    let digits = text.strip_suffix(".0").unwrap_or(text);
    digits.replace('_', "").parse().ok()
}
