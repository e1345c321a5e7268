//! The report of a failure that no caller received.

use std::any::Any;
use std::error::Error;
use std::fmt;

use super::error::{TaskError, TaskErrorKind};
use super::header::Header;

/// An error and its text.
pub(super) struct Cause {
    pub(super) text: String,
    pub(super) error: Box<dyn Any + Send>,
}

/// What went wrong in a [`Failure`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FailureKind {
    /// The function returned an `Err`.
    Error,
    /// See [`TaskErrorKind::Panicked`].
    Panicked,
    /// See [`TaskErrorKind::Rejected`].
    Rejected,
    /// A shutdown cancelled the call. A cancel through its handle is no failure.
    Cancelled,
    /// See [`TaskErrorKind::TimedOut`].
    TimedOut,
    /// See [`TaskErrorKind::NotRunning`].
    NotRunning,
}

impl From<TaskErrorKind> for FailureKind {
    fn from(kind: TaskErrorKind) -> Self {
        match kind {
            TaskErrorKind::Panicked => Self::Panicked,
            TaskErrorKind::Failed => Self::Error,
            TaskErrorKind::Rejected | TaskErrorKind::Duplicate | TaskErrorKind::Unavailable => {
                Self::Rejected
            }
            TaskErrorKind::Cancelled => Self::Cancelled,
            TaskErrorKind::TimedOut => Self::TimedOut,
            TaskErrorKind::NotRunning => Self::NotRunning,
        }
    }
}

/// A failure that no caller received, as [`on_failure`](crate::AppBuilder::on_failure) gets it.
///
/// ```
/// use async_core::{App, Failure, async_task};
///
/// #[async_task(args(path))]
/// fn read(path: String) -> std::io::Result<Vec<u8>> {
///     std::fs::read(path)
/// }
///
/// let (kinds, seen) = std::sync::mpsc::channel();
/// let app = App::builder()
///     .on_failure(move |failure: &Failure| {
///         let error = failure.downcast_ref::<std::io::Error>();
///         kinds.send(error.map(|error| error.kind())).ok();
///     })
///     .start_test()?;
/// read("no such file".into());
/// assert_eq!(seen.recv()?, Some(std::io::ErrorKind::NotFound));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Failure {
    task: String,
    executor: String,
    args: String,
    kind: FailureKind,
    cause: Cause,
}

impl Failure {
    /// A failure outside any call, such as a job that could not be launched.
    pub(crate) fn new(
        task: &str,
        executor: &str,
        kind: FailureKind,
        cause: impl Into<Box<dyn Error + Send + Sync>>,
    ) -> Self {
        let error = cause.into();
        let cause = Cause {
            text: super::causes::text(&*error),
            error: Box::new(error),
        };
        Self {
            task: task.into(),
            executor: executor.into(),
            args: String::new(),
            kind,
            cause,
        }
    }

    /// The failure of a durable call that is no call of this process's executors.
    #[cfg(feature = "durable")]
    pub(crate) fn without_value(
        task: &str,
        executor: &str,
        args: Option<String>,
        error: TaskError,
    ) -> Self {
        let (kind, text) = (error.kind().into(), error.cause());
        let text = text.strip_prefix("failed: ").unwrap_or(&text).into();
        Self {
            task: task.into(),
            executor: executor.into(),
            args: args.unwrap_or_default(),
            kind,
            cause: Cause {
                text,
                error: Box::new(error),
            },
        }
    }

    /// `error` is what the function returned, or else the [`TaskError`].
    pub(super) fn of_call(
        header: &Header,
        executor: &str,
        kind: FailureKind,
        cause: Cause,
    ) -> Self {
        Self {
            task: header.name().to_string(),
            executor: executor.into(),
            args: header.args().into(),
            kind,
            cause,
        }
    }

    /// `function`, `Type::method`, or the name of the job.
    pub fn task(&self) -> &str {
        &self.task
    }

    /// The executor's name.
    pub fn executor(&self) -> &str {
        &self.executor
    }

    /// The arguments chosen with `args(..)`, as `a = 1, b = "x"`. Empty if there are none.
    pub fn args(&self) -> &str {
        &self.args
    }

    /// What went wrong.
    pub fn kind(&self) -> FailureKind {
        self.kind
    }

    /// The error's `Display` text and those of its sources, else its `Debug` text, else the name of
    /// its type.
    pub fn cause(&self) -> &str {
        &self.cause.text
    }

    /// The error that the function returned, or else the [`TaskError`].
    pub fn error(&self) -> &(dyn Any + Send) {
        &*self.cause.error
    }

    /// [`error`](Self::error), if it is an `E`.
    pub fn downcast_ref<E: Any>(&self) -> Option<&E> {
        self.cause.error.downcast_ref()
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "task `{}`", self.task)?;
        if !self.args.is_empty() {
            write!(f, " ({})", self.args)?;
        }
        let verb = if self.error().is::<TaskError>() && self.kind != FailureKind::Error {
            ""
        } else {
            "failed: "
        };
        write!(
            f,
            " on executor `{}` {verb}{}",
            self.executor, self.cause.text
        )
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}({self})", self.kind)
    }
}
