//! A drain that was cut short.

use std::fmt;
use std::time::Duration;

use async_calendar::display_duration;

use crate::executor::Unfinished;

/// Why the drain stopped waiting.
#[derive(Clone, Copy, Debug)]
pub(super) enum GaveUp {
    Timeout(Duration),
    Signal,
    NoProgress(Duration),
}

/// The shutdown abandoned work. `Debug` prints as `Display`, so it reads well when `main` returns it.
#[derive(Clone)]
pub struct ShutdownError {
    pub(super) reason: GaveUp,
    pub(super) calls: Vec<Unfinished>,
    /// Hooks, and the dropping of values, that did not end.
    pub(super) steps: Vec<String>,
}

impl ShutdownError {
    /// The name of each call, hook or value that was abandoned.
    pub fn abandoned(&self) -> Vec<&str> {
        self.calls
            .iter()
            .flat_map(Unfinished::tasks)
            .chain(self.steps.iter().map(String::as_str))
            .collect()
    }
}

impl fmt::Display for ShutdownError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the shutdown gave up ")?;
        match self.reason {
            GaveUp::Timeout(limit) => write!(f, "after its timeout of {}", display_duration(limit)),
            GaveUp::Signal => f.write_str("at a second signal"),
            GaveUp::NoProgress(limit) => write!(
                f,
                "after {} in which no task ended",
                display_duration(limit)
            ),
        }?;
        f.write_str(", and abandoned:")?;
        if self.calls.is_empty() && self.steps.is_empty() {
            f.write_str("\n  - a completion callback or failure handler that was still running")?;
        }
        self.calls
            .iter()
            .try_for_each(|calls| write!(f, "\n  - {calls}"))?;
        self.steps
            .iter()
            .try_for_each(|step| write!(f, "\n  - {step}"))
    }
}

impl fmt::Debug for ShutdownError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for ShutdownError {}
