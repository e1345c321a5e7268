//! A re-read configuration, applied to the running jobs.

use std::time::Duration;

use crate::config::{Config, Problems};
use crate::{App, TestApp, Trigger, scheduled};

const SECOND: Duration = Duration::from_secs(1);

#[scheduled(fixed_rate = "${first.rate:-}", crate = "crate")]
fn first() {}

#[scheduled(cron = "-", crate = "crate")]
fn second() {}

fn start(config: &str) -> TestApp {
    let builder = App::builder().only_jobs(["first", "second"]);
    builder.config_str(config).start_test().unwrap()
}

fn reload(app: &TestApp, text: &str) -> Result<Vec<String>, crate::StartError> {
    let (config, mut problems) = (text.parse::<Config>()?, Problems::default());
    let settings = config.settings(&mut problems);
    let table = app.scheduler().table;
    let changed = table.reload(&config, &settings, &mut problems);
    crate::StartError::check(problems).map(|()| changed)
}

#[test]
fn only_what_changed_starts_over() {
    let app = start("first.rate = '10s'");
    app.advance_blocking(5 * SECOND);
    let changed = reload(&app, "first.rate = '10s'\njobs.second.fixed_rate = '2s'");
    assert_eq!(changed.unwrap(), ["second"]);
    app.advance_blocking(5 * SECOND);
    assert_eq!(
        ["first", "second"].map(|job| app.job(job).status().runs),
        [2, 3]
    );
}

#[test]
fn an_option_that_moves_no_tick_leaves_the_next_one() {
    let app = start("first.rate = '10s'");
    for option in [
        "zone = '+08:00'",
        "misfire = 'skip'",
        "jitter = '1s'",
        "timeout = '1s'",
    ] {
        app.advance_blocking(2 * SECOND);
        reload(&app, &format!("first.rate = '10s'\nscheduler.{option}")).unwrap();
    }
    app.advance_blocking(2 * SECOND);
    assert_eq!(app.job("first").status().runs, 2);
}

#[test]
fn one_mistake_keeps_every_job_as_it_was() {
    let app = start("first.rate = '10s'");
    reload(&app, "first.rate = '1s'\njobs.second.executor = 'nowhere'").unwrap_err();
    assert_eq!(app.job("first").status().schedule, "every 10s");
}

#[test]
fn a_reschedule_stands_until_the_jobs_own_configuration_changes() {
    let app = start("first.rate = '10s'");
    let job = app.job("first");
    job.reschedule(Trigger::fixed_rate(SECOND)).unwrap();
    for (config, schedule) in [
        ("first.rate = '10s'\nscheduler.enabled = false", "-"),
        ("first.rate = '10s'", "every 1s"),
        ("first.rate = '20s'", "every 20s"),
    ] {
        reload(&app, config).unwrap();
        assert_eq!(job.status().schedule, schedule);
    }
}
