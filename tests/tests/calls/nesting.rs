//! A task that waits for a call which has to wait, mostly on its executor's one slot.

use std::time::{Duration, Instant};

use async_core::{Submit, TaskErrorKind};
use futures_util::future::join_all;
use tests::PATIENCE;

use crate::pace::assert_rate;
use crate::rig::{Kind, value};
use crate::work::*;

for_every_kind!(
    a_task_may_wait_for_a_delayed_call,
    a_task_may_wait_for_a_call_behind_others_of_its_key,
    a_task_may_wait_for_a_call_behind_a_delayed_one,
    a_task_may_wait_for_calls_that_the_rate_holds_back,
    waiting_for_a_later_call_of_ones_own_key_is_an_error,
    a_task_may_call_its_own_key_without_waiting,
    many_tasks_may_wait_in_one_line,
    advance_goes_on_while_its_attempt_waits_for_the_clock,
    advance_sits_out_a_short_backoff_that_its_attempt_waits_for,
);

fn a_task_may_wait_for_a_delayed_call(kind: Kind) {
    let (rig, journal) = rig("core_size = 1");
    let work = journal.work(1).failing(1);
    let parent = kind.call(async move { Submit::after(HOUR).call(|| retried(kind, work)).await });
    await_load(&rig, (1, 0, 1));
    rig.app.advance_blocking(2 * HOUR);
    assert_eq!(
        (value(parent).unwrap(), journal.minutes()),
        (Ok(2), vec![60, 120])
    );
}

fn a_task_may_wait_for_a_call_behind_others_of_its_key(kind: Kind) {
    let (rig, journal) = rig("core_size = 1");
    let (gate, last) = (rig.gate.clone(), journal.work(3));
    let parent = kind.call(async move {
        gate.pass().await;
        ordered(kind, last).await
    });
    rig.gate.await_arrivals(1);
    ordered_retried(kind, journal.work(1).failing(2).pausing(MILLI));
    ordered(kind, journal.work(2));
    rig.gate.open();
    assert_eq!(
        (value(parent).unwrap(), journal.ids()),
        (Ok(1), vec![1, 1, 1, 2, 3])
    );
    assert_eq!(rig.pool.stats().peak, 1);
}

fn a_task_may_wait_for_a_call_behind_a_delayed_one(kind: Kind) {
    for is_cancelled in [false, true] {
        let (rig, journal) = rig("core_size = 1");
        let first = Submit::after(HOUR).call(|| ordered(kind, journal.work(1)));
        let work = journal.work(2);
        let parent = kind.call(async move { ordered(kind, work).await });
        await_load(&rig, (1, 0, 2));
        match is_cancelled {
            true => first.cancel(),
            false => rig.app.advance_blocking(HOUR),
        }
        assert_eq!(value(parent).unwrap(), Ok(1));
    }
}

fn a_task_may_wait_for_calls_that_the_rate_holds_back(kind: Kind) {
    let ((_rig, journal), since) = (rig("core_size = 1, rate_limit = '2/20ms'"), Instant::now());
    let work = journal.work(1).failing(1).pausing(Duration::ZERO);
    let children = move || {
        join_all([retried, ordered_retried, ordered_retried].map(|it| it(kind, work.clone())))
    };
    assert_eq!(value(once(kind, journal.work(0).doing(children))), Ok(1));
    assert_eq!(journal.starts().len(), 7);
    assert_rate(&journal.starts(), since, 2, 20 * MILLI);
}

fn waiting_for_a_later_call_of_ones_own_key_is_an_error(kind: Kind) {
    for (slots, delay) in [(1, Duration::ZERO), (4, Duration::ZERO), (1, HOUR)] {
        let (rig, journal) = rig(&format!("core_size = {slots}"));
        let later = journal.work(2);
        let first = journal.work(1).doing(move || {
            let later = Submit::after(delay).call(|| ordered(kind, later.clone()));
            async {
                let error = later.await.unwrap_err();
                assert_eq!(error.kind(), TaskErrorKind::Rejected);
                assert_says(error, "same `ordered_by` key");
            }
        });
        assert_eq!(value(ordered(kind, first)), Ok(1));
        assert_eq!(value(ordered(kind, journal.work(3))), Ok(1));
        assert_eq!((journal.ids(), rig.pool.stats().pending), (vec![1, 3], 0));
    }
}

fn a_task_may_call_its_own_key_without_waiting(kind: Kind) {
    let (rig, journal) = rig("core_size = 1, queue_capacity = 0");
    let (own, other) = (journal.work(3), journal.work(2).key(1));
    let first = journal.work(1).doing(move || {
        ordered(kind, own.clone());
        ordered(kind, other.clone())
    });
    ordered(kind, first);
    rig.app.idle_blocking();
    assert_eq!(journal.ids(), [1, 2, 3]);
}

fn many_tasks_may_wait_in_one_line(kind: Kind) {
    // Each `fn` that waits has a thread.
    let count = if kind == Kind::Async { 5000 } else { 100 };
    let (rig, journal) = rig(&format!("core_size = {count}"));
    let first = Submit::after(HOUR).call(|| ordered(kind, journal.work(0)));
    let parent = |work| kind.call(async move { ordered(kind, work).await });
    let parents = Vec::from_iter((0..count).map(|_| parent(journal.work(1))));
    await_load(&rig, (count, 0, count + 1));
    first.cancel();
    assert!(parents.into_iter().all(|parent| value(parent).is_ok()));
}

/// Fails rather than hangs.
#[track_caller]
pub(crate) fn advance(app: &async_core::TestApp, span: Duration) {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .unwrap();
    let advanced =
        runtime.block_on(async { tokio::time::timeout(PATIENCE, app.advance(span)).await });
    advanced.expect("`advance` hangs");
}

fn advance_goes_on_while_its_attempt_waits_for_the_clock(kind: Kind) {
    let (rig, journal) = rig("core_size = 1");
    let (delayed, behind) = (journal.work(3).failing(1), journal.work(4));
    let child = journal.work(2).doing(move || {
        Submit::after(HOUR).call(|| ordered_retried(kind, delayed.clone()));
        ordered(kind, behind.clone())
    });
    let parent = journal.work(1).doing(move || once(kind, child.clone()));
    let parent = Submit::after(HOUR)
        .call(|| once(kind, parent))
        .cancel_on_drop();
    advance(&rig.app, 2 * HOUR);
    assert_eq!((journal.ids(), parent.is_done()), (vec![1, 2, 3], false));
    advance(&rig.app, HOUR);
    assert_eq!(
        (journal.minutes(), parent.is_done()),
        (vec![60, 60, 120, 180, 180], true)
    );
}

fn advance_sits_out_a_short_backoff_that_its_attempt_waits_for(kind: Kind) {
    let (rig, journal) = rig("core_size = 1");
    let child = journal.work(2).failing(2).pausing(20 * MILLI);
    let parent = journal.work(1).doing(move || retried(kind, child.clone()));
    let parent = Submit::after(HOUR).call(|| once(kind, parent));
    advance(&rig.app, HOUR);
    assert_eq!((journal.ids(), parent.is_done()), (vec![1, 2, 2, 2], true));
}
