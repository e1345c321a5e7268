//! Runs the real pool under `shuttle`, which picks the order of every lock and atomic step.
//!
//! A lost wake-up shows as a deadlock, since no wait in the model ever times out. The model is
//! sequentially consistent, as the protocol's own atomics are.
//!
//! `RUSTFLAGS="--cfg model" cargo test -p async-core --lib --target-dir target/model model`

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use shuttle::scheduler::{PctScheduler, RandomScheduler};
use shuttle::sync::Barrier;
use shuttle::sync::atomic::{AtomicU64, Ordering::SeqCst};
use shuttle::{FailurePersistence, Runner, thread};

use super::worker::SKIP_LAST_LOOK;
use super::{Executor, ExecutorConfig, Executors, Hooks, Rejection, RuntimeMode, Stage};
use crate::task::{Outcome, TaskErrorKind, TaskHandle, block_on};

const SEED: u64 = 1;

/// Runs `scenario` on a fresh pool in many orders, and drains the pool after each.
fn check(config: ExecutorConfig, scenario: fn(&Arc<Executors>, &Executor)) {
    let orders = std::env::var("MODEL_ORDERS").map_or(1000, |count| count.parse().unwrap());
    let run = move || {
        // Never driven: async workers run on the model's executor instead.
        let runtime = tokio::runtime::Builder::new_current_thread()
            .build()
            .unwrap();
        let config = config.clone().runtime(RuntimeMode::Shared);
        let settings = config.resolve("pool").unwrap();
        let pools = BTreeMap::from([("pool".to_owned(), (config, settings))]);
        let entered = runtime.enter();
        let app = Executors::new(
            pools,
            Hooks::default(),
            runtime.handle().clone(),
            crate::time::Timer::new(crate::time::Clock::real()),
            Default::default(),
        );
        drop(entered);
        let pool = app.get("pool").unwrap();
        scenario(&app, &pool);
        drain(&app);
        let stats = pool.stats();
        assert_eq!((stats.running, stats.queued, stats.threads), (0, 0, 0));
    };
    let mut settings = shuttle::Config::new();
    settings.failure_persistence = FailurePersistence::None;
    settings.silence_warnings = true;
    settings.stack_size = 256 * 1024;
    Runner::new(
        RandomScheduler::new_from_seed(SEED, orders),
        settings.clone(),
    )
    .run(run.clone());
    Runner::new(PctScheduler::new_from_seed(SEED, 3, orders), settings).run(run);
}

fn drain(app: &Executors) {
    for stage in [Stage::Draining, Stage::Sealed] {
        app.advance(stage);
        block_on(app.idle());
    }
    assert!(app.has_reached(Stage::Closed) || app.close().is_empty());
    app.stop(Duration::MAX);
}

fn sized(core: usize, max: usize, capacity: usize) -> ExecutorConfig {
    ExecutorConfig::new()
        .core_size(core)
        .max_size(max)
        .queue_capacity(capacity)
}

/// A call in one lane or the other.
fn echo(pool: &Executor, n: u64) -> TaskHandle<u64> {
    if n.is_multiple_of(2) {
        pool.spawn_blocking(move || n)
    } else {
        pool.spawn(async move { n })
    }
}

/// Two threads each call and wait for their numbers.
fn two_callers(pool: &Executor, numbers: [[u64; 2]; 2]) {
    let callers = numbers.map(|numbers| {
        let pool = pool.clone();
        thread::spawn(move || numbers.map(|n| echo(&pool, n).wait().unwrap()))
    });
    assert_eq!(callers.map(|caller| caller.join().unwrap()), numbers);
}

fn fns_from_two_callers(_: &Arc<Executors>, pool: &Executor) {
    two_callers(pool, [[0, 2], [4, 6]]);
    assert!(pool.stats().threads <= 2);
}

#[test]
fn no_wake_up_is_lost() {
    check(sized(2, 2, 9), fns_from_two_callers);
    check(sized(2, 2, 9), |_, pool| {
        two_callers(pool, [[1, 3], [5, 7]])
    });
}

#[test]
#[should_panic = "deadlock"]
fn the_model_catches_a_lost_wake_up() {
    SKIP_LAST_LOOK.set(true);
    check(sized(2, 2, 9), fns_from_two_callers);
}

#[test]
fn a_slot_passes_between_threads_and_async_workers() {
    for slots in [1, 2] {
        check(sized(slots, slots, 9), |_, pool| {
            two_callers(pool, [[0, 1], [3, 2]])
        });
    }
}

#[test]
fn a_thread_that_is_ending_misses_no_call() {
    check(
        sized(2, 2, 9).keep_alive(Duration::ZERO),
        fns_from_two_callers,
    );
}

#[test]
fn a_blocked_caller_is_woken_by_room() {
    check(sized(1, 1, 0), |_, pool| {
        two_callers(pool, [[0, 1], [2, 4]])
    });
}

#[test]
fn a_pool_grows_and_refuses_exactly() {
    check(sized(1, 3, 1).rejection(Rejection::Abort), |_, pool| {
        // The first three can end only if they run at once, and only when this thread joins them.
        let all = Arc::new(Barrier::new(4));
        let held = [(); 3]
            .map(|()| Arc::clone(&all))
            .map(|all| pool.spawn_blocking(move || _ = all.wait()));
        let queued = echo(pool, 0);
        assert_eq!(
            echo(pool, 0).wait().unwrap_err().kind(),
            TaskErrorKind::Rejected
        );
        assert!(!queued.is_done());
        all.wait();
        assert!(held.into_iter().all(|call| call.wait().is_ok()));
    });
}

#[test]
fn a_larger_size_starts_what_was_queued() {
    check(sized(1, 1, 9), |_, pool| {
        let both = Arc::new(Barrier::new(2));
        let calls = [both.clone(), both].map(|both| pool.spawn_blocking(move || _ = both.wait()));
        pool.reconfigure(sized(2, 2, 9)).unwrap();
        assert!(calls.into_iter().all(|call| call.wait().is_ok()));
    });
}

#[test]
fn nested_waits_finish_on_one_slot() {
    check(sized(1, 1, 9), |_, pool| {
        let inner = pool.clone();
        let parent = pool.spawn_blocking(move || {
            let innermost = inner.clone();
            let child = inner.spawn(async move { echo(&innermost, 2).await.unwrap() });
            echo(&inner, 1).wait().unwrap() + child.wait().unwrap()
        });
        assert_eq!(
            (echo(pool, 4).wait().unwrap(), parent.wait().unwrap()),
            (4, 3)
        );
    });
}

#[test]
fn calls_that_race_a_drain_run_or_are_turned_away() {
    check(sized(1, 1, 0), |app, pool| {
        let callers = [0, 1].map(|n| {
            let pool = pool.clone();
            thread::spawn(move || echo(&pool, n).wait().map_err(|error| error.kind()))
        });
        drain(app);
        let ran = pool.stats().succeeded;
        let results = callers.map(|caller| caller.join().unwrap());
        assert_eq!(results.iter().flatten().count() as u64, ran);
        assert!(
            results
                .iter()
                .all(|it| matches!(it, Ok(_) | Err(TaskErrorKind::NotRunning)))
        );
    });
}

#[test]
fn a_drain_waits_for_the_calls_that_tasks_make() {
    check(sized(2, 2, 9), |app, pool| {
        let inner = pool.clone();
        pool.spawn_blocking(move || drop(echo(&inner, 1)));
        drain(app);
        assert_eq!(pool.stats().succeeded, 2);
    });
}

#[test]
fn each_call_has_one_outcome_under_cancel_and_close() {
    for policy in [Rejection::Wait, Rejection::DiscardOldest] {
        check(sized(1, 1, 1).rejection(policy), |app, pool| {
            let (caller, ran) = (pool.clone(), Arc::new(AtomicU64::new(0)));
            let counter = Arc::clone(&ran);
            let caller = thread::spawn(move || {
                let first = caller.spawn_blocking(move || counter.fetch_add(1, SeqCst));
                let calls = [first, echo(&caller, 1), echo(&caller, 2)];
                calls[0].cancel();
                calls.map(|call| call.wait().is_ok())
            });
            app.close();
            let succeeded = caller.join().unwrap().into_iter().filter(|&ok| ok).count() as u64;
            block_on(app.idle());
            let stats = pool.stats();
            assert_eq!(
                Outcome::ALL
                    .map(|outcome| stats.count(outcome))
                    .iter()
                    .sum::<u64>(),
                3
            );
            assert_eq!(stats.succeeded, succeeded);
            assert!(ran.load(SeqCst) <= 1);
        });
    }
}
