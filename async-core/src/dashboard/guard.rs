//! Who may read, and who may control.

use std::fmt;

use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

use super::{Dashboard, Refusal, Shared};

const SHORTEST_TOKEN: usize = 16;

pub(super) struct Token(String);

impl Token {
    pub(super) fn new(text: String) -> Result<Self, TokenError> {
        let flaw = match text.len() {
            _ if !text.bytes().all(|byte| byte.is_ascii_graphic()) => {
                "a space, a line break or a character beyond ASCII, which a header cannot carry; \
                 trim it if it was read from a file"
            }
            length @ ..SHORTEST_TOKEN => &format!(
                "{length} characters, and needs at least {SHORTEST_TOKEN}; \
                 make one with `openssl rand -hex 16`"
            ),
            _ => return Ok(Self(text)),
        };
        Err(TokenError(format!("the dashboard's token has {flaw}")))
    }

    fn is_in(&self, header: Option<&HeaderValue>) -> bool {
        let parts = header.and_then(|header| header.to_str().ok()?.split_once(' '));
        parts.is_some_and(|(scheme, given)| {
            let given = given.trim_start().as_bytes();
            scheme.eq_ignore_ascii_case("bearer") && given.ct_eq(self.0.as_bytes()).into()
        })
    }
}

/// A token that [`Dashboard::with_token`](super::Dashboard::with_token) refused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TokenError(String);

impl fmt::Display for TokenError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for TokenError {}

pub(super) fn may_read(dashboard: &Dashboard, headers: &HeaderMap) -> bool {
    (dashboard.token.as_ref()).is_none_or(|token| token.is_in(headers.get(AUTHORIZATION)))
}

pub(super) async fn token(State(dashboard): Shared, request: Request, next: Next) -> Response {
    if may_read(&dashboard, request.headers()) {
        return next.run(request).await;
    }
    let reason = "send the dashboard's token as `Authorization: Bearer TOKEN`";
    let refusal = Refusal(StatusCode::UNAUTHORIZED, reason.into());
    ([(WWW_AUTHENTICATE, "Bearer")], refusal).into_response()
}

/// The controls also take only JSON, which no form can send and no script without a preflight.
pub(super) async fn controls(State(dashboard): Shared, request: Request, next: Next) -> Response {
    let reason = if !dashboard.controls {
        "the controls are off; switch them on with `Dashboard::controls(true)`"
    } else if is_from_another_site(&request) {
        "the controls do not answer another site's page"
    } else {
        return next.run(request).await;
    };
    Refusal(StatusCode::FORBIDDEN, reason.into()).into_response()
}

/// Browsers send `Sec-Fetch-Site` to HTTPS and local sites, and `Origin` with every POST. A request
/// with neither is not from a page.
fn is_from_another_site(request: &Request) -> bool {
    let header = |name: &str| Some(request.headers().get(name)?.to_str().unwrap_or_default());
    let host = header(HOST.as_str()).or(request.uri().authority().map(|it| it.as_str()));
    match (header("sec-fetch-site"), header(ORIGIN.as_str())) {
        (Some(site), _) => site != "same-origin",
        (None, Some(origin)) => origin.split_once("://").is_none_or(|it| Some(it.1) != host),
        (None, None) => false,
    }
}
