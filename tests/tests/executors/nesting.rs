//! Tasks that wait for calls of their own executor.

use std::thread::sleep;

use async_core::{TaskErrorKind, TaskHandle, async_task};
use futures_util::future::join_all;
use tests::Gate;

use crate::rig::{Events, Gauge, Kind, MOMENT, Rig, error, value};

for_every_kind!(
    a_deep_chain_finishes_on_one_slot,
    join_all_gets_the_slot_one_call_at_a_time,
    a_tree_never_works_on_more_than_its_slots,
    an_awaited_call_goes_ahead_of_the_queue,
    a_lender_that_ends_first_leaves_its_slot_to_the_borrower,
    a_borrowers_panic_gives_the_slot_back,
    children_use_free_slots_side_by_side,
    every_slot_may_wait_at_once,
    a_cancelled_parent_leaves_its_children_queued,
    a_tasks_own_calls_start_in_the_order_made,
    a_lender_counts_as_running_only_once_it_goes_on,
);

fn chain(kind: Kind, depth: u32) -> TaskHandle<u32> {
    let kind_here = match kind {
        Kind::Mixed if depth.is_multiple_of(2) => Kind::Plain,
        Kind::Mixed => Kind::Async,
        kind => kind,
    };
    kind_here.call(async move {
        match depth {
            0 => 0,
            _ => chain(kind, depth - 1).await.unwrap() + 1,
        }
    })
}

fn a_deep_chain_finishes_on_one_slot(kind: Kind) {
    for keys in ["core_size = 1", "core_size = 1, queue_capacity = 0"] {
        let rig = Rig::new(keys);
        assert_eq!(value(chain(kind, 200)), 200);
        assert_eq!(rig.pool.stats().peak, 1);
    }
}

fn join_all_gets_the_slot_one_call_at_a_time(kind: Kind) {
    let _rig = Rig::new("core_size = 1");
    // `join_all` polls in two ways, below and above 30 futures.
    for count in [10, 100] {
        let gauge = Gauge::default();
        let works = Vec::from_iter((0..count).map(|_| gauge.clone().work()));
        let parent =
            kind.call(async move { join_all(works.into_iter().map(|it| kind.call(it))).await });
        assert_eq!(value(parent).into_iter().flatten().count(), count);
        assert_eq!(gauge.most(), 1);
    }
}

/// Counts its leaves. Each node works before and after it waits for its children.
fn tree(kind: Kind, gauge: Gauge, depth: u32) -> TaskHandle<u32> {
    kind.call(async move {
        gauge.clone().work().await;
        if depth == 0 {
            return 1;
        }
        let children = [(); 3].map(|()| tree(kind, gauge.clone(), depth - 1));
        let mut leaves = 0;
        if depth.is_multiple_of(2) {
            leaves = join_all(children).await.into_iter().flatten().sum();
        } else {
            for child in children {
                leaves += child.await.unwrap();
            }
        }
        gauge.work().await;
        leaves
    })
}

fn a_tree_never_works_on_more_than_its_slots(kind: Kind) {
    for slots in [1, 2, 5] {
        let rig = Rig::new(&format!("core_size = {slots}"));
        let gauge = Gauge::default();
        assert_eq!(value(tree(kind, gauge.clone(), 5)), 243);
        assert!(gauge.most() <= slots, "{} on {slots}", gauge.most());
        // No slot was lost or made on the way.
        rig.hold(kind, slots + 2);
        sleep(MOMENT);
        rig.await_load(slots, 2);
    }
}

fn an_awaited_call_goes_ahead_of_the_queue(kind: Kind) {
    let rig = Rig::new("core_size = 1");
    let ran = Events::default();
    let (gate, child, end) = (rig.gate.clone(), ran.note("child"), ran.note("parent"));
    kind.call(async move {
        gate.pass().await;
        kind.call(child).await.unwrap();
        end.await;
    });
    kind.call(ran.note("stranger"));
    rig.finish();
    assert_eq!(ran.all(), ["child", "parent", "stranger"]);
}

fn a_lender_that_ends_first_leaves_its_slot_to_the_borrower(kind: Kind) {
    let rig = Rig::new("core_size = 1");
    let gate = rig.gate.clone();
    value(kind.call(async move { kind.hold(&gate).or_timeout(MOMENT, ()).await })).unwrap();
    rig.gate.await_arrivals(1);
    rig.hold(kind, 2);
    sleep(MOMENT);
    rig.await_load(1, 2);
    rig.gate.admit(1);
    rig.await_load(1, 1);
    rig.finish();
    assert_eq!(rig.pool.stats().succeeded, 4);
}

fn a_borrowers_panic_gives_the_slot_back(kind: Kind) {
    let _rig = Rig::new("core_size = 1");
    let parent = kind.call(async move {
        let first = kind.call(async { panic!("on purpose") }).await;
        let first = first.map_err(|error| error.kind());
        (first, kind.call(async { 7 }).await.unwrap())
    });
    assert_eq!(value(parent), (Err::<(), _>(TaskErrorKind::Panicked), 7));
}

fn children_use_free_slots_side_by_side(kind: Kind) {
    let rig = Rig::new("core_size = 5");
    let gate = rig.gate.clone();
    let parent = kind.call(async move { join_all([(); 4].map(|()| kind.hold(&gate))).await });
    rig.gate.await_arrivals(4);
    rig.gate.open();
    assert!(value(parent).iter().all(Result::is_ok));
}

fn every_slot_may_wait_at_once(kind: Kind) {
    let rig = Rig::new("core_size = 4, queue_capacity = 4");
    let parent = |number| {
        let gate = rig.gate.clone();
        kind.call(async move {
            gate.pass().await;
            kind.call(async move { number }).await.unwrap()
        })
    };
    let parents = Vec::from_iter((0..8).map(parent));
    rig.await_load(4, 4);
    rig.gate.open();
    assert!(parents.into_iter().map(value).eq(0..8));
}

fn a_cancelled_parent_leaves_its_children_queued(kind: Kind) {
    let rig = Rig::new("core_size = 1");
    let gate = rig.gate.clone();
    let parent =
        Kind::Async.call(async move { join_all([(); 3].map(|()| kind.hold(&gate))).await });
    rig.gate.await_arrivals(1);
    parent.cancel();
    assert_eq!(error(parent), TaskErrorKind::Cancelled);
    rig.await_load(1, 2);
    rig.finish();
    assert_eq!(rig.pool.stats().succeeded, 3);
}

#[async_task(executor = "pool")]
fn fibonacci(n: u32) -> u32 {
    if n < 2 {
        return n;
    }
    let (a, b) = (fibonacci(n - 1), fibonacci(n - 2));
    a.wait().unwrap() + b.wait().unwrap()
}

#[test]
fn a_blocking_wait_lends_the_slot() {
    for slots in [1, 3] {
        let _rig = Rig::new(&format!("core_size = {slots}"));
        assert_eq!(value(fibonacci(14)), 377);
    }
}

#[test]
fn an_async_fn_that_blocks_on_its_child_finishes_on_one_thread() {
    let _rig = Rig::new("core_size = 1, async_threads = 1");
    let parent = Kind::Async.call(async { Kind::Async.call(async { 7 }).wait().unwrap() });
    assert_eq!(value(parent), 7);
}

#[test]
fn a_wait_on_another_executor_lends_nothing() {
    let rig = Rig::new("core_size = 1");
    let (other, inner) = (rig.app.executor("default"), Gate::default());
    let gate = inner.clone();
    Kind::Async.call(async move { other.spawn(async move { gate.pass().await }).await });
    inner.await_arrivals(1);
    rig.hold(Kind::Mixed, 2);
    sleep(MOMENT);
    let started = rig.gate.arrived();
    inner.open();
    assert_eq!(started, 0);
}

fn a_tasks_own_calls_start_in_the_order_made(kind: Kind) {
    let rig = Rig::new("core_size = 1");
    let ran = Events::default();
    let notes = Vec::from_iter((0..5).map(|number| ran.note(number)));
    value(kind.call(async move {
        let mut calls = Vec::from_iter(notes.into_iter().map(|note| kind.call(note)));
        calls.remove(3).await.unwrap();
    }));
    rig.finish();
    assert_eq!(ran.all(), [0, 1, 2, 3, 4]);
}

fn a_lender_counts_as_running_only_once_it_goes_on(kind: Kind) {
    let rig = Rig::new("core_size = 1");
    let (child, go_on, end) = (rig.gate.clone(), Gate::default(), rig.gate.clone());
    let gate = go_on.clone();
    kind.call(async move {
        // Each of these waits would start a call, if a task could have several loans out.
        for call in [(); 3].map(|()| kind.hold(&child)) {
            futures_util::future::select(call, std::pin::pin!(gate.pass())).await;
        }
        end.pass().await;
    });
    rig.gate.await_arrivals(1);
    rig.await_load(1, 2);
    assert_eq!(rig.pool.stats().peak, 1);
    go_on.open();
    rig.gate.await_arrivals(2);
    sleep(MOMENT);
    rig.await_load(2, 2);
    rig.finish();
    assert_eq!(rig.pool.stats().peak, 2);
}

#[test]
fn a_lender_that_is_cancelled_does_not_go_on_beside_its_borrower() {
    fn chain(depth: u32, gate: Gate) -> TaskHandle<()> {
        Kind::Async.call(async move {
            match depth {
                0 => gate.pass().await,
                _ => _ = chain(depth - 1, gate).cancel_on_drop().await,
            }
        })
    }

    let rig = Rig::new("core_size = 1");
    let outermost = chain(500, rig.gate.clone());
    rig.gate.await_arrivals(1);
    outermost.cancel();
    rig.app.idle_blocking();
    let stats = rig.pool.stats();
    assert_eq!((stats.cancelled, stats.peak), (501, 1));
}
