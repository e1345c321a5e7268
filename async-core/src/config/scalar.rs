//! Reads single values from their text. An `Err` names the cause and the fix.

use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use async_calendar::{parse_duration, words};

pub(super) type Parsed<T> = Result<T, String>;

/// Any type that explains its own parse errors.
pub(super) fn parsed<T: FromStr<Err: Display>>(text: &str) -> Parsed<T> {
    text.trim()
        .parse()
        .map_err(|error: T::Err| error.to_string())
}

pub(super) fn flag(text: &str) -> Parsed<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        _ => Err(format!("{text:?} is neither true nor false")),
    }
}

/// A whole number from 0 up, also as `"1_000"` or `8.0`.
pub(super) fn count<T: TryFrom<u64>>(text: &str) -> Parsed<T> {
    let plain = text.trim().replace('_', "");
    // Not "1.000", which is a thousand to much of the world.
    let digits = plain.strip_suffix(".0").unwrap_or(&plain);
    let digits = digits.strip_prefix('+').unwrap_or(digits);
    if !is_digits(digits) {
        return Err(match digits.strip_prefix('-') {
            Some(rest) if is_digits(rest) => format!(
                "{digits} is negative; for no practical limit, write a large number such as 2147483647"
            ),
            _ => format!("{text:?} is not a whole number; write digits only, as in 200"),
        });
    }
    let number = digits
        .parse::<u64>()
        .ok()
        .and_then(|number| number.try_into().ok());
    number.ok_or_else(|| format!("{digits} is too large"))
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Bytes, or a number with a unit. Units are powers of 1024, as in Spring and `-Xss`.
pub(super) fn bytes(text: &str) -> Parsed<usize> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let scale: Option<usize> = match unit.trim().to_ascii_lowercase().as_str() {
        "" | "b" => Some(1),
        "k" | "kb" | "kib" => Some(1 << 10),
        "m" | "mb" | "mib" => Some(1 << 20),
        "g" | "gb" | "gib" => Some(1 << 30),
        _ => None,
    };
    let size = scale.and_then(|scale| count::<usize>(number).ok()?.checked_mul(scale));
    size.ok_or_else(|| {
        format!(
            "{text:?} is not a size; write a whole number of bytes, KB, MB or GB, as in \"8MB\""
        )
    })
}

/// A duration that needs its unit, since Spring counts some in seconds and others in milliseconds.
pub(super) fn duration(text: &str) -> Parsed<Duration> {
    match count::<u64>(text) {
        Ok(0) => Ok(Duration::ZERO),
        Ok(n) => Err(format!(
            "{n} has no unit; write \"{n}s\" for seconds or \"{n}ms\" for milliseconds"
        )),
        Err(_) => parse_duration(text.trim()).map_err(|error| error.to_string()),
    }
}

pub(super) fn above_zero(duration: Duration) -> Parsed<Duration> {
    if duration.is_zero() {
        Err("it must be longer than zero".into())
    } else {
        Ok(duration)
    }
}

pub(super) fn name(text: &str) -> Parsed<String> {
    match text.trim() {
        "" => Err("it is empty".into()),
        name => Ok(name.to_owned()),
    }
}

/// A rejection policy, also under its Java class's name: `ThreadPoolExecutor.CallerRunsPolicy`.
pub(super) fn policy<T: FromStr<Err: Display>>(text: &str) -> Parsed<T> {
    let class = words::fold(text.rsplit(['.', '$']).next().unwrap_or(text).trim());
    class
        .strip_suffix("policy")
        .and_then(|name| name.parse().ok())
        .map_or_else(|| parsed(text), Ok)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts() {
        for (text, number) in [
            ("8", 8),
            (" 8 ", 8),
            ("+8", 8),
            ("8.0", 8),
            ("1_000", 1000),
            ("2147483647", 2_147_483_647),
        ] {
            assert_eq!(count::<usize>(text), Ok(number), "{text}");
        }
        for text in [
            "",
            "-1",
            "1.5",
            "1.000",
            "1,000",
            "eight",
            "true",
            "99999999999999999999",
        ] {
            assert!(count::<usize>(text).is_err(), "{text}");
        }
    }

    #[test]
    fn sizes() {
        for (text, size) in [
            ("65536", 65536),
            ("512k", 512 << 10),
            ("8MB", 8 << 20),
            ("8 MiB", 8 << 20),
        ] {
            assert_eq!(bytes(text), Ok(size), "{text}");
        }
        for text in ["MB", "8 MX", "-8MB", "1.5MB", "99999999999999GB"] {
            assert!(bytes(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_duration_needs_its_unit() {
        assert_eq!(duration("0"), Ok(Duration::ZERO));
        assert!(duration("60").unwrap_err().contains("\"60s\""));
    }
}
