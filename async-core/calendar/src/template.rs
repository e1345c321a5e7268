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
pub struct Template(String);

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
            false => expand(&mut { text }, 0, &mut |_| None, &mut Vec::new()),
        })?;
        Ok(Self(text.to_owned()))
    }

    /// Whether the text has no placeholder.
    pub fn is_literal(&self) -> bool {
        !self.0.contains("${")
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
        let mut missing = Vec::new();
        let text = expand(&mut &*self.0, 0, &mut lookup, &mut missing).map_err(ParseError::new)?;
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
}

/// Consumes `rest` to its end or, inside a default, up to the closing brace. Gives that text filled
/// in, and adds the keys that have neither a value nor a default to `missing`.
fn expand<'a>(
    rest: &mut &'a str,
    depth: usize,
    lookup: &mut dyn FnMut(&str) -> Option<String>,
    missing: &mut Vec<&'a str>,
) -> Result<String, String> {
    const FORM: &str = r#"write "${table.key}" or "${table.key:default}""#;
    let mut text = String::new();
    loop {
        let (open, close) = (rest.find("${"), rest.find('}').filter(|_| depth > 0));
        let end = open.into_iter().chain(close).min().unwrap_or(rest.len());
        text += &rest[..end];
        *rest = &rest[end..];
        let Some(inside) = rest.strip_prefix("${") else {
            return Ok(text);
        };
        if depth == MAX_DEPTH {
            return Err(format!(
                "placeholders are nested more than {MAX_DEPTH} deep; use fewer"
            ));
        }
        let (key, after_key) = inside.split_at(inside.find([':', '}']).unwrap_or(inside.len()));
        let key = key.trim_matches(is_blank);
        *rest = after_key.strip_prefix(':').unwrap_or(after_key);
        match lookup(key) {
            Some(value) => {
                // The default is only skipped.
                expand(rest, depth + 1, &mut |_| None, &mut Vec::new())?;
                text += &value;
            }
            None if after_key.starts_with(':') => {
                text += &expand(rest, depth + 1, lookup, missing)?
            }
            None if missing.contains(&key) => {}
            None => missing.push(key),
        }
        *rest = rest
            .strip_prefix('}')
            .ok_or_else(|| format!(r#"a placeholder has no closing "}}"; {FORM}"#))?;
        if key.starts_with("random.") && key.contains(['(', '[']) {
            return Err(NO_RANDOM.into());
        }
        if key.split('.').any(str::is_empty) || key.contains(['$', '{']) {
            return Err(format!("{} is not a placeholder's key; {FORM}", quote(key)));
        }
    }
}
