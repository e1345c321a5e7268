//! A newcomer's mistakes that compile. Those that do not are in `ui/spring`.

use async_core::{App, Inject, TaskErrorKind, TaskHandle, async_task, scheduled};

#[async_task("mail")]
fn send() -> String {
    tests::thread_name()
}

#[track_caller]
fn assert_says(error: impl ToString, advice: &str) {
    let message = error.to_string();
    assert!(message.contains(advice), "{message}");
}

#[test]
fn a_bare_string_names_the_executor() {
    let _app = App::builder().start_test().unwrap();
    assert!(send().wait().unwrap().starts_with("mail-"));
}

#[test]
fn a_call_without_start_says_to_start() {
    let error = send().wait().unwrap_err();
    assert_eq!(error.kind(), TaskErrorKind::NotRunning);
    assert_says(error, "call `App::builder().start()` first");
}

#[test]
fn a_call_after_let_underscore_says_to_keep_the_app() {
    let _ = App::builder().start_test().unwrap();
    assert_says(send().wait().unwrap_err(), "keep the `App`");
}

#[test]
fn a_start_without_app_toml_says_what_to_put_there() {
    let error = App::builder().start().unwrap_err();
    assert_says(error, "put an [executors.mail] table in app.toml");
}

#[test]
fn springs_properties_are_translated() {
    let builder = App::builder().config_str("spring.task.execution.pool.core-size = 4");
    assert_says(
        builder.start_test().unwrap_err(),
        "write [executors.default] with `core_size`",
    );
}

#[test]
fn a_value_that_nothing_autowires_says_to_manage_it() {
    struct Db;
    #[scheduled(cron = "@daily")]
    fn vacuum(_: Inject<Db>) {}

    let builder = App::builder().only_jobs(["vacuum"]);
    assert_says(builder.start_test().unwrap_err(), ".manage(");
}

#[tokio::test]
async fn a_blocking_wait_in_async_code_works() {
    let _app = App::builder().start_test().unwrap();
    assert!(send().wait().is_ok());
}

#[test]
fn a_result_wrapped_like_a_completed_future_is_still_there() {
    #[async_task]
    fn count() -> TaskHandle<u8> {
        TaskHandle::ready(1)
    }

    let _app = App::builder().start_test().unwrap();
    assert_eq!(count().wait().unwrap().wait().unwrap(), 1);
}
