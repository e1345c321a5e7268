//! Warnings name their cause, and come once rather than for each call.
//!
//! Tests share one log, so each has an executor with a name of its own.

use std::thread::sleep;
use std::time::Duration;

use async_core::{App, Executor, ExecutorConfig, Rejection};

use crate::log::Log;
use crate::rig::Rig;
use crate::waiting::Caller;

fn watched(name: &'static str, keys: ExecutorConfig) -> (Rig, Executor, Log) {
    let log = Log::about(name);
    let rig = Rig::on(App::builder().executor(name, keys), "");
    let executor = rig.app.executor(name);
    (rig, executor, log)
}

fn one_slot(queue_capacity: usize) -> ExecutorConfig {
    ExecutorConfig::new()
        .core_size(1)
        .queue_capacity(queue_capacity)
}

fn hold(rig: &Rig, executor: &Executor, count: usize) {
    for _ in 0..count {
        let gate = rig.gate.clone();
        executor.spawn_blocking(move || gate.pass_blocking());
    }
}

#[test]
fn a_stuck_pool_warns_once_of_its_queue_and_then_of_no_progress() {
    let (rig, executor, log) = watched("jammed", one_slot(10));
    hold(&rig, &executor, 10);
    let line = log.await_line("no progress");
    assert!(line.contains("WARN") && line.contains("9 queued"), "{line}");
    assert!(line.contains("1 running `Executor::spawn_blocking`"));
    sleep(Duration::from_millis(1200));
    assert_eq!(log.lines("no progress").len(), 1);
    assert_eq!(log.lines("nearly full (9 calls").len(), 1);
}

#[test]
fn rejections_warn_once_under_each_policy_that_loses_calls() {
    for (name, policy) in [
        ("aborting", Rejection::Abort),
        ("discarding", Rejection::Discard),
        ("evicting", Rejection::DiscardOldest),
    ] {
        let (rig, executor, log) = watched(name, one_slot(1).rejection(policy));
        hold(&rig, &executor, 100);
        let lines = log.lines("is rejecting calls");
        assert_eq!(lines.len(), 1, "{lines:?}");
        assert!(lines[0].contains(&format!("rejection = \"{policy}\"")));
    }
}

#[test]
fn held_calls_warn_once_and_name_the_remedy() {
    let (rig, executor, log) = watched("overfull", one_slot(0));
    hold(&rig, &executor, 1);
    Caller::TokioTask.run(&rig, move || {
        (0..100).for_each(|_| _ = executor.spawn(async {}));
    });
    assert_eq!(log.lines("ready().await").len(), 1);
}

#[test]
fn blocked_async_threads_warn_once_and_name_the_task() {
    let (rig, executor, log) = watched("hogged", ExecutorConfig::new().async_threads(1));
    let gate = rig.gate.clone();
    executor.spawn(async move { gate.pass_blocking() });
    let line = log.await_line("are blocked");
    assert!(line.contains("1 running `Executor::spawn`"), "{line}");
    sleep(Duration::from_millis(1200));
    assert_eq!(log.lines("are blocked").len(), 1);
}

#[test]
fn a_slow_nested_call_is_no_backlog() {
    let (rig, executor, log) = watched("nesting", one_slot(1));
    let (inner, gate) = (executor.clone(), rig.gate.clone());
    executor.spawn(async move { inner.spawn(async move { gate.pass().await }).await });
    rig.gate.await_arrivals(1);
    // A pool that jams later shows when the warnings would have come.
    let (control, jammed, control_log) = watched("control", one_slot(10));
    hold(&control, &jammed, 2);
    control_log.await_line("no progress");
    sleep(Duration::from_millis(200));
    assert_eq!(log.lines("no progress"), [""; 0]);
    assert_eq!(log.lines("nearly full"), [""; 0]);
}
