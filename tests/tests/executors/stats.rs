//! An executor's figures.

use std::thread::sleep;
use std::time::Duration;

use async_core::{ExecutorStats, Outcome, async_task};

use crate::rig::{Kind, MOMENT, Rig, error, value};

for_every_kind!(
    each_call_is_counted_under_one_outcome,
    the_peak_stays_after_the_load,
    percentiles_tell_waiting_from_running,
    a_call_is_counted_before_its_handle_resolves,
);

#[async_task(executor = "pool", timeout = "1ms")]
async fn endless() {
    std::future::pending::<()>().await;
}

fn each_call_is_counted_under_one_outcome(kind: Kind) {
    let rig = Rig::new("core_size = 1, queue_capacity = 1, rejection = 'abort'");
    assert_eq!(rig.pool.stats(), ExecutorStats::default());
    error(endless());
    rig.app.idle_blocking();
    error::<()>(kind.call(async { panic!("on purpose") }));
    value(rig.pool.try_spawn(async { Err::<(), _>("no") })).unwrap_err();
    rig.occupy(kind, 1);
    (0..3).for_each(|_| kind.hold(&rig.gate).cancel());
    rig.hold(kind, 5);
    let pool = rig.pool.clone();
    drop(rig);
    error(pool.spawn(async {}));

    let stats = pool.stats();
    let counts = Outcome::ALL.map(|outcome| (outcome.as_str(), stats.count(outcome)));
    let expected = [
        ("succeeded", 2),
        ("failed", 2),
        ("rejected", 4),
        ("cancelled", 3),
        ("timed_out", 1),
        ("not_running", 1),
        ("duplicate", 0),
    ];
    assert_eq!(counts, expected);
    assert_eq!((stats.running, stats.queued, stats.threads), (0, 0, 0));
}

fn the_peak_stays_after_the_load(kind: Kind) {
    let rig = Rig::new("");
    rig.occupy(kind, 5);
    rig.finish();
    value(kind.call(async {}));
    assert_eq!(rig.pool.stats().peak, 5);
}

fn percentiles_tell_waiting_from_running(kind: Kind) {
    const WORK: Duration = Duration::from_millis(10);
    let rig = Rig::new("core_size = 1");
    rig.occupy(kind, 1);
    for _ in 0..10 {
        kind.call(async { tokio::time::sleep(WORK).await });
    }
    sleep(MOMENT);
    rig.finish();
    let (waits, runs) = (rig.pool.stats().queue_wait, rig.pool.stats().run_time);
    assert!(runs.p50 >= WORK && runs.max >= MOMENT, "{runs:?}");
    assert!(waits.p50 >= MOMENT + 4 * WORK, "{waits:?}");
    assert!(waits.max >= MOMENT + 9 * WORK, "{waits:?}");
    for times in [waits, runs] {
        assert!([times.p50, times.p90, times.p99, times.max].is_sorted());
    }
}

fn a_call_is_counted_before_its_handle_resolves(kind: Kind) {
    let rig = Rig::new("");
    for calls in 1..=300 {
        value(kind.call(async {}));
        assert_eq!(rig.pool.stats().succeeded, calls);
    }
}

#[test]
fn a_call_that_its_caller_runs_is_running_and_not_queued() {
    let rig = Rig::new("core_size = 1, queue_capacity = 2, rejection = 'caller_runs'");
    rig.hold(Kind::Plain, 3);
    rig.await_load(1, 2);
    let pool = rig.pool.clone();
    let stats = value(rig.pool.spawn_blocking(move || pool.stats()));
    assert_eq!((stats.running, stats.queued, stats.peak), (2, 2, 1));
}
