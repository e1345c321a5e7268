//! The routes and the series.

use std::time::Duration;

use async_core::dashboard::Dashboard;
use async_core::{App, Submit};
use futures_executor::block_on;
use serde_json::{Value, json};
use tests::{Gate, eventually};

use crate::rig::{Held, Server, TOKEN};
use crate::{CARD, builder, export, fail_to_charge, fail_with, open_bank};

/// Waits for the function's counts of pending, queued, running and dead calls, and gives its figures.
#[track_caller]
pub(crate) fn await_counts(server: &Server, name: &str, expected: [u64; 4]) -> Value {
    let mut found = Value::Null;
    eventually(&format!("{name} has {expected:?}"), || {
        let all = server.get("api/durable").json()["functions"].take();
        let own = all
            .as_array()
            .into_iter()
            .flatten()
            .find(|it| it["name"] == name);
        found = own.cloned().unwrap_or_default();
        ["pending", "queued", "running", "dead"].map(|it| found[it]["count"].as_u64())
            == expected.map(Some)
    });
    found
}

fn listed(server: &Server, query: &str) -> Vec<String> {
    let page = server.get(&format!("api/dead?{query}")).json();
    let letters = page["letters"].as_array().unwrap().iter();
    letters
        .map(|it| it["args"].as_str().unwrap().replace("order = ", ""))
        .collect()
}

/// What holds on every store.
pub(crate) fn count_list_retry_and_delete(app: &App, server: &Server, gate: &Gate) {
    fail_to_charge(5);
    drop(Submit::after(Duration::from_secs(3600)).call(|| export(1)));
    drop(Submit::now().key("march").call(|| export(3)));
    gate.await_arrivals(1);
    await_counts(server, "charge", [0, 0, 0, 5]);
    await_counts(server, "export", [1, 0, 1, 0]);
    let running = server.get("api/durable").json()["running"][0].take();
    let about = ["key", "args", "progress"].map(|it| running[it].clone());
    assert_eq!(about, [json!("march"), json!("month = 3"), json!([3, 4])]);

    let page = server.get("api/dead?limit=2");
    assert!(!page.text.contains(CARD), "{page:?}");
    let (first, second) = (&page.json()["letters"][0], &page.json()["letters"][1]);
    assert_eq!(
        (&page.json()["more"], &first["attempts"]),
        (&json!(true), &json!(2))
    );
    assert_eq!(first["errors"], json!(["<b>timeout</b>", "<b>timeout</b>"]));
    assert_eq!(
        listed(server, &format!("before={}", second["id"])),
        ["3", "2", "1"]
    );
    assert_eq!(
        listed(server, "function=charge&error=%22declined"),
        ["4", "2"]
    );
    for none in ["function=export", "error=%25", "error=%00"] {
        assert_eq!(listed(server, none), [""; 0], "{none}");
    }

    open_bank(app);
    let change = |verb, body| server.post(&format!("api/dead/{verb}"), body).json()["count"].take();
    assert_eq!(change("delete", json!({"id": first["id"]})), 1);
    assert_eq!(change("retry", json!({"id": first["id"]})), 0);
    assert_eq!(
        change("retry", json!({"all": true, "error": "declined"})),
        2
    );
    await_counts(server, "charge", [0, 0, 0, 2]);
    assert_eq!(
        app.executor("default")
            .stats()
            .function("charge")
            .unwrap()
            .succeeded,
        2
    );
    let listed_at = server.get("api/dead").json()["listed_at"].take();
    assert_eq!(
        change(
            "delete",
            json!({"all": true, "ended_by": "2000-01-01T00:00:00Z"})
        ),
        0
    );
    assert_eq!(
        change("delete", json!({"all": true, "ended_by": listed_at})),
        2
    );
    await_counts(server, "charge", [0; 4]);
    the_filter_sees_each_error_as_it_was(app);
}

fn the_filter_sees_each_error_as_it_was(app: &App) {
    for error in ["disk\nfull", "a\0b", r"c\u0000d"] {
        fail_with(error.into()).wait().unwrap_err();
    }
    for (part, expected) in [
        ("nfull", &[][..]),
        (",", &[]),
        ("[", &[]),
        ("K\nF", &["disk\nfull"]),
        ("\0b", &["a\0b"]),
        ("b", &["a\0b"]),
        ("u0000", &[r"c\u0000d"]),
        (r"\", &[r"c\u0000d"]),
    ] {
        let letters = block_on(app.tasks().dead().error(part).into_future()).unwrap();
        let found = Vec::from_iter(letters.iter().map(|it| &it.errors[0]));
        assert_eq!(found, expected, "{part:?}");
    }
    let delete = |part| block_on(app.tasks().dead().error(part).delete_all()).unwrap();
    assert_eq!([",", ""].map(delete), [0, 3]);
}

#[test]
fn a_late_failure_of_an_early_call_is_not_among_those_listed() {
    let app = builder(&Gate::default()).start_test().unwrap();
    let (server, minute) = (Server::of(&app), Duration::from_secs(60));
    let early = Submit::after(minute).call(|| fail_with("early".into()));
    fail_to_charge(1);
    let listed_at = server.get("api/dead").json()["listed_at"].take();
    app.advance_blocking(minute);
    early.wait().unwrap_err();

    let delete = |bound| server.post("api/dead/delete", json!({"all": true, "ended_by": bound}));
    assert_eq!(
        [Value::Null, json!("noon")].map(|it| delete(it).status),
        [422; 2]
    );
    assert_eq!(delete(listed_at).json()["count"], 1);
    assert_eq!(
        server.get("api/dead").json()["letters"][0]["errors"][0],
        "early"
    );
}

#[test]
fn calls_are_counted_and_dead_letters_listed_retried_and_deleted() {
    let gate = Gate::default();
    let app = builder(&gate).start_test().unwrap();
    let held = Held(gate);
    count_list_retry_and_delete(&app, &Server::of(&app), &held.0);
}

#[test]
fn the_series_have_each_state_with_its_oldest_age() {
    let gate = Gate::default();
    let app = builder(&gate).start_test().unwrap();
    let (server, _held) = (Server::of(&app), Held(gate));
    fail_to_charge(2);
    app.executor("default").pause();
    export(1).stored_blocking().unwrap();
    app.advance_blocking(Duration::from_secs(90));
    assert_eq!(
        await_counts(&server, "export", [0, 1, 0, 0])["queued"]["oldest_age"],
        90.0
    );

    for (series, labels, value) in [
        (
            "async_core_durable_calls",
            r#"function="charge",state="dead""#,
            2,
        ),
        (
            "async_core_durable_calls",
            r#"function="charge",state="queued""#,
            0,
        ),
        (
            "async_core_durable_oldest_age_seconds",
            r#"function="export",state="queued""#,
            90,
        ),
    ] {
        let line = format!("{series}{{{labels}}} {value}\n");
        eventually(&line, || server.get("metrics").text.contains(&line));
        assert!(include_str!("../../../docs/alerts.yml").contains(series));
    }
}

#[test]
fn a_change_needs_the_token_the_controls_and_a_clear_selection() {
    let app = builder(&Gate::default()).start_test().unwrap();
    let (server, all) = (Server::of(&app), json!({"all": true}));
    let read_only = Server::new(Dashboard::with_token(&app, TOKEN).unwrap().at("/ops"));
    let client = &server.http.client;
    fail_to_charge(1);
    for route in ["api/durable", "api/dead"] {
        assert_eq!(server.http.send(client.get(server.url(route))).status, 401);
        assert_eq!(read_only.get(route).status, 200);
    }
    for route in ["api/dead/retry", "api/dead/delete"] {
        assert_eq!(
            server
                .http
                .send(client.post(server.url(route)).json(&all))
                .status,
            401
        );
        assert_eq!(read_only.post(route, all.clone()).status, 403);
        for unclear in [
            json!({}),
            json!({"id": null}),
            json!({"function": "charge"}),
            json!({"all": true, "id": 1}),
            json!({"all": true, "limit": 1}),
            json!({"all": true, "funtcion": "other"}),
        ] {
            assert_eq!(server.post(route, unclear.clone()).status, 422, "{unclear}");
        }
    }
    assert_eq!(listed(&server, ""), ["1"]);
}
