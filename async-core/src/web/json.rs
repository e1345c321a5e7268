//! The JSON envelope, for success and for failure.

use std::borrow::Cow;

use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use serde::ser::{Serialize, SerializeStruct, Serializer};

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
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Success<T>(Envelope<'static, T>);

impl<T> Success<T> {
    /// Wraps `data`.
    pub fn new(data: T) -> Self {
        Self(Envelope {
            success: true,
            data,
            msg: "ok".into(),
        })
    }

    /// Replaces the message.
    #[must_use]
    pub fn msg(mut self, msg: impl Into<Cow<'static, str>>) -> Self {
        self.0.msg = msg.into();
        self
    }
}

impl<T: Serialize> Serialize for Success<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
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
    let envelope = Envelope {
        success: false,
        data: (),
        msg: view.message(),
    };
    serde_json::to_string(&envelope).expect("a flag and a string are valid JSON")
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Envelope<'a, T> {
    success: bool,
    data: T,
    msg: Cow<'a, str>,
}

impl<T: Serialize> Serialize for Envelope<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Envelope", 3)?;
        fields.serialize_field("success", &self.success)?;
        fields.serialize_field("data", &self.data)?;
        fields.serialize_field("msg", &self.msg)?;
        fields.end()
    }
}
