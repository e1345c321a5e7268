//! The two day fields, whose `L`, `W` and `#` mean other days in every month. A month has one of
//! only 28 shapes, so the days are worked out for each shape as the field is read.

use std::array;

use chrono::{Datelike, NaiveDate};

use super::field::{DAY_OF_MONTH, DAY_OF_WEEK, Field, Values, members, number};
use crate::error::quote;

/// Days 0, 7, 14, 21 and 28: shifted by a day of the first week, all the days of its weekday.
const WEEKLY: Values = 1 | 1 << 7 | 1 << 14 | 1 << 21 | 1 << 28;

/// All that the day fields need to know of a month.
#[derive(Clone, Copy)]
struct MonthShape {
    len: u32,
    /// The weekday of the 1st, from Monday = 1.
    starts_on: u32,
}

impl MonthShape {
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

/// The days that match in each shape of month: by its length from 28, then by the weekday of its 1st.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Days([[u32; 7]; 4]);

impl Days {
    pub(super) fn of_month(text: &str) -> Result<Self, String> {
        Self::parse(DAY_OF_MONTH, text, ['L', 'W'], month_item)
    }

    pub(super) fn of_week(text: &str) -> Result<Self, String> {
        Self::parse(DAY_OF_WEEK, text, ['L', '#'], week_item)
    }

    fn parse(
        field: Field,
        text: &str,
        special: [char; 2],
        read: fn(&str) -> Result<Self, String>,
    ) -> Result<Self, String> {
        // Spring takes `?` as the whole field, or in a list that has one of the special forms.
        let takes_any = text == "?" || text.contains(special);
        text.split(',').try_fold(Self::default(), |days, item| {
            let item = if takes_any && item == "?" { "*" } else { item };
            let more = read(item).map_err(|cause| field.blame(text, &cause))?;
            Ok(days.join(more, |a, b| a | b))
        })
    }

    /// Leaves out any of the `days` that a month does not have.
    fn by_shape(days: impl Fn(MonthShape) -> Values) -> Self {
        Self([28, 29, 30, 31].map(|len| {
            let starts = [1, 2, 3, 4, 5, 6, 7];
            starts.map(|starts_on| (days(MonthShape { len, starts_on }) & ((2 << len) - 2)) as u32)
        }))
    }

    pub(super) fn join(self, other: Self, by: impl Fn(u32, u32) -> u32) -> Self {
        let row = |len: usize| array::from_fn(|start| by(self.0[len][start], other.0[len][start]));
        Self(array::from_fn(row))
    }

    /// The days that match in the month of `date`.
    pub(super) fn in_month_of(&self, date: NaiveDate) -> Values {
        let start = (date.weekday().num_days_from_monday() + 35 - date.day0()) % 7;
        self.0[usize::from(date.num_days_in_month()) - 28][start as usize].into()
    }

    /// Whether any day of `months` matches in some year.
    pub(super) fn occur_in(&self, months: Values) -> bool {
        let mut rows = members(months).flat_map(|month| match month {
            2 => &self.0[..2],
            4 | 6 | 9 | 11 => &self.0[2..3],
            _ => &self.0[3..],
        });
        rows.any(|row| *row != [0; 7])
    }
}

fn month_item(item: &str) -> Result<Days, String> {
    Ok(if item == "L" {
        Days::by_shape(|month| 1 << month.len)
    } else if item == "LW" {
        Days::by_shape(|month| 1 << month.nearest_weekday(month.len))
    } else if let Some(offset) = item.strip_prefix("L-") {
        let offset = number(offset, 1..=30)
            .ok_or(r#""L-" takes a number from 1 to 30, as in "L-3"; the last day is "L""#)?;
        Days::by_shape(|month| 1 << month.len >> offset)
    } else if let Some(day) = item.strip_suffix('W') {
        let day = number(day, 1..=31).ok_or(r#""W" follows one day from 1 to 31, as in "15W""#)?;
        Days::by_shape(|month| Values::from(day <= month.len) << month.nearest_weekday(day))
    } else {
        let days = DAY_OF_MONTH.item(item)?;
        Days::by_shape(|_| days)
    })
}

fn week_item(item: &str) -> Result<Days, String> {
    let one_day = |text: &str| match text.is_empty() || text.contains(['-', '/', '*', '?']) {
        true => Err(r##""L" and "#" follow one day, as in "FRIL" or "MON#2,TUE#2""##.into()),
        false => DAY_OF_WEEK.value(text),
    };
    Ok(if let Some((weekday, nth)) = item.split_once('#') {
        let fix = r#"use 1 to 5, as in "FRI#2", or "FRIL" for the last"#;
        let nth = number(nth, 1..=5)
            .ok_or_else(|| format!(r##"{} after "#" would never fire; {fix}"##, quote(nth)))?;
        let weekday = one_day(weekday)?;
        Days::by_shape(|month| 1 << (month.first(weekday) + 7 * (nth - 1)))
    } else if let Some(weekday) = item.strip_suffix('L') {
        let weekday = one_day(weekday)?;
        Days::by_shape(|month| 1 << (month.len - (month.len - month.first(weekday)) % 7))
    } else {
        let weekdays = DAY_OF_WEEK.item(item)?;
        Days::by_shape(|month| members(weekdays).map(|it| WEEKLY << month.first(it)).sum())
    })
}
