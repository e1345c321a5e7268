//! `#[listener]` and `publish`.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_core::{
    App, AppBuilder, FailureKind, Inject, Submit, TaskErrorKind, TestApp, async_task, attempt,
    component, listener, publish,
};
use tests::{Gate, PATIENCE, Reports, eventually};

#[derive(Clone, Debug)]
struct Placed(u32);

#[derive(Default)]
struct Log(Mutex<Vec<String>>);

impl Log {
    fn add(&self, who: &str, event: &Placed) {
        self.0.lock().unwrap().push(format!("{who} {}", event.0));
    }
}

fn logged(app: &TestApp) -> Vec<String> {
    let mut lines = app.get::<Log>().0.lock().unwrap().clone();
    lines.sort();
    lines
}

fn builder(names: &[&str], reports: &Reports) -> AppBuilder {
    let builder = App::builder()
        .manage(Log::default())
        .manage(Gate::default());
    builder.on_failure(reports.handler()).only_listeners(names)
}

fn start(names: &[&str]) -> (TestApp, Reports) {
    let reports = Reports::default();
    (builder(names, &reports).start_test().unwrap(), reports)
}

#[listener]
fn plain(event: Placed, log: Inject<Log>) {
    log.add("plain", &event);
}

#[listener(executor = "mail", timeout = "1m", ordered_by = event.0)]
async fn mailed(#[inject] log: Inject<Log>, event: Placed) {
    log.add(&crate::executor(), &event);
}

#[listener]
fn of_text(_: String, log: Inject<Log>) {
    log.add("text", &Placed(0));
}

#[listener]
async fn slow(event: Placed, gate: Inject<Gate>, log: Inject<Log>) {
    gate.pass().await;
    log.add("slow", &event);
}

#[listener(args(event))]
fn failing(event: Placed) -> Result<(), &'static str> {
    Err("no stock")
}

#[listener]
fn panicking(_: Placed) {
    panic!("broken");
}

#[listener(ordered_by = 1 / (event.0 - 1))]
fn bad_key(event: Placed) {}

#[listener(retry(attempts = 3, backoff = "1ms"))]
async fn retried(event: Placed, log: Inject<Log>) -> Result<(), u32> {
    (attempt() == 3)
        .then(|| log.add("retried", &event))
        .ok_or(0)
}

struct Stock(&'static str);

#[component]
impl Stock {
    #[listener]
    async fn reserve(&self, event: Placed, log: Inject<Log>) {
        log.add(self.0, &event);
    }

    #[cfg_attr(test, listener(executor = "mail"))]
    fn count(self: Arc<Self>, event: Placed, log: Inject<Log>) {
        log.add(&crate::executor(), &event);
    }

    #[listener]
    fn note(event: Placed, log: Inject<Log>) {
        log.add("note", &event);
    }
}

#[test]
fn each_listener_of_the_type_gets_the_event() {
    let (app, reports) = start(&["plain", "mailed", "of_text"]);
    publish(Placed(7)).wait().unwrap();
    assert_eq!(logged(&app), ["mail 7", "plain 7"]);
    publish(0.5).wait().unwrap();
    plain(Placed(8)).wait().unwrap();
    assert_eq!(logged(&app), ["mail 7", "plain 7", "plain 8"]);
    assert_eq!(reports.all(), []);
}

#[test]
fn a_test_app_has_only_the_listeners_that_it_names() {
    let app = App::builder().manage(Log::default()).start_test().unwrap();
    publish(Placed(1)).wait().unwrap();
    assert!(logged(&app).is_empty());
    let error = App::builder()
        .only_listeners(["plian"])
        .start_test()
        .unwrap_err();
    assert_eq!(
        error.problems()[0].suggestion(),
        Some("did you mean `plain`?")
    );
}

#[test]
fn methods_run_on_the_managed_instance() {
    let (names, reports) = (
        ["Stock::reserve", "Stock::count", "Stock::note"],
        Reports::default(),
    );
    let app = builder(&names, &reports)
        .manage(Stock("depot"))
        .start_test()
        .unwrap();
    publish(Placed(1)).wait().unwrap();
    assert_eq!(logged(&app), ["depot 1", "mail 1", "note 1"]);

    let (app, reports) = start(&names);
    publish(Placed(1)).wait().unwrap();
    assert_eq!(logged(&app), ["note 1"]);
    assert_eq!(reports.kinds(), [FailureKind::NotRunning; 2]);
    assert!(
        reports.all()[0]
            .cause
            .contains("manages no `forms::listeners::Stock`")
    );
}

#[test]
fn a_slow_or_failing_listener_affects_no_other_and_each_failure_is_reported_once() {
    let (app, reports) = start(&["slow", "failing", "panicking", "bad_key", "retried"]);
    let all = publish(Placed(1));
    eventually("the others have ended", || logged(&app) == ["retried 1"]);
    assert!(!all.is_done());
    app.get::<Gate>().open();
    all.wait().unwrap();
    assert_eq!(logged(&app), ["retried 1", "slow 1"]);
    let mut failed = Vec::from_iter(reports.all().into_iter().map(|it| it.task + &it.args));
    failed.sort();
    assert_eq!(failed, ["bad_key", "failingevent = Placed(1)", "panicking"]);
}

#[test]
fn a_dropped_handle_leaves_the_listeners_running() {
    let (app, reports) = start(&["plain", "failing"]);
    publish(Placed(1));
    app.idle_blocking();
    assert_eq!(logged(&app), ["plain 1"]);
    assert_eq!(reports.kinds(), [FailureKind::Error]);
}

const ONE_SLOT: &str = "[executors.default]\ncore_size = 1";

#[test]
fn cancelling_the_handle_cancels_the_listeners() {
    let reports = Reports::default();
    let app = builder(&["slow", "retried"], &reports)
        .config_str(ONE_SLOT)
        .start_test()
        .unwrap();
    let all = publish(Placed(1));
    app.get::<Gate>().await_arrivals(1);
    all.cancel();
    assert_eq!(all.wait().unwrap_err().kind(), TaskErrorKind::Cancelled);
    app.idle_blocking();
    assert_eq!(app.executor("default").stats().cancelled, 2);
    assert_eq!((logged(&app), reports.all()), (vec![], vec![]));
}

#[test]
fn a_task_may_wait_for_listeners_on_its_own_full_executor() {
    #[async_task]
    fn blocks() {
        publish(Placed(1)).wait().unwrap();
    }

    #[async_task]
    async fn awaits() {
        publish(Placed(2)).await.unwrap();
    }

    let builder = builder(&["plain", "retried", "mailed"], &Reports::default());
    let app = builder.config_str(ONE_SLOT).start_test().unwrap();
    blocks().wait_timeout(PATIENCE).unwrap().unwrap();
    awaits().wait_timeout(PATIENCE).unwrap().unwrap();
    assert_eq!(logged(&app).len(), 6);
}

#[test]
fn an_event_that_no_app_takes_is_an_error() {
    assert_eq!(
        publish(Placed(1)).wait().unwrap_err().kind(),
        TaskErrorKind::NotRunning
    );

    let (app, reports) = start(&["plain"]);
    let _entered = app.enter();
    app.shutdown_blocking().unwrap();
    assert_eq!(
        publish(Placed(1)).wait().unwrap_err().kind(),
        TaskErrorKind::NotRunning
    );
    publish(Placed(1));
    assert_eq!(reports.kinds(), [FailureKind::NotRunning]);
}

#[test]
fn a_shutdown_hook_may_publish() {
    let (reports, log) = (Reports::default(), Arc::new(Log::default()));
    let builder = App::builder()
        .manage_arc(Arc::clone(&log))
        .on_failure(reports.handler());
    let app = builder
        .only_listeners(["plain"])
        .on_shutdown(|| publish(Placed(9)))
        .start_test();
    app.unwrap().shutdown_blocking().unwrap();
    assert_eq!(*log.0.lock().unwrap(), ["plain 9"]);
    assert_eq!(reports.all(), []);
}

#[test]
fn an_event_can_be_delayed_and_keyed() {
    const MINUTE: Duration = Duration::from_secs(60);
    let builder = builder(&["plain", "mailed"], &Reports::default());
    let app = builder.config_str(ONE_SLOT).start_test().unwrap();
    let later = |n| {
        Submit::after(MINUTE)
            .key("order")
            .call(|| publish(Placed(n)))
    };
    let first = later(1);
    assert_eq!(
        later(2).wait().unwrap_err().kind(),
        TaskErrorKind::Duplicate
    );
    app.idle_blocking();
    assert!(logged(&app).is_empty());
    app.advance_blocking(MINUTE);
    first.wait().unwrap();
    assert_eq!(logged(&app), ["mail 1", "plain 1"]);
}

#[test]
fn a_listener_that_waits_for_its_own_key_gets_an_error_rather_than_a_hang() {
    #[derive(Clone)]
    struct Again(u32, bool);

    #[listener(ordered_by = event.0)]
    async fn again(event: Again) {
        if event.1 {
            publish(Again(event.0, false)).await.unwrap();
        }
    }

    let (_app, reports) = start(&["again"]);
    publish(Again(1, true))
        .wait_timeout(PATIENCE)
        .unwrap()
        .unwrap();
    assert_eq!(reports.kinds(), [FailureKind::Rejected]);
}

#[test]
fn every_call_has_one_outcome_when_cancels_race_with_the_listeners() {
    let (app, reports) = start(&["plain", "failing"]);
    for n in 0..2000 {
        let all = publish(Placed(n));
        match n % 3 {
            0 => all.cancel(),
            1 => all.wait().unwrap(),
            _ => drop(all),
        }
    }
    app.idle_blocking();
    let stats = app.executor("default").stats();
    assert_eq!(stats.succeeded + stats.failed + stats.cancelled, 4000);
    assert_eq!(reports.all().len() as u64, stats.failed);
}

#[test]
fn an_event_that_is_published_inside_submit_keeps_its_order() {
    #[derive(Clone)]
    struct Entry(u32, u32);

    #[listener(executor = "ledger", ordered_by = event.0)]
    fn post(event: Entry, log: Inject<Log>) {
        log.add("post", &Placed(event.1));
    }

    // With `default` taken, only an event that is delivered by its publisher gets through.
    let builder = builder(&["post"], &Reports::default());
    let builder = builder.config_str("[executors.default]\ncore_size = 1");
    let (app, gate) = (builder.start_test().unwrap(), Gate::default());
    let (default, held) = (app.executor("default"), gate.clone());
    default.spawn(async move { held.pass().await });
    Submit::now().key("first").call(|| publish(Entry(7, 1)));
    Submit::now().key("first").call(|| publish(Entry(7, 99)));
    Submit::after(Duration::ZERO).call(|| publish(Entry(7, 2)));
    Submit::now().call(|| {
        publish(Entry(7, 3));
        assert!(!publish(Entry(7, 4)).is_done());
        default.spawn(async {})
    });
    publish(Entry(7, 5)).wait().unwrap();
    gate.open();
    app.idle_blocking();
    let expected = Vec::from_iter((1..=5).map(|n| format!("post {n}")));
    assert_eq!(*app.get::<Log>().0.lock().unwrap(), expected);
}

#[test]
fn cancelling_a_keyed_event_cancels_its_listeners() {
    let (app, reports) = start(&["slow"]);
    Submit::now().key("order").call(|| publish(Placed(1)));
    app.get::<Gate>().await_arrivals(1);
    assert!(app.task("order").cancel_blocking().unwrap());
    app.idle_blocking();
    assert_eq!((logged(&app), reports.all()), (vec![], vec![]));
}
