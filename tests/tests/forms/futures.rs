//! A future is no result for a task, unless its work goes on without being polled.

use async_core::{App, TaskHandle, async_task};
use futures_util::future::BoxFuture;
use tests::Reports;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

#[async_task]
fn answer() -> u8 {
    42
}

#[test]
fn the_handle_of_work_under_way_is_a_result() {
    type Started = JoinHandle<u8>;

    #[async_task]
    fn called() -> TaskHandle<u8> {
        answer()
    }
    #[async_task]
    #[expect(clippy::async_yields_async, reason = "that is what is tested")]
    async fn spawned() -> Started {
        tokio::spawn(async { 42 })
    }
    #[async_task]
    fn sent() -> Option<oneshot::Receiver<u8>> {
        let (sender, receiver) = oneshot::channel();
        sender.send(42).unwrap();
        Some(receiver)
    }

    let _app = crate::start();
    futures_executor::block_on(async {
        assert_eq!(called().await.unwrap().await.unwrap(), 42);
        assert_eq!(spawned().await.unwrap().await.unwrap(), 42);
        assert_eq!(sent().await.unwrap().unwrap().await.unwrap(), 42);
    });
}

#[test]
fn a_future_in_a_tuple_reaches_the_caller() {
    #[async_task]
    fn prepare() -> (BoxFuture<'static, u8>,) {
        (Box::pin(async { 42 }),)
    }

    let _app = crate::start();
    let (future,) = prepare().wait().unwrap();
    assert_eq!(futures_executor::block_on(future), 42);
}

#[test]
fn a_hooks_future_runs_in_any_form() {
    async fn fail(text: &'static str) -> Result<(), &'static str> {
        Err(text)
    }

    let reports = Reports::default();
    let app = App::builder()
        .on_failure(reports.handler())
        .on_shutdown(|| fail("opaque"))
        .on_shutdown(|| -> BoxFuture<'static, _> { Box::pin(fail("boxed")) })
        .on_shutdown(async || fail("never awaited"));
    app.start_test().unwrap().shutdown_blocking().unwrap();
    let causes = Vec::from_iter(reports.all().into_iter().map(|report| report.cause));
    assert_eq!(causes, ["opaque", "boxed", "never awaited"]);
}
