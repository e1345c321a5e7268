//! The `timeout` option.

use std::thread::sleep;
use std::time::{Duration, Instant};

use async_core::{FailureKind, TaskErrorKind, TaskHandle, async_task, is_cancelled};
use tests::{Gate, eventually};

use crate::rig::{Kind, MOMENT, Rig, error, value};

const LIMIT: Duration = Duration::from_millis(30);

#[async_task(executor = "pool", timeout = "30ms")]
fn held_fn(gate: Gate) {
    gate.pass_blocking();
}

#[async_task(executor = "pool", timeout = "30ms")]
async fn held_async_fn(gate: Gate) {
    gate.pass().await;
}

fn held(kind: Kind, gate: &Gate) -> TaskHandle<()> {
    if kind.next_is_async() {
        held_async_fn(gate.clone())
    } else {
        held_fn(gate.clone())
    }
}

for_every_kind!(
    a_timeout_resolves_the_handle_while_the_task_is_held,
    time_in_the_queue_does_not_count,
    a_timeout_that_nobody_receives_is_reported_once,
);

fn a_timeout_resolves_the_handle_while_the_task_is_held(kind: Kind) {
    let rig = Rig::new("");
    let began = Instant::now();
    assert_eq!(error(held(kind, &rig.gate)), TaskErrorKind::TimedOut);
    assert!(began.elapsed() >= LIMIT);
    rig.finish();
    let stats = rig.pool.stats();
    assert_eq!((stats.timed_out, stats.succeeded), (1, 0));
    assert_eq!(rig.reports.all(), []);
}

fn time_in_the_queue_does_not_count(kind: Kind) {
    let rig = Rig::new("core_size = 1");
    rig.occupy(kind, 1);
    let handle = held(kind, &rig.gate);
    sleep(3 * LIMIT);
    assert!(!handle.is_done());
    let freed = Instant::now();
    rig.gate.admit(1);
    assert_eq!(error(handle), TaskErrorKind::TimedOut);
    assert!(freed.elapsed() >= LIMIT);
}

fn a_timeout_that_nobody_receives_is_reported_once(kind: Kind) {
    let rig = Rig::new("");
    held(kind, &rig.gate);
    eventually("it is reported", || !rig.reports.all().is_empty());
    rig.finish();
    assert_eq!(rig.reports.kinds(), [FailureKind::TimedOut]);
    assert!(rig.reports.all()[0].cause.contains("30ms"));
}

#[test]
fn a_timed_out_fn_holds_its_slot_and_an_async_fn_does_not() {
    let rig = Rig::new("core_size = 1");
    error(held_async_fn(rig.gate.clone()));
    error(held_fn(rig.gate.clone()));
    let next = Kind::Async.call(async {});
    sleep(MOMENT);
    rig.await_load(1, 1);
    rig.gate.open();
    value(next);
}

#[test]
fn a_fn_sees_its_timeout_and_its_late_error_is_dropped() {
    #[async_task(executor = "pool", timeout = "10ms")]
    fn watchful() -> Result<(), String> {
        eventually("the task has timed out", is_cancelled);
        Err("late".into())
    }

    let rig = Rig::new("");
    watchful();
    rig.finish();
    assert_eq!(rig.reports.kinds(), [FailureKind::TimedOut]);
}

#[test]
fn an_async_fn_that_blocks_its_runtime_still_times_out() {
    #[async_task(executor = "pool", timeout = "30ms")]
    async fn blocking(gate: Gate) {
        gate.pass_blocking();
    }

    let rig = Rig::new("async_threads = 1");
    assert_eq!(error(blocking(rig.gate.clone())), TaskErrorKind::TimedOut);
}

#[test]
fn a_task_that_ends_in_time_does_not_keep_the_app_waiting() {
    #[async_task(executor = "pool", timeout = "1h")]
    async fn prompt() -> u32 {
        7
    }

    let rig = Rig::new("");
    assert_eq!(value(prompt()), 7);
    rig.app.shutdown_blocking().unwrap();
}
