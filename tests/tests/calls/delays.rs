//! Delayed calls in a test app.

use std::time::Duration;

use async_core::{FailureKind, Submit, TaskErrorKind};

use crate::rig::{Kind, MOMENT, value};
use crate::work::*;

for_every_kind!(
    a_delay_follows_the_virtual_clock_to_the_nanosecond,
    calls_start_by_due_time_and_then_in_the_order_made,
    a_time_that_has_come_is_no_delay,
    only_a_date_follows_a_jump_of_the_wall_clock,
    a_chain_of_delays_runs_within_one_advance,
    advance_waits_for_the_report,
    the_timeout_counts_from_the_start,
    idle_leaves_out_delayed_calls_and_those_behind_them,
);

fn a_delay_follows_the_virtual_clock_to_the_nanosecond(kind: Kind) {
    let ((rig, journal), nano) = (rig(""), Duration::from_nanos(1));
    let calls = [Submit::after(MILLI), Submit::at(rig.app.now() + MILLI)]
        .map(|submit| submit.call(|| once(kind, journal.work(1))));
    std::thread::sleep(MOMENT);
    rig.app.advance_blocking(MILLI - nano);
    await_load(&rig, (0, 0, 2));
    assert_eq!((journal.ids(), rig.pool.stats().threads), (vec![], 0));
    rig.app.advance_blocking(nano);
    assert!(calls.iter().all(|call| call.is_done()));
}

fn calls_start_by_due_time_and_then_in_the_order_made(kind: Kind) {
    let (rig, journal) = rig("");
    for (id, minutes) in (1..).zip([3, 1, 2, 1, 1]) {
        Submit::after(minutes * MINUTE).call(|| once(kind, journal.work(id)));
    }
    rig.app.advance_blocking(HOUR);
    assert_eq!(journal.ids(), [2, 4, 5, 3, 1]);
    assert_eq!(journal.minutes(), [1, 1, 1, 2, 3]);
}

fn a_time_that_has_come_is_no_delay(kind: Kind) {
    let (rig, journal) = rig("");
    let now = rig.app.now();
    for submit in [
        Submit::now(),
        Submit::after(Duration::ZERO),
        Submit::at(now),
        Submit::at(now - HOUR),
        Submit::at(chrono::DateTime::<chrono::Utc>::MIN_UTC),
    ] {
        assert_eq!(value(submit.call(|| once(kind, journal.work(1)))), Ok(1));
    }
}

fn only_a_date_follows_a_jump_of_the_wall_clock(kind: Kind) {
    let (rig, journal) = rig("");
    Submit::after(HOUR).call(|| once(kind, journal.work(1)));
    Submit::at(rig.app.now() + HOUR).call(|| once(kind, journal.work(2)));
    rig.app.set_wall_clock(rig.app.now() + 2 * HOUR);
    rig.app.advance_blocking(Duration::ZERO);
    assert_eq!(journal.ids(), [2]);
}

fn a_chain_of_delays_runs_within_one_advance(kind: Kind) {
    fn link(kind: Kind, journal: Journal) {
        let work = journal.work(1).doing(move || {
            link(kind, journal.clone());
            async {}
        });
        Submit::after(MINUTE).call(|| once(kind, work));
    }

    let (rig, journal) = rig("");
    link(kind, journal.clone());
    rig.app.advance_blocking(4 * MINUTE);
    assert_eq!(journal.minutes(), [1, 2, 3, 4]);
}

fn advance_waits_for_the_report(kind: Kind) {
    let (rig, journal) = rig("");
    let slow = journal.work(1).doing(|| tokio::time::sleep(MOMENT));
    Submit::after(HOUR).call(|| once(kind, slow.failing(1)));
    rig.app.advance_blocking(HOUR);
    assert_eq!(rig.reports.kinds(), [FailureKind::Error]);
}

fn the_timeout_counts_from_the_start(kind: Kind) {
    task!(brief(key) timeout = "1ms");
    let (rig, journal) = rig("");
    let call = Submit::after(HOUR).call(|| brief(kind, journal.work(1)));
    std::thread::sleep(MOMENT);
    rig.app.advance_blocking(HOUR - MINUTE);
    assert!(!call.is_done());
}

fn idle_leaves_out_delayed_calls_and_those_behind_them(kind: Kind) {
    let (rig, journal) = rig("");
    Submit::after(HOUR).call(|| ordered(kind, journal.work(1)));
    ordered(kind, journal.work(2));
    retried(kind, journal.work(3).failing(2).pausing(MOMENT));
    rig.app.idle_blocking();
    assert_eq!((journal.ids(), rig.pool.stats().pending), (vec![3; 3], 2));
}

#[test]
fn the_furthest_times_are_never_reached() {
    let (rig, journal) = rig("");
    let last_date = chrono::DateTime::<chrono::Utc>::MAX_UTC;
    for submit in [Submit::after(Duration::MAX), Submit::at(last_date)] {
        submit.call(|| once(Kind::Plain, journal.work(1)));
    }
    rig.app.advance_blocking(100 * 365 * 24 * HOUR);
    assert_eq!((journal.ids(), rig.pool.stats().pending), (vec![], 2));
}

#[test]
fn pending_calls_have_a_limit_of_their_own() {
    let (rig, _) = rig("core_size = 1, queue_capacity = 0");
    let delayed = || Submit::after(HOUR).call(|| rig.pool.spawn_blocking(|| ()));
    let mut calls = Vec::from_iter((0..2_000_000).map(|_| delayed().cancel_on_drop()));
    assert_eq!(rig.pool.stats().pending, 2_000_000);
    let error = task_error(delayed());
    assert_eq!(error.kind(), TaskErrorKind::Rejected);
    assert_says(error, "2000000 pending calls");
    assert_eq!(value(rig.pool.spawn_blocking(|| 7)), 7);
    calls.pop();
    assert!(!delayed().cancel_on_drop().is_done());
}
