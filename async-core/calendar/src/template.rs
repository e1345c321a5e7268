use crate::ParseError;
use crate::error::{NO_EXPRESSIONS, NO_RANDOM, is_blank, quote};

/// How many placeholders may stand inside one another's defaults.
const MAX_DEPTH: usize = 8;

/// Text with `${table.key}` or `${table.key:default}` placeholders.
///
/// A default may hold placeholders itself, up to eight deep. A value that is looked up is taken as
/// it is, and never expanded again.
///
/// ```
/// use async_calendar::Template;
///
/// let template = Template::parse("0 0 ${report.hour:9} * * *")?;
/// assert_eq!(template.with_defaults().unwrap(), "0 0 9 * * *");
/// assert_eq!(template.resolve(|_key| Some("17".into()))?, "0 0 17 * * *");
/// # Ok::<(), async_calendar::ParseError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Template(Vec<Part>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Part {
    Text(String),
    Placeholder {
        key: String,
        default: Option<Template>,
    },
}

impl Template {
    /// Finds the placeholders in `text`.
    ///
    /// # Errors
    ///
    /// If one is not closed, has no proper key or is nested too deeply, or if the text has one
    /// of Spring's expressions or random values.
    pub fn parse(text: &str) -> Result<Self, ParseError> {
        // Spaces around the text are kept: whether they matter is for its own parser to say.
        ParseError::parsing("text", text, |_| match text.contains("#{") {
            true => Err(NO_EXPRESSIONS.into()),
            false => Self::take(&mut { text }, 0),
        })
    }

    /// Whether the text has no placeholder.
    pub fn is_literal(&self) -> bool {
        self.0.iter().all(|part| matches!(part, Part::Text(_)))
    }

    /// The text when no key is set, or `None` if a placeholder has no default.
    pub fn with_defaults(&self) -> Option<String> {
        self.resolve(|_| None).ok()
    }

    /// The text, with each placeholder replaced by what `lookup` gives for its key, or else by its
    /// default.
    ///
    /// # Errors
    ///
    /// If a key has neither. The message names every such key.
    pub fn resolve(
        &self,
        mut lookup: impl FnMut(&str) -> Option<String>,
    ) -> Result<String, ParseError> {
        let (mut text, mut missing) = (String::new(), Vec::new());
        self.write(&mut lookup, &mut text, &mut missing);
        let Some(first) = missing.first() else {
            return Ok(text);
        };
        if first.starts_with("random.") {
            let message = format!("the configuration has no value for {first:?}, and {NO_RANDOM}");
            return Err(ParseError::new(message));
        }
        let keys: Vec<_> = missing.iter().map(|key| quote(key)).collect();
        Err(ParseError::new(format!(
            "the configuration has no value for {}; set one, or give a default as in {}",
            keys.join(" or "),
            quote(&format!("${{{first}:default}}")),
        )))
    }

    fn write<'a>(
        &'a self,
        lookup: &mut dyn FnMut(&str) -> Option<String>,
        text: &mut String,
        missing: &mut Vec<&'a str>,
    ) {
        for part in &self.0 {
            match part {
                Part::Text(literal) => text.push_str(literal),
                Part::Placeholder { key, default } => match (lookup(key), default) {
                    (Some(value), _) => text.push_str(&value),
                    (None, Some(default)) => default.write(lookup, text, missing),
                    (None, None) if missing.contains(&key.as_str()) => {}
                    (None, None) => missing.push(key),
                },
            }
        }
    }

    /// Consumes `rest` to its end or, inside a default, up to the closing brace.
    fn take(rest: &mut &str, depth: usize) -> Result<Self, String> {
        let mut parts = Vec::new();
        loop {
            let open = rest.find("${");
            let close = rest.find('}').filter(|_| depth > 0);
            let end = open.into_iter().chain(close).min().unwrap_or(rest.len());
            if end > 0 {
                parts.push(Part::Text(rest[..end].to_owned()));
            }
            *rest = &rest[end..];
            match rest.strip_prefix("${") {
                Some(inside) => *rest = inside,
                None => return Ok(Self(parts)),
            }
            parts.push(Self::take_placeholder(rest, depth + 1)?);
        }
    }

    /// Consumes what follows `${`, with the closing brace.
    fn take_placeholder(rest: &mut &str, depth: usize) -> Result<Part, String> {
        const FORM: &str = r#"write "${table.key}" or "${table.key:default}""#;
        if depth > MAX_DEPTH {
            return Err(format!(
                "placeholders are nested more than {MAX_DEPTH} deep; use fewer"
            ));
        }
        let (key, after_key) = rest.split_at(rest.find([':', '}']).unwrap_or(rest.len()));
        *rest = after_key;
        let default = match rest.strip_prefix(':') {
            Some(default) => {
                *rest = default;
                Some(Self::take(rest, depth)?)
            }
            None => None,
        };
        *rest = rest
            .strip_prefix('}')
            .ok_or_else(|| format!(r#"a placeholder has no closing "}}"; {FORM}"#))?;
        let key = key.trim_matches(is_blank);
        if key.starts_with("random.") && key.contains(['(', '[']) {
            return Err(NO_RANDOM.into());
        }
        if key.split('.').any(str::is_empty) || key.contains(['$', '{']) {
            return Err(format!("{} is not a placeholder's key; {FORM}", quote(key)));
        }
        Ok(Part::Placeholder {
            key: key.to_owned(),
            default,
        })
    }
}
