//! Who gets the page, and who gets JSON.

use async_core::web;
use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;

use crate::server::{BROWSER, Server, XHR};

const PAGE: &str = "text/html; charset=utf-8";
const JSON: &str = "application/json";

#[tokio::test]
async fn the_request_chooses_the_format() {
    let accept = |value| ("accept", value);
    let fetch = ("sec-fetch-dest", "empty");
    let agent = (
        "user-agent",
        "Mozilla/5.0 (X11; Linux x86_64) Firefox/128.0",
    );
    let cases: &[(&[(&str, &str)], &str)] = &[
        (&[BROWSER], PAGE),
        (&[BROWSER, XHR], JSON),
        (&[("x-requested-with", "xmlhttprequest")], JSON),
        // Android's WebView sends the app's name with every page load.
        (&[BROWSER, ("x-requested-with", "com.example.app")], PAGE),
        (&[accept("*/*")], PAGE),
        (&[accept("*/*"), fetch], JSON),
        // Over plain HTTP, beyond localhost.
        (&[accept("*/*"), agent], JSON),
        (&[BROWSER, agent], PAGE),
        (&[accept("*/*"), agent, ("sec-fetch-dest", "iframe")], PAGE),
        (&[accept("text/html"), fetch], PAGE),
        (&[accept("application/json")], JSON),
        (&[accept("application/json, text/plain, */*")], JSON), // axios
        (
            &[accept("application/json, text/javascript, */*; q=0.01")],
            JSON,
        ), // jQuery
        (&[accept("*/*, application/json")], JSON),
        (&[accept("application/problem+json")], JSON),
        (&[accept("application/*")], JSON),
        (&[accept("Application/JSON; charset=utf-8")], JSON),
        (&[accept("application/json, text/html")], JSON),
        (&[accept("text/html, application/json")], PAGE),
        (&[accept("text/html;q=0.5, application/json;q=0.501")], JSON),
        (&[accept("application/json ; Q=0.5, text/*")], PAGE),
        (&[accept("application/json;q=0.5, */*")], PAGE),
        (&[accept("application/json;q=0")], PAGE),
        (&[accept("text/html;q=0, */*")], JSON),
        (
            &[accept("text/html;q=0.1"), accept("application/json")],
            JSON,
        ),
        (&[accept("application/json;q=NaN, text/html;q=0.1")], PAGE),
        (&[accept("image/png")], PAGE),
        (&[accept(",;/,q=")], PAGE),
    ];

    let gone = async || web::Error::public(StatusCode::GONE, "Gone.");
    let server = Server::layered(Router::new().route("/", get(gone))).await;
    for (headers, format) in cases {
        let reply = server.get_with("/", headers).await;
        assert_eq!(reply.status, 410);
        assert_eq!(reply.header("content-type"), Some(*format), "{headers:?}");
        assert_eq!(
            reply.header("vary"),
            Some("Accept, X-Requested-With, Sec-Fetch-Dest, User-Agent")
        );
        assert_eq!(reply.header("cache-control"), Some("no-store"));
        assert_eq!(reply.header("x-content-type-options"), Some("nosniff"));
    }
}
