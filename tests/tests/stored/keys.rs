//! Delays, keys, status, progress and cancel.

use async_core::{Inject, Outcome, Submit, TaskErrorKind, TaskState, async_task, progress};
use tests::{Gate, eventually};

use crate::{Log, SECOND, log, start};

#[async_task(durable)]
fn expire(order: u64, #[inject] log: Inject<Log>) {
    log.add(order);
}

#[async_task(durable)]
async fn export(#[inject] gate: Inject<Gate>) {
    progress(1, u64::MAX);
    gate.pass().await;
}

#[test]
fn delayed_calls_start_on_time_and_in_order() {
    let (app, _) = start("");
    Submit::after(1800 * SECOND).call(|| expire(2));
    Submit::at(app.now() + 900 * SECOND).call(|| expire(1));
    Submit::at(chrono::DateTime::<chrono::Utc>::MIN_UTC).call(|| expire(0));
    Submit::at(chrono::DateTime::<chrono::Utc>::MAX_UTC).call(|| expire(8));
    Submit::after(std::time::Duration::MAX).call(|| expire(9));
    app.idle_blocking();
    assert_eq!(log(&app), ["0"]);
    app.advance_blocking(1799 * SECOND);
    assert_eq!(log(&app), ["0", "1"]);
    app.advance_blocking(SECOND);
    assert_eq!(log(&app), ["0", "1", "2"]);
}

#[test]
fn a_key_names_one_unfinished_call() {
    let (app, reports) = start("");
    let later = |order| Submit::after(SECOND).key("k").call(|| expire(order));
    let (first, second) = (later(1), later(2));
    later(3);
    assert_eq!(
        second.stored_blocking().unwrap_err().kind(),
        TaskErrorKind::Duplicate
    );
    assert_eq!(second.wait().unwrap_err().kind(), TaskErrorKind::Duplicate);
    assert!(app.task("k").cancel_blocking().unwrap());
    assert!(!app.task("k").cancel_blocking().unwrap());
    assert_eq!(first.wait().unwrap_err().kind(), TaskErrorKind::Cancelled);
    later(4);
    app.advance_blocking(SECOND);
    assert_eq!(log(&app), ["4"]);
    let status = app.task("k").status_blocking().unwrap().unwrap();
    assert_eq!(
        (status.state, status.attempts),
        (TaskState::Ended(Outcome::Succeeded), 1)
    );
    assert_eq!(reports.all(), []);
}

#[test]
fn a_running_call_shows_its_progress_and_can_be_cancelled() {
    let (app, reports) = start("");
    let call = Submit::now().key("k").call(export);
    app.get::<Gate>().await_arrivals(1);
    let status = || app.task("k").status_blocking().unwrap().unwrap();
    let running = status();
    assert_eq!(
        (running.state, running.attempts, running.progress),
        (TaskState::Running, 1, Some((1, u64::MAX)))
    );
    assert!(app.task("k").cancel_blocking().unwrap());
    assert_eq!(call.wait().unwrap_err().kind(), TaskErrorKind::Cancelled);
    app.idle_blocking();
    assert_eq!(status().state, TaskState::Ended(Outcome::Cancelled));
    assert_eq!((app.get::<Gate>().arrived(), reports.all()), (1, vec![]));
}

#[test]
fn a_handle_cancels_its_call_wherever_that_is() {
    let (app, _) = start("");
    Submit::after(SECOND).call(|| expire(1)).cancel();
    let stored = Submit::after(SECOND).call(|| expire(2));
    stored.stored_blocking().unwrap();
    drop(stored.cancel_on_drop());
    let running = export();
    app.get::<Gate>().await_arrivals(1);
    running.cancel();
    app.idle_blocking();
    app.advance_blocking(SECOND);
    assert_eq!(log(&app), [""; 0]);
}

#[test]
fn a_pool_never_ends_a_durable_call() {
    let config = "[executors.default]\ncore_size = 1\nqueue_capacity = 0\nrejection = 'abort'\nqueue_timeout = '1ms'";
    let (app, reports) = start(config);
    let gate = app.get::<Gate>();
    let held = gate.clone();
    let blocker = app
        .executor("default")
        .spawn(async move { held.pass().await });
    eventually("it has the slot, or has waited too long", || {
        gate.arrived() == 1 || blocker.is_done()
    });
    let calls = Vec::from_iter((0..20).map(expire));
    calls[19].stored_blocking().unwrap();
    gate.open();
    calls.into_iter().for_each(|call| call.wait().unwrap());
    _ = blocker.wait();
    assert_eq!((log(&app).len(), reports.all()), (20, vec![]));
}

#[test]
fn a_paused_executor_leaves_its_calls_in_the_store() {
    let (app, _) = start("");
    app.executor("default").pause();
    let call = Submit::now().key("k").call(|| expire(1));
    app.idle_blocking();
    assert_eq!(
        app.task("k").status_blocking().unwrap().unwrap().state,
        TaskState::Queued
    );
    app.executor("default").resume();
    call.wait().unwrap();
}
