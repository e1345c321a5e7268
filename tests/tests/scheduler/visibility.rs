//! What the status, the log and the hooks tell of a run.

use std::io;
use std::sync::{LazyLock, Once};

use async_core::{Outcome, Overlap, Trigger, async_task, scheduled};
use tests::eventually;

use crate::*;

static LINES: LazyLock<Log> = LazyLock::new(Log::default);

struct Writer;

impl io::Write for Writer {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        LINES.note(String::from_utf8_lossy(line));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// For the whole process, since runs log from the app's own threads.
fn keep_the_log() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        let format = tracing_subscriber::fmt().with_max_level(tracing::Level::WARN);
        format.with_ansi(false).with_writer(|| Writer).init();
    });
}

#[track_caller]
fn await_line(text: &str) -> String {
    let find = || {
        LINES
            .0
            .lock()
            .unwrap()
            .iter()
            .find(|it| it.contains(text))
            .cloned()
    };
    eventually(&format!("{text:?} is logged"), || find().is_some());
    find().unwrap()
}

#[scheduled(initial_delay = "1s")]
fn talks() -> Result<(), &'static str> {
    tracing::warn!("talks: hello");
    Err("talks: failed")
}

#[scheduled(initial_delay = "1s")]
#[async_task]
async fn chats() -> Result<(), &'static str> {
    tokio::task::yield_now().await;
    tracing::warn!("chats: hello");
    Err("chats: failed")
}

#[test]
fn each_line_of_a_run_names_its_job_and_tick() {
    keep_the_log();
    let app = App::builder()
        .only_jobs(["talks", "chats"])
        .start_test()
        .unwrap();
    app.advance_blocking(SECOND);
    for job in ["talks", "chats"] {
        let span = format!("run{{job={job:?} tick=2024-01-01T00:00:01Z}}");
        assert_mentions(&await_line(&format!("{job}: hello")), &[&span]);
        assert_mentions(&await_line(&format!("{job}: failed")), &[&span]);
    }
}

#[test]
fn a_fn_that_times_out_and_hangs_shows_at_once() {
    keep_the_log();
    let (app, kit) = start(&[], "");
    let (gate, trigger) = (kit.gate.clone(), Trigger::never().timeout(SECOND / 100));
    let job = app
        .schedule("stuck", trigger, move || gate.pass_blocking())
        .unwrap();
    job.run_now().wait().unwrap_err();
    let status = job.status();
    assert_eq!(
        (status.last_outcome, status.failures, status.running),
        (Some(Outcome::TimedOut), 1, 1)
    );
    await_line("job `stuck` is overdue");
    kit.gate.open();
    app.idle_blocking();
    assert_eq!(counts(&job), [1, 1, 0, 0]);
}

#[tokio::test]
async fn a_fixed_delay_that_hangs_is_warned_of() {
    keep_the_log();
    let delay = Trigger::fixed_delay(SECOND / 100);
    for (name, trigger) in [("hung", delay.clone()), ("hung replica", delay.cluster())] {
        let (app, kit) = start(&[], "");
        let gate = kit.gate.clone();
        app.schedule(name, trigger, move || gate.pass_blocking())
            .unwrap();
        let mut advance = std::pin::pin!(app.advance(SECOND / 100));
        assert!(futures_util::poll!(&mut advance).is_pending());
        await_line(&format!("job `{name}` is overdue"));
        kit.gate.open();
        advance.await;
    }
}

#[test]
fn a_run_that_a_full_executor_skips_is_told_to_on_rejected() {
    let kit = Kit::default();
    let log = kit.log.clone();
    let app = (kit.builder(&[]))
        .config_str("[executors.tiny]\ncore_size = 1\nqueue_capacity = 0")
        .on_rejected(move |call| log.note(call.task()))
        .start_test()
        .unwrap();
    let gate = kit.gate.clone();
    app.executor("tiny")
        .spawn_blocking(move || gate.pass_blocking());
    let trigger = Trigger::fixed_rate(HOUR)
        .overlap(Overlap::Allow)
        .executor("tiny");
    let job = app.schedule("job", trigger, || ()).unwrap();
    app.advance_blocking(SECOND);
    job.run_now().wait().unwrap_err();
    kit.gate.open();
    app.idle_blocking();
    assert_eq!(kit.log.take(), ["job", "job"]);
    assert_eq!((counts(&job), kit.reports.all()), ([0, 0, 2, 0], vec![]));
}
