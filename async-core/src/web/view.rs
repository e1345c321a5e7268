//! What a client may know of an error, and the headers that go with it.

use std::borrow::Cow;

use axum::body::Body;
use axum::http::header::{self, HeaderName};
use axum::http::{HeaderValue, StatusCode};
use axum::response::Response;

use super::error::Answer;

const ERROR_ID: HeaderName = HeaderName::from_static("x-error-id");
const RETRY_AFTER_SECONDS: HeaderValue = HeaderValue::from_static("1");
pub(super) const NOSNIFF: (HeaderName, HeaderValue) = (
    header::X_CONTENT_TYPE_OPTIONS,
    HeaderValue::from_static("nosniff"),
);

/// Headers that describe the body which an error's body replaces.
const STALE: [HeaderName; 7] = [
    header::CONTENT_DISPOSITION,
    header::CONTENT_ENCODING,
    header::CONTENT_LENGTH,
    header::CONTENT_RANGE,
    header::ETAG,
    header::LAST_MODIFIED,
    ERROR_ID,
];

/// All that a client may know of an error, as [`ErrorLayer::json`](super::ErrorLayer::json) gets it.
/// The text is not escaped.
#[derive(Debug)]
pub struct ErrorView {
    status: StatusCode,
    pub(super) answer: Answer,
    id: Option<String>,
    url: String,
}

impl ErrorView {
    pub(super) fn new(status: StatusCode, answer: Answer, id: u64, url: String) -> Self {
        let is_fault = !answer.is_public() || status.is_server_error();
        Self {
            status,
            answer,
            id: is_fault.then(|| format!("{id:016x}")),
            url,
        }
    }

    /// The status of the response.
    pub fn status(&self) -> StatusCode {
        self.status
    }

    /// The public message, or else a general one that ends with the id.
    pub fn message(&self) -> Cow<'_, str> {
        match self.id().filter(|_| !self.answer.is_public()) {
            Some(id) => format!("{} Error id: {id}", self.summary()).into(),
            None => self.summary().into(),
        }
    }

    /// The message without the id.
    pub(super) fn summary(&self) -> &str {
        self.answer.text()
    }

    /// The id that the log repeats. A public error with a status below 500 has none.
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    /// The path and query as the client sent them, also under a nested router.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Makes `response` this error's. Headers that others have added, such as cookies, stay.
    pub(super) fn fill(&self, response: &mut Response, content_type: &'static str, body: String) {
        *response.status_mut() = self.status;
        *response.body_mut() = Body::from(body);
        let headers = response.headers_mut();
        for name in STALE {
            headers.remove(name);
        }
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
        headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
        headers.insert(NOSNIFF.0, NOSNIFF.1);
        if let Some(id) = self.id() {
            headers.insert(ERROR_ID, id.parse().expect("hex digits fit a header"));
        }
        if self.answer.invites_retry() {
            headers
                .entry(header::RETRY_AFTER)
                .or_insert(RETRY_AFTER_SECONDS);
        }
    }
}
