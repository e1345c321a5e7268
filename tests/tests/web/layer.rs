//! `ErrorLayer`: panics, mappers, replaced bodies, and life among other layers.

use std::io;
use std::num::ParseIntError;

use anyhow::Context;
use async_core::web::{self, ErrorLayer};
use axum::Router;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::routing::get;
use serde_json::json;

use crate::server::{Server, XHR, logged, logged_once};

async fn fails(Path(how): Path<String>) -> web::Result<()> {
    match how.as_str() {
        "parse" => Err(anyhow::Error::from(how.parse::<u8>().unwrap_err()))?,
        "missing" => Err(io::Error::from(io::ErrorKind::NotFound)).context("no file")?,
        "public" => Err(web::Error::public(StatusCode::GONE, "<gone>")
            .caused_by(io::Error::from(io::ErrorKind::NotFound))),
        _ => Err(io::Error::other(how))?,
    }
}

async fn serve(layer: ErrorLayer) -> Server {
    Server::start(Router::new().route("/{how}", get(fails)).layer(layer)).await
}

#[tokio::test]
async fn a_panic_in_any_handler_is_a_hidden_error() {
    async fn midway() {
        tokio::task::yield_now().await;
        panic!("secret {}", 42);
    }

    fn at_once() -> std::future::Ready<()> {
        std::panic::panic_any(42)
    }

    let routes = Router::new()
        .route("/midway", get(midway))
        .route("/at-once", get(at_once));
    let server = Server::layered(routes).await;
    for (path, cause) in [
        ("/midway", "secret 42"),
        ("/at-once", "a panic without a message"),
    ] {
        let reply = server.get_with(path, &[XHR]).await;
        assert_eq!(
            (reply.status, &reply.json()["success"]),
            (500, &json!(false))
        );
        assert!(!reply.body.contains("panic") && !reply.body.contains("secret"));
        assert!(
            reply
                .log_line()
                .ends_with(&format!("the handler panicked: {cause}"))
        );
    }
}

#[tokio::test]
async fn mappers_find_their_type_anywhere_among_the_causes() {
    let layer = ErrorLayer::new()
        .map(|error: &ParseIntError| (StatusCode::BAD_REQUEST, error.to_string()))
        .map(|_: &ParseIntError| (StatusCode::CONFLICT, "never reached"))
        .filter_map(|error: &io::Error| {
            (error.kind() == io::ErrorKind::NotFound).then_some((StatusCode::NOT_FOUND, "No file."))
        });
    let server = serve(layer).await;
    for (path, status, msg) in [
        ("/parse", 400, "invalid digit found in string"),
        ("/missing", 404, "No file."),
        ("/public", 410, "<gone>"),
    ] {
        let reply = server.get_with(path, &[XHR]).await;
        assert_eq!((reply.status, &reply.json()["msg"]), (status, &json!(msg)));
        assert_eq!(reply.header("x-error-id"), None);
    }
    assert_eq!(server.get("/unmapped").await.status, 500);
}

#[tokio::test]
async fn the_page_and_the_json_can_be_replaced() {
    let layer = ErrorLayer::new()
        .page(|error| format!("{} at {}: {}", error.status(), error.url(), error.message()))
        .json(|error| json!({"at": error.url(), "detail": error.message()}));
    let server = serve(layer).await;

    let page = server.get("/public?a&b").await;
    assert_eq!(
        page.summary(),
        (410, "410 Gone at /public?a&amp;b: &lt;gone&gt;")
    );
    assert_eq!(page.header("content-security-policy"), None);
    let script = server.get_with("/public?a&b", &[XHR]).await;
    assert_eq!(
        script.json(),
        json!({"at": "/public?a&b", "detail": "<gone>"})
    );
}

#[tokio::test]
async fn a_mapper_page_or_json_that_panics_gives_way_to_the_default() {
    let layer = ErrorLayer::new()
        .map(|_: &io::Error| -> (StatusCode, String) { panic!("faulty mapper") })
        .page(|_| panic!("faulty page"))
        .json(|_| -> u8 { panic!("faulty json") });
    let server = serve(layer).await;

    let (page, script) = (server.get("/x").await, server.get_with("/x", &[XHR]).await);
    assert!(page.body.starts_with("<!doctype html>"));
    assert_eq!(script.json()["success"], false);
    for reply in [page, script] {
        assert_eq!(reply.status, 500);
        assert!(!reply.body.contains("faulty"));
        assert!(reply.log_line().ends_with(": x"));
    }
    assert_eq!(logged("an error mapper panicked: faulty mapper").len(), 2);
    logged_once("the error page panicked: faulty page");
    logged_once("the error JSON panicked: faulty json");
}

#[tokio::test]
async fn a_nested_layer_shows_the_whole_path_and_an_outer_one_adds_nothing() {
    let inner = Router::new()
        .route("/{how}", get(fails))
        .layer(ErrorLayer::new());
    let outer = ErrorLayer::new().page(|_| "the outer page".into());
    let server = Server::start(Router::new().nest("/api/v1", inner).layer(outer)).await;

    let reply = server.get("/api/v1/deep?x=1").await;
    assert!(
        reply.body.contains("<dd>/api/v1/deep?x=1</dd>"),
        "{reply:?}"
    );
    assert!(reply.log_line().contains("GET /api/v1/deep failed"));
}

#[tokio::test]
async fn a_status_and_headers_set_beside_the_error_stay_unless_they_describe_the_old_body() {
    let handler = async || {
        let headers = [
            ("set-cookie", "a=b"),
            ("vary", "Origin"),
            ("content-encoding", "gzip"),
        ];
        (
            StatusCode::BAD_GATEWAY,
            headers,
            web::Error::from("no route"),
        )
    };
    let server = Server::layered(Router::new().route("/", get(handler))).await;

    let reply = server.get("/").await;
    assert!(reply.body.contains("502 Bad Gateway") && reply.body.ends_with("</html>\n"));
    assert_eq!(
        (reply.status, reply.header("set-cookie")),
        (502, Some("a=b"))
    );
    assert_eq!(reply.header("content-encoding"), None);
    assert_eq!(reply.headers.get_all("vary").iter().count(), 2);
}

#[tokio::test]
async fn a_status_of_success_set_beside_a_result_does_not_hide_its_error() {
    let handler = async |how| (StatusCode::CREATED, fails(how).await);
    let server = Server::layered(Router::new().route("/{how}", get(handler))).await;
    assert_eq!(server.get("/unsaved").await.status, 500);
    assert_eq!(server.get("/public").await.status, 410);
}

#[tokio::test]
async fn other_responses_pass_untouched() {
    let routes = Router::new().route("/fine", get(async || "fine")).route(
        "/own",
        get(async || (StatusCode::INTERNAL_SERVER_ERROR, "mine")),
    );
    let (bare, layered) = (
        Server::start(routes.clone()).await,
        Server::layered(routes).await,
    );
    for path in ["/fine", "/own", "/unknown"] {
        let mut replies = [bare.get(path).await, layered.get(path).await];
        for reply in &mut replies {
            reply.headers.remove("date");
        }
        assert_eq!(replies[0].summary(), replies[1].summary());
        assert_eq!(replies[0].headers, replies[1].headers);
    }
}
