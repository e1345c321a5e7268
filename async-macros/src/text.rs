//! Checks an option that may hold placeholders, as far as it is known now, and gives its text.

use async_calendar::{ParseError, Template};
use syn::{Error, Result};

use crate::options::Entry;
use crate::value;

pub(crate) fn name(entry: &Entry) -> Result<String> {
    checked(entry, |_, _| Ok(()))
}

/// `check` gets the text with its defaults filled in, and whether there were any. An empty default
/// stands for leaving the option out.
pub(crate) fn checked(
    entry: &Entry,
    check: impl FnOnce(&str, bool) -> std::result::Result<(), ParseError>,
) -> Result<String> {
    let literal = value::string(entry)?;
    let text = literal.value();
    if text.trim().is_empty() {
        return Err(entry.error(literal, &format!("`{}` is empty", entry.spec.name)));
    }
    let template = Template::parse(&text).map_err(|error| Error::new_spanned(&literal, error))?;
    let is_default = !template.is_literal();
    if let Some(known) = template.with_defaults().filter(|it| !it.trim().is_empty()) {
        let context = match is_default {
            true => "in the placeholder's default: ",
            false => "",
        };
        check(known.trim(), is_default)
            .map_err(|problem| Error::new_spanned(&literal, format!("{context}{problem}")))?;
    }
    Ok(text)
}
