//! The kinds of function that can be durable.

use std::sync::Arc;

use async_core::{Inject, TaskErrorKind, TaskHandle, async_task, component, scheduled};

use crate::{Log, builder, log, start, start_with};

#[async_task(durable)]
async fn greet(name: String, #[inject] log: Inject<Log>) -> anyhow::Result<usize> {
    log.add(&name);
    Ok(name.len())
}

#[async_task(durable, name = "math.sum", aliases("add"))]
#[tracing_attributes::instrument]
fn sum(mut r#in: Vec<u64>, _unused: Option<u8>) -> u64 {
    r#in.push(1);
    r#in.iter().sum()
}

#[async_task(durable)]
fn countdown(n: u32, #[cfg(false)] absent: u8, #[inject] log: Inject<Log>) {
    log.add(n);
    if n > 0 {
        _ = countdown(n - 1);
    }
}

#[async_task]
fn in_memory() {}

struct Mailer(&'static str);

#[component]
impl Mailer {
    #[async_task(durable, ordered_by = self.0)]
    async fn send(&self, to: String) -> String {
        format!("{} to {to}", self.0)
    }

    #[async_task(durable)]
    fn version() -> u8 {
        2
    }
}

#[async_task(durable)]
impl Mailer {
    pub(crate) fn sender(self: Arc<Self>) -> String {
        self.0.into()
    }

    #[async_task]
    pub(crate) fn own(&self) -> &'static str {
        self.0
    }
}

trait Notify: Send + Sync {
    fn notify(self: Arc<Self>, times: u8) -> TaskHandle<String>;
}

#[async_task(durable)]
impl Notify for Mailer {
    fn notify(self: Arc<Self>, times: u8) -> String {
        self.0.repeat(times.into())
    }
}

#[test]
fn functions_give_their_results_through_the_store() {
    let (app, _) = start("[tasks.'math.sum']\nexecutor = 'math'");
    let call = greet("Ada".into());
    call.stored_blocking().unwrap();
    assert_eq!(call.wait().unwrap().unwrap(), 3);
    assert_eq!(sum(vec![2, 3], None).wait().unwrap(), 6);
    assert_eq!(log(&app), ["Ada"]);
    assert_eq!(app.executor("math").stats().functions[0].name, "math.sum");
}

#[test]
fn a_function_may_call_itself() {
    let (app, _) = start("");
    _ = countdown(3);
    app.idle_blocking();
    assert_eq!(log(&app), ["3", "2", "1", "0"]);
}

#[test]
fn a_method_runs_on_the_managed_instance() {
    let (_app, _) = start_with(builder("").manage(Mailer("managed")));
    let other = Arc::new(Mailer("other"));
    assert_eq!(other.send("Ada".into()).wait().unwrap(), "managed to Ada");
    assert_eq!(other.clone().sender().wait().unwrap(), "managed");
    assert_eq!(other.own().wait().unwrap(), "other");
    assert_eq!(Mailer::version().wait().unwrap(), 2);
    assert_eq!(
        (other as Arc<dyn Notify>).notify(2).wait().unwrap(),
        "managedmanaged"
    );
}

#[test]
fn a_method_without_its_instance_is_refused() {
    let (_app, _) = start("");
    let error = Arc::new(Mailer("")).sender().stored_blocking().unwrap_err();
    assert!(
        error
            .to_string()
            .contains("manages no `stored::forms::Mailer`"),
        "{error}"
    );
}

#[test]
fn stored_says_when_nothing_is() {
    assert_eq!(
        sum(vec![], None).stored_blocking().unwrap_err().kind(),
        TaskErrorKind::NotRunning
    );
    let (_app, _) = start("");
    let error = in_memory().stored_blocking().unwrap_err();
    assert!(
        error
            .to_string()
            .contains("`in_memory` was rejected: it is not durable"),
        "{error}"
    );
    TaskHandle::ready(1).stored_blocking().unwrap();
    let mock = TaskHandle::<()>::failed(TaskErrorKind::Unavailable);
    assert_eq!(
        mock.stored_blocking().unwrap_err().kind(),
        TaskErrorKind::Unavailable
    );
}

#[test]
fn start_up_names_what_is_missing() {
    let problems = |config: &str| builder(config).start().unwrap_err().to_string();
    let text = problems("");
    assert!(
        text.contains(r#"add a [durable] table with url = "sqlite:calls.db""#),
        "{text}"
    );
    assert!(
        text.contains("a durable method runs on the managed instance"),
        "{text}"
    );
    for (table, cause) in [
        ("lease = '5s'", "[durable] needs `url`"),
        ("url = 'calls.db'", "it must begin with sqlite:"),
        ("url = 'sqlite::memory:'", "it must name a file"),
        ("url = 'sqlite:'", "it must name a file"),
        ("url = 'sqlite:x'\nlease = '1ms'", "between 100ms and 24h"),
        (
            "url = 'sqlite:x'\nconsume = ['defualt']",
            "did you mean `default`?",
        ),
    ] {
        let text = problems(&format!("[durable]\n{table}"));
        assert!(text.contains(cause), "{text}");
    }
}

#[scheduled(fixed_rate = "1s")]
#[async_task(durable)]
fn durable_job() {}

#[test]
fn a_job_is_not_durable_itself() {
    let error = builder("")
        .only_jobs(["durable_job"])
        .start_test()
        .unwrap_err();
    assert!(
        error
            .to_string()
            .contains("job `durable_job` cannot be durable itself"),
        "{error}"
    );
}
