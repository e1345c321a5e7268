//! Changing an executor while it runs.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread::{self, sleep};
use std::time::Duration;

use async_core::{ExecutorConfig, Growth, Rejection, TaskErrorKind};
use tests::eventually;

use crate::rig::{Kind, MOMENT, Rig, error, value};

for_every_kind!(
    growing_starts_queued_calls_at_once,
    shrinking_takes_effect_as_tasks_end,
    a_smaller_queue_keeps_what_it_accepted,
    a_larger_queue_lets_a_blocked_caller_in,
    a_new_policy_applies_to_the_next_call,
    resizing_under_load_loses_no_call,
);

fn keys() -> ExecutorConfig {
    ExecutorConfig::new()
}

fn growing_starts_queued_calls_at_once(kind: Kind) {
    let rig = Rig::new("core_size = 1");
    rig.hold(kind, 10);
    rig.await_load(1, 9);
    rig.pool.reconfigure(keys().core_size(4)).unwrap();
    rig.await_load(4, 6);
    let eager = keys().max_size(7).growth(Growth::Eager);
    rig.pool.reconfigure(eager).unwrap();
    rig.await_load(7, 3);
}

fn shrinking_takes_effect_as_tasks_end(kind: Kind) {
    let rig = Rig::new("core_size = 5");
    rig.occupy(kind, 5);
    rig.hold(kind, 5);
    rig.pool.reconfigure(keys().core_size(2)).unwrap();
    for (running, queued) in [(4, 5), (3, 5), (2, 5), (2, 4), (2, 3)] {
        rig.gate.admit(1);
        rig.await_load(running, queued);
    }
    rig.finish();
    assert_eq!(rig.pool.stats().succeeded, 10);
}

fn a_smaller_queue_keeps_what_it_accepted(kind: Kind) {
    let rig = Rig::new("core_size = 1, queue_capacity = 10, rejection = 'abort'");
    let accepted = rig.hold(kind, 11);
    rig.pool.reconfigure(keys().queue_capacity(2)).unwrap();
    assert_eq!(error(kind.call(async {})), TaskErrorKind::Rejected);
    rig.gate.open();
    accepted.into_iter().for_each(value);
}

fn a_larger_queue_lets_a_blocked_caller_in(kind: Kind) {
    let rig = Rig::new("core_size = 1, queue_capacity = 0");
    rig.occupy(kind, 1);
    let call = rig.app.scope(async move { _ = kind.call(async {}) });
    thread::spawn(|| futures_executor::block_on(call));
    eventually("the caller blocks", || rig.pool.stats().found_full == 1);
    rig.pool.reconfigure(keys().queue_capacity(1)).unwrap();
    rig.await_load(1, 1);
}

fn a_new_policy_applies_to_the_next_call(kind: Kind) {
    let rig = Rig::new("core_size = 1, queue_capacity = 0");
    rig.occupy(kind, 1);
    let abort = keys().rejection(Rejection::Abort);
    rig.pool.reconfigure(abort).unwrap();
    assert_eq!(error(kind.call(async {})), TaskErrorKind::Rejected);
    assert_eq!(rig.pool.settings().queue_capacity, 0, "other keys stay");
}

fn resizing_under_load_loses_no_call(kind: Kind) {
    let rig = Rig::new("core_size = 2, queue_capacity = 8");
    let sum = Arc::new(AtomicU64::new(0));
    let call_many = || {
        let _app = rig.app.enter();
        for number in 1..=3000 {
            let sum = Arc::clone(&sum);
            kind.call(async move { sum.fetch_add(number, Relaxed) });
        }
    };
    thread::scope(|scope| {
        let callers = [(); 3].map(|()| scope.spawn(call_many));
        while !callers.iter().all(|caller| caller.is_finished()) {
            let core = fastrand::usize(0..6);
            let sizes = keys()
                .core_size(core)
                .max_size(core + fastrand::usize(1..6))
                .queue_capacity(fastrand::usize(0..50))
                .keep_alive(Duration::from_millis(fastrand::u64(0..3)));
            rig.pool.reconfigure(sizes).unwrap();
            sleep(Duration::from_micros(200));
        }
    });
    rig.finish();
    assert_eq!(sum.load(Relaxed), 3 * (1..=3000).sum::<u64>());
    assert_eq!(rig.pool.stats().succeeded, 9000);

    let three = keys().core_size(3).max_size(3).queue_capacity(9);
    rig.pool.reconfigure(three).unwrap();
    let gate = tests::Gate::default();
    (0..5).for_each(|_| _ = kind.hold(&gate));
    sleep(MOMENT);
    rig.await_load(3, 2);
    gate.open();
}

#[test]
fn a_shorter_keep_alive_reaches_threads_that_are_idle_already() {
    let rig = Rig::new("keep_alive = '1h'");
    rig.occupy(Kind::Plain, 3);
    rig.finish();
    let short = keys().keep_alive(Duration::from_millis(1));
    rig.pool.reconfigure(short).unwrap();
    eventually("the threads end", || rig.pool.stats().threads == 0);
}

#[test]
fn a_refused_change_says_why_and_changes_nothing() {
    let rig = Rig::new("core_size = 2, max_size = 4, queue_capacity = 5");
    let before = rig.pool.settings();
    for (change, reason) in [
        (keys().core_size(9), "is below `core_size`"),
        (keys().max_size(0), "nothing could run"),
        (keys().thread_name_prefix("new-"), "needs a restart"),
        (keys().stack_size(1 << 20), "needs a restart"),
        (keys().async_threads(99), "needs a restart"),
    ] {
        let error = rig.pool.reconfigure(change.queue_capacity(77)).unwrap_err();
        assert!(error.to_string().contains(reason), "{error}");
        assert_eq!(rig.pool.settings(), before);
    }
}
