//! What is suggested for a five-field expression, against a model of a crontab.

use async_calendar::Cron;
use chrono::{Datelike, NaiveDate, NaiveTime, TimeDelta};
use fastrand::Rng;

const WEEKDAYS: [&str; 7] = ["sun", "MON", "Tue", "wed", "THU", "Fri", "sat"];

/// The six-field form in the error, if there is one.
fn suggestion(text: &str) -> Option<Cron> {
    let error = text.parse::<Cron>().unwrap_err().to_string();
    let mut quoted = error.split('"').skip(1).step_by(2);
    let form = quoted.find(|part| part.split(' ').count() == 6)?;
    Some(form.parse().unwrap_or_else(|_| panic!("{error}")))
}

/// A field's text and its values. `last` may be written, but `*` ends at `max`.
fn field(rng: &mut Rng, [min, max, last]: [u32; 3], names: &[&str]) -> (String, Vec<u32>) {
    let (mut items, mut values) = (Vec::new(), Vec::new());
    for _ in 0..rng.u8(1..=2) {
        let (first, step) = (rng.u32(min..=max), rng.usize(1..=5));
        let end = rng.u32(first..=last);
        let [from, to] = [first, end].map(|value| match names.get(value as usize) {
            Some(name) if rng.bool() => name.to_string(),
            _ => value.to_string(),
        });
        let (item, range, step) = match rng.u8(..9) {
            ..3 => return ("*".into(), (min..=max).collect()),
            3 => (format!("*/{step}"), min..=max, step),
            4 => (format!("{from}-{to}"), first..=end, 1),
            5 => (format!("{from}-{to}/{step}"), first..=end, step),
            6 => (format!("{from}/{step}"), first..=max, step),
            7 => (format!("{min}-{last}"), min..=last, 1),
            _ => (to, end..=end, 1),
        };
        items.push(item);
        values.extend(range.step_by(step));
    }
    values.sort_unstable();
    values.dedup();
    (items.join(","), values)
}

#[test]
fn a_suggestion_fires_when_the_crontab_would() {
    let mut suggested = 0;
    for seed in 0..600 {
        let rng = &mut Rng::with_seed(seed);
        let [minute, hour, day, month] =
            [[0, 59, 59], [0, 23, 23], [1, 31, 31], [1, 12, 12]].map(|ends| field(rng, ends, &[]));
        let weekday = field(rng, [0, 6, 7], &WEEKDAYS);
        let text = [&minute, &hour, &day, &month, &weekday].map(|(text, _)| text.as_str());
        let text = text.join(" ");
        let is_plain = day.0 == "*" || weekday.0 == "*";
        let Some(cron) = suggestion(&text) else {
            assert!(!is_plain || day.1[0] > 29, "nothing for {text}");
            continue;
        };
        suggested += 1;
        let new_year = NaiveDate::from_ymd_opt(2028, 1, 1).unwrap();
        let mut is_first = true;
        for date in new_year.iter_days().take(366) {
            let number = date.weekday().num_days_from_sunday();
            let by_day = day.1.contains(&date.day());
            let by_weekday = weekday.1.iter().any(|value| value % 7 == number);
            let midnight = date.and_time(NaiveTime::MIN).and_utc();
            let start = midnight - TimeDelta::seconds(1);
            let fires = std::iter::successors(cron.next_after(&start), |at| cron.next_after(at));
            let mut fires = fires.take_while(|at| at.date_naive() == date).peekable();
            // Vixie's cron takes any field that starts with `*` for `*`, and others do not.
            for needs_both in [
                is_plain,
                day.0.starts_with('*') || weekday.0.starts_with('*'),
            ] {
                let is_due = (by_day && by_weekday) || (!needs_both && (by_day || by_weekday));
                let is_due = is_due && month.1.contains(&date.month());
                assert_eq!(fires.peek().is_some(), is_due, "{text} as {cron}, {date}");
            }
            if fires.peek().is_some() && std::mem::take(&mut is_first) {
                let minutes = |hour| minute.1.iter().map(move |minute| hour * 60 + minute);
                let times = hour.1.iter().flat_map(minutes);
                let times = times.map(|minutes| midnight + TimeDelta::minutes(minutes.into()));
                assert!(fires.eq(times), "{text} as {cron}");
            }
        }
    }
    assert!(suggested > 300, "{suggested}");
}

#[test]
fn a_form_is_suggested_only_if_it_is_the_same() {
    for (text, expected) in [
        ("0 9 * * SAT-SUN", Some("0 0 9 * * SAT-SUN")),
        ("0 9 * * */2", Some("0 0 9 * * 0-6/2")),
        ("0 9 1-31 * MON", Some("0 0 9 * * *")),
        ("0 9 1 * MON", None),
        ("0 9 */2 * MON", None),
        ("15 77 * * *", None),
        ("0 0 30 2 *", None),
        ("0 0 9 ? * 2-6 *", None),
        ("0 0 0 1 1 ? 2099", None),
    ] {
        let form = suggestion(text).map(|cron| cron.to_string());
        assert_eq!(form.as_deref(), expected, "{text}");
    }
}
