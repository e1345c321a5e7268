//! Retry policies. The tasks of `work` have three attempts, an hour apart.

use std::time::{Duration, Instant};

use async_core::{App, FailureKind, Retry, RetryPolicy, Submit, TaskErrorKind, async_task};
use tests::eventually;

use crate::log::Log;
use crate::rig::{Events, Kind, MOMENT, Rig, error, value};
use crate::work::*;

task!(growing(key) retry(attempts = 6, backoff = "1m", multiplier = 2, max_backoff = "5m"));
task!(scattered(key) retry(attempts = 2, backoff = "10m", jitter = "10m"));
task!(endless(key) retry(attempts = 99, backoff = "1m", multiplier = 1e300));
task!(choosy(key) retry(attempts = 9, backoff = "0s", when = is_first));
task!(impatient(key) retry(attempts = 3, backoff = "0s", attempt_timeout = "20ms"));
task!(hasty(key) retry(attempts = 3, backoff = "0s", attempt_timeout = "1ns"));
task!(bounded(key) retry(attempts = 3, backoff = "1h"), timeout = "1s");

fn is_first(fault: &Fault) -> bool {
    fault.attempt == 1
}

/// Ends once its attempt is cancelled.
async fn stall() {
    while !async_core::is_cancelled() {
        tokio::time::sleep(MILLI).await;
    }
}

for_every_kind!(
    with_no_options_every_pause_is_the_backoff,
    pauses_grow_up_to_the_limit,
    jitter_adds_up_to_its_limit,
    a_backoff_saturates,
    when_may_give_a_bool,
    when_may_end_the_attempts,
    when_may_name_the_pause,
    a_backoff_ends_in_real_time_too,
    an_attempt_past_its_limit_is_retried,
    the_last_attempt_past_its_limit_times_the_call_out,
    an_attempt_that_expires_as_it_begins_is_retried_too,
    the_timeout_ends_a_backoff_and_carries_the_last_error,
    each_failed_attempt_is_counted_and_only_the_last_reported,
    many_calls_in_backoff_keep_no_call_from_the_pool,
    every_attempt_has_the_callers_context,
);

fn with_no_options_every_pause_is_the_backoff(kind: Kind) {
    let (rig, journal) = rig("");
    let call = retried(kind, journal.work(1).failing(2));
    rig.app.advance_blocking(9 * HOUR);
    assert!(call.is_done());
    assert_eq!((value(call), journal.minutes()), (Ok(3), vec![0, 60, 120]));
    assert_eq!(async_core::attempt(), 1);
}

fn pauses_grow_up_to_the_limit(kind: Kind) {
    let (rig, journal) = rig("");
    let call = growing(kind, journal.work(1).failing(9));
    rig.app.advance_blocking(HOUR);
    assert_eq!(value(call).unwrap_err().attempt, 6);
    assert_eq!(journal.minutes(), [0, 1, 3, 7, 12, 17]);
}

fn jitter_adds_up_to_its_limit(kind: Kind) {
    let (rig, journal) = rig("");
    for id in 0..40 {
        scattered(kind, journal.work(id).failing(1));
    }
    await_load(&rig, (0, 0, 40));
    rig.app.advance_blocking(HOUR);
    let again = &journal.minutes()[40..];
    assert!(again.len() == 40 && again[0] >= 10 && again[39] <= 20 && again[0] < again[39]);
}

fn a_backoff_saturates(kind: Kind) {
    let (rig, journal) = rig("");
    let _grown = endless(kind, journal.work(1).failing(99)).cancel_on_drop();
    let asked = journal.work(2).failing(9).pausing(Duration::MAX);
    let _asked = retried(kind, asked).cancel_on_drop();
    await_load(&rig, (0, 0, 2));
    rig.app.advance_blocking(100 * 365 * 24 * HOUR);
    assert_eq!(journal.minutes(), [0, 0, 1]);
    await_load(&rig, (0, 0, 2));
}

fn when_may_give_a_bool(kind: Kind) {
    let (_rig, journal) = rig("");
    let call = choosy(kind, journal.work(1).failing(9));
    assert_eq!(value(call).unwrap_err().attempt, 2);
}

fn when_may_end_the_attempts(kind: Kind) {
    let (rig, journal) = rig("");
    retried(kind, journal.work(1).failing(9).advising(Retry::No));
    rig.finish();
    assert_eq!(rig.reports.all()[0].cause, "fault 1");
    assert_eq!(rig.pool.stats().retries, 0);
}

fn when_may_name_the_pause(kind: Kind) {
    let (rig, journal) = rig("");
    let call = retried(kind, journal.work(1).failing(9).pausing(7 * MINUTE));
    rig.app.advance_blocking(HOUR);
    assert_eq!(value(call).unwrap_err().attempt, 3);
    assert_eq!(journal.minutes(), [0, 7, 14]);
}

fn a_backoff_ends_in_real_time_too(kind: Kind) {
    let (rig, journal) = rig("");
    retried(kind, journal.work(1).failing(1).pausing(MOMENT));
    rig.app.idle_blocking();
    let starts = journal.starts();
    assert!(starts[1].real - starts[0].real >= MOMENT);
}

fn an_attempt_past_its_limit_is_retried(kind: Kind) {
    task!(second(key) retry(attempts = 999, backoff = "0s", attempt_timeout = "20ms"));
    let (rig, journal) = rig("core_size = 1");
    let work = journal.work(1).doing(|| async {
        if async_core::attempt() == 1 {
            stall().await;
        }
    });
    let attempts = value(second(kind, work)).unwrap();
    assert!(attempts > 1);
    assert_eq!(rig.pool.stats().retries, u64::from(attempts) - 1);
}

fn the_last_attempt_past_its_limit_times_the_call_out(kind: Kind) {
    let (rig, journal) = rig("");
    impatient(kind, journal.work(1).doing(stall));
    rig.finish();
    assert_eq!(rig.reports.kinds(), [FailureKind::TimedOut]);
    assert_says(
        &rig.reports.all()[0].cause,
        "attempt 2 ran for more than 20ms",
    );
    assert_eq!(
        (rig.pool.stats().retries, rig.pool.stats().timed_out),
        (2, 1)
    );
}

fn an_attempt_that_expires_as_it_begins_is_retried_too(kind: Kind) {
    let (rig, journal) = rig("");
    for id in 0..200 {
        let call = hasty(kind, journal.work(id).doing(stall));
        assert_eq!(error(call), TaskErrorKind::TimedOut);
    }
    assert_eq!(rig.pool.stats().retries, 400);
}

fn the_timeout_ends_a_backoff_and_carries_the_last_error(kind: Kind) {
    let (rig, journal) = rig("");
    bounded(kind, journal.work(1).failing(9));
    rig.finish();
    assert_eq!(rig.reports.kinds(), [FailureKind::TimedOut]);
    assert_says(&rig.reports.all()[0].cause, "fault 1");
    assert_eq!((journal.ids(), journal.alive()), (vec![1], 0));
}

fn each_failed_attempt_is_counted_and_only_the_last_reported(kind: Kind) {
    let (rig, journal) = rig("");
    retried(kind, journal.work(1).failing(9).pausing(Duration::ZERO));
    retried(kind, journal.work(2).failing(1).pausing(Duration::ZERO));
    rig.finish();
    let stats = rig.pool.stats();
    assert_eq!((stats.retries, stats.failed, stats.succeeded), (3, 1, 1));
    assert_eq!((stats.pending, rig.reports.all().len()), (0, 1));
}

fn many_calls_in_backoff_keep_no_call_from_the_pool(kind: Kind) {
    let (rig, journal) = rig("core_size = 4, queue_capacity = 100");
    let call = |id| retried(kind, journal.work(id).failing(1)).cancel_on_drop();
    let _backing_off = Vec::from_iter((0..2000).map(call));
    await_load(&rig, (0, 0, 2000));
    let found_full = rig.pool.stats().found_full;
    assert_eq!(value(once(kind, journal.work(0))), Ok(1));
    let stats = rig.pool.stats();
    assert_eq!(stats.found_full, found_full);
    assert!(stats.threads < 20, "{stats:?}");
}

fn every_attempt_has_the_callers_context(kind: Kind) {
    thread_local!(static TENANT: std::cell::Cell<u32> = const { std::cell::Cell::new(0) });
    let builder = App::builder().decorator(|| {
        let callers = TENANT.get();
        move |task: &mut dyn FnMut()| {
            let before = TENANT.replace(callers);
            task();
            TENANT.set(before);
        }
    });
    let (rig, seen) = (Rig::on(builder, ""), Events::default());
    let tenants = seen.clone();
    let work = Journal::of(&rig.app).work(1).failing(2);
    TENANT.set(7);
    let work = work.doing(move || tenants.note(TENANT.get()));
    Submit::after(MINUTE).call(|| ordered_retried(kind, work));
    TENANT.set(8);
    rig.app.advance_blocking(9 * HOUR);
    assert_eq!(seen.all(), [7, 7, 7]);
}

#[test]
fn failed_attempts_are_logged_at_a_limited_rate() {
    #[async_task(executor = "pool", retry(attempts = 500, backoff = "0s"))]
    fn chatterbox() -> Result<(), &'static str> {
        Err("no\nanswer")
    }

    let (log, _rig, began) = (Log::about("chatterbox"), Rig::new(""), Instant::now());
    value(chatterbox()).unwrap_err();
    assert_says(log.await_line("is retried"), r"no\nanswer");
    assert!(log.lines("is retried").len() as u64 <= 1 + began.elapsed().as_secs());
}

#[test]
fn a_closure_takes_a_policy() {
    let (rig, journal) = rig("");
    let policy = RetryPolicy::new().attempts(9).backoff(MINUTE);
    let policy = policy.multiplier(3.0).when(|it: &Fault| it.attempt < 3);
    let work = journal.work(1).failing(9);
    let same = work.clone();
    let calls = [
        (rig.pool).try_spawn_with(policy.clone(), move || work.clone().play()),
        (rig.pool).try_spawn_blocking_with(policy, move || same.clone().play_blocking()),
    ];
    rig.app.advance_blocking(HOUR);
    assert_eq!(calls.map(|call| value(call).unwrap_err().attempt), [3, 3]);
    assert_eq!(journal.minutes(), [0, 0, 1, 1, 4, 4]);
}

#[test]
fn a_policy_that_cannot_work_is_refused_with_its_key() {
    let (rig, journal) = rig("");
    let new = RetryPolicy::new;
    for (policy, key) in [
        (new().attempts(0), "`attempts`"),
        (new().multiplier(0.5), "`multiplier`"),
        (new().multiplier(f64::NAN), "`multiplier`"),
        (new().backoff(HOUR).max_backoff(MINUTE), "`max_backoff`"),
        (new().attempt_timeout(Duration::ZERO), "`attempt_timeout`"),
        (new().when(|_: &std::io::Error| true), "`when`"),
    ] {
        let work = journal.work(1);
        let call = || rig.pool.try_spawn_with(policy, move || work.clone().play());
        let error = task_error(Submit::after(HOUR).call(call));
        assert_eq!(error.kind(), TaskErrorKind::Rejected);
        assert_says(error, key);
    }
    assert_eq!((journal.ids(), rig.pool.stats().rejected), (vec![], 6));
}

#[test]
fn a_when_that_panics_ends_the_attempts() {
    let (rig, journal) = rig("core_size = 1");
    let policy = RetryPolicy::new().when(|_: &Fault| -> bool { panic!("on purpose") });
    let work = journal.work(1).failing(9);
    let call = rig.pool.try_spawn_with(policy, move || work.clone().play());
    assert_eq!(value(call).unwrap_err().attempt, 1);
    eventually("the work is dropped", || journal.alive() == 0);
}

#[test]
fn a_callback_hears_only_of_the_last_attempt() {
    let ((rig, journal), results) = (rig(""), Events::default());
    let heard = results.clone();
    retried(Kind::Async, journal.work(1).failing(2)).on_complete(move |it| heard.push(it.unwrap()));
    rig.app.advance_blocking(9 * HOUR);
    assert_eq!(results.all(), [Ok(3)]);
}

#[test]
fn the_clock_stands_still_for_a_call_that_passes_between_workers() {
    let (rig, journal) = rig("core_size = 1");
    for _ in 0..300 {
        // The async worker finds the `fn` in the queue, and hands it to a thread.
        once(Kind::Async, journal.work(1));
        let call = retried(Kind::Plain, journal.work(2).failing(1)).cancel_on_drop();
        rig.app.advance_blocking(HOUR);
        assert!(call.is_done());
    }
}
