//! Placeholders, `[jobs.NAME]` and `[scheduler]`.

use async_core::{Overlap, scheduled};

use crate::*;

#[scheduled(cron = "${report.cron:0 0 9 * * *}", overlap = "skip")]
fn report() {}

#[scheduled(fixed_rate = "${poll.rate}", initial_delay = "1m")]
fn poll() {}

#[scheduled(cron = "@daily", name = "twin")]
fn first_twin() {}

#[scheduled(cron = "@hourly", name = "twin")]
fn second_twin() {}

#[test]
fn the_table_is_over_the_attribute_which_is_over_the_defaults() {
    for (job, config, schedule, first) in [
        ("report", "", "cron 0 0 9 * * *", "09:00"),
        (
            "report",
            "report.cron = '0 0 7 * * *'",
            "cron 0 0 7 * * *",
            "07:00",
        ),
        (
            "report",
            "scheduler.zone = '+08:00'",
            "cron 0 0 9 * * *",
            "01:00",
        ),
        (
            "report",
            "scheduler.zone = '+08:00'\njobs.report.zone = '+02:00'",
            "cron 0 0 9 * * *",
            "07:00",
        ),
        (
            "report",
            "jobs.report.initial-delay = '10h'",
            "cron 0 0 9 * * *",
            "09:00",
        ),
        (
            "report",
            "jobs.report.fixedDelay = '5s'",
            "5s after each run",
            "00:00",
        ),
        ("report", "report.cron = '-'", "-", ""),
        ("report", "jobs.report.cron = '-'", "-", ""),
        ("report", "jobs.report.enabled = false", "-", ""),
        (
            "report",
            "scheduler.enabled = false\njobs.report.enabled = true",
            "-",
            "",
        ),
        ("poll", "poll.rate = '90s'", "every 1m30s", "00:01"),
        ("poll", "poll.rate = 2500", "every 2s500ms", "00:01"),
        ("poll", "poll.rate = '-'", "-", ""),
        ("poll", "jobs.poll.fixed_rate = '1h'", "every 1h", "00:01"),
        (
            "poll",
            "[jobs.poll]\nfixed_rate = '-'\ncron = '@hourly'",
            "cron @hourly",
            "01:00",
        ),
        ("poll", "jobs.poll.enabled = false", "-", ""),
    ] {
        let status = start(&[job], config).0.job(job).status();
        let next = status
            .next_fire()
            .map(|next| next.format("%H:%M").to_string());
        assert_eq!(
            (&*status.schedule, &*next.unwrap_or_default()),
            (schedule, first),
            "{config}"
        );
        assert_eq!(status.enabled, schedule != "-");
    }
    for (config, overlap) in [
        ("scheduler.overlap = 'allow'", Overlap::Skip),
        ("jobs.report.overlap = 'allow'", Overlap::Allow),
    ] {
        assert_eq!(
            start(&["report"], config).0.job("report").status().overlap,
            overlap
        );
    }
}

#[test]
fn a_mistake_stops_start_up_and_says_where_and_what_to_do() {
    for (job, config, parts) in [
        (
            "poll",
            "",
            &[
                "`poll` at",
                "configuration.rs:",
                "poll.rate",
                "give a default",
            ][..],
        ),
        (
            "poll",
            "poll.rate = '0s'",
            &["`fixed_rate` must be longer than zero"],
        ),
        (
            "report",
            "\nreport.cron = '0 9 * * *'",
            &["${report.cron:", ":2", "0 0 9 * * *"],
        ),
        (
            "report",
            "[jobs.reprot]",
            &[
                "[jobs.reprot]",
                "did you mean `report`?",
                "use that_crate as _;",
            ],
        ),
        (
            "report",
            "[jobs.report]\ncron = '@daily'\nfixed_rate = '1s'",
            &["more than one of"],
        ),
        (
            "reprot",
            "",
            &["`only_jobs` names `reprot`", "did you mean `report`?"],
        ),
        (
            "twin",
            "",
            &["`first_twin` at", "`second_twin` at", "name = "],
        ),
    ] {
        let error = refusal(&[job], config);
        assert_mentions(&error, parts);
        assert_mentions(&error, &["1 problem:"]);
    }
}

#[test]
fn a_test_app_has_only_the_jobs_it_names() {
    let (app, _) = start(&[], "jobs.poll.fixed_rate = '1s'");
    assert!(app.jobs().is_empty() && app.try_job("poll").is_none());
}

#[test]
#[should_panic(expected = "there is no job `reprot`; did you mean `report`?")]
fn an_unknown_name_panics_with_the_likely_one() {
    start(&["report"], "").0.job("reprot");
}
