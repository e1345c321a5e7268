//! A job that hands its work to a task.

use async_core::{
    FailureKind, Inject, Outcome, TaskHandle, Trigger, async_task, is_cancelled, scheduled,
};

use crate::*;

#[async_task]
fn task(gate: Gate, log: Log) -> Result<(), String> {
    gate.pass_blocking();
    log.note(is_cancelled());
    Err("no stock".into())
}

#[scheduled(cron = "-", name = "job")]
fn returns_handle(gate: Inject<Gate>, log: Inject<Log>) -> TaskHandle<Result<(), String>> {
    task(Gate::clone(&gate), Log::clone(&log))
}

#[scheduled(cron = "-")]
async fn gives_handle(gate: Inject<Gate>, log: Inject<Log>) -> TaskHandle<Result<(), String>> {
    task(Gate::clone(&gate), Log::clone(&log))
}

#[scheduled(cron = "-")]
async fn awaits_handle(
    gate: Inject<Gate>,
    log: Inject<Log>,
) -> Result<Result<(), String>, async_core::TaskError> {
    task(Gate::clone(&gate), Log::clone(&log)).await
}

/// Each way to write the job, in an app of its own, with a run that has reached the gate.
fn each_form(
    trigger: &Trigger,
    test: impl Fn(&TestApp, &Kit, &Job, TaskHandle<Result<(), async_core::JobError>>),
) {
    for form in 0..7 {
        let (app, kit) = start(&["job", "awaits_handle", "gives_handle"], "");
        let (gate, log, never) = (kit.gate.clone(), kit.log.clone(), Trigger::never());
        let call = move || task(gate.clone(), log.clone());
        let job = match form {
            0 => Ok(app.job("job")),
            1 => Ok(app.job("awaits_handle")),
            2 => app.schedule("handle", never, call),
            3 => app.schedule("with tick", never, move |_: Tick| call()),
            4 => app.schedule("await", never, async move || call().await),
            5 => Ok(app.job("gives_handle")),
            _ => app.schedule("wait", never, move || call().wait()),
        };
        let job = job.unwrap();
        println!("{job:?}");
        job.reschedule(trigger.clone()).unwrap();
        let run = job.run_now();
        kit.gate.await_arrivals(1);
        test(&app, &kit, &job, run);
    }
}

#[test]
fn the_run_lasts_until_the_task_ends_and_its_error_is_reported_once() {
    each_form(&Trigger::never(), |app, kit, job, run| {
        assert!(!run.is_done());
        kit.gate.open();
        assert_eq!(run.wait().unwrap().unwrap_err().to_string(), "no stock");
        app.idle_blocking();
        assert_eq!(kit.reports.kinds(), [FailureKind::Error]);
        assert_eq!(kit.reports.all()[0].task, job.name());
        assert_eq!(job.status().last_outcome, Some(Outcome::Failed));
    });
}

#[test]
fn each_attempt_calls_the_task_anew() {
    each_form(
        &Trigger::never().retry(3, Duration::ZERO),
        |app, kit, _, run| {
            kit.gate.open();
            run.wait().unwrap().unwrap_err();
            app.idle_blocking();
            assert_eq!((kit.gate.arrived(), kit.reports.all().len()), (3, 1));
        },
    );
}

#[test]
fn a_task_outlives_the_run_that_waited_for_it() {
    each_form(&Trigger::never().timeout(SECOND), |app, kit, _, run| {
        run.wait().unwrap_err();
        kit.gate.open();
        app.idle_blocking();
        assert_eq!(kit.log.take(), ["false"]);
        assert!(kit.reports.kinds().contains(&FailureKind::TimedOut));
    });
}
