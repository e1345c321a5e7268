//! A tick knows the zone of its schedule.

use async_core::{Inject, Trigger, scheduled};

use crate::*;

#[scheduled(cron = "${test.cron:0 30 0 * * *}", zone = "Asia/Shanghai")]
fn after_midnight(log: Inject<Log>, tick: Tick) {
    log.note(tick.local().to_rfc3339());
}

#[scheduled(fixed_rate = "1d", zone = "America/New_York")]
fn daily_rate(log: Inject<Log>, tick: Tick) {
    log.note(tick.local().to_rfc3339());
}

fn logging(app: &TestApp, kit: &Kit, trigger: Trigger) -> Job {
    let log = kit.log.clone();
    let job = move |tick: Tick| log.note(tick.local().to_rfc3339());
    app.schedule("job", trigger, job).unwrap()
}

#[test]
fn a_scheduled_tick_is_in_its_schedules_zone() {
    for (job, config, expected) in [
        ("after_midnight", "", "2024-01-02T00:30:00+08:00"),
        (
            "after_midnight",
            "jobs.after_midnight.cluster = true",
            "2024-01-02T00:30:00+08:00",
        ),
        (
            "after_midnight",
            "jobs.after_midnight.zone = '-03:00'",
            "2024-01-01T00:30:00-03:00",
        ),
        ("daily_rate", "", "2023-12-31T19:00:00-05:00"),
    ] {
        let (app, kit) = start(&[job], config);
        app.advance_blocking(20 * HOUR);
        assert_eq!(kit.log.take(), [expected], "{config}");
    }
}

#[test]
fn run_now_has_the_zone_even_while_the_job_is_disabled() {
    for config in [
        "",
        "test.cron = '-'",
        "jobs.after_midnight.enabled = false",
        "scheduler.enabled = false",
    ] {
        let (app, kit) = start(&["after_midnight"], config);
        app.job("after_midnight").run_now().wait().unwrap().unwrap();
        assert_eq!(kit.log.take(), ["2024-01-01T08:00:00+08:00"], "{config}");
    }
    for trigger in [
        Trigger::never().zone("+08:00"),
        Trigger::never(),
        Trigger::once(HOUR),
    ] {
        let (app, kit) = start(&[], "scheduler.zone = '+08:00'");
        logging(&app, &kit, trigger)
            .run_now()
            .wait()
            .unwrap()
            .unwrap();
        assert_eq!(kit.log.take(), ["2024-01-01T08:00:00+08:00"]);
    }
}

#[test]
fn each_of_several_schedules_has_its_own() {
    let nine = |zone| Trigger::cron("0 0 9 * * *").zone(zone);
    let both = nine("Europe/Berlin").and(nine("America/Chicago"));
    for trigger in [both.clone(), both.cluster()] {
        let (app, kit) = start(&[], "");
        logging(&app, &kit, trigger);
        app.advance_blocking(DAY);
        assert_eq!(
            kit.log.take(),
            ["2024-01-01T09:00:00+01:00", "2024-01-01T09:00:00-06:00"]
        );
    }
}

#[cfg(unix)]
#[test]
fn only_a_job_that_needs_the_machines_zone_minds_a_misspelt_one() {
    let spawn = |variables: &[(&str, &str)]| {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_jobs"));
        tests::Process::spawn(
            command
                .env("TZ", "Asia/Shangai")
                .envs(variables.iter().copied()),
        )
    };
    let cron = ("APP__WORK__CRON", "@daily");
    let (status, output) = spawn(&[cron]).finish();
    assert!(!status.success());
    assert_mentions(&output, &["1 problem", "job `work`", "TZ", "Asia/Shangai"]);

    let rate = ("APP__JOBS__WORK__FIXED_RATE", "1h");
    for variables in [&[rate][..], &[cron, ("APP__SCHEDULER__ZONE", "UTC")]] {
        let mut process = spawn(variables);
        process.await_line("ready");
        assert_mentions(&process.lines().join("\n"), &["time zone rules: 20"]);
    }
}
