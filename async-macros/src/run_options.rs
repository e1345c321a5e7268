//! The options that say where and how a function runs: `executor`, `timeout` and `retry`.

use async_calendar::job::{self, Key, Options, RetryKey};
use async_calendar::{display_duration, parse_duration};
use proc_macro2::TokenTree;
use syn::{Error, Expr, Result};

use crate::errors::Errors;
use crate::options::{self, Entry, Spec};
use crate::{text, value};

pub(crate) const EXECUTOR: Spec =
    Spec::new("executor", r#"executor = "mail""#).in_spring(&["value", "scheduler"]);
pub(crate) const TIMEOUT: Spec = Spec::new("timeout", r#"timeout = "5s""#);
pub(crate) const RETRY: Spec = Spec::new("retry", r#"retry(attempts = 3, backoff = "1s")"#);

const RETRY_OPTIONS: &[Spec] = &[
    Spec::new("attempts", "attempts = 3").in_spring(&["maxAttempts"]),
    Spec::new("backoff", r#"backoff = "1s""#).in_spring(&["delay"]),
    Spec::new("multiplier", "multiplier = 2"),
    Spec::new("max_backoff", r#"max_backoff = "1m""#).in_spring(&["maxDelay"]),
    Spec::new("jitter", r#"jitter = "200ms""#).in_spring(&["random"]),
    Spec::new("attempt_timeout", r#"attempt_timeout = "5s""#).in_spring(&["timeout"]),
    Spec::new("when", "when = is_transient").in_spring(&["predicate"]),
];

/// Gives the text of an option that is sound.
pub(crate) type Read = fn(Key, &Entry) -> Result<String>;

pub(crate) struct Retry {
    /// The word `retry`.
    pub(crate) key: TokenTree,
    /// The text of each value.
    pub(crate) texts: Vec<(Key, String)>,
    /// The values, with defaults for those that hold a placeholder.
    pub(crate) values: job::Retry,
    pub(crate) when: Option<Expr>,
}

impl Retry {
    pub(crate) fn parse(entry: &Entry, read: Read, errors: &mut Errors) -> Result<Self> {
        let given = options::parse(entry.list()?, RETRY_OPTIONS, errors);
        let find = |name| given.iter().find(|entry| entry.spec.name == name);
        let (mut texts, mut known, mut is_known) = (Vec::new(), Options::default(), true);
        // Without a value, the runtime would not know of the `retry`.
        texts.push((
            Key::Retry(RetryKey::Attempts),
            job::Retry::DEFAULT.attempts.to_string(),
        ));
        for key in RetryKey::ALL.map(Key::Retry) {
            let Some(entry) = find(key.name()) else {
                continue;
            };
            let text = errors.check(read(key, entry));
            is_known &= text
                .as_ref()
                .is_some_and(|text| known.set(key, text).is_ok());
            texts.retain(|(earlier, _)| *earlier != key || text.is_none());
            texts.extend(text.map(|text| (key, text)));
        }
        let values = known.retry.unwrap_or(job::Retry::DEFAULT);
        if is_known && let (Err(error), Some(max)) = (values.check(), find("max_backoff")) {
            errors.at(max.value()?, error);
        }
        Ok(Self {
            key: entry.key.clone(),
            texts,
            values,
            when: find("when").and_then(|entry| errors.check(when(entry))),
        })
    }

    /// Whether only a returned `Err` can lead to another attempt.
    pub(crate) fn needs_result(&self) -> bool {
        let limit = Key::Retry(RetryKey::AttemptTimeout);
        self.when.is_some() || self.texts.iter().all(|(key, _)| *key != limit)
    }
}

fn when(entry: &Entry) -> Result<Expr> {
    match entry.value()? {
        literal @ Expr::Lit(_) => {
            Err(entry.error(literal, "`when` takes a function, without quotes"))
        }
        function => Ok(function),
    }
}

/// As [`checked`], for an option that is compiled in.
pub(crate) fn constant(key: Key, entry: &Entry) -> Result<String> {
    match value::string(entry) {
        Ok(text) if text.value().contains("${") => {
            let problem = format!(
                "`{}` takes no `${{..}}` placeholder here, but [tasks.NAME] can override it",
                key.name()
            );
            Err(entry.error(text, &problem))
        }
        _ => checked(key, entry),
    }
}

/// The text of an option, checked as start-up will check it.
pub(crate) fn checked(key: Key, entry: &Entry) -> Result<String> {
    use Key::{FixedDelay, FixedRate, InitialDelay, Jitter, Retry, Timeout};
    let check = |text: &str| Options::default().set(key, text);
    let is_duration = matches!(
        key,
        FixedRate | FixedDelay | InitialDelay | Jitter | Timeout | Retry(_)
    );
    let text = match (key, value::string(entry)) {
        (Retry(RetryKey::Attempts), _) => value::integer(entry)?.to_string(),
        (Retry(RetryKey::Multiplier), _) => value::number(entry)?,
        (_, Err(_)) if is_duration => display_duration(value::duration(entry)?).to_string(),
        _ => {
            return text::checked(entry, |text, is_default| {
                // Here milliseconds go without quotes, so a quoted number has lost its unit.
                if is_duration && !is_default && text.parse::<f64>().is_ok() {
                    parse_duration(text)?;
                }
                check(text)
            });
        }
    };
    let written = entry.value()?;
    check(&text).map_err(|error| Error::new_spanned(written, error))?;
    Ok(text)
}
