//! An expression's six fields, and their next match in wall time: a calendar with no zone, counted
//! in seconds from 1970.

use chrono::{Datelike, NaiveDate};

use super::days::Days;
use super::field::{HOUR, MINUTE, MONTH, SECOND, Values, members};
use crate::error::{TO_SWITCH_OFF, quote};

pub(super) const DAY: i64 = 86_400;
/// The start of the year 10000, which neither RFC 3339 nor the zones' rules reach.
pub(super) const END: i64 = 253_402_300_800;

pub(super) const MACROS: [(&str, &str); 7] = [
    ("@yearly", "0 0 0 1 1 *"),
    ("@annually", "0 0 0 1 1 *"),
    ("@monthly", "0 0 0 1 * *"),
    ("@weekly", "0 0 0 * * 0"),
    ("@daily", "0 0 0 * * *"),
    ("@midnight", "0 0 0 * * *"),
    ("@hourly", "0 0 * * * *"),
];

#[derive(PartialEq, Eq)]
pub(super) struct Fields {
    seconds: Values,
    minutes: Values,
    hours: Values,
    /// Those that match both day fields.
    days: Days,
    months: Values,
    /// Matches in time that a clock change skips fire once, as the gap ends.
    pub(super) makes_up_gaps: bool,
    /// Matches in time that it repeats fire on the second pass too.
    pub(super) repeats: bool,
}

impl Fields {
    /// Reads fields that single spaces divide; `None` unless there are six.
    pub(super) fn parse(text: &str) -> Option<Result<Self, String>> {
        let upper = text.to_ascii_uppercase();
        let fields: Vec<_> = upper.split(' ').collect();
        Some(Self::read(fields.try_into().ok()?))
    }

    fn read([second, minute, hour, day, month, weekday]: [&str; 6]) -> Result<Self, String> {
        let seconds = SECOND.parse(second)?;
        let minutes = MINUTE.parse(minute)?;
        let hours = HOUR.parse(hour)?;
        let of_month = Days::of_month(day)?;
        let months = MONTH.parse(month)?;
        let days = of_month.join(Days::of_week(weekday)?, |a, b| a & b);
        if !days.occur_in(months) {
            let (day, month, weekday) = (quote(day), quote(month), quote(weekday));
            let cause = match of_month.occur_in(months) {
                false => format!(r#"month {month} has no day-of-month {day} ("L" is the last)"#),
                true => format!(
                    "day-of-month {day} is never day-of-week {weekday}, and both must match"
                ),
            };
            return Err(format!("it never fires, as {cause}; {TO_SWITCH_OFF}"));
        }
        Ok(Self {
            seconds,
            minutes,
            hours,
            days,
            months,
            makes_up_gaps: hours != HOUR.all(),
            repeats: hours == HOUR.all() || minute.contains(['*', '/']),
        })
    }

    /// The first match later than `wall`.
    pub(super) fn next(&self, wall: i64) -> Option<i64> {
        let from = wall.max(-1) + 1;
        let (today, time) = (from / DAY, self.first_time_from((from % DAY) as u32));
        let day = self.first_day_from(today + i64::from(time.is_none()))?;
        let time = (time.filter(|_| day == today)).or_else(|| self.first_time_from(0))?;
        Some(day * DAY + i64::from(time)).filter(|&next| next < END)
    }

    /// The first matching second of a day from `time` on.
    fn first_time_from(&self, time: u32) -> Option<u32> {
        // The starts of the matching units after `base` that have not ended by `time`.
        let starts = |values: Values, base: u32, unit: u32| {
            let left = values & Values::MAX << (time.saturating_sub(base) / unit);
            members(left).map(move |value| base + value * unit)
        };
        starts(self.hours, 0, 3600)
            .flat_map(|hour| starts(self.minutes, hour, 60))
            .find_map(|minute| starts(self.seconds, minute, 1).next())
    }

    /// The first matching day from `day` on, found a month at a time. Some shape of month has one,
    /// and every shape recurs within 40 years.
    fn first_day_from(&self, day: i64) -> Option<i64> {
        let mut date = NaiveDate::from_epoch_days(day.try_into().ok()?)?;
        loop {
            let left = self.days.in_month_of(date) & Values::MAX << date.day();
            if self.months & 1 << date.month() != 0 && left != 0 {
                return Some(date.with_day(left.trailing_zeros())?.to_epoch_days().into());
            }
            date = match members(self.months & Values::MAX << (date.month() + 1)).next() {
                Some(month) => NaiveDate::from_ymd_opt(date.year(), month, 1)?,
                None => NaiveDate::from_ymd_opt(date.year() + 1, self.months.trailing_zeros(), 1)?,
            };
        }
    }
}
