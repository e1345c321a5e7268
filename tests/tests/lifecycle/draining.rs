//! What a drain waits for, and in which order.

use std::sync::{Arc, mpsc};
use std::thread;

use async_core::{App, FailureKind, Inject, TaskErrorKind, async_task, is_shutting_down};
use tests::{Gate, PATIENCE, eventually};

use crate::{Events, answer, answer_async, builder, held_async, on_drop, outcome};

const ONE_SLOT: &str = "[executors.default]\ncore_size = 1\n";

#[async_task(executor = "other")]
async fn relay(events: Events, hops: u32) {
    match hops {
        0 => events.note("last call"),
        _ => _ = relay_back(events, hops - 1),
    }
}

#[async_task]
fn relay_back(events: Events, hops: u32) {
    relay(events, hops);
}

#[async_task]
fn until_shutdown(started: Gate) {
    assert!(!is_shutting_down());
    started.pass_blocking();
    eventually("the drain begins", is_shutting_down);
}

/// Holds a slot of the default executor until the drain begins.
fn occupy_until_shutdown() -> async_core::TaskHandle<()> {
    let started = Gate::default();
    started.open();
    let handle = until_shutdown(started.clone());
    started.await_arrivals(1);
    handle
}

#[test]
fn tasks_then_hooks_then_values_last_first_then_runtimes() {
    let events = Events::default();
    let (first, second) = (events.noting("first value"), events.noting("second value"));
    let (builder, reports) = builder(ONE_SLOT);
    let app = builder
        .manage(on_drop(first))
        .manage_arc(Arc::new(on_drop(second)) as Arc<dyn Send + Sync>)
        .on_shutdown(events.noting("first hook"))
        .on_shutdown(events.noting("second hook"))
        .start_test()
        .unwrap();
    let guard = on_drop(events.noting("runtime"));
    let leave_a_task = app.executor("default").spawn(async {
        tokio::spawn(async move {
            let _guard = guard;
            std::future::pending::<()>().await;
        });
    });
    outcome(leave_a_task).unwrap();
    occupy_until_shutdown();
    relay_back(events.clone(), 100);

    app.shutdown_blocking().unwrap();
    let expected = [
        "last call",
        "first hook",
        "second hook",
        "second value",
        "first value",
        "runtime",
    ];
    assert_eq!(events.all(), expected);
    assert_eq!(reports.all(), []);
}

#[test]
fn an_outside_call_after_the_last_task_is_not_running_and_is_reported() {
    let (builder, reports) = builder("");
    let gate = Gate::default();
    let hook = gate.clone();
    let app = builder
        .on_shutdown(move || hook.pass_blocking())
        .start_test()
        .unwrap();
    let (_entered, executor) = (app.enter(), app.executor("default"));
    let drain = thread::spawn(|| app.shutdown_blocking());

    gate.await_arrivals(1);
    assert_eq!(outcome(answer()), Err(TaskErrorKind::NotRunning));
    answer_async();
    assert!(!drain.is_finished());
    gate.open();
    drain.join().unwrap().unwrap();
    answer();

    assert_eq!(reports.kinds(), [FailureKind::NotRunning; 2]);
    assert_eq!(executor.stats().not_running, 3);
}

#[test]
fn a_caller_that_waits_for_room_when_the_drain_begins_is_served() {
    let (builder, _) = builder(&format!("{ONE_SLOT}queue_capacity = 0"));
    let (found_full, is_waiting) = mpsc::channel();
    let app = builder
        .on_rejected(move |_| found_full.send(()).unwrap())
        .start_test()
        .unwrap();
    occupy_until_shutdown();
    let call = app.scope(async { outcome(answer()) });
    let caller = thread::spawn(|| futures_executor::block_on(call));
    is_waiting.recv_timeout(PATIENCE).unwrap();

    app.shutdown_blocking().unwrap();
    assert_eq!(caller.join().unwrap(), Ok(42));
}

#[test]
fn an_executor_that_does_not_wait_cancels_its_queue_and_finishes_what_runs() {
    let (builder, reports) = builder(&format!("{ONE_SLOT}wait_for_tasks_on_shutdown = false"));
    let app = builder.start_test().unwrap();
    let gate = Gate::default();
    let running = held_async(gate.clone());
    gate.await_arrivals(1);
    answer();
    let queued = answer_async();
    let drain = thread::spawn(|| app.shutdown_blocking());

    assert_eq!(outcome(queued), Err(TaskErrorKind::Cancelled));
    gate.open();
    drain.join().unwrap().unwrap();
    assert_eq!(outcome(running), Ok(()));
    assert_eq!(reports.kinds(), [FailureKind::Cancelled]);
}

#[tokio::test]
async fn shutdown_leaves_the_callers_runtime_free_to_serve_the_tasks() {
    let (builder, _) = builder("[executors.default]\nruntime = 'shared'");
    let app = builder.start_test().unwrap();
    let gate = Gate::default();
    let running = held_async(gate.clone());
    let (stopped, ()) = tokio::join!(biased; app.shutdown(), async { gate.open() });
    stopped.unwrap();
    assert_eq!(outcome(running), Ok(()));
}

#[test]
fn a_batch_reads_its_outcomes_after_the_drain() {
    let app = builder(ONE_SLOT).0.start_test().unwrap();
    let executor = app.executor("default");
    occupy_until_shutdown();
    for number in 0..100 {
        executor.try_spawn_blocking(move || if number < 7 { Err("bad") } else { Ok(()) });
    }
    app.shutdown_blocking().unwrap();
    let stats = executor.stats();
    assert_eq!((stats.succeeded, stats.failed), (94, 7));
    assert_eq!((stats.running, stats.queued, stats.threads), (0, 0, 0));
}

#[test]
fn a_failure_whose_handle_outlives_the_app_is_still_reported() {
    let (builder, reports) = builder("");
    let app = builder.start_test().unwrap();
    let handle = app
        .executor("default")
        .try_spawn(async { Err::<(), _>("late") });
    app.shutdown_blocking().unwrap();
    assert_eq!(reports.all(), []);
    drop(handle);
    assert_eq!(reports.kinds(), [FailureKind::Error]);
}

#[test]
fn managed_values_are_shared_by_type() {
    trait Named: Send + Sync {
        fn name(&self) -> &str;
    }
    impl Named for String {
        fn name(&self) -> &str {
            self
        }
    }

    let named: Arc<dyn Named> = Arc::new(String::from("db"));
    let builder = App::builder().manage(7_u8).manage_arc(Arc::clone(&named));
    let app = builder.start_test().unwrap();
    let injected: Inject<dyn Named> = app.get();
    assert!(Arc::ptr_eq(&injected.clone(), &named));
    assert_eq!((injected.name(), **app.get::<u8>()), ("db", 7));
    assert!(app.try_get::<u16>().is_none());

    drop((app, injected));
    assert_eq!(Arc::strong_count(&named), 1);
}
