//! The producing end of a [`Deferred`](super::Deferred).

use std::fmt;
use std::sync::Arc;

use super::race::{Ending, Race};
use super::{Error, Result};

/// Completes a [`Deferred`](super::Deferred), from any thread or task. No method blocks.
///
/// Clones race, and the first result wins. When the last clone is dropped without a result, the
/// request ends at once with an error.
pub struct Completer<T>(Arc<Race<T>>);

impl<T> Completer<T> {
    pub(super) fn new(race: &Arc<Race<T>>) -> Self {
        race.join();
        Self(Arc::clone(race))
    }

    /// Answers the request with `value`.
    ///
    /// # Errors
    ///
    /// If the request has ended. The value comes back in the error.
    pub fn complete(&self, value: T) -> Result<(), Late<T>> {
        let offered = self.0.offer(value, Ok);
        offered.map_err(|(ending, value)| Late { ending, value })
    }

    /// Answers the request with `error`.
    ///
    /// # Errors
    ///
    /// If the request has ended. `error` is then logged, so the caller need not.
    pub fn fail(&self, error: impl Into<Error>) -> Result<(), Late<()>> {
        self.0.offer(error.into(), Err).map_err(|(ending, error)| {
            log_unsent(ending, &error);
            Late { ending, value: () }
        })
    }

    /// Whether a result could still win. Use it to weed a list of waiting requests.
    pub fn is_waiting(&self) -> bool {
        self.0.ending().is_none()
    }

    /// Resolves when the request ends, so that work for it can stop.
    pub async fn ended(&self) -> Ending {
        self.0.ended().await
    }
}

pub(super) fn log_unsent(ending: Ending, error: &Error) {
    crate::log::error!("a deferred request failed after {ending}: {error}");
}

impl<T> Clone for Completer<T> {
    fn clone(&self) -> Self {
        Self::new(&self.0)
    }
}

impl<T> Drop for Completer<T> {
    fn drop(&mut self) {
        self.0.leave();
    }
}

impl<T> fmt::Debug for Completer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Completer")
            .field("ending", &self.0.ending())
            .finish()
    }
}

/// A result that lost the race.
#[derive(Clone, PartialEq, Eq)]
pub struct Late<T> {
    ending: Ending,
    value: T,
}

impl<T> Late<T> {
    /// What won.
    pub fn ending(&self) -> Ending {
        self.ending
    }

    /// The value that was not sent, to keep for the next request.
    pub fn into_value(self) -> T {
        self.value
    }
}

impl<T> fmt::Display for Late<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the result of a deferred request came after {}",
            self.ending
        )
    }
}

impl<T> fmt::Debug for Late<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Late({:?})", self.ending)
    }
}

impl<T> std::error::Error for Late<T> {}
