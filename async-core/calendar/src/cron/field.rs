//! What every field has in common: values, names, lists, ranges and steps.

use crate::error::quote;
use crate::words;

/// A set of a field's values: bit `n` stands for the value `n`.
pub(super) type Values = u64;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Field {
    Second,
    Minute,
    Hour,
    DayOfMonth,
    Month,
    DayOfWeek,
}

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
    fn label(self) -> &'static str {
        match self {
            Self::Second => "seconds",
            Self::Minute => "minute",
            Self::Hour => "hour",
            Self::DayOfMonth => "day-of-month",
            Self::Month => "month",
            Self::DayOfWeek => "day-of-week",
        }
    }

    /// The first and last value of `*`.
    fn bounds(self) -> (u32, u32) {
        match self {
            Self::Second | Self::Minute => (0, 59),
            Self::Hour => (0, 23),
            Self::DayOfMonth => (1, 31),
            Self::Month => (1, 12),
            Self::DayOfWeek => (1, 7),
        }
    }

    /// The names of the values from 1 up.
    fn names(self) -> &'static [&'static str] {
        match self {
            Self::Month => &MONTHS,
            Self::DayOfWeek => &WEEKDAYS,
            _ => &[],
        }
    }

    pub(super) fn all(self) -> Values {
        let (first, last) = self.bounds();
        (2 << last) - (1 << first)
    }

    /// Reads a field that has no `L`, `W` or `#`.
    pub(super) fn parse(self, text: &str) -> Result<Values, String> {
        self.parse_with(text, |_| Ok(false))
    }

    /// Reads a list in upper case. `special` sees each item first, and says whether it took it.
    pub(super) fn parse_with(
        self,
        text: &str,
        mut special: impl FnMut(&str) -> Result<bool, String>,
    ) -> Result<Values, String> {
        let mut values = 0;
        for item in text.split(',') {
            let read = match special(item) {
                Ok(true) => Ok(0),
                Ok(false) => self.item(item),
                Err(cause) => Err(cause),
            };
            values |= read.map_err(|cause| self.blame(text, &cause))?;
        }
        Ok(values)
    }

    /// Says which field `cause` is about, and shows its text unless `cause` opens with that.
    fn blame(self, text: &str, cause: &str) -> String {
        let (label, text) = (self.label(), quote(text));
        if cause.starts_with(&text) {
            format!("in the {label} field, {cause}")
        } else {
            format!("in the {label} field {text}, {cause}")
        }
    }

    fn item(self, item: &str) -> Result<Values, String> {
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
            _ if span == "*" => self.bounds(),
            _ => {
                let first = self.value(span)?;
                (
                    first,
                    if step.is_some() {
                        self.bounds().1
                    } else {
                        first
                    },
                )
            }
        };
        let values = (first..=last)
            .step_by(step.unwrap_or(1))
            .fold(0, |set, value| set | 1 << value);
        // Sunday is kept as 7 alone.
        Ok(if self == Self::DayOfWeek {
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
            (7, last @ ..7) if self == Self::DayOfWeek => (0, last),
            range => range,
        };
        if first <= last {
            return Ok((first, last));
        }
        let (min, max) = self.bounds();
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
        let (min, max) = self.bounds();
        let min = if self == Self::DayOfWeek { 0 } else { min };
        let names = self.names();
        let named = || {
            (1..)
                .zip(names)
                .find(|&(_, &name)| text == name || text == &name[..3])
        };
        let value = number(text).or_else(|| named().map(|(value, _)| value));
        value
            .filter(|value| (min..=max).contains(value))
            .ok_or_else(|| {
                let more = match self {
                    Self::DayOfMonth => r#", or a form such as "L", "L-3", "LW" or "15W""#,
                    Self::Month => " or JAN to DEC",
                    Self::DayOfWeek => " (0 and 7 are Sunday) or MON to SUN",
                    _ => "",
                };
                let hint = words::hint(text, names.iter().flat_map(|&name| [&name[..3], name]));
                format!(
                    "{} is not allowed; use {min} to {max}{more}{hint}",
                    quote(text)
                )
            })
    }
}

fn parse_step(text: &str) -> Result<usize, String> {
    match number(text) {
        Some(step @ 1..) => Ok(step as usize),
        _ => Err(format!(
            r#"{} is not a step; use one whole number from 1 up, as in "*/5""#,
            quote(text)
        )),
    }
}

/// Reads digits alone; `str::parse` would take a sign too.
pub(super) fn number(text: &str) -> Option<u32> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}

/// The values in a set, from the least.
pub(super) fn members(mut values: Values) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let least = values.trailing_zeros();
        values &= values.checked_sub(1)?;
        Some(least)
    })
}
