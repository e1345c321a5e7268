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
use crate::async_task;
use crate::registry::Binding;
use crate::sync::Mutex;
use crate::task::{Outcome, TaskErrorKind, TaskHandle, block_on};

const SEED: u64 = 1;

/// Runs `scenario` on a fresh pool in many orders, and drains the pool after each.
pub(crate) fn check(config: ExecutorConfig, scenario: fn(&Arc<Executors>, &Executor)) {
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
        app.bind(|_| Binding {
            executor: "pool".into(),
            timeout: None,
            retry: None,
            refusal: None,
        });
        let (pool, _scope) = (app.get("pool").unwrap(), app.enter());
        scenario(&app, &pool);
        drain(&app);
        let stats = pool.stats();
        assert_eq!(
            (stats.running, stats.queued, stats.pending, stats.threads),
            (0, 0, 0, 0)
        );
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

pub(crate) fn drain(app: &Executors) {
    for stage in [Stage::Draining, Stage::Sealed] {
        app.advance(stage);
        block_on(app.idle());
    }
    assert!(app.has_reached(Stage::Closed) || app.close().is_empty());
    app.stop(Duration::MAX);
}

pub(crate) fn sized(core: usize, max: usize, capacity: usize) -> ExecutorConfig {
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

fn assert_counts(pool: &Executor, calls: u64, succeeded: u64) {
    let stats = pool.stats();
    let counted: u64 = Outcome::ALL.map(|it| stats.count(it)).iter().sum();
    assert_eq!((counted, stats.succeeded), (calls, succeeded));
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
fn a_pause_that_races_a_resume_or_a_drain_strands_no_call() {
    check(sized(2, 2, 9), |app, pool| {
        pool.pause();
        let (calls, other) = ([echo(pool, 1), echo(pool, 2)], pool.clone());
        assert_eq!(pool.stats().succeeded, 0);
        let operator = thread::spawn(move || {
            other.resume();
            other.pause();
        });
        drain(app);
        operator.join().unwrap();
        assert_eq!(calls.map(|call| call.wait().unwrap()), [1, 2]);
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
            assert_counts(pool, 3, succeeded);
            assert!(ran.load(SeqCst) <= 1);
        });
    }
}

/// The number of each attempt's call, as it starts and as it ends.
type Journal = Arc<Mutex<Vec<u64>>>;

fn attempt(journal: &Journal, n: u64, failures: u32) -> Result<(), &'static str> {
    journal.lock().push(n);
    journal.lock().push(n);
    (super::attempt() > failures).then_some(()).ok_or("again")
}

#[async_task(crate = "crate", retry(attempts = 3, backoff = "0s"))]
fn retried(journal: Journal) -> Result<(), &'static str> {
    attempt(&journal, 0, 2)
}

#[async_task(crate = "crate", ordered_by = Arc::as_ptr(&journal).addr(), retry(attempts = 2, backoff = "0s"))]
fn ordered_fn(journal: Journal, n: u64) -> Result<(), &'static str> {
    attempt(&journal, n, u32::from(n == 0))
}

#[async_task(crate = "crate", ordered_by = Arc::as_ptr(&journal).addr())]
async fn ordered_async(journal: Journal, n: u64) -> Result<(), &'static str> {
    attempt(&journal, n, 0)
}

/// A call in one lane or the other. The first fails once.
fn ordered(journal: &Journal, n: u64) -> TaskHandle<Result<(), &'static str>> {
    match n % 2 {
        0 => ordered_fn(Arc::clone(journal), n),
        _ => ordered_async(Arc::clone(journal), n),
    }
}

/// With a `queue_timeout`, a retry goes through the queue rather than keep its slot.
fn retrying(slots: usize) -> [ExecutorConfig; 2] {
    let config = sized(slots, slots, 9);
    [config.clone(), config.queue_timeout(Duration::MAX)]
}

fn spawn_in<T: Send + 'static>(
    app: &Arc<Executors>,
    work: impl FnOnce() -> T + Send + 'static,
) -> thread::JoinHandle<T> {
    let app = Arc::clone(app);
    thread::spawn(move || {
        let _scope = app.enter();
        work()
    })
}

fn has_succeeded(call: TaskHandle<Result<(), &'static str>>) -> u64 {
    matches!(call.wait(), Ok(Ok(()))).into()
}

#[test]
fn a_retried_call_has_one_outcome_under_cancel_and_close() {
    for config in retrying(2) {
        check(config, |app, pool| {
            let journal = Journal::default();
            let calls = [(); 2].map(|()| retried(Arc::clone(&journal)));
            let canceller = thread::spawn(move || {
                calls[0].cancel();
                calls.map(has_succeeded).iter().sum()
            });
            thread::yield_now();
            app.close();
            let succeeded = canceller.join().unwrap();
            block_on(app.idle());
            assert_counts(pool, 2, succeeded);
            let attempts = journal.lock().len() as u64 / 2;
            assert!((3 * succeeded..=pool.stats().retries + 2).contains(&attempts));
        });
    }
}

#[test]
fn a_cancel_passes_the_turn_on() {
    for config in retrying(2) {
        check(config, |_, _| {
            let journal = Journal::default();
            let [first, second, last] = [0, 1, 2].map(|n| ordered(&journal, n));
            let cancellers = [first, second].map(|call| thread::spawn(move || call.cancel()));
            assert_eq!(has_succeeded(last), 1);
            cancellers.into_iter().for_each(|it| it.join().unwrap());
            assert!(journal.lock().is_sorted());
        });
    }
}

#[test]
fn ordered_calls_have_one_outcome_under_cancel_and_close() {
    for config in retrying(2) {
        check(config, |app, pool| {
            let journal = Journal::default();
            let (first, shared) = (ordered(&journal, 0), Arc::clone(&journal));
            let caller = spawn_in(app, move || {
                let calls = [first, ordered(&shared, 1), ordered(&shared, 2)];
                calls[1].cancel();
                calls.map(has_succeeded).iter().sum()
            });
            thread::yield_now();
            app.close();
            let succeeded = caller.join().unwrap();
            block_on(app.idle());
            assert_counts(pool, 3, succeeded);
            assert!(journal.lock().is_sorted());
        });
    }
}

#[test]
fn a_caller_that_waits_for_a_place_in_line_is_woken() {
    for capacity in [0, 1] {
        check(sized(2, 2, capacity), |_, _| {
            let journal = Journal::default();
            let calls = [1, 2, 3].map(|n| ordered(&journal, n));
            assert_eq!(calls.map(has_succeeded), [1; 3]);
        });
    }
}

#[test]
fn lenders_see_a_line_through_on_their_own_slots() {
    for config in [retrying(1), retrying(2)].concat() {
        check(config, |_, pool| {
            let journal = Journal::default();
            let (own, shared) = (Arc::clone(&journal), Arc::clone(&journal));
            let lenders = [
                pool.spawn_blocking(move || has_succeeded(ordered(&own, 3))),
                pool.spawn(async move { ordered(&shared, 2).await.map_or(0, |_| 1) }),
            ];
            let others = [0, 1].map(|n| ordered(&journal, n));
            others[1].cancel();
            assert_eq!(lenders.map(|lender| lender.wait().unwrap()), [1, 1]);
            assert!(
                journal
                    .lock()
                    .chunks(2)
                    .all(|it| it.iter().all(|&n| n == it[0]))
            );
        });
    }
}

#[test]
fn a_tasks_helper_thread_may_call_during_the_drain() {
    check(sized(2, 2, 9), |app, pool| {
        let inner = pool.clone();
        let parent = pool.spawn_blocking(move || {
            let helper = thread::spawn(move || [0, 1].map(|n| echo(&inner, n)));
            helper.join().unwrap()
        });
        drain(app);
        assert_eq!(parent.wait().unwrap().map(|it| it.wait().unwrap()), [0, 1]);
    });
}

#[test]
fn outside_calls_during_the_drain_run_in_order_or_are_turned_away() {
    for config in retrying(1) {
        check(config, |app, pool| {
            let journal = Journal::default();
            let (timely, shared) = (ordered(&journal, 0), Arc::clone(&journal));
            let outsider = spawn_in(app, move || [1, 2].map(|n| ordered(&shared, n).wait()));
            drain(app);
            assert_eq!(has_succeeded(timely), 1);
            let results = outsider.join().unwrap();
            let mut errors = results.iter().filter_map(|it| it.as_ref().err());
            assert!(errors.all(|error| error.kind() == TaskErrorKind::NotRunning));
            assert_counts(pool, 3, 1 + results.iter().flatten().count() as u64);
            assert!(journal.lock().is_sorted());
        });
    }
}
