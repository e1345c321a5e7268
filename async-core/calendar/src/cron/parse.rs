//! From an expression's text to the values of its six fields.

use super::days::{DaysOfMonth, DaysOfWeek, MonthShape};
use super::field::{Field, Values, members};
use crate::error::{TO_SWITCH_OFF, quote};

pub(super) const MACROS: [(&str, &str); 7] = [
    ("@yearly", "0 0 0 1 1 *"),
    ("@annually", "0 0 0 1 1 *"),
    ("@monthly", "0 0 0 1 * *"),
    ("@weekly", "0 0 0 * * 0"),
    ("@daily", "0 0 0 * * *"),
    ("@midnight", "0 0 0 * * *"),
    ("@hourly", "0 0 * * * *"),
];

/// How an expression meets a clock change.
#[derive(Clone, Copy)]
pub(super) struct ChangeRule {
    /// Matches in skipped time fire once, as the gap ends.
    pub(super) makes_up_gaps: bool,
    /// Matches in repeated time fire on the second pass too.
    pub(super) repeats: bool,
}

pub(super) struct Fields {
    pub(super) seconds: Values,
    pub(super) minutes: Values,
    pub(super) hours: Values,
    pub(super) days: Days,
    pub(super) rule: ChangeRule,
}

/// The three fields that choose dates.
#[derive(Clone, Copy)]
pub(super) struct Days {
    pub(super) of_month: DaysOfMonth,
    pub(super) months: Values,
    pub(super) of_week: DaysOfWeek,
}

impl Days {
    /// The days that match both day fields.
    pub(super) fn in_month(&self, month: MonthShape) -> Values {
        self.of_month.in_month(month) & self.of_week.in_month(month)
    }

    fn shapes(&self) -> impl Iterator<Item = MonthShape> {
        members(self.months).flat_map(MonthShape::all)
    }
}

impl Fields {
    /// Reads fields that single spaces divide; `None` unless there are six.
    pub(super) fn parse(text: &str) -> Option<Result<Self, String>> {
        let upper = text.to_ascii_uppercase();
        let fields: Vec<_> = upper.split(' ').collect();
        Some(Self::read(fields.try_into().ok()?))
    }

    fn read([second, minute, hour, day, month, weekday]: [&str; 6]) -> Result<Self, String> {
        let seconds = Field::Second.parse(second)?;
        let minutes = Field::Minute.parse(minute)?;
        let hours = Field::Hour.parse(hour)?;
        let days = Days {
            of_month: DaysOfMonth::parse(day)?,
            months: Field::Month.parse(month)?,
            of_week: DaysOfWeek::parse(weekday)?,
        };
        if days.shapes().all(|shape| days.in_month(shape) == 0) {
            let (day, month, weekday) = (quote(day), quote(month), quote(weekday));
            let lacks_day = |shape| days.of_month.in_month(shape) == 0;
            let cause = match days.shapes().all(lacks_day) {
                true => format!(r#"month {month} has no day-of-month {day} ("L" is the last)"#),
                false => format!(
                    "day-of-month {day} is never day-of-week {weekday}, and both must match"
                ),
            };
            return Err(format!("it never fires, as {cause}; {TO_SWITCH_OFF}"));
        }
        let all_hours = hours == Field::Hour.all();
        let rule = ChangeRule {
            makes_up_gaps: !all_hours,
            repeats: all_hours || minute.contains(['*', '/']),
        };
        Ok(Self {
            seconds,
            minutes,
            hours,
            days,
            rule,
        })
    }
}
