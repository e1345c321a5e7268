//! A call that is a job's run: its own settings, and the observer that follows it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::AcqRel};
use std::time::Duration;

use super::error::{Outcome, TaskError};
use super::retry::Retry;

/// Follows a job's run.
pub(crate) trait Observer: Send + Sync {
    /// Called on the worker, before each attempt. They count from 1.
    fn started(&self, attempt: u32);

    /// Called once, as soon as the outcome is fixed. After a timeout or a cancel, a `fn` may run on.
    fn resolved(&self, ending: &Ending);

    /// Called once, after [`resolved`](Self::resolved), when the body has really ended or will
    /// never start.
    fn ended(&self);
}

/// How a job's run ended.
#[derive(Clone)]
pub(crate) enum Ending {
    Succeeded,
    /// It returned an `Err` with this text.
    Failed(String),
    NoValue(TaskError),
}

impl Ending {
    pub(crate) fn outcome(&self) -> Outcome {
        match self {
            Self::Succeeded => Outcome::Succeeded,
            Self::Failed(_) => Outcome::Failed,
            Self::NoValue(error) => error.kind().into(),
        }
    }

    pub(crate) fn cause(&self) -> Option<String> {
        match self {
            Self::Succeeded => None,
            Self::Failed(text) => Some(text.clone()),
            Self::NoValue(error) => Some(error.cause()),
        }
    }
}

/// A run's settings, which override its function's.
pub(crate) struct Run {
    pub(crate) name: Arc<str>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) retry: Option<Retry>,
    pub(crate) first_attempt: u32,
    pub(crate) observer: Arc<dyn Observer>,
    /// Whether the run has either resolved or ended, which two threads may find in either order.
    pub(crate) half_done: AtomicBool,
}

impl Run {
    pub(super) fn resolved(&self, ending: &Ending) {
        self.observer.resolved(ending);
        self.ended();
    }

    pub(super) fn ended(&self) {
        if self.half_done.swap(true, AcqRel) {
            self.observer.ended();
        }
    }
}
