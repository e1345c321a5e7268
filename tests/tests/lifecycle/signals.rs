//! What a signal does at each point of a program's life. `src/bin/signals.rs` has the steps.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::thread;
use std::time::Duration;

use tests::Process;

use End::{Code, Killed};

const HANDLERS: [&str; 3] = ["tokio", "signal-hook", "ctrlc"];

#[derive(Debug, PartialEq)]
enum End {
    Code(i32),
    Killed(i32),
}

/// Starts the program under `wrapper`, whatever signals the test runner ignores.
fn start_under(wrapper: &str, steps: &str) -> Process {
    let mut command = Command::new("env");
    command
        .arg("--default-signal")
        .args(wrapper.split_whitespace())
        .arg(env!("CARGO_BIN_EXE_signals"))
        .args(steps.split(' '));
    let mut process = Process::spawn(&mut command);
    process.await_line("ready");
    process
}

fn start(steps: &str) -> Process {
    start_under("", steps)
}

fn open_gate(process: &mut Process) {
    writeln!(process.child().stdin.as_mut().unwrap()).unwrap();
}

/// Sends a signal that does not count as a repeat of one that has been seen to arrive.
fn signal_later(process: &Process, name: &str) {
    thread::sleep(Duration::from_secs(1));
    process.signal(name);
}

#[track_caller]
fn assert_ends(process: Process, expected: End, texts: &[&str]) -> String {
    let (status, output) = process.finish();
    let end = status.code().map(Code).or(status.signal().map(Killed));
    assert_eq!(end, Some(expected), "{output}");
    for text in texts {
        assert!(output.contains(text), "expected {text:?} in:\n{output}");
    }
    output
}

/// Signals a program whose queue is held, and lets the queue go once the app is stopping.
fn interrupt(mut process: Process, name: &str) -> Process {
    process.signal(name);
    process.await_line("stopping");
    open_gate(&mut process);
    process
}

#[test]
fn without_run_a_signal_drains_and_then_ends_the_process() {
    for (name, number) in [("TERM", 15), ("INT", 2), ("HUP", 1)] {
        let process = interrupt(start("start queue ready hang"), name);
        assert_ends(process, Killed(number), &["hook: 100 done"]);
    }
}

#[test]
fn it_does_so_whatever_main_does_meanwhile() {
    for steps in [
        "ready loop",
        "ready await-stop",
        "ready await-stop run after",
        "ready await-stop shutdown after",
        "leak ready await-stop",
    ] {
        let process = interrupt(start(&format!("start queue {steps}")), "TERM");
        let output = assert_ends(process, Killed(15), &["hook: 100 done"]);
        assert!(!output.contains("after"), "{steps}: {output}");
    }
}

#[test]
fn a_signal_inside_a_shutdown_or_a_drop_lets_it_finish() {
    for step in ["shutdown", "drop"] {
        let mut process = start(&format!("start ready queue {step} hang"));
        process.await_line("stopping");
        process.signal("TERM");
        open_gate(&mut process);
        assert_ends(process, Killed(15), &["hook: 100 done"]);
    }
}

#[test]
fn a_hook_can_choose_the_exit_code() {
    let process = interrupt(start("exit-in-hook queue ready hang"), "TERM");
    assert_ends(process, Code(7), &[]);
}

#[test]
fn a_hangup_ends_a_program_that_runs_after_its_drain() {
    let process = interrupt(start("start queue capture ready run"), "HUP");
    assert_ends(process, Killed(1), &["hook: 100 done"]);
}

#[test]
fn an_ignored_signal_stays_ignored_unless_it_is_captured() {
    let ignoring = |steps| start_under("--ignore-signal=INT,HUP", steps);
    let process = ignoring("start queue ready hang");
    process.signal("HUP");
    process.signal("INT");
    assert_ends(interrupt(process, "TERM"), Killed(15), &["hook: 100 done"]);

    let process = ignoring("start queue capture ready run");
    process.signal("HUP");
    assert_ends(interrupt(process, "INT"), Code(0), &["hook: 100 done"]);
}

#[test]
fn a_program_with_a_handler_keeps_control() {
    let check = |setup: String| {
        let steps = "ready await-handler await-handler queue shutdown after";
        let mut process = start(&format!("{setup} {steps}"));
        process.signal("INT");
        process.await_line("handled: Some((Some(42), false))");
        signal_later(&process, "INT");
        process.await_line("handled: Some((Some(42), false))");
        process.await_line("stopping");
        open_gate(&mut process);
        assert_ends(process, Code(0), &["hook: 100 done", "after"]);
    };
    thread::scope(|scope| {
        for handler in HANDLERS {
            scope.spawn(move || check(format!("{handler} start")));
            scope.spawn(move || check(format!("start {handler}")));
        }
    });
}

#[test]
fn a_handler_of_one_signal_leaves_the_others_to_the_app() {
    let mut process = start("start tokio ready await-handler queue after hang");
    process.signal("INT");
    process.await_line("after");
    signal_later(&process, "TERM");
    process.await_line("stopping");
    open_gate(&mut process);
    assert_ends(process, Killed(15), &["hook: 100 done"]);
}

#[test]
fn run_and_the_programs_handler_both_get_the_signal() {
    for handler in HANDLERS {
        for setup in [format!("{handler} start"), format!("start {handler}")] {
            let process = start(&format!("{setup} queue capture ready run await-handler"));
            let expected = ["hook: 100 done", "handled"];
            assert_ends(interrupt(process, "INT"), Code(0), &expected);
        }
    }
}

#[test]
fn a_hangup_that_the_program_handles_does_not_stop_it() {
    for setup in ["on-hangup start", "start on-hangup"] {
        let mut process = start(&format!("{setup} capture ready await-handler run"));
        process.signal("HUP");
        process.await_line("handled: Some((Some(42), false))");
        process.signal("TERM");
        assert_ends(process, Code(0), &["hook: 0 done"]);
    }
}

#[test]
fn a_quick_repeat_counts_as_the_first() {
    for (steps, end) in [("ready hang", Killed(15)), ("capture ready run", Code(0))] {
        let mut process = start(&format!("start queue {steps}"));
        let id = process.child().id();
        let twice = format!("kill {id}; sleep 0.02; kill {id}");
        Command::new("sh").args(["-c", &twice]).status().unwrap();
        process.await_line("still waiting for");
        open_gate(&mut process);
        assert_ends(process, end, &["hook: 100 done"]);
    }
}

#[test]
fn a_short_drain_keeps_the_signals_until_a_repeat_would_have_come() {
    let output = assert_ends(start("start capture ready timed-run"), Code(0), &[]);
    let millis: u32 = output.lines().last().unwrap().parse().unwrap();
    assert!(millis >= 100, "{output}");
}

#[test]
fn a_second_signal_gives_up_and_says_on_what() {
    let abandoned = ["hook: 0 done", "at a second signal", "queued `queued`"];
    let check = |(wrapper, steps, end): (_, &str, _)| {
        let mut process = start_under(wrapper, steps);
        process.signal("INT");
        process.await_line("stopping");
        signal_later(&process, "INT");
        assert_ends(process, end, &abandoned);
    };
    let cases = [
        ("", "start queue ready hang", Killed(2)),
        ("", "start queue capture ready run", Code(1)),
        ("", "start queue serve", Killed(2)),
        ("--ignore-signal=INT", "start queue serve", Killed(2)),
        (
            "",
            "start tokio ready await-handler queue shutdown",
            Code(1),
        ),
        (
            "",
            "tokio start ready await-handler queue shutdown",
            Code(1),
        ),
        (
            "",
            "ctrlc start ready await-handler queue shutdown",
            Code(1),
        ),
    ];
    thread::scope(|scope| _ = cases.map(|case| scope.spawn(|| check(case))));
}

#[test]
fn a_second_signal_reports_but_does_not_end_a_program_with_a_handler() {
    let mut process = start("start tokio queue capture ready await-gate shutdown");
    process.signal("INT");
    process.await_line("stopping");
    signal_later(&process, "INT");
    process.await_line("gave up at a second signal");
    open_gate(&mut process);
    assert_ends(process, Code(1), &["Error: the shutdown gave up"]);
}

#[test]
fn after_the_shutdown_the_actions_are_those_from_before_the_start() {
    for (wrapper, setup) in [
        ("", "ready"),
        ("--ignore-signal=INT", "ready"),
        ("", "ready ctrlc"),
    ] {
        let steps = format!("{setup} actions start capture shutdown actions");
        let output = assert_ends(start_under(wrapper, &steps), Code(0), &[]);
        let actions = Vec::from_iter(output.lines().filter(|line| line.starts_with("actions")));
        assert_eq!(actions[0], actions[1]);
    }
}

#[test]
fn a_handler_that_came_after_the_start_outlasts_the_app_and_the_next() {
    for handler in HANDLERS {
        let again = "start capture shutdown ".repeat(10);
        let steps = format!("start {handler} capture shutdown {again}ready await-handler hang");
        let mut process = start(&steps);
        process.signal("INT");
        process.await_line("handled");
        process.signal("TERM");
        assert_ends(process, Killed(15), &[]);
    }
}

#[test]
fn a_second_app_starts_afresh() {
    let mut process = start("start capture ready run start queue after hang");
    process.signal("TERM");
    process.await_line("after");
    assert_ends(interrupt(process, "TERM"), Killed(15), &["hook: 100 done"]);
}

#[test]
fn a_test_app_takes_no_signal_unless_it_asks() {
    let process = start("ready actions start-test actions");
    let output = assert_ends(process, Code(0), &[]);
    let lines = Vec::from_iter(output.lines());
    assert_eq!(lines[1], lines[2]);

    let process = start("start-test run-test after");
    process.signal("TERM");
    assert_ends(process, Code(0), &["after"]);
}

#[test]
fn a_signal_to_a_forked_child_ends_it_and_leaves_the_parent_alone() {
    let process = start("ready start fork shutdown after");
    assert_ends(process, Code(0), &["the child's status is 2", "after"]);
}

#[test]
#[ignore = "needs the right to make user namespaces"]
fn the_first_process_of_a_container_drains_and_exits() {
    let container = "unshare --user --map-root-user --pid --fork --kill-child";
    let mut process = start_under(container, "ready start queue pid hang");
    let line = process.await_line("pid 1 is ");
    let kill = format!("kill {}", line.rsplit(' ').next().unwrap());
    Command::new("sh").args(["-c", &kill]).status().unwrap();
    process.await_line("stopping");
    open_gate(&mut process);
    assert_ends(process, Code(143), &["hook: 100 done"]);
}
