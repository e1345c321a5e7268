//! The page's files. They hold no data, so they need no token.

use axum::http::Uri;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::response::{IntoResponse, Response};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

const SCRIPT: &str = concat!(
    include_str!("page/text.js"),
    include_str!("page/server.js"),
    include_str!("page/actions.js"),
    include_str!("page/attention.js"),
    include_str!("page/executors.js"),
    include_str!("page/resize.js"),
    include_str!("page/functions.js"),
    include_str!("page/durable.js"),
    include_str!("page/dead.js"),
    include_str!("page/jobs.js"),
    include_str!("page/history.js"),
    include_str!("page/main.js"),
);

/// Files are named in the query: such a link holds at any mount, with or without a final slash.
pub(super) async fn file(uri: Uri) -> impl IntoResponse {
    let (kind, text) = match uri.query() {
        Some("file=page.js") => ("text/javascript; charset=utf-8", SCRIPT),
        Some("file=page.css") => ("text/css; charset=utf-8", include_str!("page/page.css")),
        Some("file=icon.svg") => ("image/svg+xml", include_str!("page/icon.svg")),
        _ => ("text/html; charset=utf-8", include_str!("page/page.html")),
    };
    ([(CONTENT_TYPE, kind)], text)
}

pub(super) async fn with_safe_headers(response: Response) -> impl IntoResponse {
    let headers = [
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        // Under `no-referrer`, the page's own requests would have the origin `null`.
        (REFERRER_POLICY, "same-origin"),
        (CACHE_CONTROL, "no-store"),
    ];
    (headers, response)
}
