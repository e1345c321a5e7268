//! What fires when, on the virtual clock.

use async_core::{FailureKind, Inject, Outcome, scheduled as every, scheduled};

use crate::*;

#[scheduled(fixed_rate = "500ms")]
fn twice_a_second(log: Inject<Log>, tick: Tick) {
    log.tick(tick);
}

#[scheduled(fixed_delay = 2 * 1000, initial_delay = "PT1S")]
async fn delayed(tick: Tick, log: Inject<Log>) {
    log.tick(tick);
}

#[async_core::scheduled(initial_delay = "3s")]
fn one_shot(log: Inject<Log>, tick: Tick) {
    log.tick(tick);
}

#[scheduled(cron = "*/2 * * * * ?", name = "repeated")]
#[async_core::scheduled(initial_delay = "1s")]
#[every(initial_delay = "3s", name = "repeated")]
fn three_schedules(log: Inject<Log>, tick: Tick) {
    log.tick(tick);
}

#[tokio::test]
async fn each_kind_of_schedule_fires_up_to_and_including_the_end() {
    for (job, span, expected) in [
        ("twice_a_second", 1, "00:00:00 00:00:00.500 00:00:01"),
        ("delayed", 5, "00:00:01 00:00:03 00:00:05"),
        ("one_shot", 3600, "00:00:03"),
        (
            "repeated",
            6,
            "00:00:01 00:00:02 00:00:03 00:00:04 00:00:06",
        ),
    ] {
        let (app, kit) = start(&[job], "");
        app.advance(span * SECOND).await;
        assert_eq!(kit.log.take().join(" "), expected, "{job}");
        assert_eq!(app.now(), at("2024-01-01T00:00:00Z") + span * SECOND);
        assert_eq!(app.jobs().len(), 1);
    }
}

#[tokio::test]
async fn jobs_fire_in_the_order_of_their_times() {
    let (app, kit) = start(&["one_shot", "delayed", "twice_a_second"], "");
    app.advance(10 * SECOND).await;
    let fires = kit.log.take();
    assert_eq!(fires.len(), 21 + 5 + 1);
    assert!(fires.is_sorted(), "{fires:?}");
}

#[test]
fn a_job_stays_callable() {
    let log = Log::default();
    twice_a_second(
        Inject::new(log.clone()),
        Tick::new(at("2030-01-01T08:00:00Z")),
    );
    assert_eq!(log.take(), ["08:00:00"]);
}

#[scheduled(cron = "0 0 9 * * 1-5", zone = "Asia/Shanghai")]
fn weekdays(log: Inject<Log>, tick: Tick) {
    log.note(tick.scheduled_at().format("%a %H"));
}

#[tokio::test]
async fn one_to_five_is_monday_to_friday_in_the_jobs_zone() {
    let (app, kit) = start(&["weekdays"], "");
    app.advance(7 * DAY).await;
    assert_eq!(
        kit.log.take(),
        ["Mon 01", "Tue 01", "Wed 01", "Thu 01", "Fri 01"]
    );
}

#[scheduled(cron = "0 30 2 * * *", zone = "Europe/Berlin")]
fn nightly(log: Inject<Log>, tick: Tick) {
    let local = tick
        .scheduled_at()
        .with_timezone(&chrono_tz::Europe::Berlin);
    log.note(local.format("%m-%d %H:%M %Z"));
}

#[tokio::test]
async fn half_past_two_in_berlin_runs_once_on_every_day_of_the_year() {
    let kit = Kit::default();
    let app = kit
        .builder(&["nightly"])
        .start_test_at(at("2026-01-01T00:00:00Z"))
        .unwrap();
    app.advance(365 * DAY).await;
    let fires = kit.log.take();
    let days: std::collections::BTreeSet<_> = fires.iter().map(|fire| &fire[..5]).collect();
    assert_eq!((fires.len(), days.len()), (365, 365));
    assert_mentions(&fires.join("\n"), &["03-29 03:00 CEST", "10-25 02:30 CEST"]);
}

#[scheduled(cron = "@hourly", misfire = "${test.misfire:once}")]
fn hourly(log: Inject<Log>, tick: Tick) {
    log.tick(tick);
}

#[tokio::test]
async fn the_wall_clock_may_jump_either_way() {
    // Each has run up to 02:00:05, and goes on for an hour after the jump.
    for (misfire, to, expected, misses) in [
        ("once", "2024-01-01T10:00:05Z", "10:00:00+7 11:00:00", 7),
        ("skip", "2024-01-01T10:00:05Z", "11:00:00", 8),
        ("once", "2024-01-01T01:59:55Z", "", 0),
        ("once", "2023-12-01T02:00:05Z", "03:00:00", 0),
    ] {
        let (app, kit) = start(&["hourly"], &format!("test.misfire = '{misfire}'"));
        app.advance(2 * HOUR + 5 * SECOND).await;
        assert_eq!(kit.log.take(), ["01:00:00", "02:00:00"]);
        app.set_wall_clock(at(to));
        app.advance(HOUR).await;
        assert_eq!(kit.log.take().join(" "), expected, "{misfire} at {to}");
        assert_eq!(app.job("hourly").status().misses, misses);
    }
}

#[scheduled(cron = "0 * * * * *", jitter = "20s")]
fn jittery() {}

#[tokio::test]
async fn jitter_delays_each_run_within_its_limit() {
    let (app, _) = start(&["jittery"], "");
    app.advance(20 * SECOND).await;
    let mut delays = std::collections::BTreeSet::new();
    for minute in 1..=50 {
        app.advance(MINUTE).await;
        let started = app.job("jittery").status().last_start.unwrap();
        let delay = (started - (at("2024-01-01T00:00:00Z") + minute * MINUTE))
            .to_std()
            .unwrap();
        assert!(delay <= 20 * SECOND);
        delays.insert(delay.as_secs());
    }
    assert!(delays.len() > 10, "{delays:?}");
}

#[scheduled(fixed_rate = "1s")]
fn panics() {
    panic!("out of ink");
}

#[scheduled(
    fixed_delay = "1s",
    executor = "printing",
    retry(attempts = 3, backoff = "${test.backoff:1}")
)]
async fn fails(log: Inject<Log>) -> std::io::Result<()> {
    log.note(tests::thread_name());
    Err(std::io::Error::other("out of paper"))
}

#[scheduled(fixed_rate = "1s", timeout = "10ms")]
async fn hangs() {
    std::future::pending().await
}

#[tokio::test]
async fn a_job_that_fails_keeps_its_schedule_and_is_reported_each_time() {
    for (job, kind, outcome, cause, attempts) in [
        (
            "panics",
            FailureKind::Panicked,
            Outcome::Failed,
            "out of ink",
            0,
        ),
        (
            "fails",
            FailureKind::Error,
            Outcome::Failed,
            "out of paper",
            9,
        ),
        (
            "hangs",
            FailureKind::TimedOut,
            Outcome::TimedOut,
            "timed out",
            0,
        ),
    ] {
        let (app, kit) = start(&[job], "");
        app.advance(2 * SECOND).await;
        app.idle().await;
        let status = app.job(job).status();
        assert_eq!(counts(&app.job(job)), [3, 3, 0, 0]);
        assert_eq!(
            (status.last_outcome, status.last_success),
            (Some(outcome), None)
        );
        assert_mentions(&status.last_error.unwrap(), &[cause]);
        assert_eq!(kit.reports.kinds(), [kind; 3]);
        assert_eq!(kit.reports.all()[0].task, job);
        let threads = kit.log.take();
        assert_eq!(threads.len(), attempts);
        assert!(threads.iter().all(|name| name.starts_with("printing-")));
    }
}
