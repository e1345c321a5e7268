//! What a handler fails with, and the status that each failure earns.

use std::borrow::Cow;
use std::fmt;

use axum::BoxError;
use axum::http::StatusCode;

use super::cause::Cause;
use crate::log::one_line;
use crate::task::causes;
use crate::{TaskError, TaskErrorKind};

/// The result of a handler that uses `?`.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Any error, as a response that leaks nothing.
///
/// `?` makes one from a standard error, an `anyhow::Error`, a `Box<dyn Error + Send + Sync>` or a
/// string. The client then gets a general message with an id, and the log gets the id and the cause.
/// Only a message given to [`public`](Self::public) is ever sent. `Display` is for logs: it shows
/// the whole chain of causes, on one line.
///
/// ```
/// use async_core::web;
/// use axum::{extract::Path, http::StatusCode};
///
/// async fn report(Path(year): Path<u16>) -> web::Result<String> {
///     if year < 2000 {
///         return Err(web::Error::public(StatusCode::NOT_FOUND, "Reports begin in 2000."));
///     }
///     Ok(tokio::fs::read_to_string(format!("reports/{year}.txt")).await?)
/// }
/// ```
pub struct Error(Box<Details>);

struct Details {
    /// What the client is told, where that does not follow from the cause.
    answer: Option<Answer>,
    cause: Option<Cause>,
}

/// What a client is told of an error.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Answer {
    Public(StatusCode, Cow<'static, str>),
    Busy,
    Stopping,
    TimedOut,
    Internal,
}

impl Answer {
    /// `error` is `None` behind a transparent wrapper, which shows only its source, the kind.
    fn to_task_error(kind: TaskErrorKind, error: Option<&TaskError>) -> Self {
        match kind {
            TaskErrorKind::Rejected | TaskErrorKind::Unavailable => Self::Busy,
            TaskErrorKind::NotRunning => Self::Stopping,
            // A cancel that no handle asked for is a shutdown's.
            TaskErrorKind::Cancelled if error.is_some_and(|it| !it.is_expected()) => Self::Stopping,
            TaskErrorKind::Cancelled => Self::to_lost_work(),
            TaskErrorKind::TimedOut => Self::TimedOut,
            TaskErrorKind::Panicked | TaskErrorKind::Failed => Self::Internal,
            TaskErrorKind::Duplicate => {
                Self::Public(StatusCode::CONFLICT, "This is already under way.".into())
            }
        }
    }

    /// Work that is given up is a fault, unless the app is stopping.
    pub(super) fn to_lost_work() -> Self {
        match crate::is_shutting_down() {
            true => Self::Stopping,
            false => Self::Internal,
        }
    }

    pub(super) fn status(&self) -> StatusCode {
        match self {
            Self::Public(status, _) => *status,
            Self::Busy | Self::Stopping | Self::TimedOut => StatusCode::SERVICE_UNAVAILABLE,
            Self::Internal => StatusCode::INTERNAL_SERVER_ERROR,
        }
    }

    pub(super) fn text(&self) -> &str {
        match self {
            Self::Public(_, message) => message,
            Self::Busy => "The server is busy. Please try again shortly.",
            Self::Stopping => "The server is not taking work now. Please try again shortly.",
            Self::TimedOut => "The request took too long.",
            Self::Internal => "Something went wrong on our side.",
        }
    }

    pub(super) fn is_public(&self) -> bool {
        matches!(self, Self::Public(..))
    }

    pub(super) fn invites_retry(&self) -> bool {
        matches!(self, Self::Busy | Self::Stopping)
    }
}

impl Error {
    /// An error whose status and message the client may see. The message is text, not markup.
    pub fn public(status: StatusCode, message: impl Into<Cow<'static, str>>) -> Self {
        Self::answered(Answer::Public(status, message.into()))
    }

    /// Keeps the text of `error` and of all its causes, for an error that `?` refuses because it is
    /// not `Send`: `result.map_err(web::Error::flatten)?`.
    pub fn flatten(error: Box<dyn std::error::Error>) -> Self {
        causes::text(&*error).into()
    }

    pub(super) fn answered(answer: Answer) -> Self {
        Self(Box::new(Details {
            answer: Some(answer),
            cause: None,
        }))
    }

    /// Sets the cause, which only the log shows.
    #[must_use]
    pub fn caused_by(mut self, cause: impl Into<BoxError> + 'static) -> Self {
        self.0.cause = Some(Cause::new(cause));
        self
    }

    /// The status of the response, unless an [`ErrorLayer`](super::ErrorLayer) maps the cause.
    pub fn status(&self) -> StatusCode {
        self.answer().status()
    }

    /// The outermost `E` in the chain of causes.
    pub fn downcast_ref<E: std::error::Error + Send + Sync + 'static>(&self) -> Option<&E> {
        self.0.cause.as_ref()?.find()
    }

    pub(super) fn answer(&self) -> Answer {
        self.0.answer.clone().unwrap_or_else(|| {
            let error = self.downcast_ref::<TaskError>();
            match error.map(TaskError::kind).or(self.downcast_ref().copied()) {
                Some(kind) => Answer::to_task_error(kind, error),
                None => Answer::Internal,
            }
        })
    }
}

impl<E: Into<BoxError> + 'static> From<E> for Error {
    fn from(error: E) -> Self {
        Self(Box::new(Details {
            answer: None,
            cause: Some(Cause::new(error)),
        }))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let public = self.0.answer.as_ref().filter(|answer| answer.is_public());
        let public = public.map(|answer| answer.text().to_owned());
        let cause = self.0.cause.as_ref().map(|it| causes::text(it.outermost()));
        let parts: Vec<_> = public.into_iter().chain(cause).collect();
        f.write_str(&one_line(&parts.join(": ")))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Error({}, {self})", self.status().as_u16())
    }
}

/// Turns a `None` or an `Err` into a [public](Error::public) error.
///
/// ```
/// use async_core::web::{self, OrPublic};
/// use axum::http::StatusCode;
///
/// async fn double(body: String) -> web::Result<String> {
///     let n: u32 = body.parse().or_public(StatusCode::BAD_REQUEST, "Send a number.")?;
///     let n = n.checked_mul(2).or_public(StatusCode::BAD_REQUEST, "That is too large.")?;
///     Ok(n.to_string())
/// }
/// ```
pub trait OrPublic<T> {
    /// The value, or else an error with this status and message. An `Err` becomes its cause.
    fn or_public(self, status: StatusCode, message: impl Into<Cow<'static, str>>) -> Result<T>;
}

impl<T> OrPublic<T> for Option<T> {
    fn or_public(self, status: StatusCode, message: impl Into<Cow<'static, str>>) -> Result<T> {
        self.ok_or_else(|| Error::public(status, message))
    }
}

impl<T, E: Into<Error>> OrPublic<T> for Result<T, E> {
    fn or_public(self, status: StatusCode, message: impl Into<Cow<'static, str>>) -> Result<T> {
        self.map_err(|error| {
            let mut error = error.into();
            error.0.answer = Some(Answer::Public(status, message.into()));
            error
        })
    }
}
