//! `#[scheduled]` together with `#[async_task]`.

use async_core::{
    FailureKind, Inject, TaskHandle, async_task, async_task as background, scheduled,
};
use tests::thread_name;

use crate::*;

#[scheduled(cron = "* * * * * *")]
#[async_task(executor = "reports")]
async fn above(log: Inject<Log>) {
    log.note(thread_name());
}

#[async_core::async_task(executor = "reports")]
#[async_core::scheduled(cron = "* * * * * *")]
async fn below(log: Inject<Log>) {
    log.note(thread_name());
}

#[scheduled(cron = "* * * * * *")]
#[background]
fn renamed(log: Inject<Log>) -> u32 {
    log.note(thread_name());
    7
}

type Pending = TaskHandle<Result<(), String>>;

#[scheduled(cron = "* * * * * *")]
fn hand_written(log: Inject<Log>) -> Pending {
    log.note(thread_name());
    refuse()
}

#[async_task]
fn refuse() -> Result<(), String> {
    Err("no stock".into())
}

#[tokio::test]
async fn each_runs_once_on_its_own_pool() {
    for (job, config, executor) in [
        ("above", "scheduler.executor = 'other'", "reports"),
        ("above", "jobs.above.executor = 'other'", "other"),
        ("below", "", "reports"),
        ("renamed", "", "default"),
        ("hand_written", "", "scheduler"),
    ] {
        let (app, kit) = start(&[job], config);
        app.advance(SECOND).await;
        let threads = kit.log.take();
        assert!(
            matches!(&threads[..], [name] if name.starts_with(executor)),
            "{job}: {threads:?}"
        );
        assert_eq!(app.job(job).status().executor, executor);
    }
}

#[tokio::test]
async fn a_hand_written_handle_decides_the_outcome() {
    let (app, kit) = start(&["hand_written"], "");
    let error = app
        .job("hand_written")
        .run_now()
        .await
        .unwrap()
        .unwrap_err();
    assert_eq!(error.to_string(), "no stock");
    assert_eq!(kit.reports.kinds(), [FailureKind::Error]);
}

#[scheduled(cron = "* * * * * *", name = "import", overlap = "skip")]
#[async_task(retry(attempts = 2, backoff = "1ms"))]
fn flaky(gate: Inject<Gate>) -> Result<(), &'static str> {
    gate.pass_blocking();
    Err("offline")
}

#[tokio::test]
async fn a_run_lasts_until_the_task_has_made_its_last_attempt() {
    let (app, kit) = start(&["import"], "");
    let run = app.job("import").run_now();
    kit.gate.admit(1);
    kit.gate.await_arrivals(2);
    app.advance(SECOND).await;
    kit.gate.open();
    run.await.unwrap().unwrap_err();
    assert_eq!(counts(&app.job("import")), [1, 1, 1, 0]);
    assert_eq!(kit.reports.all()[0].task, "import");
}

#[test]
fn retry_cannot_be_configured_onto_a_task_without_it() {
    let error = refusal(&["above"], "jobs.above.retry.attempts = 2");
    assert_mentions(
        &error,
        &["job `above`", "add `retry(..)` to the `#[async_task]`"],
    );
}
