//! Checks an option that may hold placeholders, as far as it is known now, and gives its text.

use std::str::FromStr;
use std::time::Duration;

use async_calendar::{DISABLED, ParseError, Template, display_duration, parse_duration};
use syn::{Error, Result};

use crate::options::Entry;
use crate::value;

/// What an option allows, beyond what its parser does.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sense {
    Any,
    /// `"-"` switches it off.
    Trigger,
    /// A trigger, and above zero.
    Period,
    /// Above zero.
    Limit,
}

pub(crate) fn parsed<T: FromStr<Err = ParseError>>(entry: &Entry, sense: Sense) -> Result<String> {
    checked(entry, sense, |text, _| {
        text.parse::<T>()
            .map(drop)
            .map_err(|error| error.to_string())
    })
}

pub(crate) fn name(entry: &Entry) -> Result<String> {
    checked(entry, Sense::Any, |text, _| match text {
        "" => Err(format!(
            "`{}` is empty; write it like `{}`",
            entry.spec.name, entry.spec.example
        )),
        _ => Ok(()),
    })
}

pub(crate) fn duration(entry: &Entry, sense: Sense) -> Result<String> {
    let above_zero = |duration: Duration| match sense {
        Sense::Period | Sense::Limit if duration.is_zero() => {
            let spec = entry.spec;
            Err(format!(
                "`{}` must be above zero; write it like `{}`",
                spec.name, spec.example
            ))
        }
        _ => Ok(()),
    };
    if value::string(entry).is_err() {
        let (duration, written) = (value::duration(entry)?, entry.value()?);
        above_zero(duration).map_err(|problem| Error::new_spanned(written, problem))?;
        return Ok(exact(duration));
    }
    checked(entry, sense, |text, is_default| {
        // A default stands for a value in the config, where a bare integer is milliseconds.
        let unit = if is_default && text.parse::<u64>().is_ok() {
            "ms"
        } else {
            ""
        };
        above_zero(parse_duration(&format!("{text}{unit}")).map_err(|error| error.to_string())?)
    })
}

/// Text that parses back to `duration`.
pub(crate) fn exact(duration: Duration) -> String {
    display_duration(duration).to_string()
}

/// `check` gets the text with its defaults filled in, and whether there were any.
fn checked(
    entry: &Entry,
    sense: Sense,
    check: impl FnOnce(&str, bool) -> std::result::Result<(), String>,
) -> Result<String> {
    let literal = value::string(entry)?;
    let text = literal.value();
    if text.contains("#{") {
        let problem = r#"there is no expression language; read a value from the configuration with "${table.key}""#;
        return Err(Error::new_spanned(literal, problem));
    }
    let template = Template::parse(&text).map_err(|error| Error::new_spanned(&literal, error))?;
    let is_default = !template.is_literal();
    let is_off = |known: &str| matches!(sense, Sense::Trigger | Sense::Period) && known == DISABLED;
    if let Some(known) = template
        .with_defaults()
        .filter(|known| !is_off(known.trim()))
    {
        let context = if is_default {
            "in the placeholder's default: "
        } else {
            ""
        };
        check(known.trim(), is_default)
            .map_err(|problem| Error::new_spanned(&literal, format!("{context}{problem}")))?;
    }
    Ok(text)
}
