//! A one-shot runs or is reported, and is forgotten in the end.

use async_core::{FailureKind, Outcome, Overlap, Trigger, scheduled};

use crate::*;

#[scheduled(initial_delay = "1h")]
fn reminder() {}

fn cancelled(kit: &Kit) -> Vec<String> {
    let mut reports = kit.reports.all();
    assert!(reports.iter().all(|it| it.kind == FailureKind::Cancelled));
    reports.sort_by(|a, b| a.task.cmp(&b.task));
    reports.into_iter().map(|report| report.task).collect()
}

#[test]
fn one_that_has_not_run_at_shutdown_is_reported_once() {
    let (app, kit) = start(&["reminder"], "");
    let add = |name, trigger| app.schedule(name, trigger, || ()).unwrap();
    let waiting = add("waiting", Trigger::once(HOUR));
    add("paused", Trigger::once(SECOND)).pause();
    add(
        "mixed",
        Trigger::fixed_rate(MINUTE).and(Trigger::once(HOUR)),
    );
    add("cluster", Trigger::once(HOUR).cluster());
    add("cluster, paused", Trigger::once(SECOND).cluster()).pause();
    add("done", Trigger::once(SECOND));
    add("cluster, done", Trigger::once(SECOND).cluster());
    add("removed", Trigger::once(HOUR)).remove();
    add("repeating", Trigger::fixed_rate(HOUR).initial_delay(HOUR));
    app.advance_blocking(MINUTE);
    app.shutdown_blocking().unwrap();
    assert_eq!(
        cancelled(&kit),
        [
            "cluster",
            "cluster, paused",
            "mixed",
            "paused",
            "reminder",
            "waiting"
        ]
    );
    assert_eq!(waiting.status().last_outcome, Some(Outcome::Cancelled));
}

#[tokio::test]
async fn so_is_one_that_is_queued_or_skipped_behind_a_run() {
    for overlap in [Overlap::Queue, Overlap::Skip] {
        let (app, kit) = start(&[], "");
        let (gate, trigger) = (kit.gate.clone(), Trigger::once(SECOND).overlap(overlap));
        let job = app.schedule("job", trigger, move || gate.pass_blocking());
        job.unwrap().run_now();
        app.advance(SECOND).await;
        let mut shutdown = std::pin::pin!(app.shutdown());
        assert!(futures_util::poll!(&mut shutdown).is_pending());
        kit.gate.open();
        shutdown.await.unwrap();
        assert_eq!(cancelled(&kit), ["job"], "{overlap}");
    }
}

#[test]
fn so_is_one_that_a_full_executor_skips() {
    let (app, kit) = start(&[], "[executors.tiny]\ncore_size = 1\nqueue_capacity = 0");
    let gate = kit.gate.clone();
    (app.executor("tiny")).spawn_blocking(move || gate.pass_blocking());
    let once = Trigger::once(SECOND)
        .overlap(Overlap::Allow)
        .executor("tiny");
    app.schedule("local", once.clone(), || ()).unwrap();
    app.schedule("cluster", once.cluster(), || ()).unwrap();
    app.advance_blocking(SECOND);
    kit.gate.open();
    app.shutdown_blocking().unwrap();
    assert_eq!(cancelled(&kit), ["cluster", "local"]);
}

#[cfg(unix)]
#[test]
fn a_signal_reports_it_too() {
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_jobs"));
    let mut process = tests::Process::spawn(command.env("APP__ONCE__DELAY", "1h"));
    process.await_line("ready");
    process.signal("TERM");
    let (_, output) = process.finish();
    assert_eq!(output.matches("`once` failed").count(), 1, "{output}");
}

#[cfg(unix)]
#[test]
fn one_that_a_stall_drops_is_reported() {
    let is_reported = |seconds: u32| {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_jobs"));
        command.env("APP__ONCE__DELAY", format!("{seconds}s"));
        let mut process = tests::Process::spawn(command.env("APP__SCHEDULER__MISFIRE", "skip"));
        process.await_line("ready");
        process.signal("STOP");
        std::thread::sleep((seconds + 1) * SECOND + SECOND / 10);
        process.signal("CONT");
        let mut lines = std::iter::repeat_with(|| process.await_line("`once` "));
        let outcome = lines.find(|line| !line.contains("overdue"));
        outcome.is_some_and(|line| line.contains("failed"))
    };
    // On a busy machine the job may run before it is frozen, so try again with more time.
    assert!([1, 5, 30].into_iter().any(is_reported));
}

#[test]
fn only_the_last_thousand_that_have_finished_stay() {
    for (count, cluster) in [(20_000, false), (1200, true)] {
        let (app, kit) = start(&["reminder"], "");
        app.schedule("later", Trigger::once(DAY), || ()).unwrap();
        app.advance_blocking(HOUR);
        let witness = Arc::new(());
        for index in 0..count {
            let (held, once) = (witness.clone(), Trigger::once(SECOND));
            let trigger = if cluster { once.cluster() } else { once };
            app.schedule(index.to_string(), trigger, move || _ = &held)
                .unwrap();
            if index % 100 == 99 {
                app.advance_blocking(SECOND);
            }
        }
        app.idle_blocking();
        assert_eq!(
            (app.jobs().len(), Arc::strong_count(&witness)),
            (1002, 1001)
        );
        let kept = [count - 1001, count - 1000].map(|it| app.try_job(&it.to_string()).is_some());
        assert_eq!((kept, kit.reports.all()), ([false, true], vec![]));
    }
}

#[test]
fn one_that_is_gone_leaves_nothing_in_the_store_in_memory() {
    let (app, _) = start(&[], "");
    let add = |trigger: Trigger| {
        let job = app.schedule("job", trigger.cluster(), || ()).unwrap();
        app.advance_blocking(MINUTE);
        job.remove();
        app.advance_blocking(MINUTE);
        job.status().last_replica
    };
    assert!(add(Trigger::once(SECOND)).is_some());
    assert_eq!(add(Trigger::once(DAY)), None);
}

#[test]
fn one_that_is_given_a_new_schedule_is_no_longer_finished() {
    let (app, _) = start(&[], "");
    let revived = app
        .schedule("revived", Trigger::once(SECOND), || ())
        .unwrap();
    app.advance_blocking(SECOND);
    revived.reschedule(Trigger::once(DAY)).unwrap();
    for index in 0..1001 {
        app.schedule(index.to_string(), Trigger::once(SECOND), || ())
            .unwrap();
    }
    app.advance_blocking(DAY);
    assert_eq!(revived.status().runs, 2);
}
