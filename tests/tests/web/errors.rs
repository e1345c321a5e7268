//! `web::Error`: what `?` takes, what the client sees, and what the log says.

use std::collections::BTreeMap;
use std::{fmt, io};

use async_core::web::{self, OrPublic, Success};
use async_core::{TaskError, TaskErrorKind};
use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{BoxError, Router};
use serde_json::json;
use tokio::io::AsyncReadExt;

use crate::server::{BROWSER, Server, XHR, logged, logged_once};

/// An error with a source, which its `Display` does not quote.
#[derive(Debug)]
struct Outer(BoxError);

impl fmt::Display for Outer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("outer")
    }
}

impl std::error::Error for Outer {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&*self.0)
    }
}

/// What thiserror's `#[error(transparent)]` writes.
#[derive(Debug)]
struct Transparent(TaskError);

impl fmt::Display for Transparent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Transparent {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source()
    }
}

#[test]
fn a_task_error_keeps_its_status_and_its_text_in_any_wrapping() {
    let rejected = || TaskError::from(TaskErrorKind::Rejected);
    let anyhow = || anyhow::Error::from(rejected());
    let cases: [(web::Error, &str); 10] = [
        (Transparent(rejected()).into(), ""),
        (BoxError::from(anyhow()).into(), ""),
        (rejected().into(), ""),
        (BoxError::from(rejected()).into(), ""),
        (anyhow().into(), ""),
        (anyhow().context("b").context("a").into(), "a: b: "),
        (io::Error::other(rejected()).into(), ""),
        (Outer(rejected().into()).into(), "outer: "),
        (
            anyhow::Error::from(Outer(rejected().into())).into(),
            "outer: ",
        ),
        (Outer(anyhow().context("a").into()).into(), "outer: a: "),
    ];
    for (error, prefix) in cases {
        assert_eq!(error.status(), 503, "{error}");
        assert_eq!(error.to_string(), format!("{prefix}the task was rejected"));
    }
}

#[tokio::test]
async fn a_client_gets_an_id_and_the_log_gets_the_cause() {
    async fn fails() -> web::Result<()> {
        Err(Outer(io::Error::other("password is hunter2").into()))?
    }

    let server = Server::layered(Router::new().route("/pay", get(fails))).await;
    let page = server.get_with("/pay?token=abc", &[BROWSER]).await;
    let id = page.header("x-error-id").unwrap();
    assert_eq!(page.status, 500);
    assert!(page.body.contains(id) && page.body.contains("<dd>/pay?token=abc</dd>"));
    assert!(!page.body.contains("hunter2") && !page.body.contains("outer"));
    assert_eq!(
        page.log_line(),
        format!(
            "ERROR async_core: GET /pay failed with 500, error id {id}: outer: password is hunter2"
        )
    );

    let script = server.get_with("/pay", &[XHR]).await;
    let other_id = script.header("x-error-id").unwrap();
    let msg = format!("Something went wrong on our side. Error id: {other_id}");
    assert_eq!(
        script.json(),
        json!({"success": false, "data": null, "msg": msg})
    );
    assert_ne!(id, other_id);
    assert_eq!(logged("hunter2").len(), 2);
}

#[tokio::test]
async fn a_public_error_is_logged_only_if_it_is_the_servers_fault() {
    async fn fails(Path(status): Path<u16>) -> web::Result<u8> {
        "x".parse()
            .or_public(StatusCode::from_u16(status)?, "No such shelf.")
    }

    let routes = Router::new().route(
        "/shelf/{status}",
        get(async |status| fails(status).await.map(Success::new)),
    );
    let server = Server::layered(routes.clone()).await;
    let missing = server.get_with("/shelf/404", &[XHR]).await;
    assert_eq!((missing.status, missing.header("x-error-id")), (404, None));
    assert_eq!(
        missing.body,
        r#"{"success":false,"data":null,"msg":"No such shelf."}"#
    );
    let bare = Server::start(routes).await.get("/shelf/404").await;
    assert_eq!(bare.summary(), (404, "No such shelf."));
    assert_eq!(
        bare.header("content-type"),
        Some("text/plain; charset=utf-8")
    );
    assert_eq!(bare.header("x-content-type-options"), Some("nosniff"));
    assert_eq!(logged("No such shelf."), [""; 0]);

    let fault = server.get_with("/shelf/502", &[XHR]).await;
    assert_eq!(
        (fault.status, &fault.json()["msg"]),
        (502, &json!("No such shelf."))
    );
    assert!(
        fault
            .log_line()
            .ends_with("No such shelf.: invalid digit found in string")
    );
}

#[tokio::test]
async fn markup_in_a_url_or_a_message_arrives_as_text() {
    async fn echo(Path(name): Path<String>) -> web::Result<()> {
        None.or_public(StatusCode::NOT_FOUND, name)
    }

    let server = Server::layered(Router::new().route("/{name}", get(echo))).await;
    let mut page = String::new();
    let mut client = server.open("/%3Cscript%3E\"'&lt;?a='b'&c").await;
    client.read_to_string(&mut page).await.unwrap();
    assert!(
        page.contains("<p>&lt;script&gt;&quot;&#x27;&amp;lt;</p>"),
        "{page}"
    );
    let url = "<dd>/%3Cscript%3E&quot;&#x27;&amp;lt;?a=&#x27;b&#x27;&amp;c</dd>";
    assert!(page.contains(url), "{page}");
    assert!(page.contains("content-security-policy: default-src 'none'"));

    let script = server.get_with("/%3Cb%3E%22", &[XHR]).await;
    assert_eq!(script.json()["msg"], "<b>\"");
}

#[tokio::test]
async fn neither_a_url_nor_a_message_can_forge_a_log_line() {
    async fn echo(Path(name): Path<String>) -> web::Result<()> {
        Err(name)?
    }

    let server = Server::layered(Router::new().route("/{name}", get(echo))).await;
    let mut client = server.open("/a\u{2028}\u{85}%0D%0Acounterfeit%1B").await;
    client.read_to_end(&mut Vec::new()).await.unwrap();
    let line = logged_once("counterfeit");
    assert!(
        line.bytes().all(|byte| (b' '..=b'~').contains(&byte)),
        "{line:?}"
    );
    assert!(
        line.ends_with(r": a\u{2028}\u{85}\r\ncounterfeit\u{1b}"),
        "{line}"
    );
}

#[tokio::test]
async fn an_error_is_logged_even_if_its_response_is_thrown_away() {
    let handler = async || {
        web::Error::from("a swallowed error")
            .into_response()
            .status()
    };
    let server = Server::layered(Router::new().route("/", get(handler))).await;
    assert_eq!(server.get("/").await.summary(), (500, ""));
    logged_once("a swallowed error");
}

#[tokio::test]
async fn data_that_is_not_json_is_a_hidden_error() {
    let handler = async || Success::new(BTreeMap::from([((1, 2), 3)]));
    let server = Server::start(Router::new().route("/", get(handler))).await;
    let reply = server.get("/").await;
    assert_eq!(reply.status, 500);
    assert!(!reply.body.contains("key"));
    assert!(reply.log_line().ends_with("key must be a string"));
}
