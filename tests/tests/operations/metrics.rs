//! The process's recorder, and the route `metrics`.

use std::io::{Seek, Write};
use std::process::Command;

use async_core::{App, TestApp, Trigger};

use crate::rig::{Folder, Server, with_waiting_calls};

const CALLS: &str = r#"async_core_executor_calls_total{executor="default",outcome="succeeded"}"#;
const RUNS: &str = r#"async_core_job_runs_total{job_name="sweep"}"#;
const SCHEDULED: &str = r#"async_core_job_scheduled{job_name="sweep"}"#;

/// Gives what the recorder holds after the shutdown. A line that is no order is waited for there.
fn published(orders: &[&str]) -> String {
    let folder = Folder::empty();
    let mut process = folder.run(&[]);
    let mut input = process.child().stdin.take().unwrap();
    writeln!(input, "{}", orders.join("\n")).unwrap();
    drop(input);
    let (status, output) = process.finish();
    assert!(status.success(), "{output}");
    output
}

#[track_caller]
fn assert_has(text: &str, series: &str, value: &str) {
    let line = format!("{series} {value}");
    assert!(text.lines().any(|it| it == line), "no {line} in {text}");
}

#[test]
fn a_late_recorder_gets_everything_and_the_final_values() {
    let first = format!("{CALLS} 1");
    let text = published(&["call", "add", "install", &first, "call", "call", "run"]);
    assert_has(&text, CALLS, "3");
    assert_has(&text, RUNS, "1");
    assert!(text.contains("# HELP async_core_job_runs_total"), "{text}");
}

#[test]
fn a_removed_job_has_no_values_and_its_successor_counts_on() {
    let (twice, gone) = (format!("{RUNS} 2"), format!("{SCHEDULED} NaN"));
    let orders = [
        "install", "add", "run", "run", &twice, "remove", &gone, "add", "run",
    ];
    let text = published(&orders);
    assert_has(&text, RUNS, "3");
    assert_has(&text, SCHEDULED, "1");
}

fn with_awkward_jobs() -> TestApp {
    let app = App::builder().start_test().unwrap();
    for name in ["sweep", "a\"", "a\\\"", "a\\\nb{} 1", "夜"] {
        let job = app.schedule(name, Trigger::cron("@daily"), || ()).unwrap();
        job.run_now().wait().unwrap().unwrap();
    }
    app
}

#[test]
fn the_route_needs_no_recorder_keeps_names_as_text_and_forgets_removed_jobs() {
    let app = with_awkward_jobs();
    let server = Server::of(&app);
    let reply = server.get("metrics");
    assert!(
        reply.headers["content-type"]
            .as_bytes()
            .starts_with(b"text/plain")
    );
    for label in ["sweep", r#"a\""#, r#"a\\\""#, r"a\\\nb{} 1", "夜"] {
        assert_has(&reply.text, &RUNS.replace("sweep", label), "1");
    }
    assert_has(&reply.text, &CALLS.replace("default", "scheduler"), "5");
    let success = r#"async_core_job_last_success_timestamp_seconds{job_name="sweep"}"#;
    assert_has(&reply.text, success, &app.now().timestamp().to_string());
    app.job("sweep").remove();
    assert!(!server.get("metrics").text.contains(r#"job_name="sweep""#));
}

#[test]
#[ignore = "needs promtool, from Debian's prometheus"]
fn promtool_accepts_the_route() {
    let app = with_awkward_jobs();
    let mut scraped = tempfile::tempfile().unwrap();
    write!(scraped, "{}", Server::of(&app).get("metrics").text).unwrap();
    scraped.rewind().unwrap();
    let mut promtool = Command::new("promtool");
    let checked = promtool.args(["check", "metrics"]).stdin(scraped).output();
    let checked = checked.expect("promtool is on the PATH");
    assert!(checked.status.success(), "{checked:?}");
}

#[test]
#[ignore = "needs promtool, from Debian's prometheus"]
fn the_alert_rules_hold_over_restarts_and_replicas() {
    let cases = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/operations/alerts.yml");
    let tested = Command::new("promtool")
        .args(["test", "rules", cases])
        .output();
    let tested = tested.expect("promtool is on the PATH");
    assert!(tested.status.success(), "{tested:?}");
}

#[test]
fn the_alert_rules_name_series_that_exist() {
    let app = crate::rig::app_with("");
    for result in [Ok(()), Err("down")] {
        let job = app.schedule(format!("{result:?}"), Trigger::never(), move || result);
        _ = job.unwrap().run_now().wait();
    }
    let text = Server::of(&app).get("metrics").text;
    let words =
        include_str!("../../../docs/alerts.yml").split(|it: char| it != '_' && !it.is_alphabetic());
    // This program has no durable function. The suite that has checks those two series.
    for name in words.filter(|it| it.starts_with("async_core_") && !it.contains("durable")) {
        assert!(text.contains(&format!("\n{name}{{")), "{name}");
    }
}

#[test]
fn pending_calls_retries_and_duplicates_have_a_series_each() {
    let app = with_waiting_calls();
    let text = Server::of(&app).get("metrics").text;
    for (series, value) in [
        (r#"pending_calls{executor="default"}"#, "1"),
        (r#"retries_total{executor="default"}"#, "2"),
        (
            r#"calls_total{executor="default",outcome="duplicate"}"#,
            "3",
        ),
    ] {
        assert_has(&text, &format!("async_core_executor_{series}"), value);
        let own = series.replace(r#""default""#, r#""default",function="fail""#);
        assert_has(&text, &format!("async_core_function_{own}"), value);
    }
}
