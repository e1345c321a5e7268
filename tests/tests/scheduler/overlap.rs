//! A run that is still going. `run_now` starts it, since `advance` would wait for it.

use async_core::{Inject, Outcome, TaskErrorKind, Trigger, scheduled};
use tests::eventually;

use crate::*;

#[scheduled(cron = "* * * * * *")]
fn slow(log: Inject<Log>, gate: Inject<Gate>, tick: Tick) {
    log.tick(tick);
    if tick.scheduled_at() == at("2024-01-01T00:00:00Z") {
        gate.pass_blocking();
    }
}

#[tokio::test]
async fn the_rule_decides_what_follows_a_slow_run() {
    for (overlap, expected, skips) in [
        ("queue", "00:00:00 00:00:03+2", 2),
        ("skip", "00:00:00", 3),
        ("allow", "00:00:00 00:00:01 00:00:02 00:00:03", 0),
    ] {
        let (app, kit) = start(&["slow"], &format!("jobs.slow.overlap = '{overlap}'"));
        let job = app.job("slow");
        job.run_now();
        kit.gate.await_arrivals(1);
        app.advance(3 * SECOND).await;
        assert_eq!(
            (job.status().running, job.status().queued),
            (1, overlap == "queue")
        );
        kit.gate.open();
        app.idle().await;
        assert_eq!(kit.log.take().join(" "), expected);
        assert_eq!((job.status().skips, job.status().running), (skips, 0));
    }
}

#[tokio::test]
async fn run_now_obeys_the_rule_too() {
    let (app, kit) = start(&["slow"], "");
    let job = app.job("slow");
    let handles = [job.run_now(), job.run_now(), job.run_now()];
    kit.gate.open();
    for handle in handles {
        handle.await.unwrap().unwrap();
    }
    assert_eq!(counts(&job), [2, 0, 0, 0]);

    let (app, kit) = start(&["slow"], "scheduler.overlap = 'skip'");
    app.job("slow").run_now();
    let error = app.job("slow").run_now().await.unwrap_err();
    assert_eq!(error.kind(), TaskErrorKind::Rejected);
    kit.gate.open();
}

#[tokio::test]
async fn a_timed_out_fn_counts_as_running_until_it_returns() {
    let (app, kit) = start(&["slow"], "[jobs.slow]\ntimeout = '10ms'\noverlap = 'skip'");
    let job = app.job("slow");
    assert_eq!(
        job.run_now().await.unwrap_err().kind(),
        TaskErrorKind::TimedOut
    );
    eventually("the timeout is reported", || !kit.reports.all().is_empty());
    app.advance(2 * SECOND).await;
    assert_eq!((job.status().running, job.status().skips), (1, 2));
    kit.gate.open();
    app.idle().await;
    assert_eq!(job.status().last_outcome, Some(Outcome::TimedOut));
}

#[tokio::test]
async fn ticks_ignore_a_full_executor_unless_overlap_is_allowed() {
    for (overlap, expected) in [("queue", [2, 0, 0, 0]), ("allow", [0, 0, 2, 0])] {
        let config = format!(
            "[executors.tiny]\ncore_size = 1\nqueue_capacity = 0\nrejection = 'abort'\n\
             [scheduler]\nexecutor = 'tiny'\noverlap = '{overlap}'"
        );
        let (app, kit) = start(&["slow"], &config);
        let (job, gate) = (app.job("slow"), kit.gate.clone());
        app.executor("tiny")
            .spawn_blocking(move || gate.pass_blocking());
        kit.gate.await_arrivals(1);
        let mut advance = std::pin::pin!(app.advance(2 * SECOND));
        let waits = futures_util::poll!(&mut advance).is_pending();
        kit.gate.open();
        if waits {
            advance.await;
        }
        assert_eq!(counts(&job), expected, "{overlap}");
        assert_eq!(kit.reports.all(), []);
    }
}

#[tokio::test]
async fn blocked_jobs_delay_no_other() {
    let (app, kit) = start(&[], "");
    for index in 0..40 {
        let gate = kit.gate.clone();
        let job = app.schedule(format!("blocked {index}"), Trigger::never(), move || {
            gate.pass_blocking()
        });
        job.unwrap().run_now();
    }
    let quick = app
        .schedule("quick", Trigger::fixed_rate(SECOND), || ())
        .unwrap();
    kit.gate.await_arrivals(40);
    app.advance(9 * SECOND).await;
    assert_eq!(counts(&quick), [10, 0, 0, 0]);
    kit.gate.open();
}

#[tokio::test]
async fn a_queued_tick_is_withdrawn_by_a_pause_a_removal_or_a_shutdown() {
    for withdraw in [Job::pause, Job::remove, |_: &Job| ()] {
        let (app, kit) = start(&["slow"], "");
        let job = app.job("slow");
        job.run_now();
        kit.gate.await_arrivals(1);
        app.advance(SECOND).await;
        withdraw(&job);
        assert_eq!(job.status().queued, job.status().next_fire().is_some());
        let mut shutdown = std::pin::pin!(app.shutdown());
        assert!(futures_util::poll!(&mut shutdown).is_pending());
        kit.gate.open();
        shutdown.await.unwrap();
        assert_eq!(counts(&job), [1, 0, 0, 0]);
    }
}

#[tokio::test]
async fn cancelling_the_handle_cancels_a_running_or_queued_run() {
    let (app, kit) = start(&[], "");
    let gate = kit.gate.clone();
    let job = app
        .schedule("held", Trigger::never(), async move || gate.pass().await)
        .unwrap();
    let (running, queued) = (job.run_now(), job.run_now());
    kit.gate.await_arrivals(1);
    queued.cancel();
    running.cancel();
    assert_eq!(running.await.unwrap_err().kind(), TaskErrorKind::Cancelled);
    app.idle().await;
    assert_eq!(counts(&job), [1, 0, 0, 0]);
    assert_eq!(job.status().last_outcome, Some(Outcome::Cancelled));
    assert_eq!(kit.reports.all(), []);
}
