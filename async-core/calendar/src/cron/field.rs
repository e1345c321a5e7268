//! What every field has in common: values, names, lists, ranges and steps.

use std::ops::RangeInclusive;

use crate::error::quote;
use crate::words;

/// A set of a field's values: bit `n` stands for the value `n`.
pub(super) type Values = u64;

#[derive(Clone, Copy)]
pub(super) struct Field {
    label: &'static str,
    /// The first and last value of `*`.
    bounds: (u32, u32),
    /// The names of the values from 1 up.
    names: &'static [&'static str],
    /// What else it takes, for a message.
    more: &'static str,
}

pub(super) const SECOND: Field = Field::numeric("seconds", 0, 59);
pub(super) const MINUTE: Field = Field::numeric("minute", 0, 59);
pub(super) const HOUR: Field = Field::numeric("hour", 0, 23);
pub(super) const DAY_OF_MONTH: Field = Field {
    more: r#", or a form such as "L", "L-3", "LW" or "15W""#,
    ..Field::numeric("day-of-month", 1, 31)
};
pub(super) const MONTH: Field = Field {
    names: &MONTHS,
    more: " or JAN to DEC",
    ..Field::numeric("month", 1, 12)
};
pub(super) const DAY_OF_WEEK: Field = Field {
    names: &WEEKDAYS,
    more: " (0 and 7 are Sunday) or MON to SUN",
    ..Field::numeric("day-of-week", 1, 7)
};

const MONTHS: [&str; 12] = [
    "JANUARY",
    "FEBRUARY",
    "MARCH",
    "APRIL",
    "MAY",
    "JUNE",
    "JULY",
    "AUGUST",
    "SEPTEMBER",
    "OCTOBER",
    "NOVEMBER",
    "DECEMBER",
];
const WEEKDAYS: [&str; 7] = [
    "MONDAY",
    "TUESDAY",
    "WEDNESDAY",
    "THURSDAY",
    "FRIDAY",
    "SATURDAY",
    "SUNDAY",
];

/// What word processors make of a hyphen.
const DASHES: [char; 3] = ['–', '—', '−'];

impl Field {
    const fn numeric(label: &'static str, first: u32, last: u32) -> Self {
        Self {
            label,
            bounds: (first, last),
            names: &[],
            more: "",
        }
    }

    /// Whether 0 is Sunday too.
    fn is_weekly(self) -> bool {
        self.names == WEEKDAYS
    }

    pub(super) fn all(self) -> Values {
        let (first, last) = self.bounds;
        (2 << last) - (1 << first)
    }

    /// Reads a list in upper case that has no `L`, `W` or `#`.
    pub(super) fn parse(self, text: &str) -> Result<Values, String> {
        (text.split(','))
            .try_fold(0, |values, item| Ok(values | self.item(item)?))
            .map_err(|cause: String| self.blame(text, &cause))
    }

    /// Says which field `cause` is about, and shows its text unless `cause` opens with that.
    pub(super) fn blame(self, text: &str, cause: &str) -> String {
        let (label, text) = (self.label, quote(text));
        if cause.starts_with(&text) {
            format!("in the {label} field, {cause}")
        } else {
            format!("in the {label} field {text}, {cause}")
        }
    }

    pub(super) fn item(self, item: &str) -> Result<Values, String> {
        if item.is_empty() {
            return Err("a list item is empty; remove the extra comma".into());
        }
        if item.contains('?') {
            return Err(
                r#""?" can only be a whole day-of-month or day-of-week field; use "*""#.into(),
            );
        }
        if item.contains(DASHES) {
            let plain = quote(&item.replace(DASHES, "-"));
            return Err(format!(
                "a dash is not a range; write {plain}, with a plain hyphen"
            ));
        }
        if item.contains("TZ=") {
            return Err(format!(
                "a zone has no place; move {} to the `zone` option",
                quote(item)
            ));
        }
        let (span, step) = match item.split_once('/') {
            Some(("", _)) => {
                return Err(format!(
                    "the step has no start; write {}",
                    quote(&format!("*{item}"))
                ));
            }
            Some((span, step)) => (span, Some(parse_step(step)?)),
            None => (item, None),
        };
        let (first, last) = match span.split_once('-') {
            Some((first, last)) if !first.is_empty() => self.range(first, last, step)?,
            _ if span == "*" => self.bounds,
            _ if step.is_some() => (self.value(span)?, self.bounds.1),
            _ => self.value(span).map(|only| (only, only))?,
        };
        let values = (first..=last)
            .step_by(step.unwrap_or(1))
            .fold(0, |set, value| set | 1 << value);
        // Sunday is kept as 7 alone.
        Ok(if self.is_weekly() {
            (values | values << 7) & self.all()
        } else {
            values
        })
    }

    fn range(self, from: &str, to: &str, step: Option<usize>) -> Result<(u32, u32), String> {
        if to.is_empty() || to.contains('-') {
            return Err(r#"a range has one start and one end, as in "1-5""#.into());
        }
        let (first, last) = match (self.value(from)?, self.value(to)?) {
            // Sunday opens the week when it starts a range, but `SUN-SUN` is only Sunday.
            (7, last @ ..7) if self.is_weekly() => (0, last),
            range => range,
        };
        if first <= last {
            return Ok((first, last));
        }
        let (min, max) = self.bounds;
        let halves = [first..=max, min..=last]
            .into_iter()
            .filter(|half| !half.is_empty());
        let items: Vec<_> = match step {
            Some(step) => halves
                .flatten()
                .step_by(step)
                .map(|value| value.to_string())
                .collect(),
            None => halves
                .map(|half| match half.into_inner() {
                    (first, last) if first == last => first.to_string(),
                    (first, last) => format!("{first}-{last}"),
                })
                .collect(),
        };
        Err(format!(
            r#"the range "{from}-{to}" runs backwards; to wrap around, write "{}""#,
            items.join(",")
        ))
    }

    /// Reads one number or name.
    pub(super) fn value(self, text: &str) -> Result<u32, String> {
        let (min, max) = self.bounds;
        let min = if self.is_weekly() { 0 } else { min };
        let names = || self.names.iter().flat_map(|&name| [&name[..3], name]);
        let named = || Some(names().position(|name| name == text)? as u32 / 2 + 1);
        number(text, min..=max).or_else(named).ok_or_else(|| {
            let (hint, text, more) = (words::hint(text, names()), quote(text), self.more);
            format!("{text} is not allowed; use {min} to {max}{more}{hint}")
        })
    }
}

fn parse_step(text: &str) -> Result<usize, String> {
    let fix = r#"use one whole number from 1 up, as in "*/5""#;
    let step = number(text, 1..=u32::MAX).map(|step| step as usize);
    step.ok_or_else(|| format!("{} is not a step; {fix}", quote(text)))
}

/// Reads digits alone; `str::parse` would take a sign too.
pub(super) fn number(text: &str, range: RangeInclusive<u32>) -> Option<u32> {
    (text.parse().ok()).filter(|number| range.contains(number) && !text.starts_with('+'))
}

/// The values in a set, from the least.
pub(super) fn members(mut values: Values) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let least = values.trailing_zeros();
        values &= values.checked_sub(1)?;
        Some(least)
    })
}
