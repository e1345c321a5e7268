//! What to tell someone whose expression does not have six fields. A form that is suggested parses,
//! and fires when the original would have.

use super::field::{DAY_OF_MONTH, DAY_OF_WEEK, Field};
use super::wall::{Fields, MACROS};
use crate::error::{TO_SWITCH_OFF, one_of};
use crate::{Zone, words};

const SIX: &str = "six are needed (second, minute, hour, day of month, month, day of week)";

pub(super) fn for_wrong_count(fields: &[&str]) -> String {
    let macros = || MACROS.iter().map(|&(name, _)| name);
    let Some(first) = fields.first() else {
        return r#"it is empty; write six fields, as in "0 0 9 * * MON-FRI""#.into();
    };
    match first.to_ascii_lowercase().as_str() {
        "@every" => "for an interval, use `fixed_rate` or `fixed_delay` instead of `cron`".into(),
        "@reboot" => "to run once at start-up, use `initial_delay` instead of `cron`".into(),
        "@minutely" => r#"there is no such macro; write "0 * * * * *""#.into(),
        _ if fields.len() == 1 || first.starts_with('@') => {
            let (choices, hint) = (one_of(macros()), words::hint(first, macros()));
            format!("write six fields, or else just one of {choices}{hint}")
        }
        _ => {
            let repair = repair(fields).map(|fix| format!("; {fix}"));
            let (count, repair) = (fields.len(), repair.unwrap_or_default());
            format!("it has {count} fields, but {SIX}{repair}")
        }
    }
}

/// `how` to get `text`, if that is a sound expression.
fn suggest(how: &str, text: &str) -> Option<String> {
    Fields::parse(text)?.ok()?;
    Some(format!("{how}: {text:?}"))
}

fn repair(fields: &[&str]) -> Option<String> {
    const ZONE: &str = "move the zone to the `zone` option";
    let listed = fields.join(" ").replace(", ", ",").replace(" ,", ",");
    let spaced = listed.replace("*?", "* ?").replace("?*", "? *");
    suggest("correct the spaces", &spaced).or_else(|| match *fields {
        [minute, hour, day, month, weekday] => from_unix([minute, hour, day, month, weekday]),
        [zone, ref six @ ..] if zone.contains("TZ=") => suggest(ZONE, &six.join(" ")),
        [ref six @ .., zone] if zone.parse::<Zone>().is_ok() => suggest(ZONE, &six.join(" ")),
        [_, _, _, _, _, weekday, "*"] if !has_weekday_number(weekday) => {
            suggest("drop the year", &fields[..6].join(" "))
        }
        [_, _, _, _, _, _, _] => Some(format!(
            "there is no year field, and day of week 1 is Monday here, but Sunday in Quartz; \
             {TO_SWITCH_OFF}"
        )),
        _ => None,
    })
}

fn has_weekday_number(field: &str) -> bool {
    let days = field.split(',').filter_map(|item| item.split('#').next());
    days.flat_map(str::chars).any(|c| c.is_ascii_digit())
}

/// A crontab fires when either day field matches, unless one of them is `*`.
fn from_unix([minute, hour, day, month, weekday]: [&str; 5]) -> Option<String> {
    let items = Vec::from_iter(weekday.split(',').map(from_unix_weekday));
    let counted = items.join(",");
    let is_any = |text| matches!(text, "*" | "?");
    let is_full = |field: Field, text: &str| field.parse(&text.to_uppercase()) == Ok(field.all());
    // Unix crons disagree on whether `*/2` counts as `*`.
    let is_disputed = day.starts_with('*') || weekday.starts_with('*');
    let days = if is_any(day) || is_any(weekday) {
        format!("{day} {month} {counted}")
    } else if !is_disputed && (is_full(DAY_OF_MONTH, day) || is_full(DAY_OF_WEEK, &counted)) {
        format!("* {month} *")
    } else {
        let fix = "a crontab fires when either day field matches, but here both day fields must \
                   match; put the second first, and give each day field a schedule of its own";
        return Some(fix.into());
    };
    let text = format!("0 {minute} {hour} {days}");
    Some(match Fields::parse(&text)? {
        Ok(_) => format!("put the second first: {text:?}"),
        Err(cause) => format!("read as a crontab's, {cause}"),
    })
}

/// A crontab's week runs from Sunday = 0 to 6, and ours from Monday = 1 to 7, so steps differ.
fn from_unix_weekday(item: &str) -> String {
    let upper = item.to_ascii_uppercase();
    let numbered = upper.replace("SUNDAY", "0").replace("SUN", "0");
    let unix = match numbered.split_once('/') {
        Some(("*", step)) => format!("0-6/{step}"),
        Some((first, step)) if !first.contains('-') => format!("{first}-6/{step}"),
        _ => numbered,
    };
    match DAY_OF_WEEK.parse(&unix) {
        Ok(days) if DAY_OF_WEEK.parse(&upper) != Ok(days) => unix,
        _ => item.to_owned(),
    }
}
