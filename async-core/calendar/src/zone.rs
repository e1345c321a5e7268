use std::fmt;
use std::str::FromStr;

use chrono::{DateTime, FixedOffset, Local, Utc};
use chrono_tz::{TZ_VARIANTS, Tz};

use crate::error::{is_blank, one_of, quote};
use crate::{ParseError, words};

/// Abbreviations, and the zones that people mean by them. `EST` and `MST` are IANA names too, but
/// of zones without daylight saving, which is rarely what their writer has in mind.
const ABBREVIATIONS: &[(&[&str], &[&str])] = &[
    (
        &["CST", "CDT", "CT"],
        &["America/Chicago", "Asia/Shanghai", "America/Havana"],
    ),
    (
        &["EST", "EDT", "ET"],
        &["America/New_York", "America/Panama"],
    ),
    (
        &["MST", "MDT", "MT"],
        &["America/Denver", "America/Phoenix"],
    ),
    (
        &["PST", "PDT", "PT"],
        &["America/Los_Angeles", "Asia/Manila"],
    ),
    (&["AKST", "AKDT"], &["America/Anchorage"]),
    (&["AST", "ADT"], &["America/Halifax", "Asia/Riyadh"]),
    (&["BRT"], &["America/Sao_Paulo"]),
    (&["BST"], &["Europe/London", "Asia/Dhaka"]),
    (&["CEST"], &["Europe/Berlin", "Europe/Paris"]),
    (&["EEST"], &["Europe/Athens", "Africa/Cairo"]),
    (&["MSK"], &["Europe/Moscow"]),
    (&["SAST"], &["Africa/Johannesburg"]),
    (
        &["IST"],
        &["Asia/Kolkata", "Europe/Dublin", "Asia/Jerusalem"],
    ),
    (&["CTT"], &["Asia/Shanghai"]),
    (&["HKT"], &["Asia/Hong_Kong"]),
    (&["SGT"], &["Asia/Singapore"]),
    (&["JST"], &["Asia/Tokyo"]),
    (&["KST"], &["Asia/Seoul"]),
    (
        &["AEST", "AEDT", "AET"],
        &["Australia/Sydney", "Australia/Brisbane"],
    ),
    (&["NZST", "NZDT"], &["Pacific/Auckland"]),
];

/// A time zone for a schedule.
///
/// It parses, in any case, from an IANA name (`"Asia/Shanghai"`, `"UTC"`), from an offset east of
/// UTC (`"+08:00"`, `"GMT+8"`) or from `"local"`. An abbreviation such as `"CST"` is refused,
/// because it does not say which place's rules apply.
///
/// ```
/// use async_calendar::Zone;
///
/// assert_eq!("asia/shanghai".parse::<Zone>()?.to_string(), "Asia/Shanghai");
/// assert_eq!("GMT+8".parse::<Zone>()?.to_string(), "+08:00");
/// # Ok::<(), async_calendar::ParseError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Zone {
    /// The machine's zone, as [`chrono::Local`] finds it.
    Local,
    /// A zone of the IANA database, which is compiled in. Its clock changes end with 2099.
    Named(Tz),
    /// An offset from UTC that never changes.
    Fixed(FixedOffset),
}

impl Zone {
    /// Coordinated Universal Time.
    pub const UTC: Self = Self::Named(Tz::UTC);

    /// `instant` as this zone's clocks show it.
    pub fn at(self, instant: DateTime<Utc>) -> DateTime<FixedOffset> {
        match self {
            Self::Local => instant.with_timezone(&Local).fixed_offset(),
            Self::Named(zone) => instant.with_timezone(&zone).fixed_offset(),
            Self::Fixed(offset) => instant.with_timezone(&offset),
        }
    }
}

impl From<Tz> for Zone {
    fn from(zone: Tz) -> Self {
        Self::Named(zone)
    }
}

impl From<FixedOffset> for Zone {
    fn from(offset: FixedOffset) -> Self {
        Self::Fixed(offset)
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local => f.pad("local"),
            Self::Named(zone) => f.pad(zone.name()),
            Self::Fixed(offset) => f.pad(&offset.to_string()),
        }
    }
}

impl FromStr for Zone {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        ParseError::parsing("time zone", text, parse)
    }
}

fn parse(text: &str) -> Result<Zone, String> {
    let upper = text.to_ascii_uppercase().replace(is_blank, "");
    let upper = upper.as_str();
    if let Some((_, zones)) = ABBREVIATIONS
        .iter()
        .find(|(names, _)| names.contains(&upper))
    {
        return Err(format!(
            "an abbreviation is ambiguous about the place and its daylight saving; \
             use a name such as {}",
            one_of(zones.iter().copied())
        ));
    }
    let offset = ["UTC", "GMT", "UT"]
        .iter()
        .find_map(|base| upper.strip_prefix(base))
        .unwrap_or(upper);
    if let Some(digits) = offset.strip_prefix(['+', '-', '−']) {
        let sign = if offset.starts_with('+') { 1 } else { -1 };
        return offset_seconds(digits)
            .and_then(|seconds| FixedOffset::east_opt(sign * seconds))
            .map(Zone::Fixed)
            .ok_or_else(|| r#"write an offset from "-18:00" to "+18:00""#.into());
    }
    match upper {
        "LOCAL" => Ok(Zone::Local),
        "Z" | "UT" => Ok(Zone::UTC),
        _ => text
            .parse()
            .ok()
            .or_else(|| {
                TZ_VARIANTS
                    .iter()
                    .copied()
                    .find(|zone| zone.name().eq_ignore_ascii_case(text))
            })
            .map(Zone::Named)
            .ok_or_else(|| unknown(text)),
    }
}

/// Reads `8`, `08`, `0830`, `8:30` or `08:30`.
fn offset_seconds(text: &str) -> Option<i32> {
    let (hours, minutes) = match text.split_once(':') {
        Some(parts) => parts,
        None if text.len() == 4 => text.split_at_checked(2)?,
        None => (text, "00"),
    };
    let digits = hours
        .bytes()
        .chain(minutes.bytes())
        .all(|byte| byte.is_ascii_digit());
    if !digits || hours.len() > 2 || minutes.len() != 2 {
        return None;
    }
    let (hours, minutes): (i32, i32) = (hours.parse().ok()?, minutes.parse().ok()?);
    let seconds = hours * 3600 + minutes * 60;
    (minutes < 60 && seconds <= 18 * 3600).then_some(seconds)
}

fn unknown(text: &str) -> String {
    fn city(name: &str) -> &str {
        name.rsplit_once('/').map_or(name, |(_, city)| city)
    }
    // The city decides: the region is often left out or wrong, and as the longer part it would
    // make unrelated cities look alike.
    let wanted = match words::fold(city(text)).as_str() {
        "beijing" | "peking" => "Shanghai",
        "mumbai" | "delhi" | "newdelhi" => "Kolkata",
        _ => city(text),
    };
    let names = || {
        TZ_VARIANTS
            .iter()
            .map(|zone| zone.name())
            .filter(|name| name.contains('/'))
    };
    let near = words::closest(wanted, names().map(city)).and_then(|near| {
        names()
            .filter(|name| city(name) == near)
            .min_by_key(|name| strsim::osa_distance(name, text))
    });
    match words::closest(text, ["UTC", "local"]).or(near) {
        Some(name) => format!("there is no such zone; did you mean {}?", quote(name)),
        None => r#"use an IANA name such as "Europe/Berlin", "UTC", or an offset such as "+08:00""#
            .into(),
    }
}
