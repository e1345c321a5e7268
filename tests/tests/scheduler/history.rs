//! A job's recent runs, and the run that is going.

use std::time::Duration;

use async_core::{App, Job, Outcome, RetryPolicy, TestApp, Tick, Trigger, attempt};
use chrono::Timelike;
use tests::{Gate, eventually};

const HOUR: Duration = Duration::from_secs(3600);

fn start() -> TestApp {
    let builder = App::builder().config_str("executors.one.core_size = 1");
    builder.on_failure(|_| ()).start_test().unwrap()
}

fn local_and_cluster() -> [Trigger; 2] {
    [Trigger::cron("@hourly"), Trigger::cron("@hourly").cluster()].map(|it| it.zone("UTC"))
}

#[test]
fn the_last_twenty_runs_are_kept_with_their_attempts_and_errors() {
    for trigger in local_and_cluster() {
        let app = start();
        let cause = format!("head{}root cause", "é".repeat(1000));
        let body = move |tick: Tick| match (tick.scheduled_at().hour(), attempt()) {
            (22, 1) | (23, _) => Err(cause.clone()),
            _ => Ok(()),
        };
        let retry = RetryPolicy::new().attempts(2).backoff(Duration::ZERO);
        let job = app
            .schedule("job", trigger.retry_policy(retry), body)
            .unwrap();
        app.advance_blocking(23 * HOUR);

        let (history, status) = (job.history(), job.status());
        let brief = |place: usize| {
            let run = &history[place];
            (run.tick.hour(), run.attempt, run.outcome.unwrap())
        };
        assert_eq!(history.len(), 20);
        assert_eq!(brief(0), (23, 2, Outcome::Failed));
        assert_eq!(brief(1), (22, 2, Outcome::Succeeded));
        assert_eq!(brief(19), (4, 1, Outcome::Succeeded));
        assert_eq!(history[0].started_at, Some(history[0].tick));
        assert_eq!(history[0].duration, Some(Duration::ZERO));
        assert_eq!(history[0].replica.is_some(), status.cluster);
        let error = history[0].error.as_deref().unwrap();
        assert!(error.starts_with("head") && error.ends_with("root cause") && error.len() < 510);
        assert_eq!(status.last_run.as_ref(), history.first());
        assert_eq!(status.last_success, Some(history[1].tick));
        assert_eq!(status.last_failure, Some(history[0].tick));
    }
}

#[test]
fn a_run_that_waits_then_runs_is_told_from_the_last() {
    for trigger in local_and_cluster() {
        let (app, gate) = (start(), Gate::default());
        let held = gate.clone();
        let job = app.schedule("job", trigger.executor("one"), move || held.pass_blocking());
        let job: Job = job.unwrap();
        gate.admit(1);
        app.advance_blocking(HOUR + HOUR / 2);
        let last = job.status().last_run;

        app.executor("one").pause();
        let run = job.run_now();
        let waiting = job.status();
        app.executor("one").resume();
        gate.await_arrivals(2);
        let running = job.status();
        gate.open();
        run.wait().unwrap().unwrap();

        assert_eq!((waiting.waiting, waiting.current_run), (1, None));
        assert_eq!((running.waiting, running.last_run), (0, last));
        assert_eq!(running.current_run.unwrap().started_at, Some(app.now()));
        assert_eq!((job.status().current_run, job.history().len()), (None, 2));
    }
}

#[test]
fn a_run_waits_during_its_backoff() {
    let app = start();
    let trigger = Trigger::never().retry_policy(RetryPolicy::new().attempts(2).backoff(HOUR));
    let job = app
        .schedule("job", trigger, || Err::<(), _>("down"))
        .unwrap();
    drop(job.run_now());
    eventually("it backs off", || {
        job.status().waiting == 1 && job.status().current_run.is_some()
    });
    app.advance_blocking(HOUR);
    assert_eq!(job.history()[0].attempt, 2);
}
