//! Time zones: [`rules`] has the IANA database, and [`machine`] finds the machine's own zone.

mod machine;
mod rules;

use std::fmt;
use std::str::FromStr;

use chrono::{DateTime, FixedOffset, Offset, TimeZone, Utc};

use self::machine::Machine;
use self::rules::Name;
use crate::ParseError;
use crate::error::is_blank;

/// A time zone for a schedule.
///
/// It parses, in any case, from an IANA name (`"Asia/Shanghai"`, `"UTC"`), from an offset east of
/// UTC (`"+08:00"`, `"GMT+8"`) or from `"local"`. An abbreviation such as `"CST"` is refused,
/// because it does not say which place's rules apply.
///
/// The same names parse on every machine. Their rules are the system's or the bundled ones,
/// [whichever are newer](Self::rules_version).
///
/// ```
/// use async_calendar::Zone;
///
/// assert_eq!("asia/shanghai".parse::<Zone>()?.to_string(), "Asia/Shanghai");
/// assert_eq!("GMT+8".parse::<Zone>()?.to_string(), "+08:00");
/// # Ok::<(), async_calendar::ParseError>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Zone(Kind);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    Local,
    Utc,
    Named(Name),
    /// Seconds east of UTC.
    Fixed(i32),
}

impl Zone {
    /// Coordinated Universal Time.
    pub const UTC: Self = Self(Kind::Utc);

    /// The machine's zone: that of `TZ`, or else the system's setting. It is read once, and counts
    /// as UTC if it cannot be; [`resolve`](Self::resolve) tells.
    #[expect(non_upper_case_globals, reason = "programs name it as a variant")]
    pub const Local: Self = Self(Kind::Local);

    /// The zone that [`Zone::Local`] stands for, if that has a name. Any other zone gives itself.
    ///
    /// # Errors
    ///
    /// If this is the machine's zone, and `TZ` or `/etc/localtime` is set to something that is none.
    pub fn resolve(self) -> Result<Self, ParseError> {
        match self.0 {
            Kind::Local => Ok(match machine::zone().clone()? {
                Machine::Named(name) => Self::named(name),
                Machine::Unnamed(_) => self,
            }),
            _ => Ok(self),
        }
    }

    /// The version of the IANA database in use, and where it is from, such as `2026f (bundled)`.
    pub fn rules_version() -> &'static str {
        rules::version()
    }

    /// `instant` as this zone's clocks show it.
    pub fn at(self, instant: DateTime<Utc>) -> DateTime<FixedOffset> {
        // Only a made-up rule can be a day or more from UTC.
        let offset = FixedOffset::east_opt(self.offset_at(instant.timestamp()));
        instant.with_timezone(&offset.unwrap_or(Utc.fix()))
    }

    /// The seconds east of UTC at an instant, in seconds from 1970.
    pub(crate) fn offset_at(self, instant: i64) -> i32 {
        match self.0 {
            Kind::Local => match machine::zone() {
                Ok(Machine::Named(name)) => name.rules().offset_at(instant),
                Ok(Machine::Unnamed(rules)) => rules.offset_at(instant),
                Err(_) => 0,
            },
            Kind::Utc => 0,
            Kind::Named(name) => name.rules().offset_at(instant),
            Kind::Fixed(offset) => offset,
        }
    }

    fn named(name: Name) -> Self {
        match name.as_str() {
            "UTC" => Self::UTC,
            _ => Self(Kind::Named(name)),
        }
    }
}

/// From chrono's [`FixedOffset`] and [`Utc`], and from `chrono_tz::Tz`, of which only the name is
/// taken.
///
/// # Panics
///
/// If the zone is of some other type, and displays neither an IANA name nor its offset.
impl<Z: TimeZone + fmt::Display> From<Z> for Zone {
    fn from(zone: Z) -> Self {
        let text = zone.to_string();
        Name::find(&text).map(Self::named).unwrap_or_else(|| {
            let offset = DateTime::UNIX_EPOCH.with_timezone(&zone).offset().fix();
            assert!(offset.to_string() == text, "there is no zone {text:?}");
            Self(Kind::Fixed(offset.local_minus_utc()))
        })
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Kind::Local => f.pad("local"),
            Kind::Utc => f.pad("UTC"),
            Kind::Named(name) => f.pad(name.as_str()),
            Kind::Fixed(_) => f.pad(&self.at(DateTime::UNIX_EPOCH).offset().to_string()),
        }
    }
}

impl fmt::Debug for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Zone({self})")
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
    let offset = ["UTC", "GMT", "UT"]
        .iter()
        .find_map(|base| upper.strip_prefix(base))
        .unwrap_or(upper);
    if let Some(digits) = offset.strip_prefix(['+', '-', '−']) {
        let sign = if offset.starts_with('+') { 1 } else { -1 };
        return offset_seconds(digits)
            .map(|seconds| Zone(Kind::Fixed(sign * seconds)))
            .ok_or_else(|| r#"write an offset from "-18:00" to "+18:00""#.into());
    }
    match upper {
        "LOCAL" => Ok(Zone::Local),
        "Z" | "UT" => Ok(Zone::UTC),
        // IANA names, but of zones without daylight saving, which is rarely what is meant.
        "EST" | "MST" => Err(rules::advice(upper)),
        _ => (Name::find(text).map(Zone::named)).ok_or_else(|| rules::advice(text)),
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
