//! A drain that runs out of time.

use async_core::{FailureKind, TaskErrorKind};
use tests::{Gate, eventually};

use crate::{Events, answer, builder, held, held_async, on_drop, outcome};

const BRIEF: &str = "[shutdown]\ntimeout = '20ms'\n[executors.default]\ncore_size = 2";

#[test]
fn the_timeout_cancels_the_rest_names_it_and_still_runs_the_hooks() {
    let (events, gate) = (Events::default(), Gate::default());
    let (builder, reports) = builder(BRIEF);
    let app = builder
        .manage(on_drop(events.noting("value")))
        .on_shutdown(events.noting("hook"))
        .start_test()
        .unwrap();
    let running = [held(gate.clone()), held_async(gate.clone())];
    gate.await_arrivals(2);
    answer();

    let error = app.shutdown_blocking().unwrap_err();
    assert_eq!(error.abandoned(), ["held", "held_async", "answer"]);
    assert_eq!(
        format!("{error:?}"),
        "the shutdown gave up after its timeout of 20ms, and abandoned:\n  - executor `default`: \
         1 running `held`, 1 running `held_async`, 1 queued `answer`"
    );
    assert_eq!(events.all(), ["hook", "value"]);
    assert_eq!(running.map(outcome), [Err(TaskErrorKind::Cancelled); 2]);
    assert_eq!(reports.kinds(), [FailureKind::Cancelled]);
    gate.open();
}

#[test]
fn a_timeout_of_zero_is_no_error_when_nothing_is_left() {
    for _ in 0..50 {
        let app = builder("[shutdown]\ntimeout = '0s'")
            .0
            .start_test()
            .unwrap();
        assert_eq!(outcome(answer()), Ok(42));
        app.idle_blocking();
        app.shutdown_blocking().unwrap();
    }
}

#[test]
fn a_stuck_hook_is_left_behind_and_named() {
    let (events, gate) = (Events::default(), Gate::default());
    let stuck = gate.clone();
    let app = builder(BRIEF)
        .0
        .on_shutdown(async || tokio::spawn(async move { stuck.pass_blocking() }).await)
        .on_shutdown(events.noting("next hook"))
        .start_test()
        .unwrap();
    let error = app.shutdown_blocking().unwrap_err();
    assert!(matches!(error.abandoned()[..], [hook] if hook.contains("deadline.rs:")));
    assert_eq!(events.all(), ["next hook"]);
    gate.open();
}

#[test]
fn a_stuck_failure_handler_cannot_hold_the_drain() {
    let gate = Gate::default();
    let stuck = gate.clone();
    let (builder, reports) = builder(BRIEF);
    let app = builder
        .on_failure(move |_| stuck.pass_blocking())
        .start_test()
        .unwrap();
    held(gate.clone());
    gate.await_arrivals(1);

    assert_eq!(app.shutdown_blocking().unwrap_err().abandoned(), ["held"]);
    eventually("the call is reported", || reports.all().len() == 1);
    gate.open();
}
