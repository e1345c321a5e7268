//! A plain function or closure that returns a future.

use std::pin::Pin;

use async_core::{Inject, Outcome, Trigger, component, scheduled};
use futures_util::future::{BoxFuture, FutureExt};

use crate::*;

async fn work(log: &Log) -> Result<(), String> {
    tokio::task::yield_now().await;
    log.note("ran");
    Err("no stock".into())
}

#[scheduled(initial_delay = "1s")]
fn boxed(log: Inject<Log>) -> Pin<Box<dyn Future<Output = Result<(), String>> + Send>> {
    Box::pin(async move { work(&log).await })
}

#[scheduled(initial_delay = "1s")]
fn opaque(log: Inject<Log>) -> impl Future<Output = Result<(), String>> {
    let log = Log::clone(&log);
    async move { work(&log).await }
}

#[async_trait::async_trait]
trait Inner {
    async fn inner(&self) -> Result<(), String>;
}

#[async_trait::async_trait]
trait Outer {
    async fn outer(&self) -> Result<(), String>;
}

#[component]
#[async_trait::async_trait]
impl Inner for Log {
    #[scheduled(initial_delay = "1s")]
    async fn inner(&self) -> Result<(), String> {
        work(self).await
    }
}

#[async_trait::async_trait]
#[component]
impl Outer for Log {
    #[scheduled(initial_delay = "1s")]
    async fn outer(&self) -> Result<(), String> {
        work(self).await
    }
}

#[component]
impl Log {
    #[scheduled(initial_delay = "1s")]
    fn borrowing(&self) -> BoxFuture<'_, Result<(), String>> {
        work(self).boxed()
    }
}

#[track_caller]
fn assert_runs(app: &TestApp, kit: &Kit, job: &str) {
    app.advance_blocking(SECOND);
    assert_eq!(kit.log.take(), ["ran"], "{job}");
    assert_eq!(app.job(job).status().last_outcome, Some(Outcome::Failed));
    assert_eq!(kit.reports.all()[0].cause, "no stock");
}

#[test]
fn the_future_of_a_function_is_the_run() {
    for job in [
        "boxed",
        "opaque",
        "Log::inner",
        "Log::outer",
        "Log::borrowing",
    ] {
        let (app, kit) = start(&[job], "");
        assert_runs(&app, &kit, job);
    }
}

#[test]
fn so_is_that_of_a_closure() {
    let (app, kit) = start(&[], "");
    let log = app.get::<Log>();
    app.schedule("job", Trigger::once(SECOND), move || boxed(log.clone()))
        .unwrap();
    assert_runs(&app, &kit, "job");
}
