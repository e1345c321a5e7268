//! The whole chain of causes reaches the log, whichever way an error takes.

use std::error::Error;
use std::time::Duration;
use std::{fmt, io};

use async_core::web::{self, Deferred, OrPublic};
use async_core::{App, async_task};
use axum::{Router, http::StatusCode, routing::get};
use tests::Reports;

use crate::server::{Server, capture_log, logged_once};

const CHAIN: &str = "cannot load the order: connection refused";

#[derive(Debug)]
struct Load(io::Error);

impl fmt::Display for Load {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("cannot load the order")
    }
}

impl Error for Load {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&self.0)
    }
}

fn load() -> Result<(), Load> {
    Err(Load(io::Error::other("connection refused")))
}

#[async_task]
fn task() -> web::Result<()> {
    Ok(load()?)
}

#[tokio::test]
async fn from_a_handler() {
    let _app = App::builder().start_test().unwrap();
    let not_send = async || -> web::Result<()> {
        let boxed: Result<(), Box<dyn Error>> = load().map_err(Into::into);
        boxed.map_err(web::Error::flatten)
    };
    let public = async || load().or_public(StatusCode::BAD_GATEWAY, "No orders today.");
    let in_io = async || -> web::Result<()> { Ok(load().map_err(io::Error::other)?) };
    let routes = Router::new()
        .route("/task", get(|| web::within(Duration::MAX, task())))
        .route("/not-send", get(not_send))
        .route("/public", get(public))
        .route("/in-io", get(in_io));
    let server = Server::layered(routes).await;
    for path in ["/task", "/not-send", "/public", "/in-io"] {
        let line = server.get(path).await.log_line();
        assert!(line.ends_with(CHAIN), "{line}");
    }
}

#[tokio::test]
async fn after_the_client_has_left() {
    capture_log();
    let reports = Reports::default();
    let builder = App::builder().on_failure(reports.handler());
    let app = builder.start_test().unwrap();
    task();
    app.idle().await;
    assert_eq!(reports.all()[0].cause, CHAIN);

    let (_, completer) = Deferred::<()>::new(Duration::MAX);
    completer.fail(load().unwrap_err()).unwrap_err();
    assert!(logged_once(&format!("had gone: {CHAIN}")).contains("a deferred request failed"));
}
