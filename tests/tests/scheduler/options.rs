//! An option means the same in the attribute, in a table and in a `Trigger`.

use async_core::{Overlap, Trigger, scheduled};

use crate::*;

#[scheduled(
    cron = "@daily",
    name = "${blank.name:}",
    zone = "${blank.zone:}",
    executor = "${blank.pool:}",
    initial_delay = "${blank.delay:}",
    jitter = "${blank.jitter:}",
    misfire = "${blank.misfire:}",
    overlap = "${blank.overlap:}",
    timeout = "${blank.timeout:}",
    retry(backoff = "${blank.backoff:}")
)]
fn blanks() {}

#[scheduled(cron = "-")]
#[scheduled(fixed_delay = "${twice.delay:-}", initial_delay = "1s")]
#[scheduled(initial_delay = "${twice.once:-}")]
fn twice() {}

#[test]
fn an_empty_value_means_the_default() {
    let keys = [
        "cron",
        "fixed_rate",
        "initial_delay",
        "zone",
        "executor",
        "timeout",
        "overlap",
        "enabled",
    ];
    let table = keys
        .map(|key| format!("jobs.blanks.{key} = '${{unset:}}'\n"))
        .concat();
    for config in ["", "blank.zone = ''\nblank.pool = ' '", &table] {
        let (app, _) = start(&["blanks"], &format!("{config}\nscheduler.zone = '+08:00'"));
        let trigger = Trigger::cron("@daily").zone("").executor("");
        for job in [
            app.job("blanks"),
            app.schedule("added", trigger, || ()).unwrap(),
        ] {
            let status = job.status();
            assert_eq!(
                status.next_fire(),
                Some(at("2024-01-01T16:00:00Z")),
                "{config}"
            );
            assert_eq!(
                (&*status.executor, status.overlap),
                ("scheduler", Overlap::Queue)
            );
        }
    }
}

#[test]
fn a_schedule_that_is_empty_or_never_comes_is_pointed_to_the_dash() {
    let never = i64::MAX;
    for config in [
        "twice.delay = ''".to_owned(),
        "twice.once = ''".to_owned(),
        format!("twice.delay = {never}"),
        format!("twice.once = {never}"),
        format!("jobs.twice.fixed_rate = {never}"),
        format!("jobs.twice.initial_delay = {never}"),
        "jobs.twice.cron = '0 0 0 31 2 ?'".to_owned(),
    ] {
        assert_mentions(
            &refusal(&["twice"], &config),
            &["1 problem", r#"write "-""#],
        );
    }
    let (app, _) = start(&[], "");
    let never = Duration::from_millis(never as u64);
    for trigger in [
        Trigger::fixed_delay(never),
        Trigger::fixed_rate(SECOND).initial_delay(never),
        Trigger::once(never),
        Trigger::cron("0 0 0 31 2 ?"),
        Trigger::cron("").initial_delay(SECOND),
    ] {
        let error = app.schedule("job", trigger, || ()).unwrap_err();
        assert_mentions(&error.to_string(), &[r#"write "-""#]);
    }
}

#[test]
fn a_dash_for_the_initial_delay_switches_a_job_off_in_its_table_too() {
    let (app, _) = start(&["blanks"], "jobs.blanks.initial_delay = '-'");
    assert!(!app.job("blanks").status().enabled);
}
