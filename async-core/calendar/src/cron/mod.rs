//! Cron in two steps: [`wall`] reads the fields and finds their next match on a calendar without
//! zones, and [`changes`] turns that into an instant.

mod advice;
mod changes;
mod days;
mod field;
mod wall;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;
use std::sync::Arc;

use chrono::{DateTime, Offset, TimeZone, Utc};

use self::wall::{Fields, MACROS};
use crate::error::is_blank;
use crate::{ParseError, Zone};

/// A cron expression in Spring's dialect. Clones share it; two are equal if their text is.
///
/// It has six fields, and a time must match all of them, both day fields included:
///
/// | Field | Values | Also |
/// |---|---|---|
/// | second, minute | 0-59 | |
/// | hour | 0-23 | |
/// | day of month | 1-31 | `?`; `L` (the last day), `L-3`, `LW` (the last weekday), `15W` (the nearest weekday in that month) |
/// | month | 1-12, `JAN` or `January` | |
/// | day of week | 0-7 (0 and 7 are Sunday), `MON` or `Monday` | `?`; `FRIL` (the last Friday), `FRI#2` (the second) |
///
/// Every field takes `*`, lists (`1,15`), ranges (`9-17`) and steps (`*/5`, `10/5`, `10-30/5`), in
/// any case. `@yearly`, `@annually`, `@monthly`, `@weekly`, `@daily`, `@midnight` and `@hourly`
/// stand for whole expressions. An expression that can never fire, or is longer than 1024 bytes,
/// is refused.
///
/// | Clock change | Rule |
/// |---|---|
/// | Time is skipped | Matches in the gap become one fire, at its end. An expression for all 24 hours just carries on. |
/// | Time repeats | A match fires on the first pass. An expression for all 24 hours, or with `*` or `/` in its minute field, fires on both. |
///
/// ```
/// use async_calendar::Cron;
/// use chrono::{TimeZone, Utc};
///
/// let cron: Cron = "0 0 9 * * MON-FRI".parse()?;
/// let saturday = Utc.with_ymd_and_hms(2027, 1, 2, 12, 0, 0).unwrap();
/// assert_eq!(cron.next_after(&saturday), Utc.with_ymd_and_hms(2027, 1, 4, 9, 0, 0).single());
/// # Ok::<(), async_calendar::ParseError>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Cron(Arc<Parsed>);

#[derive(PartialEq, Eq)]
struct Parsed {
    /// The expression as written, with single spaces.
    text: Box<str>,
    fields: Fields,
}

impl Cron {
    /// The first fire strictly later than `after`, by the clocks of `after`'s zone. That type brings
    /// its own rules; [`next_in`](Self::next_in) has those that jobs follow.
    ///
    /// Fires fall on whole seconds in the years 1970 to 9999; past the last one this is `None`.
    pub fn next_after<Z: TimeZone>(&self, after: &DateTime<Z>) -> Option<DateTime<Z>> {
        let zone = after.timezone();
        let offset_at = |instant| {
            let utc = DateTime::from_timestamp_secs(instant)
                .unwrap_or_default()
                .naive_utc();
            i64::from(zone.offset_from_utc_datetime(&utc).fix().local_minus_utc())
        };
        let next = changes::next_fire(&self.0.fields, &offset_at, after.timestamp())?;
        Some(DateTime::from_timestamp_secs(next)?.with_timezone(&zone))
    }

    /// [`next_after`](Self::next_after), by the clocks of `zone`.
    pub fn next_in(&self, zone: Zone, after: DateTime<Utc>) -> Option<DateTime<Utc>> {
        let offset_at = |instant| zone.offset_at(instant).into();
        let next = changes::next_fire(&self.0.fields, &offset_at, after.timestamp())?;
        DateTime::from_timestamp_secs(next)
    }
}

impl FromStr for Cron {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        ParseError::parsing("cron expression", text, expression)
            .map(|parsed| Self(Arc::new(parsed)))
    }
}

fn expression(text: &str) -> Result<Parsed, String> {
    let words: Vec<_> = text
        .split(is_blank)
        .filter(|word| !word.is_empty())
        .collect();
    let text = words.join(" ");
    let expanded = MACROS
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(&text));
    let fields = Fields::parse(expanded.map_or(&text, |(_, fields)| fields))
        .ok_or_else(|| advice::for_wrong_count(&words))??;
    let text = text.into();
    Ok(Parsed { text, fields })
}

impl fmt::Display for Cron {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.text)
    }
}

impl fmt::Debug for Cron {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Cron").field(&self.0.text).finish()
    }
}

impl Hash for Cron {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.text.hash(state);
    }
}
