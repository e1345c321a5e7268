//! Waiting calls, the queue's capacity and the rejection policies.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use async_core::{ExecutorConfig, Outcome, Submit, TaskErrorKind, TaskState};
use futures_util::FutureExt;
use tests::{eventually, thread_name};

use crate::rig::{Events, Kind, MOMENT, Rig, error, value};
use crate::work::*;

for_every_kind!(
    calls_that_wait_for_a_turn_fill_the_queue_and_leave_the_slots_to_others,
    calls_that_wait_for_the_rate_fill_the_queue,
    a_delay_or_a_backoff_ends_whatever_the_capacity,
    a_refused_call_frees_its_key_and_takes_no_turn,
    discard_oldest_drops_the_oldest_that_waits_for_the_turn,
    a_blocked_caller_keeps_its_calls_in_order,
    an_ordered_or_paced_call_is_not_run_by_its_caller,
    shrinking_drops_no_call_that_waits,
);

fn calls_that_wait_for_a_turn_fill_the_queue_and_leave_the_slots_to_others(kind: Kind) {
    let (rig, journal) = rig("core_size = 4, queue_capacity = 2, rejection = 'abort'");
    let call = |id| ordered(kind, journal.work(id).held(&rig.gate));
    let accepted = [1, 2, 3].map(call);
    assert_eq!(rig.pool.ready().now_or_never(), None);
    let refused = call(4);
    assert!(refused.is_done());
    assert_eq!(error(refused), TaskErrorKind::Rejected);
    assert_eq!(value(ordered(kind, journal.work(5).key(1))), Ok(1));
    rig.gate.admit(1);
    rig.pool.ready_blocking();
    let last = call(6);
    rig.gate.open();
    assert_eq!(
        (accepted.map(value), value(last)),
        ([Ok(1), Ok(1), Ok(1)], Ok(1))
    );
}

fn calls_that_wait_for_the_rate_fill_the_queue(kind: Kind) {
    let (rig, journal) =
        rig("core_size = 1, queue_capacity = 2, rate_limit = '1/h', rejection = 'discard'");
    value(once(kind, journal.work(0))).unwrap();
    let calls = [1, 2, 3, 4].map(|id| once(kind, journal.work(id)).cancel_on_drop());
    // The slot that is free has a place too.
    assert_eq!(
        calls.each_ref().map(|it| it.is_done()),
        [false, false, false, true]
    );
    assert_eq!((rig.pool.stats().rejected, rig.reports.all()), (1, vec![]));
}

fn a_delay_or_a_backoff_ends_whatever_the_capacity(kind: Kind) {
    let (rig, journal) = rig("core_size = 1, queue_capacity = 0, rejection = 'abort'");
    let retry = retried(kind, journal.work(1).failing(1));
    eventually("the backoff begins", || rig.pool.stats().pending == 1);
    rig.pool.ready_blocking();
    let _running = rig.occupy(kind, 1);
    let delayed = [2, 3].map(|id| Submit::after(HOUR).call(|| ordered(kind, journal.work(id))));
    std::thread::scope(|threads| {
        threads.spawn(|| rig.app.advance_blocking(HOUR));
        await_load(&rig, (1, 1, 2));
        rig.gate.open();
    });
    assert_eq!((value(retry), delayed.map(value)), (Ok(2), [Ok(1), Ok(1)]));
    assert_eq!(rig.pool.stats().found_full, 0);
}

fn a_refused_call_frees_its_key_and_takes_no_turn(kind: Kind) {
    for policy in ["abort", "discard", "discard_oldest"] {
        let (rig, journal) = rig(&format!(
            "core_size = 1, queue_capacity = 0, rejection = '{policy}'"
        ));
        let call = |id| {
            Submit::now()
                .key("k")
                .call(|| ordered(kind, journal.work(id)))
        };
        let _running = rig.occupy(kind, 1);
        assert_eq!(error(call(1)), TaskErrorKind::Rejected);
        assert_eq!(
            status(&rig.app, "k").state,
            TaskState::Ended(Outcome::Rejected)
        );
        rig.finish();
        assert_eq!((value(call(2)), journal.ids()), (Ok(1), vec![2]));
    }
}

fn discard_oldest_drops_the_oldest_that_waits_for_the_turn(kind: Kind) {
    for slots in [1, 4] {
        let (rig, journal) = rig(&format!(
            "core_size = {slots}, queue_capacity = 2, rejection = 'discard_oldest'"
        ));
        ordered(kind, journal.work(1).held(&rig.gate));
        rig.gate.await_arrivals(1);
        (2..=9).for_each(|id| drop(ordered(kind, journal.work(id))));
        rig.finish();
        assert_eq!(
            (journal.ids(), rig.pool.stats().rejected),
            (vec![1, 8, 9], 6)
        );
    }
}

fn a_blocked_caller_keeps_its_calls_in_order(kind: Kind) {
    for capacity in [0, 2] {
        let (rig, journal) = rig(&format!("core_size = 2, queue_capacity = {capacity}"));
        for id in 0..200 {
            Submit::now().call(|| ordered(kind, journal.work(id)));
        }
        rig.finish();
        assert_eq!(journal.ids(), Vec::from_iter(0..200));
    }
}

fn an_ordered_or_paced_call_is_not_run_by_its_caller(kind: Kind) {
    let keys = "core_size = 1, queue_capacity = 0, rejection = 'caller_runs'";
    for (task, rate) in [
        (ordered as fn(_, _) -> _, ""),
        (once, ", rate_limit = '99/s'"),
    ] {
        let ((rig, journal), threads) = (rig(&format!("{keys}{rate}")), Events::default());
        let (_running, seen) = (rig.occupy(kind, 1), threads.clone());
        std::thread::scope(|scope| {
            scope.spawn(|| {
                eventually("the pool is found full", || {
                    rig.pool.stats().found_full == 1
                });
                rig.gate.open();
            });
            value(task(
                kind,
                journal.work(1).doing(move || seen.note(thread_name())),
            ))
            .unwrap();
        });
        assert_says(&threads.all()[0], "pool-");
    }
}

fn shrinking_drops_no_call_that_waits(kind: Kind) {
    let (rig, journal) = rig("core_size = 4, rejection = 'abort'");
    for id in 0..20 {
        let work = journal.work(id).key(id % 4).failing(1);
        Submit::after(id as u32 % 3 * MINUTE).call(|| ordered_retried(kind, work));
    }
    let smallest = ExecutorConfig::new().core_size(1).queue_capacity(0);
    rig.pool.reconfigure(smallest).unwrap();
    rig.app.advance_blocking(9 * HOUR);
    assert_eq!(rig.pool.stats().succeeded, 20);
}

fn full_for_callers() -> (Rig, Journal) {
    let (rig, journal) = rig("core_size = 1, queue_capacity = 0, rejection = 'caller_runs'");
    rig.occupy(Kind::Plain, 1);
    (rig, journal)
}

#[test]
fn a_caller_runs_a_call_that_has_a_key() {
    let (rig, journal) = full_for_callers();
    let call = Submit::now()
        .key("k")
        .call(|| once(Kind::Plain, journal.work(1)));
    assert!(call.is_done());
    assert_eq!(
        status(&rig.app, "k").state,
        TaskState::Ended(Outcome::Succeeded)
    );
    await_load(&rig, (1, 0, 0));
}

#[test]
fn a_caller_runs_only_the_first_attempt() {
    let (rig, journal) = full_for_callers();
    let call = retried(Kind::Plain, journal.work(1).failing(1).pausing(MILLI));
    await_load(&rig, (1, 1, 0));
    assert_eq!(journal.ids(), [1]);
    rig.gate.open();
    assert_eq!(value(call), Ok(2));
}

#[test]
fn a_hot_key_that_is_held_past_the_capacity_delays_no_other() {
    let (rig, journal) = rig("core_size = 3, queue_capacity = 2");
    let hot = journal.work(1).held(&rig.gate);
    value(
        Kind::Async
            .call(async move { (0..9).for_each(|_| drop(ordered(Kind::Async, hot.clone()))) }),
    );
    rig.pool
        .reconfigure(ExecutorConfig::new().rejection(async_core::Rejection::Abort))
        .unwrap();
    assert_eq!(value(ordered(Kind::Async, journal.work(2).key(1))), Ok(1));
    assert_eq!(value(once(Kind::Async, journal.work(3))), Ok(1));
}

#[test]
fn a_slow_rate_keeps_a_thread_blocked() {
    let (rig, journal) = rig("core_size = 1, queue_capacity = 0, rate_limit = '1/h'");
    value(once(Kind::Plain, journal.work(1))).unwrap();
    let (waiting, has_returned) = (once(Kind::Plain, journal.work(2)), AtomicBool::new(false));
    std::thread::scope(|threads| {
        threads.spawn(|| {
            let _entered = rig.app.enter();
            once(Kind::Plain, journal.work(3)).cancel();
            has_returned.store(true, SeqCst);
        });
        // Longer than a pool may stand still before it counts as waiting for its caller.
        std::thread::sleep(1500 * MILLI + MOMENT);
        let was_blocked = !has_returned.load(SeqCst);
        waiting.cancel();
        assert!(was_blocked);
    });
}
