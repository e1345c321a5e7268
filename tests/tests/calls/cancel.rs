//! Cancelling a call in each state.

use async_core::{Submit, TaskErrorKind, TaskState};

use crate::rig::{Kind, error, value};
use crate::work::*;

for_every_kind!(
    a_call_that_waits_is_freed_at_once,
    a_call_in_its_backoff_is_freed_at_once,
    a_call_that_waits_for_the_rate_is_freed_and_spends_no_start,
    a_cancelled_call_passes_its_turn_on,
    a_cancelled_attempt_is_not_retried,
    the_rest_of_a_line_keeps_its_order,
);

fn keyed(call: impl FnOnce() -> Handle) -> Handle {
    Submit::now().key("k").call(call)
}

fn a_call_that_waits_is_freed_at_once(kind: Kind) {
    let (rig, journal) = rig("core_size = 1");
    let _first = ordered(kind, Journal::of(&rig.app).work(0).held(&rig.gate));
    rig.gate.await_arrivals(1);
    let (work, date) = (|| journal.work(1), rig.app.now() + HOUR);
    let calls: [&dyn Fn() -> Handle; 6] = [
        &|| Submit::after(HOUR).key("k").call(|| once(kind, work())),
        &|| Submit::at(date).key("k").call(|| ordered(kind, work())),
        &|| {
            Submit::at(date)
                .key("k")
                .call(|| ordered(kind, work().key(1)))
        },
        &|| keyed(|| ordered(kind, work())),
        &|| keyed(|| ordered(kind, work().key(1))),
        &|| keyed(|| once(kind, work())),
    ];
    for (call, by_key) in calls.iter().flat_map(|call| [(call, false), (call, true)]) {
        let call = call();
        assert_eq!(journal.alive(), 1);
        match by_key {
            true => assert!(rig.app.task("k").cancel_blocking().unwrap()),
            false => call.cancel(),
        }
        let stats = rig.pool.stats();
        assert_eq!((journal.alive(), stats.queued, stats.pending), (0, 0, 0));
        assert_eq!(error(call), TaskErrorKind::Cancelled);
    }
    rig.finish();
    rig.app.advance_blocking(9 * HOUR);
    assert_eq!((journal.ids(), rig.pool.stats().cancelled), (vec![], 12));
    assert_eq!(rig.reports.all(), []);
}

fn a_call_in_its_backoff_is_freed_at_once(kind: Kind) {
    let (rig, journal) = rig("");
    let call = keyed(|| retried(kind, journal.work(1).failing(9)));
    await_state(&rig.app, "k", TaskState::Pending, 1);
    call.cancel();
    assert_eq!((journal.alive(), rig.pool.stats().pending), (0, 0));
    assert_says(task_error(call), "fault 1");
    rig.app.advance_blocking(9 * HOUR);
    assert_eq!(journal.ids(), [1]);
}

fn a_call_that_waits_for_the_rate_is_freed_and_spends_no_start(kind: Kind) {
    let (rig, journal) = rig("rate_limit = '1/h'");
    value(once(kind, journal.work(1))).unwrap();
    once(kind, journal.work(2)).cancel();
    assert_eq!((journal.alive(), rig.pool.stats().pending), (0, 0));
    rig.app.idle_blocking();
    let config = async_core::ExecutorConfig::new().rate_limit("2/h".parse().unwrap());
    rig.pool.reconfigure(config).unwrap();
    assert_eq!(value(once(kind, journal.work(3)).cancel_on_drop()), Ok(1));
}

fn a_cancelled_call_passes_its_turn_on(kind: Kind) {
    let (rig, journal) = rig("");
    let delayed = Submit::after(HOUR).call(|| ordered(kind, journal.work(1)));
    let backing_off = keyed(|| ordered_retried(kind, journal.work(2).failing(9)));
    let last = ordered(kind, journal.work(3));
    delayed.cancel();
    await_state(&rig.app, "k", TaskState::Pending, 1);
    backing_off.cancel();
    assert_eq!((value(last), journal.ids()), (Ok(1), vec![2, 3]));
}

fn a_cancelled_attempt_is_not_retried(kind: Kind) {
    let (rig, journal) = rig("");
    let call = ordered_retried(
        kind,
        journal.work(1).failing(9).pausing(MILLI).held(&rig.gate),
    );
    ordered(kind, journal.work(2));
    rig.gate.await_arrivals(1);
    call.cancel();
    rig.finish();
    assert_eq!((journal.ids(), rig.pool.stats().retries), (vec![1, 2], 0));
    assert_eq!(
        (error(call), journal.alive()),
        (TaskErrorKind::Cancelled, 0)
    );
}

fn the_rest_of_a_line_keeps_its_order(kind: Kind) {
    let (rig, journal) = rig("");
    ordered(kind, journal.work(0).held(&rig.gate));
    let calls = Vec::from_iter((1..1000).map(|id| (id, ordered(kind, journal.work(id)))));
    let unwanted = calls.iter().filter(|(id, _)| id % 100 != 0);
    unwanted.for_each(|(_, call)| call.cancel());
    await_load(&rig, (1, 0, 9));
    rig.finish();
    assert_eq!(journal.ids(), Vec::from_iter((0..1000).step_by(100)));
}
