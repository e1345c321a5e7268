//! `default` with no size grows behind tasks that wait, and only behind those.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread::sleep;
use std::time::Duration;

use async_core::{App, Executor, TaskHandle, TestApp};
use tests::{Gate, eventually};
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use crate::rig::{MOMENT, value};

fn start(keys: &str) -> (TestApp, Executor) {
    let config = format!("[executors]\ndefault = {{ {keys} }}\nother = {{}}");
    let app = App::builder().config_str(config).start_test().unwrap();
    let pool = app.executor("default");
    (app, pool)
}

/// Every parent is queued before any child is.
fn hundred_parents(pool: &Executor, parent: impl Fn(Executor, Gate) -> TaskHandle<u32>) {
    let gate = Gate::default();
    let parents = Vec::from_iter((0..100).map(|_| parent(pool.clone(), gate.clone())));
    gate.open();
    assert_eq!(parents.into_iter().map(value).sum::<u32>(), 100);
}

#[test]
fn tasks_that_wait_for_calls_through_a_channel_finish() {
    let (_app, pool) = start("");
    hundred_parents(&pool, |inner, gate| {
        pool.spawn_blocking(move || {
            gate.pass_blocking();
            let (sender, answer) = mpsc::channel();
            inner.spawn_blocking(move || sender.send(1));
            answer.recv().unwrap()
        })
    });
    let (_app, pool) = start("");
    hundred_parents(&pool, |inner, gate| {
        pool.spawn(async move {
            gate.pass().await;
            let (sender, answer) = oneshot::channel();
            inner.spawn_blocking(move || sender.send(1));
            answer.await.unwrap()
        })
    });
}

#[test]
fn tasks_that_wait_for_calls_through_a_join_set_finish() {
    let (_app, pool) = start("");
    hundred_parents(&pool, |inner, gate| {
        pool.spawn(async move {
            gate.pass().await;
            let calls = JoinSet::from_iter([inner.spawn(async { 1 })]);
            calls.join_all().await.into_iter().flatten().sum()
        })
    });
}

#[test]
fn tasks_that_wait_for_calls_through_another_executor_finish() {
    let (app, pool) = start("");
    hundred_parents(&pool, |inner, gate| {
        let other = app.executor("other");
        pool.spawn_blocking(move || {
            gate.pass_blocking();
            value(
                value(
                    other.spawn(
                        async move { inner.spawn(async { 1 }).await.map(TaskHandle::ready) },
                    ),
                )
                .unwrap(),
            )
        })
    });
}

#[test]
fn it_grows_to_ten_thousand_async_fns_and_shrinks_again() {
    let (app, pool) = start("");
    let gate = Gate::default();
    for gate in vec![gate.clone(); 10_100] {
        pool.spawn(async move { gate.pass().await });
    }
    gate.await_arrivals(10_000);
    sleep(3 * MOMENT);
    let stats = pool.stats();
    gate.open();
    assert_eq!((stats.running, stats.queued), (10_000, 100));
    app.idle_blocking();
    eventually("it has shrunk", || {
        most_computing_at_once(&pool, false) == 8
    });
}

#[test]
fn it_grows_to_512_fns_and_still_runs_async_fns() {
    let (app, pool) = start("");
    let gate = Gate::default();
    for gate in vec![gate.clone(); 600] {
        pool.spawn_blocking(move || gate.pass_blocking());
    }
    gate.await_arrivals(512);
    value(pool.spawn(async {}));
    sleep(3 * MOMENT);
    let stats = pool.stats();
    gate.open();
    assert_eq!((stats.running, stats.queued, stats.threads), (512, 88, 512));
    app.idle_blocking();
    assert_eq!(pool.stats().succeeded, 601);
}

/// Keeps twenty tasks that compute on `pool` for several of its looks at them.
fn most_computing_at_once(pool: &Executor, are_async: bool) -> usize {
    let stop = Arc::new(AtomicBool::new(false));
    let compute = |stop: Arc<AtomicBool>| match are_async {
        false => pool.spawn_blocking(move || {
            while !stop.load(Relaxed) {
                std::thread::yield_now();
            }
        }),
        true => pool.spawn(async move {
            while !stop.load(Relaxed) {
                (0..10_000).for_each(|step| _ = std::hint::black_box(step));
                tokio::task::yield_now().await;
            }
        }),
    };
    let calls = Vec::from_iter(vec![Arc::clone(&stop); 20].into_iter().map(compute));
    eventually("the core is busy", || pool.stats().running >= 8);
    sleep(Duration::from_millis(300));
    let running = pool.stats().running;
    stop.store(true, Relaxed);
    calls.into_iter().for_each(value);
    running
}

#[test]
#[cfg_attr(
    not(target_os = "linux"),
    ignore = "only Linux tells whether a thread computes"
)]
fn tasks_that_compute_do_not_make_it_grow() {
    for are_async in [false, true] {
        let (_app, pool) = start("");
        assert_eq!(
            most_computing_at_once(&pool, are_async),
            8,
            "async: {are_async}"
        );
    }
}

#[test]
fn a_size_that_is_given_is_a_hard_limit() {
    for (keys, size) in [
        ("core_size = 8", 8),
        ("max_size = 3", 3),
        ("core_size = 0, max_size = 1", 1),
    ] {
        let (_app, pool) = start(keys);
        let gate = Gate::default();
        for gate in vec![gate.clone(); 20] {
            pool.spawn(async move { gate.pass().await });
        }
        gate.await_arrivals(size);
        sleep(3 * MOMENT);
        let arrived = gate.arrived();
        gate.open();
        assert_eq!(arrived, size, "{keys}");
    }
}
