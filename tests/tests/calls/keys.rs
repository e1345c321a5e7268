//! Calls that have keys: duplicates, status, progress and cancel.

use std::sync::Barrier;

use async_core::{Outcome, Submit, TaskErrorKind, TaskState, progress};

use crate::rig::{Kind, error, value};
use crate::work::*;

fn keyed(key: &str) -> Submit {
    Submit::now().key(key)
}

for_every_kind!(
    a_key_is_taken_in_every_state_until_its_call_ends,
    the_status_tells_how_a_call_ended,
    progress_belongs_to_the_latest_attempt,
    cancel_says_whether_there_was_an_unfinished_call,
);

fn a_key_is_taken_in_every_state_until_its_call_ends(kind: Kind) {
    let (rig, journal) = rig("core_size = 1");
    let is_taken = |state, attempts| {
        await_state(&rig.app, "k", state, attempts);
        // On another executor, too.
        let other = keyed("k").call(|| rig.app.executor("default").spawn(async {}));
        assert_eq!(error(other), TaskErrorKind::Duplicate);
        keyed("k").call(|| once(kind, journal.work(9)));
    };
    let _first = rig.occupy(kind, 1);
    let work = journal.work(1).failing(1).held(&rig.gate);
    let call = keyed("k").call(|| retried(kind, work));
    is_taken(TaskState::Queued, 0);
    rig.gate.admit(1);
    is_taken(TaskState::Running, 1);
    rig.gate.open();
    is_taken(TaskState::Pending, 1);
    assert_eq!(status(&rig.app, "k").last_error.unwrap(), "fault 1");
    rig.app.advance_blocking(HOUR);
    assert_eq!(value(call), Ok(2));

    Submit::after(HOUR)
        .key("k")
        .call(|| once(kind, journal.work(2)));
    is_taken(TaskState::Pending, 0);
    assert_eq!(status(&rig.app, "k").last_error, None);
    assert_eq!((journal.ids(), journal.alive()), (vec![1, 1], 1));
    let stats = rig.pool.stats();
    assert_eq!((stats.duplicate, stats.rejected, stats.failed), (4, 0, 0));
    assert_eq!(rig.reports.all(), []);
}

fn the_status_tells_how_a_call_ended(kind: Kind) {
    let (rig, journal) = rig("");
    let panicking = journal
        .work(1)
        .doing(|| async { assert_eq!(1, 2, "on purpose") });
    for (work, outcome, attempts, last_error) in [
        (journal.work(1), Outcome::Succeeded, 1, ""),
        (journal.work(1).failing(1), Outcome::Succeeded, 2, "fault 1"),
        (journal.work(1).failing(9), Outcome::Failed, 3, "fault 3"),
        (panicking, Outcome::Failed, 1, "on purpose"),
    ] {
        _ = keyed("k")
            .call(|| retried(kind, work.pausing(MILLI)))
            .wait();
        let status = status(&rig.app, "k");
        assert_eq!(
            (status.state, status.attempts),
            (TaskState::Ended(outcome), attempts)
        );
        assert_eq!(status.last_error.is_none(), last_error.is_empty());
        assert_says(status.last_error.unwrap_or_default(), last_error);
    }
}

fn progress_belongs_to_the_latest_attempt(kind: Kind) {
    let (rig, journal) = rig("");
    let gate = rig.gate.clone();
    let work = journal.work(1).failing(1).pausing(MILLI).doing(move || {
        let gate = gate.clone();
        async move {
            gate.pass().await;
            progress(async_core::attempt().into(), 2);
            gate.pass().await;
        }
    });
    keyed("k").call(|| retried(kind, work));
    progress(9, 9);
    for (arrivals, expected) in (1..).zip([None, Some((1, 2)), None, Some((2, 2))]) {
        rig.gate.await_arrivals(arrivals);
        assert_eq!(status(&rig.app, "k").progress, expected);
        rig.gate.admit(1);
    }
    rig.finish();
    assert_eq!(status(&rig.app, "k").progress, Some((2, 2)));
}

fn cancel_says_whether_there_was_an_unfinished_call(kind: Kind) {
    let (rig, journal) = rig("");
    let task = rig.app.tasks().clone().get("k");
    let cancel = || futures_executor::block_on(task.cancel()).unwrap();
    assert!(!cancel());
    assert_eq!(futures_executor::block_on(task.status()).unwrap(), None);
    let call = Submit::after(HOUR)
        .key("k")
        .call(|| once(kind, journal.work(1)));
    assert_eq!([cancel(), cancel()], [true, false]);
    assert_eq!(error(call), TaskErrorKind::Cancelled);
    assert_eq!(
        status(&rig.app, "k").state,
        TaskState::Ended(Outcome::Cancelled)
    );
    value(keyed("k").call(|| once(kind, journal.work(2)))).unwrap();
    assert!(!cancel());
    assert_eq!(
        status(&rig.app, "k").state,
        TaskState::Ended(Outcome::Succeeded)
    );
}

#[test]
fn of_callers_that_race_for_a_key_one_gets_it() {
    let ((rig, journal), start) = (rig(""), Barrier::new(4));
    std::thread::scope(|threads| {
        for _ in 0..4 {
            threads.spawn(|| {
                let _entered = rig.app.enter();
                start.wait();
                for id in 0..200 {
                    let submit = Submit::after(HOUR).key(id.to_string());
                    submit.call(|| once(Kind::Mixed, journal.work(id)));
                }
            });
        }
    });
    let stats = rig.pool.stats();
    assert_eq!((stats.pending, stats.duplicate), (200, 600));
}

#[test]
fn the_last_ten_thousand_ended_keys_are_remembered() {
    let (rig, _) = rig("");
    let delayed = |key: &str| {
        Submit::after(HOUR)
            .key(key)
            .call(|| rig.pool.spawn(async {}))
    };
    let is_known = |key: &str| rig.app.task(key).status_blocking().unwrap().is_some();
    let _unfinished = delayed("unfinished");
    (0..10_000).for_each(|key| delayed(&key.to_string()).cancel());
    // A key counts once, however often it is used.
    (0..25_000).for_each(|_| delayed("1").cancel());
    assert!(is_known("0"));
    ["a", "b"].into_iter().for_each(|key| delayed(key).cancel());
    let known = ["unfinished", "0", "1", "2", "3", "b"].map(is_known);
    assert_eq!(known, [true, false, true, false, true, true]);
}

#[test]
fn a_key_has_at_most_512_bytes() {
    let (rig, journal) = rig("");
    let call = |key: &str| keyed(key).call(|| once(Kind::Plain, journal.work(1)));
    let (longest, too_long) = ("é".repeat(256), "é".repeat(256) + "e");
    assert_eq!([value(call("")), value(call(&longest))], [Ok(1), Ok(1)]);
    let task = rig.app.task(&too_long);
    for error in [
        task_error(call(&too_long)),
        task.status_blocking().unwrap_err(),
        task.cancel_blocking().unwrap_err(),
    ] {
        assert_eq!(error.kind(), TaskErrorKind::Rejected);
        assert_says(error, "513 bytes, and the limit is 512");
    }
}

#[test]
fn keys_belong_to_their_app_and_outlive_it() {
    let (first, journal) = rig("");
    let delayed = || {
        Submit::after(HOUR)
            .key("k")
            .call(|| once(Kind::Plain, journal.work(1)))
    };
    let (_call, task) = (delayed(), first.app.task("k"));
    let (_second, _) = rig("");
    assert!(!delayed().is_done());
    drop(first);
    let status = task.status_blocking().unwrap().unwrap();
    assert_eq!(status.state, TaskState::Ended(Outcome::Cancelled));
}
