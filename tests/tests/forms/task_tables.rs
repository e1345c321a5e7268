//! `[tasks.NAME]`.

use std::fs;
use std::sync::Arc;
use std::time::Duration;

use async_core::{
    App, Config, TaskErrorKind, TestApp, async_task, attempt, listener, publish, scheduled,
};
use tests::Reports;

use crate::executor;

#[async_task(executor = "invoices", retry(attempts = 2, backoff = 0, when = |(n, _)| *n < 4))]
fn send_invoice() -> Result<(), (u32, String)> {
    Err((attempt(), executor()))
}

struct Exporter;

impl Exporter {
    #[async_task]
    async fn export(&self) {
        std::future::pending::<()>().await;
    }
}

#[async_task(ordered_by = account)]
#[expect(dead_code, reason = "it is only configured")]
fn book(account: u32) {}

#[derive(Clone)]
struct Shipped;

#[listener]
fn on_shipped(_: Shipped) -> Result<(), String> {
    Err(executor())
}

#[scheduled(fixed_rate = "1h")]
#[async_task(retry(attempts = 2, backoff = 0))]
fn stacked_report() -> Result<(), String> {
    Err(format!("{} on {}", attempt(), executor()))
}

mod left {
    #[async_core::async_task]
    pub(super) fn twin() -> String {
        crate::executor()
    }
}

mod right {
    #[async_core::async_task]
    pub(super) fn twin() -> String {
        crate::executor()
    }
}

fn start(config: &str) -> TestApp {
    App::builder().config_str(config).start_test().unwrap()
}

#[test]
fn a_table_overrides_the_attribute_and_keeps_its_when() {
    let _app = start(
        "[tasks.sendInvoice]\nexecutor = 'bulk'\nretry = { attempts = 9, backoff = 0 }
         [tasks.'Exporter::export']\ntimeout = '5ms'
         [tasks.'forms::task_tables::left::twin']\nexecutor = 'bulk'",
    );
    assert_eq!(send_invoice().wait().unwrap(), Err((4, "bulk".into())));
    assert_eq!(
        Arc::new(Exporter).export().wait().unwrap_err().kind(),
        TaskErrorKind::TimedOut
    );
    assert_eq!(
        [left::twin(), right::twin()].map(|it| it.wait().unwrap()),
        ["bulk", "default"]
    );
}

#[test]
fn listeners_and_stacked_jobs_follow_it() {
    let reports = Reports::default();
    let config = "[tasks.on_shipped]\nexecutor = 'bulk'\n[tasks.stacked_report]\nexecutor = 'bulk'\nretry = { attempts = 3, backoff = 0 }";
    let builder = App::builder()
        .config_str(config)
        .on_failure(reports.handler());
    let app = builder
        .only_listeners(["on_shipped"])
        .only_jobs(["stacked_report"])
        .start_test()
        .unwrap();
    publish(Shipped).wait().unwrap();
    app.advance_blocking(Duration::ZERO);
    app.idle_blocking();
    assert_eq!(
        Vec::from_iter(reports.all().into_iter().map(|it| it.cause)),
        ["bulk", "3 on bulk"]
    );
}

#[test]
fn mistakes_are_refused_with_the_fix() {
    for (config, message) in [
        (
            "[tasks.send_invoce]\ntimeout = '1s'",
            "did you mean [tasks.send_invoice]?",
        ),
        (
            "[tasks.export]\ntimout = '1s'",
            "did you mean [tasks.\"Exporter::export\"]?",
        ),
        (
            "[tasks.Exporter.export]\ntimeout = '1s'",
            "did you mean [tasks.\"Exporter::export\"]?",
        ),
        (
            "[tasks.send_invoice]\nrate_limit = '1/s'",
            "it belongs in [executors.NAME]",
        ),
        (
            "[tasks.send_invoice]\nattempts = 3",
            "it belongs inside `retry",
        ),
        ("[tasks.send_invoice]\ntimeout = 5", "has no unit"),
        (
            "[tasks.twin]\ntimeout = '1s'",
            "write [tasks.\"forms::task_tables::left::twin\"] or",
        ),
        (
            "[tasks.book]\nretry = { attempts = 2 }",
            "config_str:2: task `book` is given `retry`",
        ),
        (
            "[tasks.send_invoice]\n[tasks.send-invoice]",
            "configure one task",
        ),
        ("[task.book]\ntimeout = '1s'", "did you mean [tasks.book]?"),
    ] {
        let error = App::builder().config_str(config).start_test().unwrap_err();
        assert!(error.to_string().contains(message), "{config}: {error}");
    }
}

#[test]
fn the_rest_of_the_table_stays_the_applications() {
    let text = "[tasks]\nworkers = 4\nbook = true\nWorkers = 5\n[tasks.backup]\ncommand = 'tar'\ntimeout = 5
                [tasks.send_invoice]\nexecutor = 'bulk'\n[task.x]\ntimeout = 5";
    let config: Config = text.parse().unwrap();
    assert_eq!(config.get::<u32>("tasks.backup.timeout").unwrap(), 5);
    let _app = App::builder().config(config).start_test().unwrap();
    assert_eq!(send_invoice().wait().unwrap(), Err((2, "bulk".into())));
}

#[test]
fn a_reload_applies_it_and_lists_the_changes() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("app.toml");
    let write = |more: &str| fs::write(&path, format!("[executors.bulk]\n{more}")).unwrap();
    write("");
    let app = App::builder().config_file(&path).start_test().unwrap();
    assert_eq!(send_invoice().wait().unwrap(), Err((2, "invoices".into())));

    write(
        "rate_limit = '900/s'\nqueue_timeout = '1m'\n[tasks.send_invoice]\nexecutor = 'bulk'\ntimeout = '1m'\nretry = { backoff = 0 }",
    );
    assert_eq!(
        app.reload().unwrap().changes(),
        [
            "executor `bulk`: rate_limit none -> 900/s",
            "executor `bulk`: queue_timeout none -> 1m",
            "task `send_invoice`: executor invoices -> bulk",
            "task `send_invoice`: timeout none -> 1m",
            "task `send_invoice`: retry (attempts = 2, backoff = 0s) -> (attempts = 3, backoff = 0s)",
        ]
    );
    assert_eq!(send_invoice().wait().unwrap(), Err((3, "bulk".into())));

    write("[tasks.book]\nexecutor = 'bulk'");
    let error = app.reload().unwrap_err().to_string();
    assert!(
        error.contains("which has `ordered_by`, to `bulk` needs a restart"),
        "{error}"
    );
    assert_eq!(send_invoice().wait().unwrap(), Err((3, "bulk".into())));

    write("");
    app.reload().unwrap();
    assert_eq!(send_invoice().wait().unwrap(), Err((2, "invoices".into())));
}
