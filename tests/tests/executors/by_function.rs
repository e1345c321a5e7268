//! An executor's figures for each function.

use std::time::Duration;

use async_core::{Executor, Submit, Trigger, async_task};
use tests::{Gate, eventually};

use crate::rig::{Rig, error, value};

#[async_task(executor = "pool")]
fn export(gate: Gate) {
    gate.pass_blocking();
}

#[async_task(executor = "pool")]
async fn ping() {}

#[async_task(executor = "pool", ordered_by = account)]
async fn post(account: u8) -> u8 {
    account
}

#[async_task(executor = "pool", retry(attempts = 3, backoff = "1ms"))]
async fn flaky() -> Result<(), &'static str> {
    Err("no")
}

#[async_task(executor = "pool")]
fn sleep_for(span: Duration) {
    std::thread::sleep(span);
}

/// Running, queued and pending.
fn load(pool: &Executor, name: &str) -> (usize, usize, usize) {
    let stats = pool.stats();
    (stats.function(name)).map_or((0, 0, 0), |it| (it.running, it.queued, it.pending))
}

#[test]
fn it_says_what_fills_a_pool() {
    let rig = Rig::new("core_size = 2");
    (0..5).for_each(|_| drop(export(rig.gate.clone())));
    rig.gate.await_arrivals(2);
    (0..4).for_each(|_| drop(post(1)));
    drop(ping());
    ping().cancel();
    drop(Submit::after(Duration::from_secs(60)).call(ping));
    drop(Submit::after(Duration::from_secs(60)).call(|| post(1)));

    assert_eq!(load(&rig.pool, "export"), (2, 3, 0));
    assert_eq!(load(&rig.pool, "post"), (0, 1, 4));
    assert_eq!(load(&rig.pool, "ping"), (0, 1, 1));
    let stats = rig.pool.stats();
    assert_eq!((stats.running, stats.queued, stats.pending), (2, 5, 5));
    let names = Vec::from_iter(stats.functions.iter().map(|it| &*it.name));
    assert_eq!(names, ["export", "ping", "post"]);
}

#[test]
fn outcomes_and_retries_are_each_function_s_and_add_up() {
    let rig = Rig::new("");
    value(ping());
    value(ping());
    value(flaky()).unwrap_err();
    error::<()>(rig.pool.spawn(async { panic!("on purpose") }));

    let stats = rig.pool.stats();
    let ended = |name| (stats.function(name)).map(|it| (it.succeeded, it.failed, it.retries));
    assert_eq!(ended("ping"), Some((2, 0, 0)));
    assert_eq!(ended("flaky"), Some((0, 1, 2)));
    assert_eq!(ended("Executor::spawn"), Some((0, 1, 0)));
    assert_eq!((stats.succeeded, stats.failed, stats.retries), (2, 2, 2));
}

#[test]
fn calls_that_wait_for_the_rate_are_pending() {
    let rig = Rig::new("rate_limit = '1/h', wait_for_tasks_on_shutdown = false");
    value(ping());
    (0..3).for_each(|_| drop(ping()));
    eventually("they wait", || load(&rig.pool, "ping") == (0, 0, 3));
}

#[test]
fn a_rare_function_is_timed_among_a_flood_of_others() {
    const SPAN: Duration = Duration::from_millis(20);
    let rig = Rig::new("");
    (0..50_000).for_each(|_| drop(ping()));
    value(sleep_for(SPAN));
    rig.finish();
    let stats = rig.pool.stats();
    assert!(stats.function("sleep_for").unwrap().run_time.p50 >= SPAN);
    assert!(stats.function("ping").unwrap().run_time.p50 < SPAN);
}

#[test]
fn a_very_long_queue_is_estimated_closely() {
    let rig = Rig::new("queue_capacity = 400000");
    rig.pool.pause();
    for _ in 0..150_000 {
        drop((ping(), rig.pool.spawn(async {})));
    }
    assert_eq!(rig.pool.stats().queued, 300_000);
    assert!((140_000..160_000).contains(&load(&rig.pool, "ping").1));
}

#[test]
fn jobs_have_their_names_up_to_a_limit() {
    let rig = Rig::new("");
    for number in 0..130 {
        let trigger = Trigger::cron("0 0 0 1 1 *").executor("pool");
        let job = (rig.app.scheduler()).schedule(format!("job {number}"), trigger, || async {});
        value(job.unwrap().run_now()).unwrap();
    }
    let stats = rig.pool.stats();
    assert_eq!(stats.functions.len(), 101);
    assert_eq!(stats.function("job 7").unwrap().succeeded, 1);
    assert_eq!(stats.function("(other jobs)").unwrap().succeeded, 30);
}
