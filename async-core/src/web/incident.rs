//! An error on its way out, inside a response.
//!
//! An error cannot know whether a layer will see it. So it becomes a complete, safe response that
//! carries an [`Incident`]. A layer claims that and answers better; otherwise it is logged when the
//! response is sent or dropped. Either way there is one log line.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use tracing::{Level, Span};

use super::{Error, ErrorView};
use crate::TaskError;
use crate::log::one_line;

pub(super) struct Incident {
    pub(super) error: Error,
    /// What the client is told if no layer answers better.
    pub(super) view: ErrorView,
    pub(super) id: u64,
    span: Span,
    logged: AtomicBool,
}

impl Incident {
    /// `request` has no query, since those often hold secrets.
    pub(super) fn log(&self, view: &ErrorView, request: Option<(&Method, &str)>) {
        if self.logged.swap(true, Relaxed) {
            return;
        }
        let _span = self.span.enter();
        let line = std::fmt::from_fn(|f| {
            match request {
                Some((method, path)) => write!(f, "{method} {}", one_line(&path))?,
                None => f.write_str("a request")?,
            }
            write!(f, " failed with {}", view.status().as_u16())?;
            if let Some(id) = view.id() {
                write!(f, ", error id {id}")?;
            }
            write!(f, ": {}", self.error)
        });
        let status = view.status();
        let level = match status.is_server_error() && status != StatusCode::SERVICE_UNAVAILABLE {
            true => Level::ERROR,
            false => Level::WARN,
        };
        match view.id() {
            Some(_) => crate::log::write(level, format_args!("{line}")),
            None => tracing::debug!(target: "async_core", "{line}"),
        }
    }
}

impl Drop for Incident {
    fn drop(&mut self) {
        self.log(&self.view, None);
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let (answer, id) = (self.answer(), fastrand::u64(..));
        let view = ErrorView::new(answer.status(), answer, id, String::new());
        let (mut response, text) = (Response::default(), view.message().into_owned());
        view.fill(&mut response, "text/plain; charset=utf-8", text);
        let incident = Incident {
            error: self,
            view,
            id,
            span: Span::current(),
            logged: AtomicBool::new(false),
        };
        response.extensions_mut().insert(Arc::new(incident));
        response
    }
}

/// This is what makes an `#[async_task]` function a handler.
impl IntoResponse for TaskError {
    fn into_response(self) -> Response {
        Error::from(self).into_response()
    }
}
