//! `ordered_by`.

use std::sync::Arc;
use std::time::Duration;

use async_core::{Submit, TaskErrorKind, TaskState, async_task};
use tests::eventually;

use crate::rig::{Gauge, Kind, MOMENT, error, value};
use crate::work::*;

for_every_kind!(
    equal_keys_run_one_at_a_time_in_call_order,
    a_call_that_waits_for_its_turn_holds_no_slot,
    a_retried_call_keeps_its_turn,
    a_delayed_call_takes_its_place_when_it_is_made,
    advance_waits_for_the_calls_that_it_gives_their_turn,
    a_failure_or_a_panic_passes_the_turn_on,
);

fn equal_keys_run_one_at_a_time_in_call_order(kind: Kind) {
    let (rig, journal) = rig("core_size = 8");
    let gauges = [(); 3].map(|()| Gauge::default());
    for id in 0..90 {
        let gauge = gauges[id as usize % 3].clone();
        let work = journal
            .work(id)
            .key(id % 3)
            .doing(move || gauge.clone().work());
        // Two functions share the keys.
        match id % 4 {
            0 => ordered_retried(kind, work.failing(1).pausing(MILLI)),
            _ => ordered(kind, work),
        };
    }
    rig.finish();
    for key in 0..3 {
        assert!(journal.ids().iter().filter(|&id| id % 3 == key).is_sorted());
    }
    assert_eq!(
        (gauges.map(|it| it.most()), rig.pool.stats().succeeded),
        ([1; 3], 90)
    );
}

fn a_call_that_waits_for_its_turn_holds_no_slot(kind: Kind) {
    let (rig, journal) = rig("core_size = 2");
    for id in 0..100 {
        let submit = Submit::now().key(id.to_string());
        submit.call(|| ordered(kind, journal.work(id).held(&rig.gate)));
    }
    await_load(&rig, (1, 0, 99));
    assert_eq!(status(&rig.app, "1").state, TaskState::Pending);
    assert_eq!(value(ordered(kind, journal.work(100).key(1))), Ok(1));
    assert_eq!(value(once(kind, journal.work(101))), Ok(1));
}

fn a_retried_call_keeps_its_turn(kind: Kind) {
    let (rig, journal) = rig("");
    ordered_retried(kind, journal.work(1).failing(9));
    ordered_retried(kind, journal.work(2).failing(1));
    ordered(kind, journal.work(3));
    rig.app.advance_blocking(9 * HOUR);
    assert_eq!(journal.ids(), [1, 1, 1, 2, 2, 3]);
    assert_eq!(journal.minutes(), [0, 60, 120, 120, 180, 180]);
}

fn a_delayed_call_takes_its_place_when_it_is_made(kind: Kind) {
    let (rig, journal) = rig("");
    for (id, minutes) in (1..).zip([5, 0, 2, 9, 0]) {
        Submit::after(minutes * MINUTE).call(|| ordered(kind, journal.work(id)));
    }
    rig.app.advance_blocking(HOUR);
    assert_eq!(journal.ids(), [1, 2, 3, 4, 5]);
    assert_eq!(journal.minutes(), [5, 5, 5, 9, 9]);
}

fn advance_waits_for_the_calls_that_it_gives_their_turn(kind: Kind) {
    let (rig, journal) = rig("");
    let slow = |id| journal.work(id).doing(|| tokio::time::sleep(MOMENT));
    let calls = [2 * MINUTE, MINUTE, Duration::ZERO]
        .map(|delay| Submit::after(delay).call(|| ordered(kind, slow(1))));
    rig.app.advance_blocking(2 * MINUTE);
    assert!(calls.iter().all(|call| call.is_done()));
}

fn a_failure_or_a_panic_passes_the_turn_on(kind: Kind) {
    let (rig, journal) = rig("");
    ordered(kind, journal.work(1).failing(1).held(&rig.gate));
    ordered(
        kind,
        journal
            .work(2)
            .doing(|| async { assert_eq!(1, 2, "on purpose") }),
    );
    ordered(kind, journal.work(3));
    rig.finish();
    assert_eq!((journal.ids(), rig.reports.all().len()), (vec![1, 2, 3], 2));
}

#[test]
fn a_fn_that_has_timed_out_keeps_its_turn_until_it_returns() {
    task!(brief(key) ordered_by = key, timeout = "1ms");
    let (rig, journal) = rig("");
    let first = brief(Kind::Plain, journal.work(1).held(&rig.gate));
    let second = ordered(Kind::Async, journal.work(2));
    assert_eq!(error(first), TaskErrorKind::TimedOut);
    std::thread::sleep(MOMENT);
    assert!(!second.is_done());
    rig.gate.open();
    assert_eq!(value(second), Ok(1));
}

#[test]
fn keys_belong_to_their_executor() {
    #[async_task(ordered_by = key)]
    fn elsewhere(key: u64) -> u64 {
        key
    }

    let (rig, journal) = rig("");
    ordered(Kind::Plain, journal.work(1).held(&rig.gate));
    assert_eq!(value(elsewhere(0)), 0);
}

#[test]
fn a_key_with_no_calls_is_not_kept() {
    #[async_task(executor = "pool", ordered_by = key)]
    async fn by_name(key: Arc<str>) {
        drop(key);
    }

    let ((rig, _), key) = (rig(""), Arc::<str>::from("ada"));
    for minutes in [1, 0, 2, 0] {
        let call = Submit::after(minutes * MINUTE).call(|| by_name(Arc::clone(&key)));
        if minutes == 2 {
            call.cancel();
        }
    }
    rig.app.advance_blocking(HOUR);
    eventually("the key is dropped", || Arc::strong_count(&key) == 1);
}
