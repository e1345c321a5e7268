//! The JSON envelope, for success and for failure.

use std::borrow::Cow;

use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use serde::Serialize;

use super::view::NOSNIFF;
use super::{Error, ErrorView};

pub(super) const JSON: &str = "application/json";

/// The response `{"success": true, "data": …, "msg": "ok"}`, which matches the JSON of an error.
///
/// ```
/// use async_core::web::Success;
///
/// let reply = Success::new([2, 3, 5]).msg("three primes");
/// assert_eq!(
///     serde_json::to_string(&reply)?,
///     r#"{"success":true,"data":[2,3,5],"msg":"three primes"}"#
/// );
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Success<T> {
    success: bool,
    data: T,
    msg: Cow<'static, str>,
}

impl<T> Success<T> {
    /// Wraps `data`.
    pub fn new(data: T) -> Self {
        let (success, msg) = (true, "ok".into());
        Self { success, data, msg }
    }

    /// Replaces the message.
    #[must_use]
    pub fn msg(mut self, msg: impl Into<Cow<'static, str>>) -> Self {
        self.msg = msg.into();
        self
    }
}

impl<T: Serialize> IntoResponse for Success<T> {
    fn into_response(self) -> Response {
        // `axum::Json` would send the text of a failure to the client.
        match serde_json::to_vec(&self) {
            Ok(body) => ([(CONTENT_TYPE, JSON)], [NOSNIFF], body).into_response(),
            Err(error) => Error::from(error).into_response(),
        }
    }
}

pub(super) fn default_json(view: &ErrorView) -> String {
    let mut envelope = Success::new(()).msg(view.message().into_owned());
    envelope.success = false;
    serde_json::to_string(&envelope).expect("a flag and a string are valid JSON")
}
