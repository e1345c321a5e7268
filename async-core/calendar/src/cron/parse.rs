//! From an expression's text to the values of its six fields.

use super::changes::ChangeRule;
use super::days::{DaysOfMonth, DaysOfWeek, MonthShape};
use super::field::{Field, Values, members};
use super::wall::WallSchedule;
use super::{Parsed, advice};
use crate::error::{is_blank, quote};

pub(super) const MACROS: [(&str, &str); 7] = [
    ("@yearly", "0 0 0 1 1 *"),
    ("@annually", "0 0 0 1 1 *"),
    ("@monthly", "0 0 0 1 * *"),
    ("@weekly", "0 0 0 * * 0"),
    ("@daily", "0 0 0 * * *"),
    ("@midnight", "0 0 0 * * *"),
    ("@hourly", "0 0 * * * *"),
];

pub(super) fn expression(text: &str) -> Result<Parsed, String> {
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
    Ok(Parsed {
        text: text.into(),
        wall: WallSchedule::new(&fields)?,
        rule: fields.rule,
    })
}

pub(super) struct Fields {
    pub(super) seconds: Values,
    pub(super) minutes: Values,
    pub(super) hours: Values,
    pub(super) days: Days,
    rule: ChangeRule,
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
            return Err(
                if days
                    .shapes()
                    .all(|shape| days.of_month.in_month(shape) == 0)
                {
                    format!(
                        "it never fires, as month {month} has no day-of-month {day}; \
                     choose another day, or \"L\" for the last"
                    )
                } else {
                    format!(
                        "it never fires, as day-of-month {day} is never day-of-week {weekday} in month \
                     {month}; both must match, so change one or make it \"*\""
                    )
                },
            );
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
