//! The options that say where and how a function runs: `executor`, `timeout` and `retry`.

use std::time::Duration;

use async_calendar::job::{DEFAULT_ATTEMPTS, DEFAULT_BACKOFF};
use syn::Result;

use crate::errors::Errors;
use crate::options::{self, Entry, Spec};
use crate::value;

pub(crate) const EXECUTOR: Spec =
    Spec::new("executor", r#"executor = "mail""#).in_spring(&["value", "scheduler"]);
pub(crate) const TIMEOUT: Spec = Spec::new("timeout", r#"timeout = "5s""#);
pub(crate) const RETRY: Spec = Spec::new("retry", r#"retry(attempts = 3, backoff = "1s")"#);

pub(crate) const RETRY_OPTIONS: &[Spec] = &[
    Spec::new("attempts", "attempts = 3").in_spring(&["maxAttempts"]),
    Spec::new("backoff", r#"backoff = "1s""#).in_spring(&["delay"]),
];

#[derive(Clone, Copy)]
pub(crate) struct Retry {
    pub(crate) attempts: u32,
    pub(crate) backoff: Duration,
}

pub(crate) fn timeout(entry: &Entry) -> Result<Duration> {
    let timeout = value::duration(entry)?;
    if timeout.is_zero() {
        let problem = "`timeout` must be above zero (leave it out for no limit)";
        return Err(entry.error(entry.value()?, problem));
    }
    Ok(timeout)
}

/// What is left out is as in Spring Retry: three attempts, a second apart.
pub(crate) fn retry(entry: &Entry, errors: &mut Errors) -> Option<Retry> {
    let list = errors.check(entry.list())?;
    let mut retry = Retry {
        attempts: DEFAULT_ATTEMPTS,
        backoff: DEFAULT_BACKOFF,
    };
    for entry in options::parse(list, RETRY_OPTIONS, errors) {
        errors.check(match entry.spec.name {
            "attempts" => attempts(&entry).map(|attempts| retry.attempts = attempts),
            _ => value::duration(&entry).map(|backoff| retry.backoff = backoff),
        });
    }
    Some(retry)
}

fn attempts(entry: &Entry) -> Result<u32> {
    let problem = match u32::try_from(value::integer(entry)?) {
        Ok(0) => "`attempts` includes the first, so it is at least 1".to_owned(),
        Ok(attempts) => return Ok(attempts),
        Err(_) => format!("`attempts` is at most {}", u32::MAX),
    };
    Err(entry.error(entry.value()?, &problem))
}
