//! Backoffs in the drain of a process that gets a signal.

use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};

use tests::Process;

use crate::work::assert_says;

fn spawn(ending: &str) -> Process {
    let mut process = Process::spawn(Command::new(env!("CARGO_BIN_EXE_backoffs")).arg(ending));
    process.await_line("ready");
    process
}

/// Checks that the process ends without waiting an hour, and gives its status.
#[track_caller]
fn drained(process: Process) -> ExitStatus {
    let (status, output) = process.finish();
    assert_says(&output, "soon ran");
    assert_says(&output, "after soon ran");
    for (name, last_error) in [
        ("distant", true),
        ("after distant", false),
        ("running", true),
    ] {
        let line = output
            .lines()
            .find(|line| line.starts_with(&format!("Cancelled: name = {name:?}")));
        let line = line.unwrap_or_else(|| panic!("{name} is not reported:\n{output}"));
        assert_eq!(line.contains("the provider is down"), last_error, "{line}");
    }
    status
}

#[test]
fn after_a_signal_the_drain_waits_only_for_backoffs_that_end_soon() {
    let process = spawn("run");
    process.signal("TERM");
    assert!(drained(process).success());
}

#[test]
fn a_signal_ends_the_wait_of_a_drain_that_began_without_one() {
    let mut process = spawn("shutdown");
    process.await_line("waiting for the backoff");
    process.signal("TERM");
    assert_eq!(drained(process).signal(), Some(15));
}
