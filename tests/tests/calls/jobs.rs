//! Jobs whose runs back off, take turns, or wait for calls that do.

use std::time::Duration;

use async_core::{App, Inject, Outcome, RetryPolicy, Submit, Trigger, async_task, scheduled};

use crate::nesting::advance;
use crate::rig::{Kind, Rig, value};
use crate::work::*;

/// The work of a declared job, which can only be made once the app has started.
pub(crate) type Script = std::sync::Mutex<Option<Work>>;

fn work_of(script: &Script) -> Work {
    script.lock().unwrap().clone().unwrap()
}

#[scheduled(cron = "0 0 * * * *")]
#[async_task(executor = "pool", ordered_by = work_of(&script).key, retry(attempts = 3, backoff = "10m", multiplier = 2))]
async fn stacked(script: Inject<Script>) -> Attempted {
    work_of(&script).play().await
}

fn with_stacked(work: impl FnOnce(&Journal) -> Work) -> (Rig, Journal) {
    let builder = App::builder()
        .manage(Script::default())
        .only_jobs(["stacked"]);
    let rig = Rig::on(builder, "core_size = 1");
    let journal = Journal::of(&rig.app);
    *rig.app.get::<Script>().lock().unwrap() = Some(work(&journal));
    (rig, journal)
}

/// A job on the pool that plays `work`.
fn schedule(rig: &Rig, kind: Kind, trigger: Trigger, work: Work) -> async_core::Job {
    let (app, trigger) = (&rig.app, trigger.executor("pool"));
    let job = match kind.next_is_async() {
        true => app.schedule("job", trigger, move || work.clone().play()),
        false => app.schedule("job", trigger, move || work.clone().play_blocking()),
    };
    job.unwrap()
}

fn hourly() -> Trigger {
    Trigger::cron("0 0 * * * *")
}

for_every_kind!(
    advance_ends_a_runs_long_backoffs,
    a_run_lasts_through_its_backoffs,
    a_fixed_delay_counts_from_the_last_attempt,
    a_run_may_wait_for_a_delayed_call,
    a_run_may_hand_over_to_a_call_with_long_backoffs,
    a_removed_job_finishes_its_attempts,
    a_run_waits_for_the_rate,
);

fn advance_ends_a_runs_long_backoffs(kind: Kind) {
    let (rig, journal) = rig("");
    let policy = RetryPolicy::new()
        .attempts(9)
        .backoff(MINUTE)
        .multiplier(2.0);
    let trigger = hourly().retry_policy(policy.when(|it: &Fault| it.attempt < 4));
    let job = schedule(&rig, kind, trigger, journal.work(1).failing(9));
    advance(&rig.app, 2 * HOUR + 30 * MINUTE);
    assert_eq!(journal.minutes(), [60, 61, 63, 67, 120, 121, 123, 127]);
    assert_eq!((job.status().runs, job.status().failures), (2, 2));
    assert_eq!(rig.reports.all().len(), 2);
}

fn a_run_lasts_through_its_backoffs(kind: Kind) {
    let (rig, journal) = rig("core_size = 1");
    let trigger = hourly()
        .retry(2, 90 * MINUTE)
        .overlap(async_core::Overlap::Skip);
    let job = schedule(&rig, kind, trigger, journal.work(1).failing(1));
    advance(&rig.app, 2 * HOUR);
    assert_eq!((job.status().running, job.status().skips), (1, 1));
    assert_eq!(value(once(kind, journal.work(2))), Ok(1));
    advance(&rig.app, 30 * MINUTE);
    assert_eq!(job.status().last_outcome, Some(Outcome::Succeeded));
}

fn a_fixed_delay_counts_from_the_last_attempt(kind: Kind) {
    let (rig, journal) = rig("");
    let trigger = Trigger::fixed_delay(HOUR).retry(2, 10 * MINUTE);
    schedule(&rig, kind, trigger, journal.work(1).failing(1));
    advance(&rig.app, 2 * HOUR);
    assert_eq!(journal.minutes(), [0, 10, 70, 80]);
}

fn a_run_may_wait_for_a_delayed_call(kind: Kind) {
    let (rig, journal) = rig("core_size = 1");
    let child = journal.work(2);
    let delayed = move || Submit::after(5 * MINUTE).call(|| once(kind, child.clone()));
    let job = schedule(&rig, kind, hourly(), journal.work(1).doing(delayed));
    advance(&rig.app, 2 * HOUR + 5 * MINUTE);
    assert_eq!(journal.minutes(), [60, 65, 120, 125]);
    assert_eq!((job.status().runs, job.status().running), (2, 0));
}

fn a_run_may_hand_over_to_a_call_with_long_backoffs(kind: Kind) {
    let (rig, journal) = rig("wait_for_tasks_on_shutdown = false");
    let work = journal.work(1).failing(9);
    let job = (rig.app).schedule("job", Trigger::once(MINUTE), move || {
        retried(kind, work.clone())
    });
    advance(&rig.app, 9 * HOUR);
    assert_eq!(journal.minutes(), [1, 61, 121]);
    assert_eq!(
        (job.unwrap().status().failures, rig.reports.all().len()),
        (1, 1)
    );
}

fn a_removed_job_finishes_its_attempts(kind: Kind) {
    let (rig, journal) = rig("");
    let job = schedule(
        &rig,
        kind,
        hourly().retry(3, HOUR),
        journal.work(1).failing(9),
    );
    advance(&rig.app, HOUR);
    job.remove();
    advance(&rig.app, 9 * HOUR);
    assert_eq!(journal.minutes(), [60, 120, 180]);
}

fn a_run_waits_for_the_rate(kind: Kind) {
    let ((rig, journal), since) = (rig("rate_limit = '1/20ms'"), std::time::Instant::now());
    schedule(&rig, kind, hourly(), journal.work(1));
    advance(&rig.app, 4 * HOUR);
    assert_eq!(journal.minutes(), [60, 120, 180, 240]);
    crate::pace::assert_rate(&journal.starts(), since, 1, 20 * MILLI);
}

#[test]
fn a_stacked_run_keeps_its_turn_through_its_backoffs() {
    let (rig, journal) = with_stacked(|journal| journal.work(1).failing(2));
    advance(&rig.app, HOUR);
    ordered(Kind::Plain, journal.work(2));
    advance(&rig.app, 30 * MINUTE);
    assert_eq!(
        (journal.ids(), journal.minutes()),
        (vec![1, 1, 1, 2], vec![60, 70, 90, 90])
    );
    assert_eq!(
        rig.app.job("stacked").status().last_outcome,
        Some(Outcome::Succeeded)
    );
}

#[test]
fn a_stacked_run_waits_behind_a_delayed_call() {
    let (rig, journal) = with_stacked(|journal| journal.work(1));
    Submit::after(90 * MINUTE).call(|| ordered(Kind::Plain, journal.work(2)));
    advance(&rig.app, 90 * MINUTE);
    assert_eq!(
        (journal.ids(), journal.minutes()),
        (vec![2, 1], vec![90, 90])
    );
    assert_eq!(rig.app.job("stacked").status().running, 0);
}

#[test]
fn advance_sits_out_a_runs_short_backoffs() {
    let (rig, journal) = rig("");
    let trigger = Trigger::fixed_rate(HOUR).retry(3, 20 * MILLI);
    let job = schedule(&rig, Kind::Plain, trigger, journal.work(1).failing(2));
    advance(&rig.app, Duration::ZERO);
    assert_eq!(job.status().last_outcome, Some(Outcome::Succeeded));
}
