//! A route's limit on its whole wait.

use std::time::Duration;

use async_core::{App, async_task, web};
use axum::extract::State;
use axum::{Router, routing::get};
use tests::{Gate, Reports};

use crate::server::{Server, until};

const SOON: Duration = Duration::from_millis(10);

#[async_task(executor = "web", timeout = "1h")]
fn held(State(gate): State<Gate>) -> &'static str {
    gate.pass_blocking();
    "done"
}

#[async_task(executor = "web")]
async fn held_async(State(gate): State<Gate>) {
    gate.pass().await;
}

#[tokio::test]
async fn a_request_behind_a_full_pool_gets_503_and_its_call_never_starts() {
    // Without a queue, the call is held past the capacity.
    for queue in [10, 0] {
        let reports = Reports::default();
        let config = format!("[executors.web]\ncore_size = 1\nqueue_capacity = {queue}");
        let builder = App::builder().config_str(config);
        let app = builder.on_failure(reports.handler()).start_test().unwrap();
        let gate = Gate::default();
        held(State(gate.clone()));
        until("the pool is full", || gate.arrived() == 1).await;
        let routes = Router::new().route("/", get(|gate| web::within(SOON, held(gate))));
        let server = Server::layered(routes.with_state(gate.clone())).await;

        let reply = server.get("/").await;
        assert_eq!(reply.status, 503);
        assert!(reply.body.contains("took too long"), "{reply:?}");
        let line = reply.log_line();
        assert!(line.contains("within 10ms, so task `held`"), "{line}");
        assert_eq!(app.executor("web").stats().queued, 0);
        gate.open();
        app.idle().await;
        assert_eq!(gate.arrived(), 1);
        assert_eq!(reports.all(), []);
    }
}

#[tokio::test]
async fn a_running_call_is_cancelled_at_the_limit() {
    let app = App::builder().start_test().unwrap();
    let gate = Gate::default();
    let call = held_async(State(gate.clone()));
    until("it runs", || gate.arrived() == 1).await;
    assert_eq!(web::within(SOON, call).await.unwrap_err().status(), 503);
    app.idle().await;
    assert_eq!(app.executor("web").stats().cancelled, 1);
}

#[tokio::test]
async fn a_call_that_ends_in_time_answers_as_it_would_alone() {
    #[async_task]
    fn broken() {
        panic!("secret");
    }

    let _app = App::builder().start_test().unwrap();
    let gate = Gate::default();
    gate.open();
    let routes = Router::new()
        .route("/", get(|gate| web::within(Duration::MAX, held(gate))))
        .route("/broken", get(|| web::within(Duration::MAX, broken())));
    let server = Server::layered(routes.with_state(gate)).await;
    assert_eq!(server.get("/").await.summary(), (200, "done"));
    assert_eq!(server.get("/broken").await.status, 500);
}
