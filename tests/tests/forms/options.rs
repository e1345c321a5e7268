//! Each option reaches the runtime.

use std::sync::{Arc, Mutex};

use async_core::{App, TaskErrorKind, async_task};
use tests::PATIENCE;

use crate::{executor, start, start_reporting};

#[test]
fn a_timeout_may_be_text_or_milliseconds() {
    #[async_task(timeout = "PT0.01S")]
    async fn text() {
        std::future::pending().await
    }
    #[async_task(timeout = 2 * 5)]
    async fn millis() {
        std::future::pending().await
    }

    let _app = start();
    for handle in [text(), millis()] {
        assert_eq!(handle.wait().unwrap_err().kind(), TaskErrorKind::TimedOut);
    }
}

#[test]
fn each_attempt_gets_the_original_arguments() {
    #[async_task(retry(attempts = 3, backoff = "1ms"))]
    fn fail(mut text: String, (seen, _): (Arc<Mutex<Vec<String>>>, u8)) -> anyhow::Result<()> {
        text.push('!');
        seen.lock().unwrap().push(text);
        anyhow::bail!("no luck")
    }

    let _app = start();
    let seen = Arc::new(Mutex::default());
    assert!(fail("a".into(), (seen.clone(), 0)).wait().unwrap().is_err());
    assert_eq!(*seen.lock().unwrap(), ["a!"; 3]);
}

#[test]
fn only_chosen_arguments_are_reported_and_any_alias_is_a_result() {
    type Checked = Result<(), usize>;
    #[async_task(args(r#type, _id))]
    fn log_in(r#type: &'static str, _id: u8, password: String) -> Checked {
        Err(r#type.len() + password.len())
    }

    let (_app, reports) = start_reporting();
    log_in("web", 7, "secret".into());
    assert_eq!(
        reports.recv_timeout(PATIENCE).unwrap(),
        r#"log_in | type = "web", _id = 7 | 9"#
    );
}

#[test]
fn the_crate_may_have_another_path() {
    use async_core as renamed;
    struct Mailer;
    #[async_task("mail", crate = "renamed")]
    impl Mailer {
        pub(crate) fn send(self) -> String {
            executor()
        }
    }

    let _app = start();
    assert_eq!(Mailer.send().wait().unwrap(), "mail");
}

#[test]
fn the_executor_may_be_a_placeholder() {
    #[async_task("${pool.name}")]
    fn named() -> String {
        executor()
    }
    #[async_task(executor = "${pool.other:spare}")]
    async fn defaulted() -> String {
        executor()
    }

    let builder = App::builder().config_str("[pool]\nname = 'bulk'");
    let _app = builder.start_test().unwrap();
    assert_eq!(named().wait().unwrap(), "bulk");
    assert_eq!(defaulted().wait().unwrap(), "spare");
}
