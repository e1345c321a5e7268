use std::fmt;
use std::time::Duration;

use crate::error::{TO_SWITCH_OFF, is_blank, quote};
use crate::{ParseError, words};

/// The longest duration that [`parse_duration`] accepts: 100 years.
pub const MAX_DURATION: Duration = Duration::from_secs(36_525 * 86_400);

// Lengths in nanoseconds.
const SECOND: u128 = 1_000_000_000;
const MINUTE: u128 = 60 * SECOND;
const HOUR: u128 = 60 * MINUTE;
const DAY: u128 = 24 * HOUR;
const WEEK: u128 = 7 * DAY;

/// Each unit's length and names. The first name is the one displayed, and the others have a plural.
const UNITS: [(u128, &[&str]); 8] = [
    (WEEK, &["w", "wk", "week"]),
    (DAY, &["d", "day"]),
    (HOUR, &["h", "hr", "hour"]),
    (MINUTE, &["m", "min", "minute"]),
    (SECOND, &["s", "sec", "second"]),
    (1_000_000, &["ms", "msec", "milli", "millisecond"]),
    (1_000, &["us", "usec", "micro", "microsecond"]),
    (1, &["ns", "nsec", "nano", "nanosecond"]),
];

const FORM: &str = r#"write numbers with units, as in "500ms", "1m30s" or "PT3M""#;
const ISO_FORM: &str =
    r#"ISO 8601 has W and D before the "T" and H, M and S after it, as in "P1DT2H30M""#;
const NOT_FIXED: &str =
    r#"months and years have no fixed length; use days, as in "30d", or a cron expression"#;

/// Parses a duration such as `"1m30s"`, `"1.5 hours"` or, in ISO 8601, `"PT3M"`.
///
/// The units are `ns`, `us`, `ms`, `s`, `m`, `h`, `d` (24 hours) and `w`, or their long names, in
/// any case and from the largest to the smallest. Only `"0"` needs none.
///
/// # Errors
///
/// Besides malformed text: months, years, a negative duration, a fraction of a nanosecond and
/// anything over [`MAX_DURATION`].
///
/// ```
/// assert_eq!(async_calendar::parse_duration("1m30s")?.as_secs(), 90);
/// # Ok::<(), async_calendar::ParseError>(())
/// ```
pub fn parse_duration(text: &str) -> Result<Duration, ParseError> {
    ParseError::parsing("duration", text, |text| {
        if text
            .split(['-', '−'])
            .skip(1)
            .any(|rest| rest.starts_with(is_number) || rest.starts_with(['P', 'p']))
        {
            return Err("a duration cannot be negative; remove the minus sign".into());
        }
        let text = text.strip_prefix('+').unwrap_or(text);
        let mut sum = Sum {
            nanos: 0,
            last_unit: u128::MAX,
        };
        match text.strip_prefix(['P', 'p']) {
            Some(iso) => sum.add_iso(&iso.to_ascii_uppercase().replace(',', "."))?,
            None if text == "0" => {}
            None if is_huge(text) => return Err(too_long()),
            None => sum.add_plain(text)?,
        }
        Ok(Duration::from_nanos_u128(sum.nanos))
    })
}

/// Shows a duration exactly, in the form that [`parse_duration`] reads: `1m30s`, `500ms`, `0s`.
pub fn display_duration(duration: Duration) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        let mut text = String::new();
        let mut rest = duration.as_nanos();
        for (unit, names) in UNITS {
            if unit <= DAY && rest >= unit {
                text += &format!("{}{}", rest / unit, names[0]);
                rest %= unit;
            }
        }
        f.pad(if text.is_empty() { "0s" } else { &text })
    })
}

/// Whether `text` opens with a number that is too large in any unit, as `i64::MAX` is.
fn is_huge(text: &str) -> bool {
    let number = text
        .chars()
        .filter(|&c| c != '_')
        .take_while(char::is_ascii_digit);
    String::from_iter(number)
        .parse()
        .is_ok_and(|number: u128| number > MAX_DURATION.as_nanos())
}

fn too_long() -> String {
    format!(r#"it is over 100 years; use at most "36525d", or, {TO_SWITCH_OFF}"#)
}

/// The terms read so far. It never exceeds [`MAX_DURATION`].
struct Sum {
    nanos: u128,
    last_unit: u128,
}

impl Sum {
    fn add_plain(&mut self, text: &str) -> Result<(), String> {
        let mut rest = text;
        loop {
            let (number, name) = take_term(&mut rest).ok_or(FORM)?;
            if name.is_empty() && rest.is_empty() {
                return Err(format!(
                    r#"{number} has no unit; add one, as in "{number}ms", "{number}s" or "{number}m""#
                ));
            }
            // Only hours before it or seconds after it show that "M" means minutes.
            if name == "M"
                && self.last_unit > DAY
                && take_term(&mut { rest }).is_none_or(|(_, next)| unit_named(next) != Ok(SECOND))
            {
                return Err(format!(
                    r#""M" could be minutes or months; write "{number}m" for minutes"#
                ));
            }
            self.add(number, unit_named(name)?)?;
            if rest.is_empty() {
                return Ok(());
            }
            rest = rest.strip_prefix(',').unwrap_or(rest);
        }
    }

    /// Adds what follows the `P`, in upper case.
    fn add_iso(&mut self, text: &str) -> Result<(), String> {
        if text.is_empty() || text.ends_with('T') {
            return Err(ISO_FORM.into());
        }
        let (date, time) = text.split_once('T').unwrap_or((text, ""));
        for (mut rest, is_time) in [(date, false), (time, true)] {
            while !rest.is_empty() {
                let (number, name) = take_term(&mut rest).ok_or(ISO_FORM)?;
                let unit = match (name, is_time) {
                    ("M", false) => {
                        return Err(format!(r#"{NOT_FIXED}; for minutes, write "PT{number}M""#));
                    }
                    ("Y" | "W" | "D", false) | ("H" | "M" | "S", true) => unit_named(name)?,
                    _ => return Err(ISO_FORM.into()),
                };
                self.add(number, unit)?;
            }
        }
        Ok(())
    }

    fn add(&mut self, number: &str, unit: u128) -> Result<(), String> {
        // "1m30m" is a slip, and adding it up would hide that.
        if unit >= self.last_unit {
            return Err(r#"use each unit once, the largest first, as in "1h30m""#.into());
        }
        self.last_unit = unit;
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let whole = whole.bytes().fold(0u128, |sum, digit| {
            sum.saturating_mul(10)
                .saturating_add(u128::from(digit - b'0') * unit)
        });
        // From the last digit to the first, which keeps the arithmetic exact and small.
        let fraction = fraction.bytes().rev().try_fold(0, |sum, digit| {
            let tenths = sum + u128::from(digit - b'0') * unit;
            tenths.is_multiple_of(10).then_some(tenths / 10)
        });
        let fraction = fraction.ok_or("it is finer than a nanosecond; use fewer decimals")?;
        self.nanos = whole.saturating_add(self.nanos + fraction);
        if self.nanos > MAX_DURATION.as_nanos() {
            Err(too_long())
        } else {
            Ok(())
        }
    }
}

/// Consumes a decimal number and the letters after it, which may be none.
fn take_term<'a>(rest: &mut &'a str) -> Option<(&'a str, &'a str)> {
    let mut take = |wanted: fn(char) -> bool| {
        let text = rest.trim_start_matches(is_blank);
        *rest = text.trim_start_matches(wanted);
        &text[..text.len() - rest.len()]
    };
    let number = take(is_number);
    let name = take(char::is_alphabetic);
    let well_formed =
        !number.is_empty() && !number.ends_with('.') && number.matches('.').count() < 2;
    well_formed.then_some((number, name))
}

fn is_number(c: char) -> bool {
    c.is_ascii_digit() || c == '.'
}

fn unit_named(name: &str) -> Result<u128, String> {
    let lower = name.to_lowercase();
    let lower = if matches!(&*lower, "µs" | "μs") {
        "us"
    } else {
        &lower
    };
    let singular = lower.strip_suffix('s').unwrap_or(lower);
    let is_named = |names: &[&str]| names[0] == lower || names[1..].contains(&singular);
    if let Some(&(unit, _)) = UNITS.iter().find(|(_, names)| is_named(names)) {
        return Ok(unit);
    }
    Err(match lower.trim_end_matches('s') {
        _ if name.is_empty() => FORM.into(),
        "mo" | "mon" | "month" | "y" | "yr" | "year" => NOT_FIXED.into(),
        _ => {
            let hint = words::hint(
                name,
                UNITS.iter().flat_map(|(_, names)| names.iter().copied()),
            );
            format!(
                "{} is not a unit; use ns, us, ms, s, m, h, d or w{hint}",
                quote(name)
            )
        }
    })
}
