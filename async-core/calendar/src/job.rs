//! The options of jobs and tasks, and the one check of each that the attributes, the configuration
//! and `Trigger` all make.

use std::fmt;
use std::time::Duration;

use crate::{Cron, DISABLED, Misfire, Overlap, ParseError, Zone, display_duration, parse_duration};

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
            $(#[doc = stringify!($name)] $key,)+
            /// An option inside `retry`.
            Retry(RetryKey),
        }

        impl Key {
            /// The key as it is written.
            pub fn name(self) -> &'static str {
                match self { $(Self::$key => stringify!($name),)+ Self::Retry(key) => key.name() }
            }

            /// The key that is written as `name`, outside `retry`.
            pub fn named(name: &str) -> Option<Self> {
                [$(Self::$key),+].into_iter().find(|key| key.name() == name)
            }
        }

        /// The options that one layer gives.
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct Options {
            $(#[doc = stringify!($name)] pub $name: Option<$type>,)+
            /// A layer gives it whole, or not at all.
            pub retry: Option<Retry>,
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
                    (Key::Retry(key), text) => {
                        self.retry.get_or_insert(Retry::DEFAULT).set(key, text)?;
                    }
                }
                Ok(())
            }

            /// Whether the option is set.
            pub fn has(&self, key: Key) -> bool {
                match key { $(Key::$key => self.$name.is_some(),)+ Key::Retry(_) => self.retry.is_some() }
            }

            /// These options, and those of `base` that they leave out.
            #[must_use]
            pub fn over(self, base: &Self) -> Self {
                Self {
                    $($name: self.$name.or_else(|| base.$name.clone()),)+
                    retry: self.retry.or(base.retry),
                }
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
    Timeout timeout: Duration = |key, text| above_zero(key, text, NO_LIMIT),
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

/// The name of an option inside `retry`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is a field of `Retry`")]
pub enum RetryKey {
    Attempts,
    Backoff,
    Multiplier,
    MaxBackoff,
    Jitter,
    AttemptTimeout,
}

impl RetryKey {
    /// Every key.
    pub const ALL: [Self; 6] = [
        Self::Attempts,
        Self::Backoff,
        Self::Multiplier,
        Self::MaxBackoff,
        Self::Jitter,
        Self::AttemptTimeout,
    ];
    /// How each of [`ALL`](Self::ALL) is written.
    pub const NAMES: [&str; 6] = [
        "attempts",
        "backoff",
        "multiplier",
        "max_backoff",
        "jitter",
        "attempt_timeout",
    ];

    /// The key as it is written.
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }
}

/// The values of a `retry`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Retry {
    /// Includes the first.
    pub attempts: u32,
    /// The first pause.
    pub backoff: Duration,
    /// Each pause is this many times the one before.
    pub multiplier: f64,
    /// The longest pause.
    pub max_backoff: Option<Duration>,
    /// A random extra pause, up to this long.
    pub jitter: Duration,
    /// The limit on one attempt.
    pub attempt_timeout: Option<Duration>,
}

impl Retry {
    /// As in Spring Retry: three attempts, a second apart.
    pub const DEFAULT: Self = Self {
        attempts: 3,
        backoff: Duration::from_secs(1),
        multiplier: 1.0,
        max_backoff: None,
        jitter: Duration::ZERO,
        attempt_timeout: None,
    };

    fn set(&mut self, key: RetryKey, text: &str) -> Result<(), ParseError> {
        let mut new = *self;
        let no = |problem, fix| fault(Key::Retry(key), problem, fix);
        match key {
            RetryKey::Attempts => {
                let attempts = integer(text).and_then(|it| it.try_into().ok());
                new.attempts =
                    attempts.ok_or_else(|| no("must be a whole number below 2^32", NO_RETRIES))?;
            }
            RetryKey::Backoff => new.backoff = duration(text)?,
            // What is no number is refused below.
            RetryKey::Multiplier => new.multiplier = text.parse().unwrap_or(f64::NAN),
            RetryKey::MaxBackoff => new.max_backoff = Some(duration(text)?),
            RetryKey::Jitter => new.jitter = duration(text)?,
            RetryKey::AttemptTimeout => new.attempt_timeout = Some(duration(text)?),
        }
        new.check_alone(key).map(|()| *self = new)
    }

    fn check_alone(&self, key: RetryKey) -> Result<(), ParseError> {
        let (problem, fix) = match key {
            RetryKey::Attempts if self.attempts == 0 => {
                ("includes the first, so it must be at least 1", NO_RETRIES)
            }
            RetryKey::Multiplier if !(1.0..f64::INFINITY).contains(&self.multiplier) => (
                "must be a number from 1 up",
                "write 2 to double each backoff, or leave it out",
            ),
            RetryKey::AttemptTimeout if self.attempt_timeout == Some(Duration::ZERO) => {
                (ZERO, NO_LIMIT)
            }
            _ => return Ok(()),
        };
        Err(fault(Key::Retry(key), problem, fix))
    }

    /// Checks each value, and all of them together. Of values that [`Options::set`] has accepted,
    /// only `max_backoff` can be at fault.
    ///
    /// # Errors
    ///
    /// If no retry can have these values. The message has the fix.
    pub fn check(&self) -> Result<(), ParseError> {
        RetryKey::ALL
            .into_iter()
            .try_for_each(|key| self.check_alone(key))?;
        if self.max_backoff.is_some_and(|max| max < self.backoff) {
            let problem = format!(
                "is below `backoff`, which is {}",
                display_duration(self.backoff)
            );
            return Err(fault(
                Key::Retry(RetryKey::MaxBackoff),
                &problem,
                "raise it, or lower `backoff`",
            ));
        }
        Ok(())
    }
}

/// As in `(attempts = 3, backoff = 1s)`.
impl fmt::Display for Retry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "(attempts = {}, backoff = {}",
            self.attempts,
            display_duration(self.backoff)
        )?;
        if self.multiplier > 1.0 {
            write!(f, ", multiplier = {}", self.multiplier)?;
        }
        for (key, value) in [
            (RetryKey::MaxBackoff, self.max_backoff),
            (
                RetryKey::Jitter,
                Some(self.jitter).filter(|it| !it.is_zero()),
            ),
            (RetryKey::AttemptTimeout, self.attempt_timeout),
        ] {
            if let Some(value) = value {
                write!(f, ", {} = {}", key.name(), display_duration(value))?;
            }
        }
        f.write_str(")")
    }
}

const ZERO: &str = "must be longer than zero";
const NO_LIMIT: &str = "leave it out for no limit";
const NO_RETRIES: &str = "write 1 for no retries";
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
        Duration::ZERO => Err(fault(key, ZERO, fix)),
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

fn integer(text: &str) -> Option<u128> {
    let digits = text.strip_suffix(".0").unwrap_or(text);
    digits.replace('_', "").parse().ok()
}
