//! Jobs at the end of an app's life.

use std::time::Duration;

use async_core::{App, Inject, Trigger, is_shutting_down, scheduled};
use tests::{Gate, eventually};

use crate::{Events, builder, on_drop};

#[scheduled(fixed_rate = "1h")]
fn last_run(events: Inject<Events>, started: Inject<Gate>) {
    started.pass_blocking();
    eventually("the drain begins", is_shutting_down);
    events.note("run");
}

#[test]
fn a_run_that_is_going_finishes_before_the_hooks() {
    let (events, started) = (Events::default(), Gate::default());
    started.open();
    let (builder, reports) = builder("");
    let app = builder
        .manage(events.clone())
        .manage(started.clone())
        .on_shutdown(events.noting("hook"))
        .only_jobs(["last_run"])
        .start_test()
        .unwrap();
    app.job("last_run").run_now();
    started.await_arrivals(1);

    app.shutdown_blocking().unwrap();
    assert_eq!(events.all(), ["run", "hook"]);
    assert_eq!(reports.all(), []);
}

#[test]
fn a_job_does_not_keep_a_managed_value_past_its_turn() {
    let events = Events::default();
    let second: Box<dyn Send + Sync> = Box::new(on_drop(events.noting("second")));
    let app = App::builder()
        .manage(on_drop(events.noting("first")))
        .manage(second)
        .start_test()
        .unwrap();
    let second: Inject<Box<dyn Send + Sync>> = app.get();
    let hourly = Trigger::fixed_rate(Duration::from_secs(3600));
    let _job = app
        .schedule("holder", hourly, move || drop(second.clone()))
        .unwrap();

    app.shutdown_blocking().unwrap();
    assert_eq!(events.all(), ["second", "first"]);
}
