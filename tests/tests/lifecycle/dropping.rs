//! An app that is dropped rather than shut down.

use std::thread;
use std::time::Duration;

use async_core::{App, FailureKind, TaskHandle, async_task, is_shutting_down};
use tests::{Gate, eventually};

use crate::{Events, answer_async, builder, held, held_async, outcome};

#[async_task]
async fn ends_in_the_drain() {
    while !is_shutting_down() {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
}

fn drop_waits_for_the_tasks(config: &str) {
    let app = builder(config).0.start_test().unwrap();
    let handles = [(); 20].map(|()| ends_in_the_drain());
    drop(app);
    assert!(handles.iter().all(TaskHandle::is_done));
    assert_eq!(handles.map(outcome), [Ok(()); 20]);
}

#[test]
fn on_a_plain_thread() {
    drop_waits_for_the_tasks("");
}

#[tokio::test]
async fn on_a_current_thread_runtime() {
    drop_waits_for_the_tasks("");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn on_a_multi_thread_runtime_and_in_its_tasks() {
    for config in ["", "[executors.default]\nruntime = 'shared'"] {
        drop_waits_for_the_tasks(config);
        let in_task = tokio::spawn(async { drop_waits_for_the_tasks(config) });
        in_task.await.unwrap();
    }
}

#[tokio::test]
async fn on_the_idle_current_thread_runtime_that_it_shares() {
    // Tokio makes a task yield at its 128th step, which must not find the worker holding a slot.
    for calls in [1, 127, 128, 129] {
        let (builder, _) = builder("[executors.default]\nruntime = 'shared'\ncore_size = 1");
        let app = builder.start_test().unwrap();
        let handles: Vec<_> = (0..calls).map(|_| answer_async()).collect();
        futures_util::future::try_join_all(handles).await.unwrap();
        app.shutdown_blocking().unwrap();
    }
}

#[test]
fn in_one_of_its_own_tasks_it_starts_the_drain_and_returns() {
    for is_async in [false, true] {
        let (events, gate) = (Events::default(), Gate::default());
        let builder = App::builder().on_shutdown(events.noting("hook"));
        let app = builder.start_test().unwrap();
        let (executor, other) = (app.executor("default"), held(gate.clone()));
        let dropper = match is_async {
            true => executor.spawn(async { drop(app) }),
            false => executor.spawn_blocking(|| drop(app)),
        };
        assert_eq!(outcome(dropper), Ok(()));
        assert_eq!(events.all(), [""; 0]);

        gate.open();
        assert_eq!(outcome(other), Ok(()));
        eventually("the hook has run", || events.all() == ["hook"]);
    }
}

#[tokio::test]
async fn a_shutdown_whose_future_is_dropped_goes_on() {
    let (events, gate) = (Events::default(), Gate::default());
    let builder = App::builder().on_shutdown(events.noting("hook"));
    let app = builder.start_test().unwrap();
    let running = held(gate.clone());
    assert!(futures_util::FutureExt::now_or_never(app.shutdown()).is_none());
    gate.open();
    assert_eq!(outcome(running), Ok(()));
    eventually("the hook has run", || events.all() == ["hook"]);
}

/// Both cases take ten seconds, so they share them.
#[tokio::test]
async fn it_gives_up_on_a_stalled_runtime_and_during_a_panic() {
    let gate = Gate::default();
    let (panicking, panic_reports) = builder("");
    let never = gate.clone();
    let panicked = thread::spawn(move || {
        let _app = panicking.start_test().unwrap();
        held(never);
        panic!("the test's own panic");
    });

    let (stalling, reports) = builder("[executors.default]\nruntime = 'shared'");
    let app = stalling.start_test().unwrap();
    held_async(gate.clone());
    let error = app.shutdown_blocking().unwrap_err();
    assert!(error.to_string().contains("10s in which no task ended"));
    assert_eq!(error.abandoned(), ["held_async"]);
    assert_eq!(reports.kinds(), [FailureKind::Cancelled]);

    let payload = panicked.join().unwrap_err();
    assert_eq!(payload.downcast_ref(), Some(&"the test's own panic"));
    assert_eq!(panic_reports.kinds(), [FailureKind::Cancelled]);
    gate.open();
}
