//! What a call gets from a full executor, under the policies that never wait.

use std::sync::mpsc;

use async_core::{App, FailureKind, Rejection, TaskErrorKind, TaskHandle, async_task};
use tests::{PATIENCE, thread_name};

use crate::rig::{Events, Kind, Rig, error, value};
use crate::waiting::Caller;

for_every_kind!(
    abort_refuses_any_caller_at_once,
    a_refusal_that_nobody_receives_is_reported,
    discard_is_counted_and_not_reported,
    discard_oldest_makes_way_for_any_caller,
    discard_oldest_keeps_the_newest_in_order,
    discard_oldest_spares_calls_that_have_a_slot,
    discard_oldest_takes_the_oldest_after_a_cancel,
    discard_oldest_without_a_queue_discards_the_new_call,
);

/// One slot and one place in the queue, both taken. Gives the queued call.
fn full(kind: Kind, policy: &str) -> (Rig, TaskHandle<()>) {
    let rig = Rig::new(&format!(
        "core_size = 1, queue_capacity = 1, rejection = '{policy}'"
    ));
    rig.occupy(kind, 1);
    let queued = kind.hold(&rig.gate);
    (rig, queued)
}

fn abort_refuses_any_caller_at_once(kind: Kind) {
    let (rig, _queued) = full(kind, "abort");
    for caller in Caller::ALL {
        let handle = caller.run(&rig, move || kind.call(async {}));
        assert!(handle.is_done(), "{caller:?}");
        assert_eq!(error(handle), TaskErrorKind::Rejected);
    }
    rig.finish();
    assert_eq!(rig.reports.all(), []);
}

fn a_refusal_that_nobody_receives_is_reported(kind: Kind) {
    let (rig, _queued) = full(kind, "abort");
    kind.call(async {});
    assert_eq!(rig.reports.kinds(), [FailureKind::Rejected]);
    assert!(rig.reports.all()[0].cause.contains("`pool` is full"));
}

fn discard_is_counted_and_not_reported(kind: Kind) {
    let (rig, queued) = full(kind, "discard");
    let ran = Events::default();
    for caller in Caller::ALL {
        let note = ran.note(caller);
        let handle = caller.run(&rig, move || kind.call(note));
        assert_eq!(error(handle), TaskErrorKind::Rejected);
    }
    kind.call(ran.note(Caller::Thread));
    rig.finish();
    value(queued);
    assert_eq!(rig.pool.stats().rejected, Caller::ALL.len() as u64 + 1);
    assert_eq!((ran.all(), rig.reports.all()), (vec![], vec![]));
}

fn discard_oldest_makes_way_for_any_caller(kind: Kind) {
    let (rig, mut oldest) = full(kind, "discard_oldest");
    for caller in Caller::ALL {
        let newest = caller.run(&rig, move || kind.call(async {}));
        assert_eq!(error(oldest), TaskErrorKind::Rejected);
        oldest = newest;
    }
    rig.finish();
    value(oldest);
}

fn discard_oldest_keeps_the_newest_in_order(kind: Kind) {
    let rig = Rig::new("core_size = 1, queue_capacity = 3, rejection = 'discard_oldest'");
    let ran = Events::default();
    rig.occupy(kind, 1);
    for number in 0..100 {
        kind.call(ran.note(number));
    }
    rig.finish();
    assert_eq!(ran.all(), [97, 98, 99]);
    assert_eq!(rig.pool.stats().rejected, 97);
    assert_eq!(rig.reports.all(), []);
}

fn discard_oldest_spares_calls_that_have_a_slot(kind: Kind) {
    for round in 0..100 {
        let rig = Rig::new("core_size = 2, queue_capacity = 2, rejection = 'discard_oldest'");
        let handles = rig.hold(kind, 6);
        let discarded = Vec::from_iter((0..6).filter(|&call| handles[call].is_done()));
        assert_eq!(discarded, [2, 3], "round {round}");
    }
}

fn discard_oldest_takes_the_oldest_after_a_cancel(kind: Kind) {
    let rig = Rig::new("core_size = 1, queue_capacity = 100, rejection = 'discard_oldest'");
    rig.occupy(kind, 1);
    let queued = rig.hold(kind, 100);
    queued[99].cancel();
    rig.hold(kind, 2);
    assert_eq!(queued.iter().position(TaskHandle::is_done), Some(0));
}

fn discard_oldest_without_a_queue_discards_the_new_call(kind: Kind) {
    let rig = Rig::new("core_size = 1, queue_capacity = 0, rejection = 'discard_oldest'");
    let running = rig.occupy(kind, 1);
    assert_eq!(error(kind.call(async {})), TaskErrorKind::Rejected);
    rig.finish();
    running.into_iter().for_each(value);
}

#[async_task(executor = "pool")]
fn where_am_i() -> String {
    thread_name()
}

#[test]
fn caller_runs_runs_a_fn_on_any_caller() {
    let (rig, _queued) = full(Kind::Mixed, "caller_runs");
    for caller in Caller::ALL {
        let (here, handle) = caller.run(&rig, || (thread_name(), where_am_i()));
        assert!(handle.is_done(), "{caller:?}");
        assert_eq!(value(handle), here);
    }
    assert_eq!(rig.pool.stats().rejected, 0);
}

#[test]
fn caller_runs_keeps_a_panic_from_the_caller() {
    let (rig, _queued) = full(Kind::Plain, "caller_runs");
    Kind::Plain.call(async { panic!("on purpose") });
    assert_eq!(rig.reports.kinds(), [FailureKind::Panicked]);
}

#[test]
fn a_fn_that_its_caller_runs_has_a_runtime() {
    let (_rig, _queued) = full(Kind::Plain, "caller_runs");
    let spawned = Kind::Plain.call(async { tokio::spawn(async { 7 }).await.unwrap() });
    assert_eq!(value(spawned), 7);
}

#[tokio::test]
async fn a_fn_that_its_caller_runs_keeps_the_callers_runtime() {
    let (_rig, _queued) = full(Kind::Plain, "caller_runs");
    let seen = Kind::Plain.call(async { tokio::runtime::Handle::current().id() });
    assert_eq!(value(seen), tokio::runtime::Handle::current().id());
}

#[test]
fn an_executors_own_task_gets_the_policy_too() {
    for (policy, expected) in [
        ("abort", Err(TaskErrorKind::Rejected)),
        ("discard", Err(TaskErrorKind::Rejected)),
        ("discard_oldest", Err(TaskErrorKind::Rejected)),
        ("caller_runs", Ok(true)),
        ("wait", Ok(false)),
    ] {
        let _rig = Rig::new(&format!(
            "core_size = 1, queue_capacity = 0, rejection = '{policy}'"
        ));
        let same_thread = Kind::Plain.call(async {
            let result = where_am_i().await.map_err(|error| error.kind());
            result.map(|there| there == thread_name())
        });
        assert_eq!(value(same_thread), expected, "{policy}");
    }
}

#[test]
fn the_hook_is_told_under_every_policy() {
    use Rejection::{Abort, CallerRuns, Discard, DiscardOldest, Wait};

    for policy in [Wait, Abort, CallerRuns, Discard, DiscardOldest] {
        let (sender, told) = mpsc::channel();
        let builder = App::builder().on_rejected(move |call| {
            let names = format!("{} on {}", call.task(), call.executor());
            sender.send((names, call.policy())).unwrap();
        });
        let keys = format!("core_size = 1, queue_capacity = 1, rejection = '{policy}'");
        let rig = Rig::on(builder, &keys);
        rig.hold(Kind::Mixed, 2);
        assert!(told.try_recv().is_err(), "{policy}");
        Caller::TokioTask.run(&rig, where_am_i);
        let expected = ("where_am_i on pool".to_owned(), policy);
        assert_eq!(told.recv_timeout(PATIENCE), Ok(expected));
        rig.finish();
        assert!(told.try_recv().is_err(), "{policy}");
        assert_eq!(rig.pool.stats().found_full, 1);
    }
}

#[test]
fn a_hook_that_panics_or_calls_again_harms_nothing() {
    let builder = App::builder().on_rejected(|_| {
        assert_eq!(error(where_am_i()), TaskErrorKind::Rejected);
        panic!("on purpose");
    });
    let rig = Rig::on(
        builder,
        "core_size = 1, queue_capacity = 0, rejection = 'abort'",
    );
    rig.occupy(Kind::Plain, 1);
    for _ in 0..2 {
        assert_eq!(error(where_am_i()), TaskErrorKind::Rejected);
    }
    assert_eq!(rig.pool.stats().rejected, 4);
}
