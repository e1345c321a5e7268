//! Jobs that are added and steered while the app runs.

use async_core::{FailureKind, Outcome, ScheduleErrorKind, TaskErrorKind, Trigger};

use crate::*;

fn logging(app: &TestApp, kit: &Kit, trigger: Trigger) -> Job {
    let log = kit.log.clone();
    app.schedule("job", trigger, move |tick: Tick| log.tick(tick))
        .unwrap()
}

#[tokio::test]
async fn every_shape_of_closure_runs_and_an_err_is_reported() {
    let (app, kit) = start(&[], "");
    let once = || Trigger::once(SECOND);
    let [a, b, c, d] = [(); 4].map(|()| kit.log.clone());
    fn function() -> Result<u8, String> {
        Err("function".into())
    }
    async fn async_function(_: Tick) -> anyhow::Result<()> {
        anyhow::bail!("async function")
    }
    app.schedule("a", once(), move || a.note("plain")).unwrap();
    app.schedule("b", once(), async move || b.note("async"))
        .unwrap();
    app.schedule("c", once(), async move |tick: Tick| c.tick(tick))
        .unwrap();
    let future = move || {
        let d = d.clone();
        async move { d.note("future") }
    };
    app.schedule("d", once(), future).unwrap();
    app.schedule("e", once(), function).unwrap();
    app.schedule("f", once().retry(2, Duration::ZERO), async_function)
        .unwrap();
    app.advance(MINUTE).await;
    assert_eq!(kit.log.take(), ["plain", "async", "00:00:01", "future"]);
    let reports = kit
        .reports
        .all()
        .into_iter()
        .map(|it| (it.task, it.kind, it.cause));
    let expected = [("e", "function"), ("f", "async function")];
    assert!(reports.eq(expected.map(|(task, cause)| (
        task.into(),
        FailureKind::Error,
        cause.into()
    ))));
}

#[test]
fn a_bad_request_is_refused_and_changes_nothing() {
    use ScheduleErrorKind::*;
    let (app, kit) = start(&[], "");
    let job = logging(&app, &kit, Trigger::fixed_rate(SECOND));
    let daily = || Trigger::cron("@daily");
    for (trigger, part) in [
        (Trigger::cron("0 9 * * *"), "0 0 9 * * *"),
        (daily().zone("Europe/Berln"), "Europe/Berlin"),
        (Trigger::fixed_rate(Duration::ZERO), "longer than zero"),
        (
            daily().and(Trigger::fixed_delay(Duration::ZERO)),
            "longer than zero",
        ),
        (daily().timeout(Duration::ZERO), "longer than zero"),
        (daily().retry(0, SECOND), "at least 1"),
        (daily().executor("nowhere"), "[executors.nowhere]"),
    ] {
        let added = app.schedule("new", trigger.clone(), || ()).unwrap_err();
        for error in [added, job.reschedule(trigger).unwrap_err()] {
            assert_eq!(error.kind(), Invalid);
            assert_mentions(&error.to_string(), &[part]);
        }
    }
    assert_eq!(
        app.schedule(" ", daily(), || ()).unwrap_err().kind(),
        Invalid
    );
    assert_eq!(
        app.schedule("job", daily(), || ()).unwrap_err().kind(),
        Duplicate
    );
    assert_eq!((app.jobs().len(), &*job.status().schedule), (1, "every 1s"));
    let scheduler = app.scheduler();
    drop(app);
    assert_eq!(
        scheduler
            .schedule("late", daily(), || ())
            .unwrap_err()
            .kind(),
        Stopped
    );
}

#[tokio::test]
async fn the_longest_durations_overflow_nothing() {
    let (app, kit) = start(&[], "");
    let trigger = Trigger::fixed_rate(Duration::MAX).timeout(Duration::MAX);
    let job = logging(
        &app,
        &kit,
        trigger.and(
            Trigger::cron("@daily")
                .initial_delay(Duration::MAX)
                .jitter(Duration::MAX),
        ),
    );
    app.advance(2 * DAY).await;
    job.run_now().await.unwrap().unwrap();
    assert_eq!(job.status().runs, 2);
}

#[tokio::test]
async fn a_job_is_paused_run_resumed_rescheduled_and_removed() {
    let (app, kit) = start(&[], "");
    let job = logging(
        &app,
        &kit,
        Trigger::cron("*/10 * * * * *").executor("default"),
    );
    job.pause();
    app.advance(25 * SECOND).await;
    assert!(job.status().paused && job.status().next_fires.is_empty());
    job.run_now().await.unwrap().unwrap();
    job.resume();
    app.advance(10 * SECOND).await;
    job.reschedule(Trigger::fixed_rate(7 * SECOND)).unwrap();
    app.advance(10 * SECOND).await;
    job.remove();
    app.advance(MINUTE).await;
    assert_eq!(kit.log.take(), ["00:00:25", "00:00:30", "00:00:42"]);
    assert_eq!(
        (counts(&job), &*job.status().executor),
        ([3, 0, 0, 0], "default")
    );
    assert_eq!(
        job.run_now().await.unwrap_err().kind(),
        TaskErrorKind::NotRunning
    );

    // The old handle has no hold on the job that takes its name.
    let heir = logging(&app, &kit, Trigger::once(SECOND));
    job.pause();
    job.remove();
    assert!(job.reschedule(Trigger::never()).is_err());
    app.advance(SECOND).await;
    assert_eq!(heir.status().runs, 1);
}

#[tokio::test]
async fn the_status_tells_the_past_and_the_future() {
    let (app, kit) = start(&[], "");
    let trigger = Trigger::cron("0 0 9 * * *").zone(chrono_tz::Asia::Tokyo);
    let job = logging(&app, &kit, trigger.and(Trigger::once(60 * HOUR)));
    app.advance(DAY + HOUR).await;
    let status = job.status();
    assert_eq!(status.schedule, "cron 0 0 9 * * *; once, after 2d12h");
    assert_eq!(status.zone.unwrap().to_string(), "Asia/Tokyo");
    let next = status
        .next_fires
        .iter()
        .map(|next| next.format("%d %H").to_string());
    assert_eq!(
        Vec::from_iter(next),
        ["03 00", "03 12", "04 00", "05 00", "06 00"]
    );
    let ran = Some(at("2024-01-02T00:00:00Z"));
    assert_eq!((status.last_start, status.last_success), (ran, ran));
    assert_eq!(
        (status.last_lateness, status.last_duration),
        (Some(Duration::ZERO), Some(Duration::ZERO))
    );
    assert_eq!(
        (status.last_outcome, status.last_error),
        (Some(Outcome::Succeeded), None)
    );
}

#[tokio::test]
async fn a_run_may_control_itself_and_wait_for_another() {
    let (app, kit) = start(&[], "");
    let other = logging(&app, &kit, Trigger::once(SECOND));
    let jobs = app.scheduler();
    let boss = app.schedule("boss", Trigger::fixed_delay(SECOND), move || {
        other.run_now().wait()??;
        let me = jobs.job("boss");
        me.pause();
        me.reschedule(Trigger::fixed_delay(2 * SECOND))?;
        me.resume();
        if me.status().runs == 2 {
            me.remove();
        }
        anyhow::Ok(())
    });
    app.advance(MINUTE).await;
    assert_eq!(counts(&boss.unwrap()), [2, 0, 0, 0]);
    assert_eq!(kit.log.take(), ["00:00:00", "00:00:01", "00:00:02"]);
}

#[test]
fn many_jobs_come_and_go_and_leave_nothing() {
    let (app, _) = start(&[], "");
    let witness = Arc::new(());
    let add = |index: u32| {
        let held = witness.clone();
        app.schedule(index.to_string(), Trigger::fixed_rate(HOUR), move || {
            _ = &held
        })
        .unwrap()
    };
    let jobs = Vec::from_iter((0..100_000).map(add));
    assert_eq!(Arc::strong_count(&witness), 100_001);
    jobs.iter().for_each(Job::remove);
    assert_eq!((Arc::strong_count(&witness), app.jobs().len()), (1, 0));
}

#[tokio::test]
async fn run_now_gives_a_panic_as_any_other_handle_does() {
    let (app, _) = start(&[], "");
    let plain = app.schedule("plain", Trigger::never(), || panic!("no ink"));
    let awaited = app.schedule("async", Trigger::never(), async || panic!("no ink"));
    for job in [plain, awaited] {
        let error = job.unwrap().run_now().await.unwrap_err();
        assert_eq!(error.kind(), TaskErrorKind::Panicked);
        assert_mentions(&error.to_string(), &["panicked: no ink"]);
    }
}

#[tokio::test]
async fn a_one_shot_that_is_queued_at_a_pause_runs_on_resume() {
    let (app, _kit) = start(&[], "");
    let gate = tests::Gate::default();
    let held = gate.clone();
    let job = app
        .schedule("job", Trigger::once(SECOND), move || held.pass_blocking())
        .unwrap();
    let manual = job.run_now();
    app.advance(SECOND).await;
    assert!(job.status().queued);

    job.pause();
    gate.open();
    manual.await.unwrap().unwrap();
    app.advance(MINUTE).await;
    assert_eq!(job.status().runs, 1);

    job.resume();
    app.advance(MINUTE).await;
    assert_eq!(job.status().runs, 2);
}
