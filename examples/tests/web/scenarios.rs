//! The three web scenarios.

use tests::{Process, example};

fn run(name: &str) -> String {
    let (status, output) = Process::spawn(&mut example(name)).finish();
    assert!(status.success(), "{output}");
    output
}

/// Asserts that `output` has these texts in this order.
#[track_caller]
fn assert_in_order(output: &str, texts: &[&str]) {
    texts
        .iter()
        .fold(output, |rest, text| match rest.split_once(text) {
            Some((_, rest)) => rest,
            None => panic!("{text:?} is missing or out of order:\n{output}"),
        });
}

#[test]
fn web_callable_runs_both_requests_on_the_pool_and_answers_meanwhile() {
    let output = run("web_callable");
    let (start, end) = ("starts on web-", "made on web-");
    assert_in_order(&output, &[start, start, end, end]);
    assert_in_order(&output, &["/ping -> pong", end, end]);
    let threads: Vec<_> = output
        .lines()
        .filter_map(|line| Some(line.split_once(end)?.1))
        .collect();
    assert_ne!(threads[0], threads[1]);
}

#[test]
fn web_deferred_gives_the_answer_then_the_fallback_and_the_work_finishes() {
    let output = run("web_deferred");
    assert_in_order(
        &output,
        &[
            "ended: Completed",
            "/quote/3 -> the real answer",
            "ended: TimedOut",
            "/quote/6 -> the fallback",
        ],
    );
    assert_in_order(
        &output,
        &[
            "the real answer",
            "6 s of work finished",
            "after it timed out",
        ],
    );
}

#[test]
fn web_errors_gives_a_page_to_a_browser_and_json_to_a_script() {
    let output = run("web_errors");
    assert_in_order(
        &output,
        &[
            "500 Internal Server Error\n<!doctype html>",
            "<dd>/orders/2</dd>",
            r#"{"success":false,"data":null,"msg":"Something went wrong on our side. Error id: "#,
            "404 Not Found\n",
            r#"{"success":false,"data":null,"msg":"There is no order 3."}"#,
            r#"{"success":true,"data":"two pencils","msg":"ok"}"#,
        ],
    );
    let with_cause: Vec<_> = output
        .lines()
        .filter(|line| line.contains("database"))
        .collect();
    assert_eq!(with_cause.len(), 2, "{output}");
    assert!(
        with_cause
            .iter()
            .all(|line| line.starts_with("ERROR async_core: GET /orders/2"))
    );
}
