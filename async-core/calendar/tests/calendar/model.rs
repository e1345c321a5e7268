//! Random expressions, each with its meaning worked out apart from the parser.

use chrono::{Datelike, Days, NaiveDate, NaiveDateTime, Timelike};
use fastrand::Rng;

const MONTHS: &str =
    "January February March April May June July August September October November December";
const WEEKDAYS: &str = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday";

/// A list item with `L`, `W` or `#`. Weekdays count from Sunday = 0.
enum Special {
    BeforeLast(u32),
    LastWeekday,
    NearestWeekday(u32),
    Last(u32),
    Nth(u32, u32),
}

impl Special {
    fn matches(&self, date: NaiveDate) -> bool {
        let len = u32::from(date.num_days_in_month());
        let weekday = date.weekday().num_days_from_sunday();
        let workdays = (1..=len)
            .filter(|&day| date.with_day(day).unwrap().weekday().number_from_monday() <= 5);
        match *self {
            Self::BeforeLast(days) => date.day() + days == len,
            Self::LastWeekday => workdays.max() == Some(date.day()),
            Self::NearestWeekday(day) => {
                day <= len && workdays.min_by_key(|near| near.abs_diff(day)) == Some(date.day())
            }
            Self::Last(wanted) => {
                weekday == wanted && (date + Days::new(7)).month() != date.month()
            }
            Self::Nth(wanted, nth) => weekday == wanted && date.day().div_ceil(7) == nth,
        }
    }
}

#[derive(Default)]
struct Field {
    items: Vec<String>,
    values: Vec<u32>,
    specials: Vec<Special>,
}

impl Field {
    /// `*` in `any` cases out of ten, else a short list.
    fn random(rng: &mut Rng, any: u8, min: u32, max: u32, names: &str) -> Self {
        let mut field = Self::default();
        if rng.u8(..10) < any {
            field.push("*".into(), min..=max);
            return field;
        }
        let lowest = if names == WEEKDAYS { 0 } else { min };
        for _ in 0..rng.u8(1..=2) {
            let first = rng.u32(lowest..=max);
            let (last, step) = (rng.u32(first..=max), rng.usize(1..=max as usize / 2));
            let (from, to) = (spell(rng, first, names), spell(rng, last, names));
            match rng.u8(..7) {
                0 => field.push(format!("{from}-{to}"), first..=last),
                1 => field.push(format!("{from}-{to}/{step}"), (first..=last).step_by(step)),
                2 => field.push(format!("{from}/{step}"), (first..=max).step_by(step)),
                3 => field.push(format!("*/{step}"), (min..=max).step_by(step)),
                _ => field.push(from, [first]),
            }
        }
        field
    }

    fn push(&mut self, item: String, values: impl IntoIterator<Item = u32>) {
        self.items.push(item);
        self.values.extend(values);
    }

    /// Adds the item to the list, or makes it the whole field.
    fn mix_in(&mut self, rng: &mut Rng, (item, special): (String, Special)) {
        if self.items == ["*"] || rng.bool() {
            *self = Self::default();
        }
        self.items.push(item);
        self.specials.push(special);
    }

    fn has_date(&self, value: u32, date: NaiveDate) -> bool {
        self.values.contains(&value) || self.specials.iter().any(|special| special.matches(date))
    }
}

fn spell(rng: &mut Rng, value: u32, names: &str) -> String {
    let name = value
        .checked_sub(1)
        .and_then(|index| names.split_whitespace().nth(index as usize));
    match (name, rng.u8(..4)) {
        (Some(name), 0) => name.into(),
        (Some(name), 1) => name[..3].to_uppercase(),
        _ => value.to_string(),
    }
}

pub(crate) struct Model([Field; 6]);

impl Model {
    /// An expression that uses the whole dialect. It may never fire.
    pub(crate) fn random(rng: &mut Rng) -> Self {
        let mut fields = Self::daily(rng, 1).0;
        fields[3] = Field::random(rng, 4, 1, 31, "");
        fields[4] = Field::random(rng, 4, 1, 12, MONTHS);
        fields[5] = Field::random(rng, 4, 1, 7, WEEKDAYS);
        while rng.u8(..3) == 0 {
            let day = if rng.bool() {
                rng.u32(1..=31)
            } else {
                rng.choice([1, 28, 29, 30, 31]).unwrap()
            };
            let item = match rng.u8(..4) {
                0 if day == 1 => ("L".into(), Special::BeforeLast(0)),
                0 => (format!("L-{}", day - 1), Special::BeforeLast(day - 1)),
                1 => ("LW".into(), Special::LastWeekday),
                _ => (format!("{day}W"), Special::NearestWeekday(day)),
            };
            fields[3].mix_in(rng, item);
        }
        while rng.u8(..4) == 0 {
            let weekday = rng.u32(0..=7);
            let name = spell(rng, weekday, WEEKDAYS);
            let item = match rng.u32(0..=5) {
                0 => (format!("{name}L"), Special::Last(weekday % 7)),
                nth => (format!("{name}#{nth}"), Special::Nth(weekday % 7, nth)),
            };
            fields[5].mix_in(rng, item);
        }
        Self(fields)
    }

    /// An expression that fires every day, and in or next to `hour`.
    pub(crate) fn daily(rng: &mut Rng, hour: u32) -> Self {
        let mut hours = Field::random(rng, 2, 0, 23, "");
        let hour = (hour + rng.choice([0, 0, 0, 1, 23]).unwrap()) % 24;
        if rng.u8(..3) == 0 {
            hours = Field::default();
        }
        hours.push(hour.to_string(), [hour]);
        let mut on_the_mark = |max| {
            let mut field = Field::random(rng, 1, 0, max, "");
            if rng.u8(..3) == 0 {
                let value = rng.choice([0, 0, 30, max]).unwrap();
                field = Field::default();
                field.push(value.to_string(), [value]);
            }
            field
        };
        let (seconds, minutes) = (on_the_mark(59), on_the_mark(59));
        let mut any = |max| Field::random(rng, 10, 1, max, "");
        Self([seconds, minutes, hours, any(31), any(12), any(7)])
    }

    pub(crate) fn text(&self) -> String {
        self.0
            .each_ref()
            .map(|field| field.items.join(","))
            .join(" ")
    }

    pub(crate) fn has_date(&self, date: NaiveDate) -> bool {
        let [.., days, months, weekdays] = &self.0;
        let weekday = date.weekday();
        months.values.contains(&date.month())
            && (weekdays.has_date(weekday.number_from_monday(), date)
                || weekdays.values.contains(&weekday.num_days_from_sunday()))
            && days.has_date(date.day(), date)
    }

    pub(crate) fn has_minute(&self, wall: NaiveDateTime) -> bool {
        self.0[2].values.contains(&wall.hour())
            && self.0[1].values.contains(&wall.minute())
            && self.has_date(wall.date())
    }

    pub(crate) fn seconds(&self) -> Vec<i64> {
        (0..60)
            .filter(|second| self.0[0].values.contains(second))
            .map(i64::from)
            .collect()
    }

    pub(crate) fn has_all_hours(&self) -> bool {
        (0..24).all(|hour| self.0[2].values.contains(&hour))
    }

    pub(crate) fn has_minute_wildcard(&self) -> bool {
        self.0[1].items.iter().any(|item| item.contains(['*', '/']))
    }
}
