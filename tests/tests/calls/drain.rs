//! What a test app's shutdown does with pending calls.

use std::time::Instant;

use async_core::{App, FailureKind, Submit, TaskErrorKind, TestApp, async_task};
use tests::{Gate, Reports, eventually};

use crate::log::Log;
use crate::rig::{Kind, MOMENT, error, value};
use crate::work::*;

fn start(keys: &str, shutdown: &str) -> (TestApp, Journal, Reports) {
    let reports = Reports::default();
    let config = format!("[executors]\npool = {{ {keys} }}\n[shutdown]\n{shutdown}");
    let builder = App::builder().config_str(config);
    let app = builder.on_failure(reports.handler()).start_test().unwrap();
    let journal = Journal::of(&app);
    (app, journal, reports)
}

/// Ends once the drain has begun.
pub(crate) async fn until_drain() {
    while !async_core::is_shutting_down() {
        tokio::time::sleep(MILLI).await;
    }
    tokio::time::sleep(MOMENT).await;
}

for_every_kind!(
    the_drain_waits_for_turns_the_rate_and_backoffs,
    delays_are_cancelled_with_the_calls_behind_them,
    a_delay_that_is_made_during_the_drain_is_cancelled_too,
    an_executor_that_does_not_wait_cancels_whatever_has_not_started,
    the_timeout_cancels_and_names_what_is_pending,
    a_call_after_the_shutdown_does_not_run,
);

fn the_drain_waits_for_turns_the_rate_and_backoffs(kind: Kind) {
    let ((app, journal, reports), since) = (start("rate_limit = '2/20ms'", ""), Instant::now());
    ordered(kind, journal.work(1).doing(until_drain));
    for id in 2..5 {
        ordered_retried(kind, journal.work(id).failing(1).pausing(MILLI));
    }
    app.shutdown_blocking().unwrap();
    assert_eq!(
        (journal.ids(), reports.all()),
        (vec![1, 2, 2, 3, 3, 4, 4], vec![])
    );
    crate::pace::assert_rate(&journal.starts(), since, 2, 20 * MILLI);
}

fn delays_are_cancelled_with_the_calls_behind_them(kind: Kind) {
    let (app, journal, reports) = start("", "");
    let pool = app.executor("pool");
    ordered(kind, journal.work(1).doing(until_drain));
    ordered(kind, journal.work(2));
    Submit::after(MILLI).call(|| ordered(kind, journal.work(3)));
    let behind = ordered(kind, journal.work(4));
    Submit::at(app.now() + MILLI).call(|| once(kind, journal.work(5)));
    app.shutdown_blocking().unwrap();
    assert_eq!((journal.ids(), journal.alive()), (vec![1, 2], 0));
    assert_eq!(reports.kinds(), [FailureKind::Cancelled; 2]);
    assert_eq!(error(behind), TaskErrorKind::Cancelled);
    assert_eq!((pool.stats().cancelled, pool.stats().pending), (3, 0));
}

fn a_delay_that_is_made_during_the_drain_is_cancelled_too(kind: Kind) {
    let (app, journal, _) = start("core_size = 1", "");
    let work = journal.work(1);
    let parent = kind.call(async move {
        until_drain().await;
        Submit::after(MILLI).call(|| once(kind, work)).await
    });
    app.shutdown_blocking().unwrap();
    assert_eq!(value(parent).unwrap_err().kind(), TaskErrorKind::Cancelled);
}

fn an_executor_that_does_not_wait_cancels_whatever_has_not_started(kind: Kind) {
    let (app, journal, reports) =
        start("rate_limit = '2/h', wait_for_tasks_on_shutdown = false", "");
    let pool = app.executor("pool");
    retried(kind, journal.work(1).failing(9));
    eventually("the backoff begins", || pool.stats().retries == 1);
    let running = ordered_retried(kind, journal.work(2).failing(9).doing(until_drain));
    eventually("the attempt starts", || journal.ids().len() == 2);
    ordered(kind, journal.work(3));
    once(kind, journal.work(4));
    Submit::after(HOUR).call(|| once(kind, journal.work(5)));
    app.shutdown_blocking().unwrap();
    assert_eq!((journal.ids(), journal.alive()), (vec![1, 2], 0));
    assert_eq!(value(running).unwrap_err().attempt, 1);
    assert_eq!(reports.kinds(), [FailureKind::Cancelled; 4]);
    assert!(reports.all().iter().any(|it| it.cause.contains("fault 1")));
}

fn the_timeout_cancels_and_names_what_is_pending(kind: Kind) {
    let (app, journal, reports) = start("rate_limit = '1/h'", "timeout = '50ms'");
    let pool = app.executor("pool");
    let backing_off = ordered_retried(kind, journal.work(1).failing(9));
    eventually("the backoff begins", || pool.stats().retries == 1);
    ordered(kind, journal.work(2));
    once(kind, journal.work(3));
    assert_says(app.shutdown_blocking().unwrap_err(), "1 pending `");
    assert_says(task_error(backing_off), "fault 1");
    assert_eq!((journal.ids(), journal.alive()), (vec![1], 0));
    assert_eq!(reports.kinds(), [FailureKind::Cancelled; 2]);
    assert_eq!((pool.stats().cancelled, pool.stats().pending), (3, 0));
}

fn a_call_after_the_shutdown_does_not_run(kind: Kind) {
    let (app, journal, _) = start("", "");
    let _entered = app.enter();
    app.shutdown_blocking().unwrap();
    for submit in [Submit::now(), Submit::after(HOUR)] {
        let call = submit.key("k").call(|| ordered(kind, journal.work(1)));
        assert_eq!(error(call), TaskErrorKind::NotRunning);
    }
}

#[test]
fn the_log_says_that_the_drain_waits_for_a_backoff() {
    #[async_task(retry(attempts = 2, backoff = "1h"))]
    fn lingering(gate: Gate) -> Result<(), &'static str> {
        gate.pass_blocking();
        Err("no")
    }

    let log = Log::about("`lingering`");
    // It backs off before the drain, and then during it.
    for (count, is_early) in [(1, true), (2, false)] {
        let ((app, ..), gate) = (start("", ""), Gate::default());
        let call = lingering(gate.clone()).cancel_on_drop();
        if is_early {
            gate.open();
            eventually("the backoff begins", || {
                app.executor("default").stats().retries == 1
            });
        }
        let stopping = app.stopping();
        let drain = std::thread::spawn(move || {
            futures_executor::block_on(stopping);
            gate.open();
            eventually("it is logged", || {
                Log::about("`lingering`").lines("backoff").len() == count
            });
            drop(call);
        });
        app.shutdown_blocking().unwrap();
        drain.join().unwrap();
    }
    assert_says(log.await_line("backoff"), "signal");
}
