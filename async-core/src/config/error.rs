//! The error of [`Config::get`](super::Config::get).

use std::error::Error;
use std::fmt;

use async_calendar::words;
use serde::de::{self, Expected, Unexpected};

use super::problem::Place;
use super::tree::{Kind, Node, Value};

/// A key is missing, or its value does not fit the type asked for.
///
/// It names the key and where it was set, and never shows the value. `Debug` prints the same text
/// as `Display`.
#[derive(Clone)]
pub struct ConfigError {
    message: String,
    key: String,
    place: Option<Place>,
    missing: bool,
    /// Whether a type's own `Deserialize` wrote the message, which may then quote the value.
    foreign: bool,
}

impl ConfigError {
    /// The dotted path of the key.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// Whether no layer sets the key that was asked for.
    pub fn is_missing(&self) -> bool {
        self.missing
    }

    pub(super) fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            key: String::new(),
            place: None,
            missing: false,
            foreign: false,
        }
    }

    /// The error for a `path` that `root` lacks.
    pub(super) fn missing(root: &Node, path: &str) -> Self {
        let (parent, last) = path.rsplit_once('.').unwrap_or(("", path));
        let siblings = root.find(parent).into_iter().flat_map(Node::entries);
        let message = match words::closest(last, siblings.map(|(key, _)| key)) {
            Some(near) => format!("it is not set; did you mean `{near}`?"),
            None => format!(
                "it is not set in a config file, nor as APP__{}",
                path.replace('.', "__").replace('-', "_").to_uppercase()
            ),
        };
        Self {
            key: path.to_owned(),
            missing: true,
            ..Self::new(message)
        }
    }

    /// Ties the error to the innermost value that it concerns.
    pub(super) fn at(mut self, key: String, node: &Node) -> Self {
        if self.foreign {
            mask(&mut self.message, node);
        }
        let place = (!key.is_empty()).then(|| node.place.clone());
        Self { key, place, ..self }
    }
}

/// Blanks each of the node's values where the message quotes it.
fn mask(message: &mut String, node: &Node) {
    match &node.value {
        Value::Scalar(kind, text) => {
            // A variable may have been read as an array or a table.
            let is_joint = |c| *kind == Kind::Untyped && ",=[]{}\"'".contains(c);
            for text in [text.as_str()].into_iter().chain(text.split(is_joint)) {
                let escaped = format!("{text:?}");
                for form in [&escaped[1..escaped.len() - 1], text, text.trim()] {
                    mask_word(message, form);
                }
            }
        }
        Value::Array(items) => items.iter().for_each(|item| mask(message, item)),
        Value::Table(table) => table.iter().for_each(|(_, item)| mask(message, item)),
    }
}

fn mask_word(message: &mut String, word: &str) {
    let found: Vec<_> = message
        .rmatch_indices(word)
        .map(|(at, _)| at..at + word.len())
        .collect();
    for range in found.into_iter().filter(|range| !range.is_empty()) {
        // The value "a" is not in every word that has that letter.
        let inside = message[..range.start].ends_with(char::is_alphanumeric)
            || message[range.end..].starts_with(char::is_alphanumeric);
        if !inside {
            message.replace_range(range, "***");
        }
    }
}

impl de::Error for ConfigError {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self {
            foreign: true,
            ..Self::new(message.to_string())
        }
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        let found = match found {
            Unexpected::Bool(_) => "a boolean",
            Unexpected::Unsigned(_) | Unexpected::Signed(_) | Unexpected::Float(_) => "a number",
            Unexpected::Char(_) | Unexpected::Str(_) => "a string",
            Unexpected::Seq => "an array",
            Unexpected::Map => "a table",
            _ => "another type",
        };
        Self::new(format!("expected {expected}, found {found}"))
    }

    fn invalid_value(_: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::new(format!(
            "the value is not valid, or out of range: expected {expected}"
        ))
    }

    fn unknown_variant(_: &str, expected: &'static [&'static str]) -> Self {
        Self::new(format!("expected one of {}", expected.join(", ")))
    }

    fn unknown_field(field: &str, expected: &'static [&'static str]) -> Self {
        Self::new(match words::closest(field, expected.iter().copied()) {
            Some(near) => format!("unknown key `{field}`; did you mean `{near}`?"),
            None => format!(
                "unknown key `{field}`; the keys are {}",
                expected.join(", ")
            ),
        })
    }

    fn missing_field(field: &'static str) -> Self {
        Self::new(format!("the key `{field}` is missing"))
    }

    fn duplicate_field(field: &'static str) -> Self {
        Self::new(format!("`{field}` is set in two spellings; keep one"))
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = &self.place {
            write!(f, "{place}: ")?;
        }
        match self.key() {
            "" => write!(f, "cannot read the config: {}", self.message),
            key => write!(f, "cannot read `{key}`: {}", self.message),
        }
    }
}

impl fmt::Debug for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Error for ConfigError {}
