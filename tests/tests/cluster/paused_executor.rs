//! An executor's pause is its replica's own, and keeps no cluster job from the others.

use serde_json::{Value, json};

use crate::dashboard::{Dashboard, ON_ONE_SLOT};
use crate::fleet::{Fleet, stop};
use crate::servers::{Kind, Server};

fn order(dashboard: &Dashboard, verb: &str) {
    let route = format!("api/executors/{verb}");
    assert_eq!(dashboard.ask(&route, Some(json!({"name": "one"}))).0, 204);
}

pub(crate) fn a_queued_claim_goes_to_another_replica_with_its_tick(kind: Kind) {
    let server = Server::start(kind);
    let fleet = Fleet::new(&server, ON_ONE_SLOT, 0);
    let mut paused = fleet.start(0);
    let dashboard = Dashboard::of(&mut paused);
    fleet.await_starts(1);
    paused.ask("take_a_slot");
    fleet.await_that("the claim", || dashboard.job()["waiting"] == 1);
    let other = fleet.start(1);
    let before = fleet.starts().len();

    order(&dashboard, "pause");
    let starts = fleet.await_starts(before + 5);
    assert!(starts[before..].iter().all(|start| start.replica == 1));
    stop([other]);
    let job = dashboard.job();
    assert_eq!(
        (&job["running"], &job["last_failure"]),
        (&json!(0), &Value::Null)
    );

    fleet.open_gate();
    order(&dashboard, "resume");
    for pair in fleet.await_starts(fleet.starts().len() + 2).windows(2) {
        let ticks = (pair[1].tick - pair[0].tick) / 100_000;
        assert_eq!(ticks, pair[1].missed + 1, "{pair:?}");
    }
}

pub(crate) fn a_run_now_does_not_keep_the_lease(kind: Kind) {
    let server = Server::start(kind);
    let fleet = Fleet::new(
        &server,
        "executor = 'one'\n[executors.one]\ncore_size = 1",
        0,
    );
    let (mut paused, mut other) = (fleet.start(0), fleet.start(1));
    let [own, others] = [&mut paused, &mut other].map(Dashboard::of);
    paused.ask("take_a_slot");
    paused.tell("run_now");
    fleet.await_that("the claim", || others.job()["current_run"].is_object());
    order(&own, "pause");
    assert_eq!(paused.answer("run_now"), "Err(Cancelled)");

    // One that comes during the pause waits for its end.
    fleet.open_gate();
    paused.tell("run_now");
    fleet.await_that("its wait", || own.job()["waiting"] == 1);
    assert_eq!(other.ask("run_now"), "Ok(Ok(()))");
    order(&own, "resume");
    assert_eq!(paused.answer("run_now"), "Ok(Ok(()))");
    assert_eq!(fleet.who("start "), [1, 0]);
}

pub(crate) fn a_retry_is_left_to_another_replica(kind: Kind) {
    let server = Server::start(kind);
    let job = "fixed_delay = '1h'\nretry = { attempts = 2, backoff = '1h' }\nexecutor = 'one'\n[executors.one]\ncore_size = 1";
    let mut fleet = Fleet::new(&server, job, 0);
    fleet.fail_once();
    let mut paused = fleet.start(0);
    let dashboard = Dashboard::of(&mut paused);
    fleet.await_line("end");
    order(&dashboard, "pause");
    assert_eq!(fleet.await_line("its executor is paused"), 0);

    fleet.job = "fixed_delay = '1h'\nretry = { attempts = 2, backoff = '10ms' }";
    let _other = fleet.start(1);
    let starts = fleet.await_starts(2);
    assert_eq!((starts[1].replica, starts[1].tick), (1, starts[0].tick));
}
