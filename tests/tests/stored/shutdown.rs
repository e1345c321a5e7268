//! A drain finishes the durable calls that are running, and leaves the rest in the store.

use async_core::{Inject, Submit, TaskErrorKind, async_task};
use tests::Gate;

use crate::{SECOND, start};

#[async_task(durable)]
async fn gated(#[inject] gate: Inject<Gate>) -> u8 {
    gate.pass().await;
    7
}

#[async_task(durable)]
async fn waits_for_tomorrow(#[inject] gate: Inject<Gate>) -> String {
    let call = Submit::after(86_400 * SECOND).call(gated);
    gate.pass().await;
    call.await.unwrap_err().to_string()
}

#[test]
fn a_running_call_ends_and_the_others_stay() {
    let (app, reports) = start("[executors.default]\ncore_size = 1");
    let (gate, running) = (app.get::<Gate>(), gated());
    gate.await_arrivals(1);
    let (left, opener) = (gated(), gate.clone());
    left.on_complete(move |result| {
        assert_eq!(result.unwrap_err().kind(), TaskErrorKind::NotRunning);
        opener.open();
    });
    app.shutdown_blocking().unwrap();
    assert_eq!(running.wait().unwrap(), 7);
    assert_eq!((gate.arrived(), reports.all()), (1, vec![]));
}

#[test]
fn a_task_that_waits_for_a_stored_call_does_not_hold_up_the_drain() {
    let (app, _) = start("");
    let waiter = waits_for_tomorrow();
    app.get::<Gate>().await_arrivals(1);
    app.get::<Gate>().open();
    app.shutdown_blocking().unwrap();
    assert!(
        waiter
            .wait()
            .unwrap()
            .contains("the call stays in the store")
    );
}
