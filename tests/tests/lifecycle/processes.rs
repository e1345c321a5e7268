//! Signals, exit codes, threads and memory, seen in real processes.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use tests::Process;

fn start(mode: &str, variables: &[(&str, &str)]) -> Process {
    let mut command = Command::new(env!("CARGO_BIN_EXE_lifecycle"));
    command
        .arg(mode)
        .env_clear()
        .envs(variables.iter().copied());
    let mut process = Process::spawn(&mut command);
    process.await_line("ready");
    process
}

fn press_enter(process: &mut Process) {
    writeln!(process.child().stdin.as_mut().unwrap()).unwrap();
}

/// Checks the exit code, and that the rest of the output has these texts in this order.
#[track_caller]
fn assert_ends(process: Process, code: i32, texts: &[&str]) {
    let (status, output) = process.finish();
    assert_eq!(status.code(), Some(code), "{output}");
    let in_order = texts
        .iter()
        .try_fold(&*output, |rest, text| Some(rest.split_once(text)?.1));
    assert!(in_order.is_some(), "expected {texts:?} in:\n{output}");
}

#[test]
fn a_signal_with_work_queued_and_running_loses_none_of_it() {
    for (mode, signal) in [("busy", "TERM"), ("busy", "INT"), ("busy-async", "TERM")] {
        let process = start(mode, &[]);
        process.signal(signal);
        assert_ends(process, 0, &["hook: 1000 done", "value dropped"]);
    }
}

#[test]
fn stuck_threads_with_a_timeout_are_named_and_the_exit_is_not_zero() {
    let process = start("stuck", &[("APP__SHUTDOWN__TIMEOUT", "50ms")]);
    process.signal("TERM");
    let names = "1 running `stuck`, 1 running `stuck_async`";
    assert_ends(
        process,
        1,
        &["hook: 0 done", "value dropped", "timeout of 50ms", names],
    );
}

#[test]
fn the_drain_says_what_it_waits_for_until_a_second_signal() {
    let mut process = start("stuck", &[]);
    process.signal("TERM");
    let waiting = process.await_line("still waiting for");
    assert!(
        waiting.contains("`default`: 1 running `stuck`"),
        "{waiting}"
    );
    process.signal("INT");
    assert_ends(
        process,
        1,
        &["hook: 0 done", "at a second signal", "`stuck`"],
    );
}

#[test]
fn a_further_signal_skips_a_stuck_hook() {
    let mut process = start("stuck-hook", &[]);
    process.signal("TERM");
    process.await_line("still waiting for on_shutdown at");
    process.signal("TERM");
    assert_ends(
        process,
        1,
        &["value dropped", "at a second signal", "on_shutdown at"],
    );
}

#[test]
fn after_stopping_a_signal_stops_the_schedules_but_not_the_calls() {
    let mut process = start("stopping", &[]);
    process.signal("TERM");
    press_enter(&mut process);
    process.await_line("shutting down: true, a call gives Ok(42)");
    assert_eq!(process.await_line("runs after"), "0 runs after the signal");
    process.await_line("drained");
    process.signal("TERM");
    assert_eq!(process.finish().0.signal(), Some(15));
}

#[test]
fn one_app_at_a_time_serves_the_process() {
    let expected = [
        "before: Err(NotRunning)",
        "task `answer` on executor `default`",
        "no app is running",
        "bad config: true",
        "first: Ok(\"first-1\")",
        "another app is running",
        "first: Ok(\"first-",
        "between: Err(NotRunning)",
        "second: Ok(\"second-1\")",
    ];
    assert_ends(start("restart", &[]), 0, &expected);
}

#[cfg(target_os = "linux")]
#[test]
fn no_thread_is_left_after_a_shutdown() {
    assert_ends(start("threads", &[]), 0, &["threads left: []"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_million_calls_from_main_all_run_in_flat_memory() {
    let mut process = start("flood", &[]);
    let mut figure = |label: &str| -> u64 {
        let line = process.await_line(label);
        line.rsplit(' ').next().unwrap().parse().unwrap()
    };
    let (when_full, at_end) = (figure("peak KiB when full"), figure("peak KiB at the end"));
    assert!(
        at_end < when_full * 3 / 2,
        "{when_full} KiB grew to {at_end}"
    );
    assert_ends(process, 0, &["1000000 succeeded"]);
}
