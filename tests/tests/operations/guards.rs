//! Who may read the dashboard, and who may use its controls.

use async_core::dashboard::Dashboard;
use async_core::{App, Trigger};
use axum::Router;
use serde_json::json;

use crate::rig::{Server, TOKEN};

const READS: [&str; 6] = [
    "api/process",
    "api/executors",
    "api/jobs",
    "api/job?name=sweep",
    "api/failures",
    "metrics",
];
const CONTROLS: [&str; 6] = [
    "api/jobs/run",
    "api/jobs/pause",
    "api/jobs/resume",
    "api/executors/resize",
    "api/executors/pause",
    "api/executors/resume",
];

#[test]
fn a_weak_or_unusable_token_is_refused() {
    let app = App::builder().start_test().unwrap();
    for token in [
        "",
        "secret",
        &TOKEN[1..],
        &" ".repeat(20),
        &format!("{TOKEN}\n"),
    ] {
        assert!(Dashboard::with_token(&app, token).is_err(), "{token:?}");
    }
    let dashboard = Dashboard::with_token(&app, TOKEN).unwrap();
    assert!(!format!("{dashboard:?}").contains(TOKEN));
}

#[test]
fn every_data_route_needs_the_token() {
    let app = App::builder().start_test().unwrap();
    app.schedule("sweep", Trigger::never(), || ()).unwrap();
    let server = Server::of(&app);
    let client = &server.http.client;
    let (short, long) = (
        format!("Bearer {}", &TOKEN[..15]),
        format!("Bearer {TOKEN}0"),
    );
    for header in [
        None,
        Some("Bearer "),
        Some(TOKEN),
        Some(&short),
        Some(&long),
    ] {
        let reads = READS.map(|route| client.get(server.url(&format!("{route}?token={TOKEN}"))));
        let controls = CONTROLS.map(|route| client.post(server.url(route)));
        for mut request in reads.into_iter().chain(controls) {
            if let Some(header) = header {
                request = request.header("authorization", header);
            }
            let reply = server.http.send(request);
            assert_eq!(reply.status, 401, "{header:?}: {reply:?}");
        }
    }
    assert_eq!(
        READS.map(|route| server.get(route).status),
        [200; READS.len()]
    );
}

#[test]
fn controls_are_off_unless_switched_on() {
    let app = App::builder().start_test().unwrap();
    let server = Server::new(Dashboard::with_token(&app, TOKEN).unwrap().at("/ops"));
    let statuses = CONTROLS.map(|route| server.post(route, json!({"name": "default"})).status);
    assert_eq!(statuses, [403; CONTROLS.len()]);
    assert_eq!(server.get("api/process").json()["controls"], false);
}

#[test]
fn without_a_token_the_controls_still_refuse_other_sites() {
    let app = App::builder().start_test().unwrap();
    let job = app
        .schedule("sweep", Trigger::cron("@daily"), || ())
        .unwrap();
    let server = Server::new(
        Dashboard::guarded_by_application(&app)
            .controls(true)
            .at("/ops"),
    );
    let json = "application/json";
    for (kind, header, value, status) in [
        (json, "sec-fetch-site", "cross-site", 403),
        (json, "sec-fetch-site", "same-site", 403),
        (json, "origin", "http://127.0.0.1", 403),
        (json, "origin", "null", 403),
        ("text/plain", "accept", "*/*", 415),
        ("application/x-www-form-urlencoded", "accept", "*/*", 415),
        (json, "sec-fetch-site", "same-origin", 204),
        (json, "origin", &server.origin, 204),
    ] {
        job.resume();
        let request = server.http.client.post(server.url("api/jobs/pause"));
        let request = request.header("content-type", kind).header(header, value);
        let reply = server.http.send(request.body(r#"{"name": "sweep"}"#));
        let effect = (reply.status, job.status().paused);
        assert_eq!(effect, (status, status == 204), "{kind} {header} {value}");
    }
    assert_eq!(server.get("api/jobs/pause").status, 405);
}

#[test]
fn the_page_is_served_at_any_path_under_a_strict_policy() {
    let app = App::builder().start_test().unwrap();
    let dashboard = || Dashboard::with_token(&app, TOKEN).unwrap();
    let routes = (Router::new()
        .merge(dashboard().at("/a/b/"))
        .merge(dashboard().at("/")))
    .nest("/nested", dashboard().router());
    let server = Server::new(routes);
    for path in ["/", "/a/b", "/a/b/", "/nested"] {
        for (query, kind) in [("", "text/html"), ("?file=page.js", "text/javascript")] {
            let url = format!("{}{path}{query}", server.origin);
            let reply = server.http.send(server.http.client.get(url));
            let header = |name: &str| reply.headers[name].to_str().unwrap();
            assert!(header("content-type").starts_with(kind), "{path}{query}");
            assert!(header("content-security-policy").starts_with("default-src 'none'"));
        }
    }
}
