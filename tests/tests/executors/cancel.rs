//! Cancelling through a handle.

use std::sync::Arc;
use std::thread::sleep;

use async_core::{TaskErrorKind, is_cancelled};
use tests::eventually;

use crate::rig::{Events, Kind, MOMENT, Rig, error, value};

for_every_kind!(
    a_queued_call_never_starts_and_drops_its_arguments,
    a_cancelled_call_frees_its_place_in_the_queue,
    the_rest_keep_their_order_when_most_are_cancelled,
    a_cancel_after_the_end_changes_nothing,
    cancel_on_drop_cancels_only_what_is_dropped,
    a_cancel_that_races_the_call_gives_one_outcome,
);

fn a_queued_call_never_starts_and_drops_its_arguments(kind: Kind) {
    let rig = Rig::new("core_size = 1");
    rig.occupy(kind, 1);
    let argument = Arc::new(());
    let moved = Arc::clone(&argument);
    let handle = kind.call(async move { panic!("it started with {moved:?}") });
    handle.cancel();
    assert!(handle.is_done());
    assert_eq!(Arc::strong_count(&argument), 1);
    assert_eq!(error::<()>(handle), TaskErrorKind::Cancelled);
    rig.finish();
    let stats = rig.pool.stats();
    assert_eq!((stats.cancelled, stats.failed), (1, 0));
}

fn a_cancelled_call_frees_its_place_in_the_queue(kind: Kind) {
    let rig = Rig::new("core_size = 1, queue_capacity = 1, rejection = 'abort'");
    rig.occupy(kind, 1);
    for _ in 0..3000 {
        let handle = kind.call(async {});
        assert!(!handle.is_done());
        handle.cancel();
        handle.cancel();
    }
    rig.await_load(1, 0);
    assert_eq!(rig.pool.stats().cancelled, 3000);
    assert_eq!(rig.reports.all(), [], "a cancel is no failure");
}

fn the_rest_keep_their_order_when_most_are_cancelled(kind: Kind) {
    let rig = Rig::new("core_size = 1");
    let ran = Events::default();
    rig.occupy(kind, 1);
    for number in 0..5000 {
        let handle = kind.call(ran.note(number));
        if number % 100 != 0 {
            handle.cancel();
        }
    }
    rig.finish();
    assert_eq!(ran.all(), Vec::from_iter((0..5000).step_by(100)));
}

fn a_cancel_after_the_end_changes_nothing(kind: Kind) {
    let rig = Rig::new("");
    let handle = kind.call(async { 7 });
    rig.finish();
    handle.cancel();
    assert_eq!(value(handle), 7);
    assert_eq!(rig.pool.stats().cancelled, 0);
}

fn cancel_on_drop_cancels_only_what_is_dropped(kind: Kind) {
    let rig = Rig::new("core_size = 1");
    rig.occupy(kind, 1);
    let kept = kind.call(async { 7 }).cancel_on_drop();
    drop(kind.call(async { 8 }).cancel_on_drop());
    rig.finish();
    assert_eq!(value(kept), 7);
    let stats = rig.pool.stats();
    assert_eq!((stats.succeeded, stats.cancelled), (2, 1));
    assert_eq!(rig.reports.all(), []);
}

fn a_cancel_that_races_the_call_gives_one_outcome(kind: Kind) {
    let rig = Rig::new("core_size = 2");
    let mut succeeded = 0;
    for spins in 0..5000 {
        let handle = kind.call(async {});
        (0..spins % 500).for_each(|_| std::hint::spin_loop());
        handle.cancel();
        assert!(handle.is_done());
        succeeded += u64::from(handle.wait().is_ok());
    }
    rig.finish();
    let stats = rig.pool.stats();
    assert_eq!(stats.succeeded, succeeded);
    assert_eq!(stats.cancelled, 5000 - succeeded);
}

#[test]
fn a_running_async_fn_stops_at_its_await_and_frees_its_slot() {
    let rig = Rig::new("core_size = 1");
    let local = Arc::new(());
    let (gate, moved) = (rig.gate.clone(), Arc::clone(&local));
    let handle = Kind::Async.call(async move {
        gate.pass().await;
        moved
    });
    rig.gate.await_arrivals(1);
    handle.cancel();
    assert_eq!(error(handle), TaskErrorKind::Cancelled);
    assert!(!value(Kind::Async.call(async { is_cancelled() })));
    assert_eq!(Arc::strong_count(&local), 1);
}

#[test]
fn a_running_fn_holds_its_slot_and_its_late_result_is_dropped() {
    let rig = Rig::new("core_size = 1");
    let result = Arc::new(());
    let (gate, moved) = (rig.gate.clone(), Arc::clone(&result));
    let handle = Kind::Plain.call(async move {
        gate.pass().await;
        moved
    });
    rig.gate.await_arrivals(1);
    handle.cancel();
    assert!(handle.is_done());
    let next = Kind::Async.call(async {});
    sleep(MOMENT);
    assert!(!next.is_done());
    rig.finish();
    assert_eq!(Arc::strong_count(&result), 1);
    assert_eq!(error(handle), TaskErrorKind::Cancelled);
}

#[test]
fn a_running_fn_sees_its_own_cancel_only() {
    let rig = Rig::new("core_size = 1");
    let seen = Events::default();
    let events = seen.clone();
    let handle = Kind::Plain.call(async move {
        events.push(is_cancelled());
        eventually("the task is cancelled", is_cancelled);
        events.push(true);
    });
    eventually("the task has looked", || !seen.all().is_empty());
    handle.cancel();
    assert!(!value(Kind::Plain.call(async { is_cancelled() })));
    assert!(!is_cancelled());
    rig.finish();
    assert_eq!(seen.all(), [false, true]);
}
