//! A call that is followed from outside: a job's run, a durable call's attempt, or a call that has a key.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::AcqRel};
use std::time::Duration;

use super::error::{Outcome, TaskError};
use super::retry::RetryPolicy;

/// Follows a call.
pub(crate) trait Observer: Send + Sync {
    /// Called on the worker, before each attempt. They count from 1.
    fn started(&self, attempt: u32);

    /// This attempt has failed, and the next is due after `pause`. That may have started by now.
    fn backing_off(&self, _attempt: u32, _pause: Duration) {}

    /// The task has called [`progress`](crate::progress).
    fn progress(&self, _done: u64, _total: u64) {}

    /// The text of `args(..)`, if the call itself has none.
    fn args(&self) -> &str {
        ""
    }

    /// An attempt that had `timeout` left has failed. Whether the next is the observer's to make,
    /// `after` this long. The call then ends here, with no outcome.
    fn takes_retry(&self, _after: Duration, _timeout: Option<Duration>, _error: &str) -> bool {
        false
    }

    /// Whether the work goes on elsewhere if the call is aborted with `error`, which then is no outcome.
    fn outlasts(&self, _error: &TaskError) -> bool {
        false
    }

    /// Called once, as soon as the outcome is fixed. After a timeout or a cancel, a `fn` may run on.
    fn resolved(&self, ending: &Ending);

    /// Called once, after [`resolved`](Self::resolved), when the body has really ended or will
    /// never start.
    fn ended(&self);
}

/// How an observed call ended.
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
    /// Boxed, so that a run without one stays small.
    pub(crate) retry: Option<Box<RetryPolicy>>,
    pub(crate) first_attempt: u32,
}

/// A call's observer.
pub(crate) struct Observed {
    pub(crate) observer: Arc<dyn Observer>,
    /// `None` for a call that has a key.
    pub(super) run: Option<Run>,
    /// Whether the call has either resolved or ended, which two threads may find in either order.
    half_done: AtomicBool,
}

impl Observed {
    pub(crate) fn new(observer: Arc<dyn Observer>, run: Option<Run>) -> Self {
        Self {
            observer,
            run,
            half_done: AtomicBool::new(false),
        }
    }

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
