//! The dashboard's JSON routes.

use async_core::dashboard::Dashboard;
use async_core::{App, Overlap, Trigger};
use axum::Router;
use serde_json::{Value, json};
use tests::{Gate, eventually};

use crate::rig::{Server, TOKEN, app_with, with_waiting_calls};

#[test]
fn executors_show_their_load_and_can_be_resized() {
    let config = "executors.default.core_size = 1";
    let app = App::builder().config_str(config).start_test().unwrap();
    let (server, gate) = (Server::of(&app), Gate::default());
    for gate in vec![gate.clone(); 3] {
        app.executor("default")
            .spawn_blocking(move || gate.pass_blocking());
    }
    gate.await_arrivals(1);
    let shown = || server.get("api/executors").json()["executors"][0].take();
    assert_eq!([&shown()["running"], &shown()["queued"]], [1, 2]);

    let resize = |body| server.post("api/executors/resize", body).status;
    assert_eq!(resize(json!({"name": "default", "core_size": 0})), 422);
    assert_eq!(resize(json!({"name": "default", "core_size": -1})), 422);
    assert_eq!(resize(json!({"name": "default", "core_sise": 3})), 422);
    assert_eq!(resize(json!({"name": "nowhere", "core_size": 3})), 404);
    assert_eq!(resize(json!({"name": "default", "core_size": 3})), 204);
    gate.await_arrivals(3);
    gate.open();
    app.idle_blocking();
    assert_eq!(shown()["outcomes"]["succeeded"], 3);
}

#[test]
fn a_resize_names_the_key_and_its_range_and_keeps_what_was_not_sent() {
    let app = app_with("executors.mail.core_size = 2");
    let server = Server::of(&app);
    let resize = |body| server.post("api/executors/resize", body);
    for bad in [
        json!(1e30),
        json!(99_999_999_999_u64),
        json!(2.5),
        json!("4"),
    ] {
        let refusal = resize(json!({"name": "mail", "max_size": bad})).json();
        assert_eq!(
            refusal["error"],
            "`max_size` must be a whole number from 1 to 1000000"
        );
    }
    let refusal = resize(json!({"name": "mail", "max_size": 4}));
    assert!(
        refusal.text.contains("would never take effect"),
        "{refusal:?}"
    );

    for name in ["default", "scheduler"] {
        let before = app.executor(name).settings();
        assert_eq!(resize(json!({"name": name, "core_size": 16})).status, 204);
        let after = app.executor(name).settings();
        assert_eq!(
            (after.core_size, after.max_size, after.growth),
            (16, before.max_size, before.growth)
        );
    }
}

#[test]
fn a_job_gives_its_history_and_each_schedule_with_its_zone() {
    let app = app_with("");
    let daily = |zone| Trigger::cron("@daily").zone(zone);
    let trigger = daily("Asia/Tokyo").and(daily("UTC")).cluster();
    app.schedule("a&b", trigger, || Err::<(), _>("down"))
        .unwrap();
    app.advance_blocking(std::time::Duration::from_secs(24 * 3600));
    let server = Server::of(&app);
    let job = server.get("api/job?name=a%26b").json();
    assert_eq!(
        [&job["schedules"][0]["zone"], &job["schedules"][1]["zone"]],
        ["Asia/Tokyo", "UTC"]
    );
    assert_eq!(job["history"][1]["tick"], "2024-01-01T15:00:00.000Z");
    assert_eq!(
        (&job["history"][0], &job["last_run"]["error"]),
        (&job["last_run"], &json!("down"))
    );
    assert_eq!(server.get("api/job?name=other").status, 404);
}

#[test]
fn a_job_of_any_name_is_shown_and_controlled() {
    let app = App::builder().start_test().unwrap();
    let (server, gate) = (Server::of(&app), Gate::default());
    let trigger = Trigger::cron("0 0 9 * * *")
        .zone("Asia/Shanghai")
        .overlap(Overlap::Skip);
    let held = gate.clone();
    let job = (app.schedule("../a b?", trigger, move || held.pass_blocking())).unwrap();
    let shown = || server.get("api/jobs").json()["jobs"][0].take();
    let order = |verb| {
        server
            .post(&format!("api/jobs/{verb}"), json!({"name": job.name()}))
            .status
    };

    assert_eq!(shown()["zone"], "Asia/Shanghai");
    assert_eq!(shown()["next_fires"][1], "2024-01-02T09:00:00.000+08:00");
    assert_eq!((order("pause"), job.status().paused), (204, true));
    assert_eq!((order("resume"), job.status().paused), (204, false));
    assert_eq!([order("run"), order("run")], [202, 409]);
    gate.open();
    eventually("it has run", || shown()["last_outcome"] == "succeeded");
    job.remove();
    assert_eq!(order("run"), 404);
}

#[test]
fn a_cluster_job_shows_the_replica_that_ran_it_last() {
    let app = App::builder().start_test().unwrap();
    let job = (app.schedule("job", Trigger::cron("@daily").cluster(), || ())).unwrap();
    let server = Server::of(&app);
    let shown = || server.get("api/jobs").json()["jobs"][0]["last_replica"].take();
    assert_eq!(shown(), Value::Null);

    app.advance_blocking(std::time::Duration::from_secs(24 * 3600));
    assert_eq!(shown(), job.status().last_replica.unwrap());
}

#[test]
fn jobs_are_searched_and_paged() {
    let app = App::builder().on_failure(|_| ()).start_test().unwrap();
    for number in 0..10_000 {
        let name = format!("Tenant-{number:04}");
        (app.schedule(name, Trigger::cron("@daily"), || Err::<(), _>("down"))).unwrap();
    }
    app.job("Tenant-7777")
        .run_now()
        .wait()
        .unwrap()
        .unwrap_err();
    let server = Server::of(&app);
    let page = server
        .get("api/jobs?search=tenant-12&offset=98&limit=5")
        .json();
    assert_eq!([&page["total"], &page["matching"]], [10_000, 100]);
    let names = |page: &Value| {
        Vec::from_iter(
            page["jobs"]
                .as_array()
                .unwrap()
                .iter()
                .map(|job| job["name"].clone()),
        )
    };
    assert_eq!(names(&page), ["Tenant-1298", "Tenant-1299"]);
    assert_eq!(
        names(&server.get("api/jobs?failing=true").json()),
        ["Tenant-7777"]
    );
    assert_eq!(server.get("api/jobs?limit=many").status, 400);
}

#[test]
fn the_failures_are_bounded_and_still_reach_the_handler() {
    let (sender, handled) = std::sync::mpsc::channel();
    let builder = App::builder().on_failure(move |failure| _ = sender.send(failure.cause().len()));
    let app = builder.start_test().unwrap();
    for _ in 0..60 {
        (app.executor("default")).try_spawn_blocking(|| Err::<(), _>("夜".repeat(10_000)));
    }
    app.idle_blocking();
    assert_eq!(Vec::from_iter(handled.try_iter()), [30_000; 60]);

    let recent = Server::of(&app).get("api/failures").json();
    let failures = recent["failures"].as_array().unwrap();
    assert_eq!([&recent["total"], &failures[0]["number"]], [60, 60]);
    assert_eq!(failures.len(), 50);
    assert_eq!(failures[0]["cause"], format!("{0} … {0}", "夜".repeat(333)));
}

#[test]
fn it_answers_under_a_prefix_with_a_parameter_and_after_the_shutdown() {
    let app = App::builder().start_test().unwrap();
    app.schedule("sweep", Trigger::cron("@daily"), || ())
        .unwrap();
    let dashboard = Dashboard::with_token(&app, TOKEN).unwrap().controls(true);
    let inner = dashboard.at("/{tenant}/ops/");
    let mut server = Server::new(Router::new().nest("/admin", inner));
    server.origin += "/admin/acme";
    assert!(server.get("").text.contains("<html"));
    assert_eq!(server.get("api/jobs").json()["total"], 1);

    app.shutdown_blocking().unwrap();
    for route in ["api/process", "api/executors", "api/jobs", "metrics"] {
        assert_eq!(server.get(route).status, 200, "{route}");
    }
    let run = server.post("api/jobs/run", json!({"name": "sweep"}));
    assert_eq!(run.status, 404);
}

#[test]
fn pending_calls_retries_duplicates_and_progress_are_shown() {
    let app = with_waiting_calls();
    let job = app.schedule("export", Trigger::never(), || async_core::progress(3, 4));
    job.unwrap().run_now().wait().unwrap().unwrap();
    let server = Server::of(&app);
    let shown = server.get("api/executors").json()["executors"][0].take();
    assert_eq!(
        [
            &shown["pending"],
            &shown["retries"],
            &shown["outcomes"]["duplicate"]
        ],
        [1, 2, 3]
    );
    let function = &shown["functions"][0];
    assert_eq!(function["name"], "fail");
    assert_eq!([&function["pending"], &function["retries"]], [1, 2]);
    assert_eq!(
        server.get("api/jobs").json()["jobs"][0]["progress"],
        json!([3, 4])
    );
}
