//! Whether a failed attempt is followed by another, and when.

use std::time::Duration;

/// How often a task that returns `Err` is tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Retry {
    pub(crate) attempts: u32,
    pub(crate) backoff: Duration,
}

impl Retry {
    /// `attempts` includes the first; `backoff` is the pause between two.
    pub const fn new(attempts: u32, backoff: Duration) -> Self {
        Self { attempts, backoff }
    }

    /// The pause after `attempt` has failed, unless that was the last.
    pub(crate) fn backoff_after(self, attempt: u32) -> Option<Duration> {
        (attempt < self.attempts).then_some(self.backoff)
    }
}
