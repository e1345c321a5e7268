//! A failed attempt is retried through the store.

use std::time::Duration;

use async_core::{
    FailureKind, Inject, Outcome, Retry, Submit, TaskErrorKind, TaskState, async_task, attempt,
};
use tests::Gate;

use crate::{Log, SECOND, log, start};

#[async_task(durable, args(until))]
fn flaky(until: u32, #[inject] log: Inject<Log>) -> Result<u32, String> {
    log.add(attempt());
    (attempt() >= until)
        .then(attempt)
        .ok_or(format!("no {}", attempt()))
}

fn judge(status: &u16) -> Retry {
    match status {
        429 => Retry::After(Duration::from_secs(600)),
        _ => Retry::No,
    }
}

#[async_task(durable, retry(attempts = 3, when = judge))]
async fn fetch(status: u16, #[inject] log: Inject<Log>) -> Result<(), u16> {
    log.add(attempt());
    Err(status)
}

#[async_task(durable, retry(attempts = 2, backoff = "0s", attempt_timeout = "20ms"))]
async fn stuck_at_first(#[inject] gate: Inject<Gate>) -> u32 {
    if attempt() == 1 {
        gate.pass().await;
    }
    attempt()
}

#[async_task(durable)]
fn panics() {
    panic!("boom");
}

#[test]
fn by_default_it_has_25_attempts_that_double_from_5_s_up_to_an_hour() {
    let (app, reports) = start("");
    let call = Submit::now().key("k").call(|| flaky(99));
    app.idle_blocking();
    for (failed, pause) in (1..25).map(|failed| (failed, (5 << (failed - 1)).min(3600))) {
        app.advance_blocking(pause * SECOND - Duration::from_millis(1));
        let status = app.task("k").status_blocking().unwrap().unwrap();
        assert_eq!(
            (status.state, status.attempts),
            (TaskState::Pending, failed)
        );
        assert_eq!(status.last_error, Some(format!("no {failed}")));
        app.advance_blocking(Duration::from_millis(1));
    }
    let error = call.wait().unwrap_err();
    assert_eq!(
        (error.kind(), error.to_string()),
        (TaskErrorKind::Failed, "task `flaky` failed: no 25".into())
    );
    app.idle_blocking();
    let [report] = &reports.all()[..] else {
        panic!("{reports:?}")
    };
    assert_eq!(
        (&*report.args, report.kind, &*report.cause),
        ("until = 99", FailureKind::Error, "no 25")
    );
    let stats = app.executor("default").stats();
    assert_eq!((stats.retries, stats.failed, stats.cancelled), (24, 1, 0));
}

#[test]
fn one_advance_passes_several_backoffs() {
    let (app, _) = start("");
    _ = flaky(99);
    app.advance_blocking(35 * SECOND);
    assert_eq!(log(&app), ["1", "2", "3", "4"]);
}

#[test]
fn a_backoff_also_ends_in_real_time() {
    let (app, _) = start("[tasks.flaky]\nretry = { attempts = 5, backoff = '5ms' }");
    _ = flaky(3);
    app.idle_blocking();
    assert_eq!(log(&app), ["1", "2", "3"]);
}

#[test]
fn when_decides() {
    let (app, _) = start("");
    assert_eq!(fetch(404).wait().unwrap_err().kind(), TaskErrorKind::Failed);
    _ = fetch(429);
    app.advance_blocking(599 * SECOND);
    assert_eq!(log(&app), ["1", "1"]);
    app.advance_blocking(SECOND);
    assert_eq!(log(&app), ["1", "1", "2"]);
}

#[test]
fn an_attempt_that_takes_too_long_is_retried() {
    let (_app, _) = start("");
    assert_eq!(stuck_at_first().wait().unwrap(), 2);
}

#[test]
fn timeout_covers_all_attempts() {
    let (app, reports) = start("[tasks.flaky]\ntimeout = '1m'");
    let call = Submit::now().key("k").call(|| flaky(99));
    app.advance_blocking(61 * SECOND);
    let error = call.wait().unwrap_err();
    assert_eq!(error.kind(), TaskErrorKind::TimedOut);
    assert!(
        error.to_string().ends_with("its last error was: no 4"),
        "{error}"
    );
    let status = app.task("k").status_blocking().unwrap().unwrap();
    assert_eq!(
        (status.state, status.attempts),
        (TaskState::Ended(Outcome::TimedOut), 4)
    );
    app.idle_blocking();
    assert_eq!(reports.kinds(), [FailureKind::TimedOut]);
}

#[test]
fn a_panic_is_a_dead_letter_at_once() {
    let (app, reports) = start("");
    assert!(panics().wait().unwrap_err().to_string().contains("boom"));
    app.idle_blocking();
    assert_eq!(reports.kinds(), [FailureKind::Panicked]);
}
