//! No failure is silent, and none is told twice.

use std::process::Command;
use std::sync::mpsc;
use std::{fmt, io};

use async_core::{App, FailureKind, TaskError, TaskErrorKind, TaskHandle, async_task};
use tests::{Gate, Process, Report};

use crate::log::Log;
use crate::rig::{Events, Kind, Rig, error, value};

type Alias = Result<(), String>;

#[async_task(executor = "pool", args(panics))]
fn fail(gate: Gate, panics: bool) -> Alias {
    gate.pass_blocking();
    assert!(!panics, "on purpose");
    Err("on purpose".into())
}

#[async_task(executor = "pool", args(panics))]
async fn fail_async(gate: Gate, panics: bool) -> Alias {
    gate.pass().await;
    assert!(!panics, "on purpose");
    Err("on purpose".into())
}

/// Gives `test` each way to fail, held at the gate, and the report that it would make.
fn each_failure(kind: Kind, test: impl Fn(Rig, TaskHandle<Alias>, Report)) {
    for (panics, failure, cause) in [
        (false, FailureKind::Error, "on purpose"),
        (true, FailureKind::Panicked, "panicked: on purpose"),
    ] {
        let rig = Rig::new("");
        let (task, handle) = match kind.next_is_async() {
            true => ("fail_async", fail_async(rig.gate.clone(), panics)),
            false => ("fail", fail(rig.gate.clone(), panics)),
        };
        let report = Report {
            task: task.into(),
            executor: "pool".into(),
            args: format!("panics = {panics}"),
            kind: failure,
            cause: cause.into(),
        };
        test(rig, handle, report);
    }
}

for_every_kind!(
    dropped_before_the_end,
    dropped_after_the_end,
    dropped_after_the_app,
    dropped_after_a_wait_that_gave_up,
    a_failure_that_is_received_is_not_reported,
    a_drop_that_races_the_end_reports_once,
    a_handler_that_panics_harms_nothing,
);

fn dropped_before_the_end(kind: Kind) {
    each_failure(kind, |rig, handle, report| {
        drop(handle);
        rig.finish();
        assert_eq!(rig.reports.all(), [report]);
    });
}

fn dropped_after_the_end(kind: Kind) {
    each_failure(kind, |rig, handle, report| {
        rig.finish();
        assert_eq!(rig.reports.all(), []);
        drop(handle);
        assert_eq!(rig.reports.all(), [report]);
    });
}

fn dropped_after_the_app(kind: Kind) {
    each_failure(kind, |rig, handle, report| {
        let reports = rig.reports.clone();
        drop(rig);
        drop(handle);
        assert_eq!(reports.all(), [report]);
    });
}

fn dropped_after_a_wait_that_gave_up(kind: Kind) {
    each_failure(kind, |rig, mut handle, report| {
        assert!(handle.wait_timeout(crate::rig::MOMENT).is_none());
        drop(handle);
        rig.finish();
        assert_eq!(rig.reports.all(), [report]);
    });
}

fn a_failure_that_is_received_is_not_reported(kind: Kind) {
    each_failure(kind, |rig, handle, _| {
        rig.gate.open();
        match handle.wait() {
            Ok(returned) => assert_eq!(returned, Err("on purpose".into())),
            Err(error) => assert!(error.to_string().ends_with("panicked: on purpose")),
        }
        rig.finish();
        assert_eq!((rig.reports.all(), rig.pool.stats().failed), (vec![], 1));
    });
}

fn a_drop_that_races_the_end_reports_once(kind: Kind) {
    let rig = Rig::new("");
    rig.gate.open();
    for spins in 0..5000 {
        let call = match kind.next_is_async() {
            true => fail_async,
            false => fail,
        };
        let _handle = call(rig.gate.clone(), false);
        (0..spins % 500).for_each(|_| std::hint::spin_loop());
    }
    rig.finish();
    assert_eq!(rig.reports.all().len(), 5000);
}

fn a_handler_that_panics_harms_nothing(kind: Kind) {
    let builder = App::builder().on_failure(|_| panic!("in the handler"));
    let rig = Rig::on(builder, "core_size = 1");
    let kept = kind.call(async { panic!("on purpose") });
    for _ in 0..3 {
        kind.call(async { panic!("on purpose") });
    }
    assert_eq!(value(kind.call(async { 7 })), 7);
    drop::<TaskHandle<()>>(kept);
    assert_eq!(rig.reports.all().len(), 4, "the next handler is still told");
}

#[test]
fn a_cause_is_shown_by_display_else_debug_else_its_type() {
    #[derive(Debug)]
    struct Shown;
    #[derive(Debug)]
    struct Debugged;
    struct Opaque;

    impl fmt::Display for Shown {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("displayed")
        }
    }

    #[async_task(executor = "pool")]
    fn shown() -> Result<(), Shown> {
        Err(Shown)
    }

    #[async_task(executor = "pool")]
    fn debugged() -> Result<(), Debugged> {
        Err(Debugged)
    }

    #[async_task(executor = "pool")]
    fn opaque() -> Result<(), Opaque> {
        Err(Opaque)
    }

    #[async_task(executor = "pool")]
    fn chained() -> anyhow::Result<()> {
        Err(anyhow::anyhow!("inner").context("outer"))
    }

    let rig = Rig::new("core_size = 1");
    rig.occupy(Kind::Plain, 1);
    drop((shown(), debugged(), opaque(), chained()));
    rig.finish();
    let causes = Vec::from_iter(rig.reports.all().into_iter().map(|report| report.cause));
    let opaque = std::any::type_name::<Opaque>();
    assert_eq!(causes, ["displayed", "Debugged", opaque, "outer: inner"]);
}

#[async_task(executor = "pool", args(user))]
fn log_in(user: &'static str, password: &'static str) -> io::Result<()> {
    assert!(!user.is_empty() && !password.is_empty());
    Err(io::ErrorKind::PermissionDenied.into())
}

#[test]
fn the_handler_gets_the_error_itself_and_only_the_chosen_arguments() {
    let (sender, told) = mpsc::channel();
    let builder = App::builder().on_failure(move |failure| {
        let returned = failure.downcast_ref::<io::Error>().map(io::Error::kind);
        let other = failure.downcast_ref::<TaskError>().map(TaskError::kind);
        _ = sender.send((returned, other, format!("{failure} {failure:?}")));
    });
    let rig = Rig::on(builder, "");
    log_in("ada", "secret");
    let (returned, other, text) = told.recv().unwrap();
    assert_eq!(returned, Some(io::ErrorKind::PermissionDenied));
    assert!(other.is_none() && text.contains("user = \"ada\"") && !text.contains("secret"));
    log_in("ada", "");
    rig.finish();
    assert_eq!(told.recv().unwrap().1, Some(TaskErrorKind::Panicked));
}

#[test]
fn a_handler_may_make_calls() {
    let alerts = Events::default();
    let sent = alerts.clone();
    let builder = App::builder().on_failure(move |failure| {
        Kind::Async.call(sent.note(failure.task().to_owned()));
    });
    let rig = Rig::on(builder, "core_size = 1, queue_capacity = 0");
    fail(rig.gate.clone(), false);
    rig.finish();
    assert_eq!(alerts.all(), ["fail"]);
}

#[test]
fn spawned_work_is_reported_like_a_call() {
    let rig = Rig::new("");
    rig.pool.try_spawn(async { Err::<(), _>("no") });
    rig.pool.try_spawn_blocking(|| Err::<(), _>("no"));
    rig.finish();
    rig.pool.spawn_blocking(|| panic!("on purpose"));
    rig.finish();
    let (error, panicked) = (FailureKind::Error, FailureKind::Panicked);
    assert_eq!(rig.reports.kinds(), [error, error, panicked]);
}

#[test]
fn a_call_after_the_shutdown_is_not_running_and_reported() {
    let rig = Rig::new("");
    let (pool, reports) = (rig.pool.clone(), rig.reports.clone());
    drop(rig);
    assert_eq!(error(pool.spawn(async {})), TaskErrorKind::NotRunning);
    pool.spawn_blocking(|| ());
    assert_eq!(reports.kinds(), [FailureKind::NotRunning]);
}

#[test]
fn the_default_handler_logs_through_tracing() {
    let log = Log::about("grace");
    let app = App::builder().start_test().unwrap();
    log_in("grace", "secret");
    app.idle_blocking();
    let [line] = &log.lines("ERROR")[..] else {
        panic!("{:?}", log.lines(""));
    };
    assert!(line.contains("`log_in`") && line.contains("permission denied"));
}

#[test]
fn the_default_handler_falls_back_to_stderr() {
    const ALONE: &str = "WITHOUT_A_SUBSCRIBER";
    if std::env::var_os(ALONE).is_some() {
        log_in("nobody", "secret");
        let _app = App::builder().start_test().unwrap();
        log_in("ada", "secret");
        return;
    }
    // Other tests set a subscriber, so this one runs again in a process of its own.
    let mut alone = Command::new(std::env::current_exe().unwrap());
    let this_test = "failures::the_default_handler_falls_back_to_stderr";
    alone.args(["--exact", this_test, "--nocapture"]);
    let (status, output) = Process::spawn(alone.env(ALONE, "1")).finish();
    assert!(status.success(), "{output}");
    for text in ["no app is running", "permission denied"] {
        assert_eq!(output.matches(text).count(), 1, "{output}");
    }
}
