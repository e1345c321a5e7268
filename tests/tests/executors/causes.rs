//! What a report says of an error, and that each error gets one.

use std::error::Error;
use std::time::Duration;
use std::{fmt, io};

use async_core::{App, FailureKind, TaskErrorKind, Trigger, async_task};
use tests::{Reports, eventually};

use crate::log::Log;
use crate::rig::{Rig, value};

#[derive(Debug)]
struct SendError(io::Error);

impl fmt::Display for SendError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("sending failed")
    }
}

impl Error for SendError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&self.0)
    }
}

fn refused<E: From<SendError>>() -> Result<(), E> {
    Err(SendError(io::Error::other("connection refused")).into())
}

const CHAIN: &str = "sending failed: connection refused";

#[async_task(executor = "pool")]
fn send() -> Result<(), SendError> {
    refused()
}

fn causes(reports: &Reports) -> Vec<String> {
    reports.all().into_iter().map(|it| it.cause).collect()
}

#[test]
fn the_cause_is_the_whole_chain() {
    type Boxed = Box<dyn Error + Send + Sync>;

    #[async_task(executor = "pool")]
    async fn boxed() -> Result<(), Boxed> {
        refused()
    }

    let rig = Rig::on(App::builder().on_shutdown(refused::<SendError>), "");
    send();
    boxed();
    rig.pool.try_spawn_blocking(refused::<Boxed>);
    rig.pool.try_spawn_blocking(refused::<anyhow::Error>);
    rig.pool
        .try_spawn(async { refused::<SendError>().map_err(io::Error::other) });
    let reports = rig.reports.clone();
    drop(rig);
    assert_eq!(causes(&reports), [CHAIN; 6]);
}

#[test]
fn an_err_that_a_handle_passes_on_is_reported_once() {
    #[async_task(executor = "pool")]
    async fn relay() -> Result<Result<(), SendError>, async_core::TaskError> {
        send().await
    }

    let rig = Rig::on(
        App::builder()
            .on_shutdown(send)
            .on_shutdown(async || send().await),
        "",
    );
    rig.pool.try_spawn(send());
    rig.pool.spawn(send());
    rig.pool.try_spawn_blocking(|| send().wait());
    rig.pool.spawn_blocking(|| send().wait());
    rig.pool.try_spawn(relay());
    relay();
    let job = rig
        .app
        .schedule("relay", Trigger::never(), async || send().await);
    value(job.unwrap().run_now()).unwrap_err();
    let reports = rig.reports.clone();
    drop(rig);
    assert_eq!(causes(&reports), [CHAIN; 9]);
    assert_eq!(reports.kinds(), [FailureKind::Error; 9]);
}

#[test]
fn a_timeout_carries_the_last_error() {
    #[async_task(
        executor = "pool",
        timeout = "200ms",
        retry(attempts = 2, backoff = "1h")
    )]
    fn in_backoff() -> Result<(), SendError> {
        refused()
    }

    #[async_task(
        executor = "pool",
        timeout = "200ms",
        retry(attempts = 2, backoff = "0s")
    )]
    async fn in_attempt(failed: std::sync::Arc<std::sync::OnceLock<()>>) -> Result<(), SendError> {
        failed.set(()).map_or(Ok(()), |()| refused::<SendError>())?;
        std::future::pending().await
    }

    let rig = Rig::new("");
    let error = in_backoff().wait().unwrap_err();
    assert_eq!(error.kind(), TaskErrorKind::TimedOut);
    assert!(error.to_string().ends_with(CHAIN), "{error}");
    in_attempt(Default::default());
    rig.app.idle_blocking();
    assert_eq!(rig.reports.kinds(), [FailureKind::TimedOut]);
    assert!(causes(&rig.reports)[0].ends_with(CHAIN));
}

#[test]
fn so_does_a_shutdown_that_gives_up_during_a_backoff() {
    #[async_task(retry(attempts = 2, backoff = "1h"))]
    async fn hourly() -> Result<(), SendError> {
        refused()
    }

    let reports = Reports::default();
    let builder = App::builder().config_str("shutdown.timeout = '50ms'");
    let app = builder.on_failure(reports.handler()).start_test().unwrap();
    hourly();
    eventually("an attempt has ended", || {
        app.executor("default").stats().run_time.max > Duration::ZERO
    });
    assert_eq!(app.shutdown_blocking().unwrap_err().abandoned(), ["hourly"]);
    assert_eq!(reports.kinds(), [FailureKind::Cancelled]);
    assert!(causes(&reports)[0].ends_with(CHAIN));
}

#[test]
fn the_log_sums_up_a_failure_that_keeps_coming_and_a_handler_gets_each() {
    #[async_task]
    fn flooding(number: u32) -> Result<(), String> {
        Err(format!("flood {number}"))
    }

    let log = Log::about("flood");
    let app = App::builder().start_test().unwrap();
    (0..5000).for_each(|number| _ = flooding(number));
    app.executor("default")
        .try_spawn(async { Err::<(), _>("no flood") });
    drop(app);
    let (lines, sums) = (log.lines("`flooding`"), log.lines("more failures"));
    let summed = |line: &String| {
        line.split_whitespace()
            .nth(3)
            .unwrap()
            .parse::<usize>()
            .unwrap()
    };
    assert!(lines.len() < 100, "{} lines", lines.len());
    assert_eq!(
        lines.len() - sums.len() + sums.iter().map(summed).sum::<usize>(),
        5000
    );
    assert_eq!(log.lines("no flood").len(), 1);

    let rig = Rig::new("");
    (0..5000).for_each(|number| _ = flooding(number));
    rig.app.idle_blocking();
    assert_eq!(rig.reports.all().len(), 5000);
}
