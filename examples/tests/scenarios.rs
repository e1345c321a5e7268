//! Runs the executors' example programs, and checks order, counts and thread names.

use std::collections::BTreeSet;

use tests::{Process, example};

fn run(name: &str) -> String {
    let (status, output) = Process::spawn(&mut example(name)).finish();
    assert!(status.success(), "{output}");
    output
}

/// What follows `marker` on each line that has it.
fn after<'a>(output: &'a str, marker: &str) -> Vec<&'a str> {
    let rest = |line: &'a str| Some(line.split_once(marker)?.1);
    output.lines().filter_map(rest).collect()
}

#[test]
fn parallel_calls_run_on_three_threads() {
    let output = run("parallel_calls");
    let threads = BTreeSet::from_iter(after(&output, " ms on "));
    assert_eq!(threads, ["default-1", "default-2", "default-3"].into());
    assert_eq!(after(&output, "done at first: "), ["false"]);
    assert_eq!(after(&output, "done by now: ").len(), 1);
    assert_eq!(after(&output, " took ").len(), 3);
}

#[test]
fn self_invocation_goes_to_another_pool_thread() {
    let output = run("self_invocation");
    assert_eq!(after(&output, "main calls on "), ["main"]);
    let outer = after(&output, "place_order continues on ")[0];
    let inner = after(&output, "send_receipt sent #7 on ")[0];
    assert!(outer.starts_with("default-") && inner.starts_with("default-"));
    assert_ne!(outer, inner);
}

#[test]
fn pool_sizing_runs_in_waves_then_queues_grows_and_rejects() {
    let output = run("pool_sizing");
    let (waves, flood) = output.split_once("Forty calls").unwrap();

    let threads = BTreeSet::from_iter(after(waves, " on myTask-"));
    assert_eq!(threads, ["1", "2", "3", "4"].into());
    let (mut started, mut ended) = (0, 0);
    for line in waves.lines() {
        started += usize::from(line.starts_with("start "));
        ended += usize::from(line.starts_with("end "));
        assert!(started - ended <= 4, "{waves}");
    }
    assert_eq!((started, ended), (10, 10));

    let expected = [
        "5 calls: 5 running, 0 queued, 0 rejected",
        "30 calls: 5 running, 25 queued, 0 rejected",
        "35 calls: 10 running, 25 queued, 0 rejected",
        "40 calls: 10 running, 25 queued, 5 rejected",
    ];
    assert_eq!(after(flood, "after "), expected);
    assert_eq!(after(flood, "hook: task `held`").len(), 5);
    for call in 1..=40 {
        let refusal = format!("call {call}: task `held` was rejected");
        assert_eq!(flood.contains(&refusal), call > 35, "{flood}");
    }
}

#[test]
fn caller_runs_loses_nothing_and_the_extra_threads_end() {
    let output = run("caller_runs");
    let count = |what| after(&output, what)[0].parse::<u32>().unwrap();
    assert_eq!(count("on the caller: "), 10, "{output}");
    assert_eq!(
        count("on the caller: ") + count("on the pool: "),
        count("calls: ")
    );
    assert_eq!(count("lost: "), 0);
    assert!((11..=20).contains(&count("at the peak: ")), "{output}");
    assert_eq!(count("when idle: "), 10);
}

#[test]
fn failure_handler_is_told_everything_but_the_card() {
    let output = run("failure_handler");
    for expected in [
        "split failed on billing",
        "  arguments: total = 100, people = 0",
        "  cause: panicked: attempt to divide by zero",
        "charge failed on billing",
        "  arguments: amount = \"ten\"",
        "  cause: invalid digit found in string",
        "  the error itself: InvalidDigit",
        "the pool lives on: 100 / 4 = 25",
    ] {
        assert_eq!(output.matches(expected).count(), 1, "{expected}\n{output}");
    }
    assert!(!output.contains("4242"));
}
