//! An executor that is paused.

use std::thread::sleep;
use std::time::Duration;

use async_core::{ExecutorConfig, TaskErrorKind, Trigger};

use crate::rig::{Events, Kind, MOMENT, Rig, error, value};

for_every_kind!(
    calls_queue_and_start_in_order_once_it_resumes,
    running_tasks_end_and_their_slots_stay_empty,
    a_drain_resumes_it,
    a_task_that_waits_for_a_call_does_not_start_it,
);

fn calls_queue_and_start_in_order_once_it_resumes(kind: Kind) {
    let (rig, events) = (Rig::new("core_size = 1"), Events::default());
    rig.pool.pause();
    (0..5).for_each(|number| drop(kind.call(events.note(number))));
    (rig.pool
        .reconfigure(ExecutorConfig::new().queue_capacity(9)))
    .unwrap();
    sleep(MOMENT);
    let stats = rig.pool.stats();
    assert_eq!((stats.paused, stats.queued, stats.pending), (true, 5, 0));
    assert!(events.all().is_empty());

    rig.pool.resume();
    rig.finish();
    assert_eq!(events.all(), [0, 1, 2, 3, 4]);
}

fn running_tasks_end_and_their_slots_stay_empty(kind: Kind) {
    let rig = Rig::new("core_size = 2");
    let running = rig.occupy(kind, 2);
    rig.hold(kind, 3);
    rig.pool.pause();
    rig.gate.open();
    running.into_iter().for_each(value);
    sleep(MOMENT);
    rig.await_load(0, 3);
    assert_eq!(rig.gate.arrived(), 2);
}

fn a_drain_resumes_it(kind: Kind) {
    let rig = Rig::new("");
    let pool = rig.pool.clone();
    pool.pause();
    let call = kind.call(async { 7 });
    drop(rig);
    assert_eq!(value(call), 7);
    pool.pause();
    assert!(!pool.is_paused());
}

fn a_task_that_waits_for_a_call_does_not_start_it(kind: Kind) {
    let (rig, events) = (Rig::new("core_size = 1"), Events::default());
    let (pool, inner) = (rig.pool.clone(), events.note(()));
    let outer = kind.call(async move {
        pool.pause();
        kind.call(inner).await.unwrap();
    });
    tests::eventually("it is paused", || rig.pool.is_paused());
    sleep(MOMENT);
    assert!(events.all().is_empty());
    rig.pool.resume();
    value(outer);
}

#[test]
fn a_full_queue_rejects_as_ever() {
    let rig = Rig::new("core_size = 1, queue_capacity = 1, rejection = 'abort'");
    rig.pool.pause();
    rig.hold(Kind::Plain, 2);
    assert_eq!(error(Kind::Plain.hold(&rig.gate)), TaskErrorKind::Rejected);
}

#[test]
fn a_caller_does_not_run_a_call_either() {
    let rig = Rig::new("core_size = 1, queue_capacity = 0, rejection = 'caller_runs'");
    let (pool, events) = (rig.pool.clone(), Events::default());
    pool.pause();
    rig.hold(Kind::Plain, 1);
    let seen = events.clone();
    let caller = async move { drop(pool.spawn_blocking(move || seen.push(()))) };
    value(rig.app.executor("default").spawn(caller));
    assert!(events.all().is_empty());
    rig.pool.resume();
    rig.finish();
    assert_eq!(events.all().len(), 1);
}

#[test]
fn advance_does_not_wait_for_a_run_that_cannot_start() {
    let rig = Rig::new("");
    rig.pool.pause();
    let trigger = Trigger::cron("0 0 * * * *").executor("pool");
    let job = rig.app.scheduler().schedule("hourly", trigger, || async {});
    rig.app.advance_blocking(Duration::from_secs(3600));
    assert_eq!(rig.pool.stats().queued, 1);
    rig.pool.resume();
    rig.finish();
    assert_eq!(job.unwrap().status().runs, 1);
}
