//! Whether a failed attempt is followed by another, and when.

use std::any::{Any, TypeId, type_name};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_calendar::job::Retry as Values;

/// What `when` says of an error. A `bool` stands for `Backoff` or `No`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Retry {
    /// The error is final.
    No,
    /// Try again after the policy's backoff.
    Backoff,
    /// Try again after this long, as a server's `Retry-After` may ask, whatever the backoff.
    After(Duration),
}

impl From<bool> for Retry {
    fn from(retry: bool) -> Self {
        if retry { Self::Backoff } else { Self::No }
    }
}

/// The options of `retry(..)` as a value, for a [`Trigger`](crate::Trigger) or a closure.
///
/// ```
/// use std::io::{Error, ErrorKind};
/// use std::time::Duration;
/// use async_core::{App, RetryPolicy};
///
/// let policy = RetryPolicy::new()
///     .attempts(5)
///     .backoff(Duration::from_millis(10))
///     .multiplier(2.0)
///     .when(|error: &Error| error.kind() != ErrorKind::NotFound);
/// let app = App::builder().start_test()?;
/// let read = app.executor("default").try_spawn_blocking_with(policy, || std::fs::read("missing"));
/// assert_eq!(read.wait()?.unwrap_err().kind(), ErrorKind::NotFound); // after one attempt
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct RetryPolicy {
    pub(crate) values: Values,
    pub(crate) when: Option<When>,
}

impl Default for RetryPolicy {
    fn default() -> Self {
        Self::new()
    }
}

impl RetryPolicy {
    /// Three attempts, a second apart, after any `Err`.
    pub const fn new() -> Self {
        Self::of(Values::DEFAULT)
    }

    pub(crate) const fn of(values: Values) -> Self {
        Self { values, when: None }
    }

    /// The most attempts, the first included.
    pub const fn attempts(mut self, attempts: u32) -> Self {
        self.values.attempts = attempts;
        self
    }

    /// The pause after the first attempt.
    pub const fn backoff(mut self, backoff: Duration) -> Self {
        self.values.backoff = backoff;
        self
    }

    /// Each pause is this many times the one before. At least 1.
    pub const fn multiplier(mut self, multiplier: f64) -> Self {
        self.values.multiplier = multiplier;
        self
    }

    /// The longest pause, jitter included.
    pub const fn max_backoff(mut self, limit: Duration) -> Self {
        self.values.max_backoff = Some(limit);
        self
    }

    /// Adds a random time to each pause, up to `limit`.
    pub const fn jitter(mut self, limit: Duration) -> Self {
        self.values.jitter = limit;
        self
    }

    /// Cancels an attempt that takes longer, and counts it as failed.
    pub const fn attempt_timeout(mut self, limit: Duration) -> Self {
        self.values.attempt_timeout = Some(limit);
        self
    }

    /// Says which errors are retried, with a `bool` or a [`Retry`]. `E` is the work's error type.
    pub fn when<E: 'static, D: Into<Retry>>(
        mut self,
        decide: impl Fn(&E) -> D + Send + Sync + 'static,
    ) -> Self {
        self.when = Some(When(Arc::new(Typed {
            error: (TypeId::of::<E>(), type_name::<E>()),
            decide: move |error: &dyn Any| {
                error
                    .downcast_ref()
                    .map_or(Retry::Backoff, |it| decide(it).into())
            },
        })));
        self
    }

    /// The first thing that is wrong, with the fix, for work whose error has this type.
    pub(crate) fn check(&self, error_type: Option<TypeId>) -> Result<(), String> {
        self.values.check().map_err(|error| error.to_string())?;
        match &self.when {
            Some(When(when)) if Some(when.error.0) != error_type => Err(format!(
                "`when` takes a `&{}`, which is not this work's error type; make it take that",
                when.error.1
            )),
            _ => Ok(()),
        }
    }

    pub(super) fn decide(&self, error: Option<&dyn Any>) -> Retry {
        (self.when.as_ref().zip(error))
            .map_or(Retry::Backoff, |(when, error)| (when.0.decide)(error))
    }

    /// The pause after `attempt` has failed, unless no other follows.
    pub(crate) fn pause_after(&self, attempt: u32, retry: Retry) -> Option<Duration> {
        match retry {
            _ if attempt >= self.values.attempts => None,
            Retry::No => None,
            Retry::After(pause) => Some(pause),
            Retry::Backoff => {
                let jitter =
                    Duration::from_nanos_u128(fastrand::u128(..=self.values.jitter.as_nanos()));
                let pause = self.backoff_after(attempt).saturating_add(jitter);
                Some(pause.min(self.values.max_backoff.unwrap_or(Duration::MAX)))
            }
        }
    }

    /// Without jitter, so that it is the same on every replica.
    pub(crate) fn backoff_after(&self, attempt: u32) -> Duration {
        let growth = self
            .values
            .multiplier
            .powf(attempt.saturating_sub(1).into());
        // The cast saturates, at 584 years.
        let grown =
            Duration::from_nanos((self.values.backoff.as_nanos() as f64 * growth).round() as u64);
        grown
            .max(self.values.backoff)
            .min(self.values.max_backoff.unwrap_or(Duration::MAX))
    }
}

#[derive(Clone)]
pub(crate) struct When(Arc<Typed<Decide>>);

type Decide = dyn Fn(&dyn Any) -> Retry + Send + Sync;

struct Typed<F: ?Sized> {
    error: (TypeId, &'static str),
    decide: F,
}

impl PartialEq for When {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for When {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "fn(&{})", self.0.error.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn a_backoff_grows_to_its_limit_and_saturates() {
        let doubling = RetryPolicy::new().attempts(u32::MAX).multiplier(2.0);
        let limited = doubling.clone().max_backoff(5 * SECOND);
        let pauses = [1, 2, 3, 4, u32::MAX - 1].map(|it| limited.pause_after(it, Retry::Backoff));
        assert_eq!(
            pauses,
            [1, 2, 4, 5, 5].map(|seconds| Some(seconds * SECOND))
        );
        assert_eq!(
            doubling.backoff_after(u32::MAX),
            Duration::from_nanos(u64::MAX)
        );
        assert_eq!(
            doubling.backoff(Duration::ZERO).backoff_after(u32::MAX),
            Duration::ZERO
        );
    }

    #[test]
    fn jitter_only_adds_and_the_last_attempt_has_no_pause() {
        let policy = RetryPolicy::new()
            .jitter(SECOND)
            .max_backoff(3 * SECOND / 2);
        let pauses = Vec::from_iter((0..200).flat_map(|_| policy.pause_after(1, Retry::Backoff)));
        assert!(
            pauses
                .iter()
                .all(|it| (SECOND..=3 * SECOND / 2).contains(it))
        );
        assert!(pauses.iter().any(|&it| it != pauses[0]));
        assert_eq!(
            policy.pause_after(2, Retry::After(9 * SECOND)),
            Some(9 * SECOND)
        );
        assert_eq!(policy.pause_after(3, Retry::After(SECOND)), None);
        assert_eq!(policy.pause_after(1, Retry::No), None);
    }
}
