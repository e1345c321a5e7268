//! What to tell someone whose expression does not have six fields.

use super::parse::{Fields, MACROS};
use crate::error::{one_of, quote};
use crate::{Zone, words};

const SIX: &str = "six are needed (second, minute, hour, day of month, month, day of week)";

pub(super) fn for_wrong_count(fields: &[&str]) -> String {
    let macros = || MACROS.iter().map(|&(name, _)| name);
    let count = match fields {
        [] => return r#"it is empty; write six fields, as in "0 0 9 * * MON-FRI""#.into(),
        [first, ..] if first.eq_ignore_ascii_case("@every") => {
            return "for an interval, use `fixed_rate` or `fixed_delay` instead of `cron`".into();
        }
        [first, ..] if first.eq_ignore_ascii_case("@reboot") => {
            return "to run once at start-up, use `initial_delay` instead of `cron`".into();
        }
        [word] if word.eq_ignore_ascii_case("@minutely") => {
            return r#"there is no such macro; write "0 * * * * *""#.into();
        }
        [first, ..] if first.starts_with('@') => {
            return format!(
                "a macro stands alone, and is {}{}",
                one_of(macros()),
                words::hint(first, macros())
            );
        }
        [word] => match words::closest(word, macros()) {
            Some(name) => {
                return format!("a macro starts with \"@\"; did you mean {}?", quote(name));
            }
            None => "1 field".into(),
        },
        _ => format!("{} fields", fields.len()),
    };
    // The likeliest reading that parses; failing that, the likeliest.
    let repairs = repairs(fields);
    let sound = repairs
        .iter()
        .find(|repair| matches!(Fields::parse(&repair.text), Some(Ok(_))));
    match sound.or(repairs.iter().find(|repair| repair.usual)) {
        Some(Repair {
            how, text, note, ..
        }) => format!("it has {count}, but {SIX}; {how}: {text:?}{note}"),
        None => format!(r#"it has {count}, but {SIX}, as in "0 0 9 * * MON-FRI""#),
    }
}

/// One guess at the expression that was meant.
struct Repair {
    how: &'static str,
    text: String,
    /// A way in which the dialect it came from differs.
    note: &'static str,
    /// Worth showing even if a field has some other fault.
    usual: bool,
}

fn repairs(fields: &[&str]) -> Vec<Repair> {
    let text = fields.join(" ");
    let guess = |how, text| Repair {
        how,
        text,
        note: "",
        usual: false,
    };
    let usual = |how, text, note| Repair {
        how,
        text,
        note,
        usual: true,
    };
    let mut repairs = vec![
        guess(
            "remove the space inside the list",
            text.replace(", ", ",").replace(" ,", ","),
        ),
        guess(
            "add the missing space",
            text.replace("*?", "* ?")
                .replace("?*", "? *")
                .replace("**", "* *"),
        ),
    ];
    const ZONE: &str = "move the zone to the `zone` option";
    match *fields {
        [_, _, day, _, weekday] => {
            let both = [day, weekday]
                .iter()
                .all(|field| !field.starts_with(['*', '?']));
            let note = if both {
                " (unlike in a crontab, both day fields must match)"
            } else {
                ""
            };
            repairs.push(usual("put the second first", format!("0 {text}"), note));
            repairs.push(guess("add the day of week", format!("{text} *")));
        }
        [first, _, _, _, _, _, _] if first.contains("TZ=") => {
            repairs.push(usual(ZONE, fields[1..].join(" "), ""))
        }
        [_, _, _, _, _, _, last] if last.parse::<Zone>().is_ok() => {
            repairs.push(usual(ZONE, fields[..6].join(" "), ""));
        }
        [_, _, _, _, _, weekday, _] => {
            let numbered = weekday
                .split(',')
                .any(|item| item.starts_with(|c: char| c.is_ascii_digit()));
            let note = if numbered {
                " (day of week 1 is Monday here, but Sunday in Quartz)"
            } else {
                ""
            };
            repairs.push(usual("drop the year", fields[..6].join(" "), note));
        }
        _ => {}
    }
    repairs
}
