//! What only an app that serves the process checks, or reads: every function's values, and variables.

use std::process::Command;

use async_core::{App, Inject, async_task, attempt, component, listener, publish};

struct Db;
struct Mailer;

#[async_task]
fn save(#[inject] _db: Inject<Db>) {}

#[component]
impl Mailer {
    #[listener(retry(backoff = 0))]
    fn send(&self, _event: u32, _db: Inject<Db>) -> Result<(), u32> {
        Err(attempt())
    }
}

#[test]
fn a_missing_value_stops_start_up_with_the_functions_place() {
    let error = App::builder().start().unwrap_err();
    let problems = Vec::from_iter(error.problems().iter().map(ToString::to_string));
    let expected = [
        ("save", 11, "Db"),
        ("Mailer::send", 16, "Db"),
        ("Mailer::send", 16, "Mailer"),
    ];
    assert_eq!(problems.len(), expected.len(), "{error}");
    for (name, line, value) in expected {
        let start = format!(
            "`{name}` at {}:{line}: the app manages no `whole_process::{value}`",
            file!()
        );
        assert!(problems.iter().any(|it| it.starts_with(&start)), "{error}");
    }
}

#[test]
fn a_tables_executor_must_exist_and_only_listeners_is_for_tests() {
    let builder = App::builder()
        .manage(Db)
        .manage(Mailer)
        .only_listeners(["Mailer::send"]);
    let error = builder
        .config_str("[tasks.save]\nexecutor = 'bulk'")
        .start()
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("`only_listeners` is for test apps"),
        "{error}"
    );
    assert!(
        error.contains("config_str:2: executor `bulk` is not configured"),
        "{error}"
    );
}

#[test]
fn variables_configure_a_method() {
    const ATTEMPTS: &str = "APP__TASKS__MAILER__SEND__RETRY__ATTEMPTS";
    if std::env::var_os(ATTEMPTS).is_none() {
        let mut child = Command::new(std::env::current_exe().unwrap());
        child.arg("variables_configure_a_method").env(ATTEMPTS, "5");
        child
            .env("APP__TASKS__MAILER_SEND__RETRY__BACKOFF", "0")
            .env("APP__TASKS__OWN__DEEP__TIMEOUT", "1");
        let output = child
            .env("APP__TASKS__OWN__COMMAND", "tar")
            .output()
            .unwrap();
        return assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stdout)
        );
    }
    let reports = tests::Reports::default();
    let config = async_core::Config::load().unwrap();
    assert_eq!(config.get::<u32>("tasks.own.deep.timeout").unwrap(), 1);
    let _app = App::builder()
        .config(config)
        .manage(Db)
        .manage(Mailer)
        .on_failure(reports.handler())
        .start()
        .unwrap();
    save().wait().unwrap();
    publish(1_u32).wait().unwrap();
    assert_eq!(reports.all()[0].cause, "5");
}
