//! How a call can end.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_calendar::display_duration;

/// How a call ended, as [`ExecutorStats`](crate::ExecutorStats) counts it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Outcome {
    /// It returned a value that is not an `Err`.
    Succeeded,
    /// It returned an `Err`, or panicked.
    Failed,
    /// Its executor was full.
    Rejected,
    /// It was cancelled through its handle, or by a shutdown.
    Cancelled,
    /// It ran past its `timeout`.
    TimedOut,
    /// No app was there to run it.
    NotRunning,
    /// An unfinished call had its key.
    Duplicate,
}

impl Outcome {
    /// Every outcome.
    pub const ALL: [Self; 7] = [
        Self::Succeeded,
        Self::Failed,
        Self::Rejected,
        Self::Cancelled,
        Self::TimedOut,
        Self::NotRunning,
        Self::Duplicate,
    ];

    /// The name in snake case, as metrics label it.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Rejected => "rejected",
            Self::Cancelled => "cancelled",
            Self::TimedOut => "timed_out",
            Self::NotRunning => "not_running",
            Self::Duplicate => "duplicate",
        }
    }
}

/// Why a call gave no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TaskErrorKind {
    /// The task, or its decorator, panicked.
    Panicked,
    /// Its executor was full, or the system refused it a thread.
    Rejected,
    /// It was cancelled through its handle, or by a shutdown.
    Cancelled,
    /// It ran past its `timeout`.
    TimedOut,
    /// No app was there to run it.
    NotRunning,
    /// An unfinished call has its [key](crate::Submit::key), so it was not made. That is no failure.
    Duplicate,
    /// A durable call has become a dead letter. The message has its last error.
    Failed,
    /// The store of durable calls could not be used.
    Unavailable,
}

impl From<TaskErrorKind> for Outcome {
    fn from(kind: TaskErrorKind) -> Self {
        match kind {
            TaskErrorKind::Panicked | TaskErrorKind::Failed => Self::Failed,
            TaskErrorKind::Rejected | TaskErrorKind::Unavailable => Self::Rejected,
            TaskErrorKind::Cancelled => Self::Cancelled,
            TaskErrorKind::TimedOut => Self::TimedOut,
            TaskErrorKind::NotRunning => Self::NotRunning,
            TaskErrorKind::Duplicate => Self::Duplicate,
        }
    }
}

impl fmt::Display for TaskErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Panicked => "panicked",
            Self::Rejected => "was rejected",
            Self::Cancelled => "was cancelled",
            Self::TimedOut => "timed out",
            Self::NotRunning => "did not run",
            Self::Duplicate => "is a duplicate",
            Self::Failed => "failed",
            Self::Unavailable => "could not use its store",
        })
    }
}

/// A call that gave no value. An `Err` that the function returned is a value, and is not this.
///
/// ```
/// use async_core::{TaskErrorKind, async_task};
///
/// #[async_task]
/// fn ping() {}
///
/// let error = ping().wait().unwrap_err(); // no app was started
/// assert_eq!(error.kind(), TaskErrorKind::NotRunning);
/// ```
#[derive(Clone)]
pub struct TaskError(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: TaskErrorKind,
    task: Option<Arc<str>>,
    reason: Cow<'static, str>,
    /// Of the attempt before the one that gave no value.
    last_error: Option<String>,
    expected: bool,
    is_outcome: bool,
}

impl TaskError {
    pub(crate) fn new(kind: TaskErrorKind, reason: impl Into<Cow<'static, str>>) -> Self {
        Self(Box::new(Details {
            kind,
            task: None,
            reason: reason.into(),
            last_error: None,
            expected: false,
            is_outcome: true,
        }))
    }

    pub(crate) fn timed_out(what: &str, limit: Duration) -> Self {
        let reason = format!("{what} ran for more than {}", display_duration(limit));
        Self::new(TaskErrorKind::TimedOut, reason)
    }

    /// Marks an ending that the user asked for, which is therefore no failure.
    pub(crate) fn expected(mut self) -> Self {
        self.0.expected = true;
        self
    }

    /// Ends a call here that goes on in a store, so it is neither counted nor reported.
    pub(super) fn handed_back(mut self) -> Self {
        self.0.is_outcome = false;
        self.expected()
    }

    pub(super) fn is_outcome(&self) -> bool {
        self.0.is_outcome
    }

    pub(crate) fn duplicate(key: &str) -> Self {
        let reason = format!("an unfinished call has the key {key:?}");
        Self::new(TaskErrorKind::Duplicate, reason).expected()
    }

    pub(crate) fn of(mut self, task: &Arc<str>) -> Self {
        self.0.task = Some(Arc::clone(task));
        self
    }

    pub(crate) fn after(mut self, last_error: Option<String>) -> Self {
        self.0.last_error = last_error;
        self
    }

    pub(crate) fn is_expected(&self) -> bool {
        self.0.expected
    }

    /// What happened.
    pub fn kind(&self) -> TaskErrorKind {
        self.0.kind
    }

    /// What happened and why, without the task's name.
    pub(crate) fn cause(&self) -> String {
        let cause = match &*self.0.reason {
            "" => self.0.kind.to_string(),
            reason => format!("{}: {reason}", self.0.kind),
        };
        match &self.0.last_error {
            Some(error) => format!("{cause}; its last error was: {error}"),
            None => cause,
        }
    }
}

impl From<TaskErrorKind> for TaskError {
    fn from(kind: TaskErrorKind) -> Self {
        Self::new(kind, "")
    }
}

impl fmt::Display for TaskError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0.task {
            Some(task) => write!(f, "task `{task}` {}", self.cause()),
            None => write!(f, "the task {}", self.cause()),
        }
    }
}

impl fmt::Debug for TaskError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}({self})", self.0.kind)
    }
}

impl std::error::Error for TaskErrorKind {}

impl std::error::Error for TaskError {
    /// The kind, which so stays in reach behind a wrapper that forwards only `source`.
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&self.0.kind)
    }
}
