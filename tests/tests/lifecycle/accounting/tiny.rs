//! Calls so short that the pool runs them in batches on one worker, racing with the shutdown.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use async_core::{App, async_task};
use fastrand::Rng;
use tests::eventually;

use super::{OUTCOMES, variable};

const CALLS_PER_THREAD: u64 = 10_000;

static RAN: AtomicU64 = AtomicU64::new(0);

#[async_task]
fn tiny() {
    RAN.fetch_add(1, Relaxed);
}

#[async_task]
async fn tiny_async() {
    RAN.fetch_add(1, Relaxed);
}

#[test]
fn a_stream_of_tiny_calls_runs_each_once_or_not_at_all() {
    for seed in 0..super::calls_wanted() / CALLS_PER_THREAD {
        let mut rng = Rng::with_seed(variable("ACCOUNTING_SEED", 0) + seed);
        let (function, cut_off) = ([tiny, tiny_async][seed as usize % 2], seed % 3 == 0);
        let config = if cut_off {
            "shutdown.timeout = '0s'"
        } else {
            ""
        };
        let builder = App::builder().config_str(config).on_failure(|_| ());
        let app = builder.start_test().unwrap();
        let executor = app.executor("default");
        let calls = move || (0..CALLS_PER_THREAD).for_each(|_| _ = function());

        let other = app.scope(async move { calls() });
        let other = thread::spawn(|| futures_executor::block_on(other));
        let own = rng.u64(..CALLS_PER_THREAD);
        (0..own).for_each(|_| _ = function());
        let drained = app.shutdown_blocking().is_ok();
        other.join().unwrap();

        eventually("every call has ended", || {
            let stats = executor.stats();
            let counted: u64 = OUTCOMES.map(|it| stats.count(it)).iter().sum();
            counted == CALLS_PER_THREAD + own && stats.running == 0
        });
        let (stats, ran) = (executor.stats(), RAN.swap(0, Relaxed));
        let possible = stats.succeeded..=stats.succeeded + stats.cancelled;
        assert!(possible.contains(&ran), "seed {seed}: {ran} ran, {stats:?}");
        assert!(drained || cut_off);
        assert!(!drained || stats.cancelled == 0, "seed {seed}: {stats:?}");
    }
}
