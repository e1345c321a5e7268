//! The next match in wall time: a calendar with no zone, counted in seconds from 1970.

use std::fmt::Write;

use chrono::{DateTime, Datelike, NaiveDate, NaiveTime};
use cron::Schedule;

use super::days::MonthShape;
use super::field::{Field, Values, members};
use super::parse::{Days, Fields};

/// The start of 2101, where `cron`'s search ends.
pub(super) const END: i64 = 4_133_980_800;

pub(super) struct WallSchedule {
    /// Has `*` for a day field with `L`, `W` or `#`, which `cron` does not know.
    schedule: Schedule,
    /// Set if there is such a field, to narrow the matches down.
    special: Option<Days>,
}

impl WallSchedule {
    pub(super) fn new(fields: &Fields) -> Result<Self, String> {
        let Days {
            of_month,
            months,
            of_week,
        } = fields.days;
        let mut text = String::with_capacity(64);
        for (field, values) in [
            (Field::Second, Some(fields.seconds)),
            (Field::Minute, Some(fields.minutes)),
            (Field::Hour, Some(fields.hours)),
            (
                Field::DayOfMonth,
                of_month.is_plain().then_some(of_month.plain),
            ),
            (Field::Month, Some(months)),
            (
                Field::DayOfWeek,
                of_week.is_plain().then_some(of_week.plain),
            ),
        ] {
            write_list(&mut text, field, values.unwrap_or(field.all()));
        }
        Ok(Self {
            schedule: Schedule::try_from(text).map_err(|error| error.to_string())?,
            special: (!of_month.is_plain() || !of_week.is_plain()).then_some(fields.days),
        })
    }

    /// The first match later than `wall`.
    pub(super) fn next(&self, wall: i64) -> Option<i64> {
        let mut after = DateTime::from_timestamp_secs(wall.max(-1))?;
        loop {
            let found = self.schedule.after(&after).next()?;
            let Some(days) = &self.special else {
                return Some(found.timestamp());
            };
            let day = first_day_from(days, found.date_naive())?;
            if day == found.date_naive() {
                return Some(found.timestamp());
            }
            after = DateTime::from_timestamp_secs(
                day.and_time(NaiveTime::MIN).and_utc().timestamp() - 1,
            )?;
        }
    }
}

/// Appends one field in `cron`'s terms.
fn write_list(text: &mut String, field: Field, values: Values) {
    if values == field.all() {
        // `cron` shares one set among all its `*` fields, and skips the weekday check for one.
        return text.push_str("* ");
    }
    for value in members(values) {
        // `cron` counts weekdays from Sunday = 1.
        let value = if field == Field::DayOfWeek {
            value % 7 + 1
        } else {
            value
        };
        let _ = write!(text, "{value},");
    }
    text.pop();
    text.push(' ');
}

/// The first matching date from `date` on, found a month at a time. The parser has made sure that
/// some shape of month has one, and every shape recurs within 40 years.
fn first_day_from(days: &Days, mut date: NaiveDate) -> Option<NaiveDate> {
    loop {
        let (year, month) = (date.year(), date.month());
        if days.months & 1 << month != 0 {
            let left = days.in_month(MonthShape::of(date)) & Values::MAX << date.day();
            if left != 0 {
                return date.with_day(left.trailing_zeros());
            }
        }
        date = match members(days.months & Values::MAX << (month + 1)).next() {
            Some(month) => NaiveDate::from_ymd_opt(year, month, 1)?,
            None => NaiveDate::from_ymd_opt(year + 1, days.months.trailing_zeros(), 1)?,
        };
    }
}
