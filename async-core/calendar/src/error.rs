use std::fmt;

use crate::MAX_TEXT_LEN;

pub(crate) const TO_SWITCH_OFF: &str = r#"to switch a job off, write "-" as its schedule"#;
pub(crate) const NO_RANDOM: &str = "there are no random values; to spread runs out, use `jitter`";
pub(crate) const NO_EXPRESSIONS: &str =
    r#"there is no expression language; read a value from the configuration with "${table.key}""#;

/// Text that could not be parsed. It displays one line with the value, the cause and the fix.
#[derive(Clone, PartialEq, Eq)]
pub struct ParseError(Box<str>);

impl ParseError {
    #[doc(hidden)]
    pub fn new(message: String) -> Self {
        Self(message.into())
    }

    /// Runs `parse` unless `text` is too long, and says what `text` was meant to be if it fails.
    pub(crate) fn parsing<T>(
        what: &str,
        text: &str,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<T, Self> {
        let parsed = match text.len() {
            ..=MAX_TEXT_LEN => parse(text.trim_matches(is_blank))
                .map_err(|cause| spring_habit(text).unwrap_or(cause)),
            len => Err(format!(
                "it is {len} bytes long; shorten it to at most {MAX_TEXT_LEN}"
            )),
        };
        parsed.map_err(|cause| Self::new(format!("invalid {what} {}: {cause}", quote(text))))
    }
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

// The message alone, so that the error reads well when `main` returns it.
impl fmt::Debug for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for ParseError {}

/// The true cause, if `text` was refused for something that works in Spring.
fn spring_habit(text: &str) -> Option<String> {
    let text = text.replace(is_blank, "");
    let has = |part| text.contains(part);
    Some(if has(".MAX_VALUE") || has("::MAX") {
        format!("a constant cannot stand here; {TO_SWITCH_OFF}")
    } else if has("${random.") {
        NO_RANDOM.into()
    } else if has("#{") && text.to_lowercase().contains("random") {
        format!("{NO_EXPRESSIONS}, or spread runs out with `jitter`")
    } else {
        has("#{").then_some(NO_EXPRESSIONS)?.into()
    })
}

/// White space, and the invisible characters that come along with text copied from a page.
pub(crate) fn is_blank(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{200b}' | '\u{2060}' | '\u{feff}')
}

/// A user's text for a message: quoted, escaped so that it stays on one line, and cut if long.
pub(crate) fn quote(text: &str) -> String {
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// `"a", "b" or "c"`.
pub(crate) fn one_of<'a>(choices: impl IntoIterator<Item = &'a str>) -> String {
    let mut choices: Vec<_> = choices.into_iter().map(quote).collect();
    let last = choices.pop().unwrap_or_default();
    if choices.is_empty() {
        last
    } else {
        format!("{} or {last}", choices.join(", "))
    }
}
