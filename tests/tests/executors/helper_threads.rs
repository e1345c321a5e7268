//! Threads that a task waits for, such as rayon's, on a full pool and during the drain.

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use async_core::{App, Executor, TaskErrorKind, is_shutting_down};
use rayon::ThreadPoolBuilder;
use rayon::prelude::*;
use tests::{Gate, PATIENCE, eventually};

use crate::rig::{Kind, Rig, error, value};

const SMALL: &str = "core_size = 2, queue_capacity = 2";

fn two_threads() -> std::sync::Arc<rayon::ThreadPool> {
    ThreadPoolBuilder::new()
        .num_threads(2)
        .build()
        .unwrap()
        .into()
}

#[test]
fn a_task_may_fill_its_pool_from_other_threads() {
    let rig = Rig::new("core_size = 1, queue_capacity = 2");
    let (pool, rayon) = (rig.pool.clone(), two_threads());
    value(rig.pool.spawn_blocking(move || {
        rayon.install(|| {
            (0..500)
                .into_par_iter()
                .for_each(|_| _ = pool.spawn_blocking(|| ()))
        });
        thread::scope(|scope| _ = scope.spawn(|| pool.spawn(async {})));
    }));
    rig.finish();
    assert_eq!(rig.pool.stats().succeeded, 502);
}

#[test]
fn rayons_threads_may_fill_a_pool_whose_tasks_need_them() {
    let rig = Rig::new(SMALL);
    let (pool, rayon, (sender, done)) = (rig.pool.clone(), two_threads(), mpsc::channel());
    thread::spawn(move || {
        let call = |_| {
            let rayon = rayon.clone();
            pool.spawn_blocking(move || rayon.install(|| (0..10).into_par_iter().count()))
        };
        sender.send(rayon.install(|| Vec::from_par_iter((0..500).into_par_iter().map(call))))
    });
    let handles = done.recv_timeout(PATIENCE).unwrap();
    assert_eq!(handles.into_iter().map(value).sum::<usize>(), 5000);
}

/// Has a thread make 10,000 calls on a pool whose one slot is taken, and gives how many were accepted
/// once `is_enough` says so.
fn accepted_from_a_thread(rig: &Rig, is_enough: impl Fn(usize) -> bool) -> usize {
    eventually("the slot is taken", || rig.pool.stats().running == 1);
    let pool = rig.pool.clone();
    thread::spawn(move || (0..10_000).for_each(|_| _ = pool.spawn_blocking(|| ())));
    let mut queued = 0;
    eventually("enough calls are accepted", || {
        queued = rig.pool.stats().queued;
        is_enough(queued)
    });
    queued
}

#[test]
fn a_pool_that_may_be_deadlocked_lets_a_few_more_calls_in_at_a_time() {
    let (rig, gate) = (
        Rig::new("core_size = 1, queue_capacity = 2"),
        Gate::default(),
    );
    let held = gate.clone();
    rig.pool.spawn_blocking(move || held.pass_blocking());
    assert!(accepted_from_a_thread(&rig, |queued| queued > 2 + 32) < 10_000);
    gate.open();
}

#[cfg(target_os = "linux")]
#[test]
fn a_task_that_is_slow_to_read_keeps_its_callers_blocked() {
    let rig = Rig::new("core_size = 1, queue_capacity = 2");
    let (reader, writer) = std::io::pipe().unwrap();
    rig.pool
        .spawn_blocking(move || std::io::read_to_string(reader).is_ok());
    // Twice what a deadlock is given. Only a wait can show that nothing happens.
    let until = Instant::now() + Duration::from_secs(2);
    let accepted = accepted_from_a_thread(&rig, |queued| queued >= 2 && Instant::now() > until);
    drop(writer);
    assert_eq!(accepted, 2);
}

#[test]
fn a_tasks_helper_threads_may_call_during_the_drain() {
    let rig = Rig::new(SMALL);
    let (pool, other, rayon) = (rig.pool.clone(), rig.app.executor("default"), two_threads());
    let call = move || {
        [&pool, &other]
            .map(|it| value(it.spawn_blocking(|| 1)))
            .iter()
            .sum::<u32>()
    };
    let inner = rig.pool.clone();
    // The window covers what work from before the drain calls, too.
    let parent = rig.pool.spawn_blocking(move || {
        eventually("the drain begins", is_shutting_down);
        inner.spawn_blocking(move || {
            let scoped = thread::scope(|scope| scope.spawn(&call).join().unwrap());
            scoped + rayon.install(|| (0..10).into_par_iter().map(|_| call()).sum::<u32>())
        })
    });
    let reports = rig.reports.clone();
    drop(rig);
    assert_eq!(value(value(parent)), 22);
    assert_eq!(reports.all(), []);
}

#[test]
fn calls_from_other_threads_never_extend_that_window() {
    let app = App::builder().start_test().unwrap();
    let (pool, before, late) = (app.executor("default"), Gate::default(), Gate::default());
    let hold = |pool: &Executor, gate: Gate| pool.spawn(async move { gate.pass().await });
    let first = hold(&pool, before.clone());
    let mut drain = Box::pin(app.shutdown());
    assert!(futures_util::FutureExt::now_or_never(&mut drain).is_none());

    let (inner, gate) = (pool.clone(), late.clone());
    let outsider = pool.spawn_blocking(move || hold(&inner, gate));
    let outsiders_own = value(outsider);
    before.open();
    value(first);
    let refused = pool.spawn(async {});
    late.open();
    assert_eq!(error(refused), TaskErrorKind::NotRunning);
    futures_executor::block_on(drain).unwrap();
    value(outsiders_own);
}

#[test]
fn an_executor_that_does_not_wait_starts_none_of_its_queue() {
    for kind in [Kind::Plain, Kind::Async] {
        let config = "[executors.pool]\ncore_size = 2\nwait_for_tasks_on_shutdown = false";
        let app = App::builder()
            .config_str(config)
            .on_failure(|_| ())
            .start_test()
            .unwrap();
        let (pool, gate) = (app.executor("pool"), Gate::default());
        (0..2002).for_each(|_| _ = kind.hold(&gate));
        gate.await_arrivals(2);
        let mut drain = Box::pin(app.shutdown());
        assert!(futures_util::FutureExt::now_or_never(&mut drain).is_none());
        gate.open();
        futures_executor::block_on(drain).unwrap();
        assert_eq!((gate.arrived(), pool.stats().cancelled), (2, 2000));
    }
}
