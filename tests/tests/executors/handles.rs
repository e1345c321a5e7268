//! The ways to get a call's result.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use async_core::{FailureKind, TaskErrorKind, TaskHandle};
use tests::{PATIENCE, thread_name};

use crate::rig::{Events, Kind, MOMENT, Rig, error, value};

for_every_kind!(
    a_call_runs_without_being_awaited,
    a_handle_is_awaited_on_any_runtime,
    wait_timeout_leaves_the_handle_usable,
    on_complete_runs_on_the_thread_that_ends_the_call,
    on_complete_runs_at_once_after_the_end,
    on_complete_receives_a_failure_in_the_handlers_place,
    on_complete_runs_once_however_it_races_the_end,
    a_callback_that_panics_harms_nothing,
    or_timeout_gives_a_prompt_answer,
    or_timeout_gives_the_fallback_and_leaves_the_task_running,
    a_failure_after_the_fallback_is_reported,
    the_fallback_cancels_a_call_that_is_cancelled_on_drop,
);

fn a_call_runs_without_being_awaited(kind: Kind) {
    let rig = Rig::new("");
    let kept = kind.hold(&rig.gate);
    drop(kind.hold(&rig.gate));
    rig.gate.await_arrivals(2);
    assert!(!kept.is_done());
    rig.finish();
    assert!(kept.is_done());
    assert_eq!(rig.pool.stats().succeeded, 2);
}

fn a_handle_is_awaited_on_any_runtime(kind: Kind) {
    let _rig = Rig::new("");
    let call = || {
        kind.call(async {
            tokio::time::sleep(Duration::from_millis(2)).await;
            7
        })
    };
    let bare = tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap();
    assert_eq!(futures_executor::block_on(call()).unwrap(), 7);
    assert_eq!(bare.block_on(call()).unwrap(), 7);
    assert_eq!(bare.block_on(async { call().wait() }).unwrap(), 7);
    assert_eq!(call().wait().unwrap(), 7);
}

fn wait_timeout_leaves_the_handle_usable(kind: Kind) {
    let rig = Rig::new("");
    let mut handle = kind.hold(&rig.gate);
    assert!(handle.wait_timeout(Duration::ZERO).is_none());
    let began = Instant::now();
    assert!(handle.wait_timeout(MOMENT).is_none());
    assert!(began.elapsed() >= MOMENT);
    rig.gate.open();
    assert!(matches!(handle.wait_timeout(Duration::MAX), Some(Ok(()))));
}

/// The name of the thread that ran the callback, and what it was given.
fn completion<R: Send + 'static>(
    handle: TaskHandle<R>,
) -> mpsc::Receiver<(String, Result<R, TaskErrorKind>)> {
    let (sender, completion) = mpsc::channel();
    handle.on_complete(move |result| {
        _ = sender.send((thread_name(), result.map_err(|error| error.kind())));
    });
    completion
}

fn on_complete_runs_on_the_thread_that_ends_the_call(kind: Kind) {
    let rig = Rig::new("");
    let completion = completion(kind.hold(&rig.gate));
    assert!(completion.try_recv().is_err());
    rig.finish();
    let (thread, result) = completion.try_recv().unwrap();
    assert!(thread.starts_with("pool-"), "{thread}");
    assert_eq!(result, Ok(()));
}

fn on_complete_runs_at_once_after_the_end(kind: Kind) {
    let rig = Rig::new("");
    let handle = kind.call(async { 7 });
    rig.finish();
    assert_eq!(completion(handle).try_recv(), Ok((thread_name(), Ok(7))));
}

fn on_complete_receives_a_failure_in_the_handlers_place(kind: Kind) {
    let rig = Rig::new("");
    let completion = completion::<()>(kind.call(async { panic!("on purpose") }));
    rig.finish();
    let (_, result) = completion.try_recv().unwrap();
    assert_eq!(result, Err(TaskErrorKind::Panicked));
    assert_eq!(rig.reports.all(), []);
}

fn on_complete_runs_once_however_it_races_the_end(kind: Kind) {
    let rig = Rig::new("");
    let completed = Events::default();
    for number in 0..5000 {
        let completed = completed.clone();
        kind.call(async move { number })
            .on_complete(move |result| completed.push(result.unwrap()));
    }
    rig.finish();
    let mut completed = completed.all();
    completed.sort_unstable();
    assert_eq!(completed, Vec::from_iter(0..5000));
}

fn a_callback_that_panics_harms_nothing(kind: Kind) {
    let rig = Rig::new("core_size = 1");
    kind.hold(&rig.gate).on_complete(|_| panic!("on purpose"));
    rig.gate.open();
    assert_eq!(value(kind.call(async { 7 })), 7);
}

fn or_timeout_gives_a_prompt_answer(kind: Kind) {
    let _rig = Rig::new("");
    let call = |limit| kind.call(async { "real" }).or_timeout(limit, "fallback");
    assert_eq!(call(PATIENCE).wait().unwrap(), "real");
    let awaited = futures_executor::block_on(call(Duration::MAX));
    assert_eq!(awaited.unwrap(), "real");
    let failing = kind.call(async { panic!("on purpose") });
    let error = failing.or_timeout(PATIENCE, ()).wait().unwrap_err();
    assert_eq!(error.kind(), TaskErrorKind::Panicked);
}

fn or_timeout_gives_the_fallback_and_leaves_the_task_running(kind: Kind) {
    let rig = Rig::new("");
    let call = || {
        let gate = rig.gate.clone();
        let handle = kind.call(async move {
            gate.pass().await;
            "real"
        });
        handle.or_timeout(MOMENT, "fallback")
    };
    let began = Instant::now();
    assert_eq!(call().wait().unwrap(), "fallback");
    assert_eq!(futures_executor::block_on(call()).unwrap(), "fallback");
    assert!(began.elapsed() >= 2 * MOMENT);
    rig.finish();
    assert_eq!(rig.pool.stats().succeeded, 2);
    assert_eq!(rig.reports.all(), []);
}

fn the_fallback_cancels_a_call_that_is_cancelled_on_drop(kind: Kind) {
    let rig = Rig::new("");
    let call = || kind.hold(&rig.gate).cancel_on_drop().or_timeout(MOMENT, ());
    call().wait().unwrap();
    let mut kept = call();
    futures_executor::block_on(&mut kept).unwrap();
    assert_eq!(rig.pool.stats().cancelled, 2);
}

fn a_failure_after_the_fallback_is_reported(kind: Kind) {
    let rig = Rig::new("");
    let gate = rig.gate.clone();
    let handle = kind.call(async move {
        gate.pass().await;
        panic!("on purpose");
    });
    handle.or_timeout(Duration::ZERO, ()).wait().unwrap();
    rig.finish();
    assert_eq!(rig.reports.kinds(), [FailureKind::Panicked]);
}

#[test]
fn a_mock_needs_no_app() {
    let ready = TaskHandle::ready(7);
    assert!(ready.is_done());
    ready.cancel();
    assert_eq!(ready.or_timeout(Duration::ZERO, 0).wait().unwrap(), 7);
    let failed = TaskHandle::<()>::failed(TaskErrorKind::TimedOut);
    assert_eq!(error(failed), TaskErrorKind::TimedOut);
}

#[test]
fn a_result_outlives_its_app() {
    let rig = Rig::new("");
    let handle = Kind::Async.call(async { 7 });
    drop(rig);
    assert_eq!(value(handle), 7);
}
