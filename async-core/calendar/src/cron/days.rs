//! The two day fields, whose `L`, `W` and `#` mean other days in every month.

use std::borrow::Cow;

use chrono::{Datelike, NaiveDate};

use super::field::{Field, Values, members, number};
use crate::error::quote;

/// Days 0, 7, 14, 21 and 28: shifted by a day of the first week, all the days of its weekday.
const WEEKLY: Values = 1 | 1 << 7 | 1 << 14 | 1 << 21 | 1 << 28;

/// All that the day fields need to know of a month.
#[derive(Clone, Copy)]
pub(super) struct MonthShape {
    len: u32,
    /// The weekday of the 1st, from Monday = 1.
    starts_on: u32,
}

impl MonthShape {
    pub(super) fn of(date: NaiveDate) -> Self {
        Self {
            len: date.num_days_in_month().into(),
            starts_on: (date.weekday().num_days_from_monday() + 35 - date.day0()) % 7 + 1,
        }
    }

    /// Every shape that `month` takes in some year.
    pub(super) fn all(month: u32) -> impl Iterator<Item = Self> {
        let lens = match month {
            2 => 28..=29,
            4 | 6 | 9 | 11 => 30..=30,
            _ => 31..=31,
        };
        lens.flat_map(|len| (1..=7).map(move |starts_on| Self { len, starts_on }))
    }

    /// The first day that falls on `weekday`.
    fn first(self, weekday: u32) -> u32 {
        (weekday + 7 - self.starts_on) % 7 + 1
    }

    /// The Monday to Friday nearest to `day`, within the month.
    fn nearest_weekday(self, day: u32) -> u32 {
        match (self.starts_on + day - 1) % 7 {
            6 if day == 1 => 3,
            6 => day - 1,
            0 if day == self.len => day - 2,
            0 => day + 1,
            _ => day,
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct DaysOfMonth {
    pub(super) plain: Values,
    /// Each `n` of `L-n`; 0 for `L`.
    before_last: Values,
    /// Each `n` of `nW`; 0 for `LW`.
    nearest_weekday: Values,
}

impl DaysOfMonth {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let mut days = Self::default();
        let text = any_day(text, ['L', 'W']);
        days.plain = Field::DayOfMonth.parse_with(&text, |item| days.add_special(item))?;
        Ok(days)
    }

    fn add_special(&mut self, item: &str) -> Result<bool, String> {
        if item == "L" {
            self.before_last |= 1;
        } else if item == "LW" {
            self.nearest_weekday |= 1;
        } else if let Some(offset) = item.strip_prefix("L-") {
            let offset = number(offset).filter(|offset| (1..=30).contains(offset));
            self.before_last |= 1
                << offset.ok_or(
                    r#""L-" takes a number from 1 to 30, as in "L-3"; the last day is "L""#,
                )?;
        } else if let Some(day) = item.strip_suffix('W') {
            let day = number(day).filter(|day| (1..=31).contains(day));
            self.nearest_weekday |=
                1 << day.ok_or(r#""W" follows one day from 1 to 31, as in "15W""#)?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    pub(super) fn is_plain(self) -> bool {
        self.before_last | self.nearest_weekday == 0
    }

    pub(super) fn in_month(self, month: MonthShape) -> Values {
        let from_end = members(self.before_last).filter_map(|offset| month.len.checked_sub(offset));
        let weekdays = members(self.nearest_weekday)
            .filter(|&day| day <= month.len)
            .map(|day| month.nearest_weekday(if day == 0 { month.len } else { day }));
        from_end
            .chain(weekdays)
            .fold(self.plain, |days, day| days | 1 << day)
            & ((2 << month.len) - 2)
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct DaysOfWeek {
    /// From Monday = 1 to Sunday = 7.
    pub(super) plain: Values,
    /// `8 * n + d` for each `d#n`, and `d` for each `dL`.
    counted: Values,
}

impl DaysOfWeek {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let mut days = Self::default();
        let text = any_day(text, ['L', '#']);
        days.plain = Field::DayOfWeek.parse_with(&text, |item| days.add_special(item))?;
        Ok(days)
    }

    fn add_special(&mut self, item: &str) -> Result<bool, String> {
        let (weekday, nth) = if let Some((weekday, nth)) = item.split_once('#') {
            let counted = number(nth).filter(|nth| (1..=5).contains(nth)).ok_or_else(|| {
                format!(
                    r##"{} after "#" would never fire; use 1 to 5, as in "FRI#2", or "FRIL" for the last"##,
                    quote(nth)
                )
            })?;
            (weekday, counted)
        } else if let Some(weekday) = item.strip_suffix('L') {
            (weekday, 0)
        } else {
            return Ok(false);
        };
        if weekday.is_empty() || weekday.contains(['-', '/', '*', '?']) {
            return Err(r##""L" and "#" follow one day, as in "FRIL" or "MON#2,TUE#2""##.into());
        }
        self.counted |= 1 << (8 * nth + Field::DayOfWeek.value(weekday)?);
        Ok(true)
    }

    pub(super) fn is_plain(self) -> bool {
        self.counted == 0
    }

    /// The matching days; the set may run past the month's end.
    pub(super) fn in_month(self, month: MonthShape) -> Values {
        let every = members(self.plain).map(|weekday| WEEKLY << month.first(weekday));
        let counted = members(self.counted).map(|code| {
            let first = month.first(code % 8);
            let weeks = (code / 8).checked_sub(1).unwrap_or((month.len - first) / 7);
            1 << (first + 7 * weeks)
        });
        every.chain(counted).fold(0, |days, more| days | more)
    }
}

/// Turns `?` into `*` where Spring takes it: as the whole field, or as an item of a list that has
/// one of the `special` forms.
fn any_day(text: &str, special: [char; 2]) -> Cow<'_, str> {
    if text == "?" {
        "*".into()
    } else if text.contains(special) && text.split(',').any(|item| item == "?") {
        let items: Vec<_> = text
            .split(',')
            .map(|item| if item == "?" { "*" } else { item })
            .collect();
        items.join(",").into()
    } else {
        text.into()
    }
}
