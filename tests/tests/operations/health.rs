//! The route `health`.

use std::time::Duration;

use async_core::dashboard::Dashboard;
use serde_json::json;
use tests::eventually;

use crate::rig::{Held, Reply, Server, TOKEN, app_with};

/// As a probe asks, with no token.
fn probe(server: &Server, route: &str) -> Reply {
    server.http.send(server.http.client.get(server.url(route)))
}

#[test]
fn a_stuck_pool_is_not_ready_and_only_the_token_says_which() {
    let app = app_with("executors.mail.core_size = 1");
    let dashboard = Dashboard::with_token(&app, TOKEN).unwrap();
    let server = Server::new(dashboard.stuck_after(Duration::from_secs(1)).at("/ops"));
    assert_eq!(
        probe(&server, "health").json(),
        json!({"ready": true, "problems": []})
    );

    let (held, mail) = (Held::default(), app.executor("mail"));
    (0..2).for_each(|_| drop(mail.spawn_blocking(held.work())));
    eventually("it is stuck", || probe(&server, "health").status == 503);
    assert_eq!(
        probe(&server, "health").json()["problems"],
        json!([{"kind": "stuck"}])
    );
    assert!(
        server
            .get("health")
            .text
            .contains("executor `mail` has calls waiting")
    );
    assert_eq!(probe(&server, "health?ignore=store,stuck").status, 200);
    assert_eq!(probe(&server, "health?ignore=stock").status, 400);

    // Calls that wait for an operator are not stuck.
    mail.pause();
    eventually("it is ready", || probe(&server, "health").status == 200);
}

#[test]
fn a_drain_is_not_ready_and_no_executor_can_be_paused() {
    let app = app_with("");
    let server = Server::of(&app);
    let order =
        |verb| (server.post(&format!("api/executors/{verb}"), json!({"name": "default"}))).status;
    let is_paused = || server.get("api/executors").json()["executors"][0]["paused"] == true;
    assert_eq!((order("pause"), is_paused()), (204, true));
    assert_eq!((order("resume"), is_paused()), (204, false));

    app.shutdown_blocking().unwrap();
    let reply = probe(&server, "health");
    assert_eq!(
        (reply.status, &reply.json()["problems"][0]["kind"]),
        (503, &json!("draining"))
    );
    assert!(
        server
            .get("metrics")
            .text
            .contains(r#"health_problems{kind="draining"} 1"#)
    );
    assert_eq!(order("pause"), 409);
}
