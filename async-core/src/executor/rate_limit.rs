//! The value of `rate_limit`.

use std::fmt;
use std::num::NonZeroU32;
use std::str::FromStr;
use std::time::Duration;

use async_calendar::{ParseError, display_duration, parse_duration};

/// The most starts in any window of a length: `"100/s"`, `"600/m"` or `"5/10s"`.
///
/// ```
/// use async_core::{App, ExecutorConfig};
///
/// let sms = ExecutorConfig::new().rate_limit("5/10s".parse()?);
/// let app = App::builder().executor("sms", sms).start_test()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RateLimit {
    pub(super) starts: NonZeroU32,
    pub(super) window: Duration,
}

impl FromStr for RateLimit {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let fault = |problem| {
            ParseError::new(format!(
                r#"{problem}; write it as in "100/s", "600/m" or "5/10s""#
            ))
        };
        let (starts, window) =
            (text.split_once('/')).ok_or_else(|| fault("a rate is a count and a time"))?;
        let starts = match starts.trim().replace('_', "").parse().map(NonZeroU32::new) {
            Ok(Some(starts)) => starts,
            Ok(None) => {
                return Err(fault(
                    "a rate of 0 would start nothing, so leave it out for no limit",
                ));
            }
            Err(_) => return Err(fault("a rate's count is a whole number below 2^32")),
        };
        let window = window.trim();
        match parse_duration(window)
            .or_else(|error| parse_duration(&format!("1{window}")).or(Err(error)))?
        {
            Duration::ZERO => Err(fault("a rate's time must be longer than zero")),
            window => Ok(Self { starts, window }),
        }
    }
}

impl fmt::Display for RateLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let window = display_duration(self.window).to_string();
        let unit = window
            .strip_prefix('1')
            .filter(|it| it.chars().all(char::is_alphabetic));
        write!(f, "{}/{}", self.starts, unit.unwrap_or(&window))
    }
}

#[cfg(test)]
mod tests {
    use super::RateLimit;

    #[test]
    fn a_rate_is_read_as_people_write_it() {
        for (text, shown) in [
            ("100/s", "100/s"),
            (" 1_200 / min", "1200/m"),
            ("5/10s", "5/10s"),
            ("2/PT1H", "2/h"),
        ] {
            assert_eq!(text.parse::<RateLimit>().unwrap().to_string(), shown);
        }
        for text in [
            "100",
            "0/s",
            "-1/s",
            "0.5/s",
            "5/0s",
            "5/0",
            "5/",
            "5/10",
            "5/fortnight",
        ] {
            assert!(text.parse::<RateLimit>().is_err(), "{text}");
        }
    }
}
