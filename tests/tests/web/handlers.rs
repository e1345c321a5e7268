//! `#[async_task]` functions as handlers.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use async_core::web::{self, Success};
use async_core::{App, FailureKind, async_task};
use axum::Router;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::get;
use serde_json::json;
use tests::{Gate, Reports, thread_name};

use crate::server::{Server, XHR, logged, until};

#[async_task(executor = "web")]
fn held(State(gate): State<Gate>) -> String {
    gate.pass_blocking();
    thread_name()
}

#[async_task(executor = "web")]
async fn fails_later(State(gate): State<Gate>) -> web::Result<()> {
    gate.pass().await;
    Err(anyhow::anyhow!("disk is full").context("cannot save\nERROR forged"))?
}

#[tokio::test]
async fn blocking_handlers_run_side_by_side_while_the_server_answers() {
    let _app = App::builder().start_test().unwrap();
    let gate = Gate::default();
    let routes = Router::new()
        .route("/held", get(held))
        .route("/ping", get(async || "pong"));
    let server = Server::layered(routes.with_state(gate.clone())).await;

    let (first, second, ()) = tokio::join!(server.get("/held"), server.get("/held"), async {
        until("both run", || gate.arrived() == 2).await;
        assert_eq!(server.get("/ping").await.summary(), (200, "pong"));
        gate.open();
    });
    assert!(first.body.starts_with("web-") && second.body.starts_with("web-"));
    assert_ne!(first.body, second.body);
}

#[tokio::test]
async fn any_response_type_will_do() {
    #[async_task]
    async fn nothing() {}

    #[async_task]
    fn own_error(Path(n): Path<u8>) -> Result<String, StatusCode> {
        n.checked_add(1)
            .map(|n| n.to_string())
            .ok_or(StatusCode::CONFLICT)
    }

    #[async_task]
    async fn wrapped(Path((a, b)): Path<(u8, u8)>) -> web::Result<Success<[u8; 2]>> {
        Ok(Success::new([a, b]))
    }

    struct Shop(&'static str);

    impl Shop {
        #[async_task]
        fn name(&self) -> &'static str {
            self.0
        }
    }

    let _app = App::builder().start_test().unwrap();
    let routes = Router::new()
        .route("/nothing", get(nothing))
        .route("/next/{n}", get(own_error))
        .route("/pair/{a}/{b}", get(wrapped))
        .route("/name", get(|State(shop): State<Arc<Shop>>| shop.name()));
    let server = Server::layered(routes.with_state(Arc::new(Shop("corner")))).await;

    assert_eq!(server.get("/nothing").await.summary(), (200, ""));
    assert_eq!(server.get("/next/1").await.summary(), (200, "2"));
    assert_eq!(server.get("/next/255").await.summary(), (409, ""));
    assert_eq!(server.get("/name").await.summary(), (200, "corner"));
    assert_eq!(
        server.get("/pair/1/2").await.json(),
        json!({"success": true, "data": [1, 2], "msg": "ok"})
    );
}

#[tokio::test]
async fn a_task_outlives_its_client_and_its_failure_is_reported_once() {
    let reports = Reports::default();
    let app = App::builder()
        .on_failure(reports.handler())
        .start_test()
        .unwrap();
    let (gate, left) = (Gate::default(), Arc::new(()));
    let watched = Arc::downgrade(&left);
    let handler = async move |gate| {
        // Dropped after the handle, so its count shows that the request is gone.
        let _request = watched.upgrade();
        fails_later(gate).await
    };
    let server = Server::layered(
        Router::new()
            .route("/", get(handler))
            .with_state(gate.clone()),
    )
    .await;

    let client = server.open("/").await;
    until("it runs", || gate.arrived() == 1).await;
    drop(client);
    until("the request is dropped", || Arc::strong_count(&left) == 1).await;
    gate.open();
    app.idle().await;

    assert_eq!(reports.kinds(), [FailureKind::Error]);
    assert_eq!(
        reports.all()[0].cause,
        r"cannot save\nERROR forged: disk is full"
    );

    // With a client to receive it, the same failure goes to the log instead.
    assert!(server.get("/").await.log_line().ends_with("disk is full"));
    app.idle().await;
    assert_eq!(reports.all().len(), 1);
    assert_eq!(logged("disk is full").len(), 1);
}

#[tokio::test]
async fn cancel_on_drop_stops_the_task_when_the_client_leaves() {
    let reports = Reports::default();
    let app = App::builder()
        .on_failure(reports.handler())
        .start_test()
        .unwrap();
    let gate = Gate::default();
    let routes = Router::new().route("/", get(|gate| fails_later(gate).cancel_on_drop()));
    let server = Server::layered(routes.with_state(gate.clone())).await;

    let client = server.open("/").await;
    until("it runs", || gate.arrived() == 1).await;
    drop(client);
    app.idle().await;
    assert_eq!(app.executor("web").stats().cancelled, 1);
    assert_eq!(reports.all(), []);
}

#[tokio::test]
async fn or_timeout_answers_with_the_fallback_and_the_task_finishes() {
    let app = App::builder().start_test().unwrap();
    let gate = Gate::default();
    let handler = |gate| held(gate).or_timeout(Duration::from_millis(10), "cached".into());
    let server = Server::layered(
        Router::new()
            .route("/", get(handler))
            .with_state(gate.clone()),
    )
    .await;

    assert_eq!(server.get("/").await.summary(), (200, "cached"));
    gate.open();
    app.idle().await;
    assert_eq!(app.executor("web").stats().succeeded, 1);
}

#[tokio::test]
async fn each_way_that_a_call_ends_has_its_status_with_or_without_the_layer() {
    #[async_task(timeout = "10ms")]
    async fn slow() {
        std::future::pending().await
    }

    #[async_task]
    fn broken() {
        panic!("secret");
    }

    let config = "[executors.web]\ncore_size = 1\nqueue_capacity = 0\nrejection = 'abort'";
    let app = App::builder().config_str(config).start_test().unwrap();
    let gate = Gate::default();
    held(State(gate.clone()));
    let passed_on = async |gate| -> web::Result<String> { Ok(held(gate).await?) };
    let in_context =
        async |gate| -> web::Result<String> { Ok(held(gate).await.context("secret")?) };
    let routes = Router::new()
        .route("/full", get(held))
        .route("/passed-on", get(passed_on))
        .route("/in-context", get(in_context))
        .route("/slow", get(slow))
        .route("/broken", get(broken))
        .with_state(gate.clone());
    let servers = [
        Server::start(routes.clone()).await,
        Server::layered(routes).await,
    ];
    let check = async |path, status, retry_after, cause| {
        for server in servers {
            let reply = server.get_with(path, &[XHR]).await;
            assert_eq!(
                (reply.status, reply.header("retry-after")),
                (status, retry_after),
                "{path}"
            );
            assert!(
                !reply.body.contains("secret") && !reply.body.contains("task"),
                "{reply:?}"
            );
            assert!(reply.body.contains(reply.header("x-error-id").unwrap()));
            assert!(reply.log_line().contains(cause), "{}", reply.log_line());
        }
    };

    for path in ["/full", "/passed-on", "/in-context"] {
        check(path, 503, Some("1"), "task `held` was rejected").await;
    }
    check("/slow", 503, None, "task `slow` timed out").await;
    check("/broken", 500, None, "task `broken` panicked: secret").await;
    gate.open();
    app.shutdown().await.unwrap();
    check("/full", 503, Some("1"), "did not run").await;
}

#[tokio::test]
async fn a_cancel_is_a_fault_unless_a_shutdown_made_it() {
    let config = "[executors.web]\ncore_size = 1\nwait_for_tasks_on_shutdown = false";
    let app = App::builder().config_str(config).start_test().unwrap();
    let gate = Gate::default();
    let [_running, by_hand, by_shutdown] = [(); 3].map(|()| held(State(gate.clone())));
    until("the first runs", || gate.arrived() == 1).await;

    by_hand.cancel();
    assert_eq!(web::Error::from(by_hand.await.unwrap_err()).status(), 500);
    let (drained, error) = tokio::join!(app.shutdown(), async {
        let error = by_shutdown.await.unwrap_err();
        gate.open();
        error
    });
    drained.unwrap();
    assert_eq!(web::Error::from(error).status(), 503);
}
