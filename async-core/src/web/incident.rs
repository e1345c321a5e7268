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

use super::error::Answer;
use super::{Error, ErrorView};
use crate::TaskError;
use crate::log::one_line;

pub(super) struct Incident {
    pub(super) error: Error,
    pub(super) answer: Answer,
    pub(super) id: u64,
    span: Span,
    logged: AtomicBool,
}

impl Incident {
    pub(super) fn claim(response: &mut Response) -> Option<Arc<Self>> {
        response.extensions_mut().remove()
    }

    fn plain_view(&self) -> ErrorView {
        let answer = self.answer.clone();
        ErrorView::new(answer.status(), answer, self.id, String::new())
    }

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
        if !*self.logged.get_mut() {
            self.log(&self.plain_view(), None);
        }
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let incident = Incident {
            answer: self.answer(),
            error: self,
            id: fastrand::u64(..),
            span: Span::current(),
            logged: AtomicBool::new(false),
        };
        let view = incident.plain_view();
        let mut response = Response::default();
        let text = view.message().into_owned();
        view.fill(&mut response, "text/plain; charset=utf-8", text);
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
