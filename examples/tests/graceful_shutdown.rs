//! The `graceful_shutdown` example, stopped by a real signal.

#![cfg(unix)]

use std::process::{Command, ExitStatus};

use tests::{Process, example};

fn terminate(command: &mut Command) -> (ExitStatus, String) {
    let mut process = Process::spawn(command);
    process.await_line("press Ctrl-C");
    process.signal("TERM");
    process.finish()
}

#[test]
fn the_tasks_finish_before_the_connection_closes() {
    let (status, output) = terminate(&mut example("graceful_shutdown"));
    assert!(status.success(), "{output}");
    let (before, _) = output.split_once("connection closed").expect(&output);
    for order in 1..=4 {
        assert!(before.contains(&format!("order {order} saved")), "{output}");
    }
}

#[test]
fn past_the_timeout_it_fails_and_names_them() {
    let mut command = example("graceful_shutdown");
    let (status, output) = terminate(command.env("APP__SHUTDOWN__TIMEOUT", "0s"));
    assert_eq!(status.code(), Some(1), "{output}");
    let (_, after) = output.split_once("connection closed").expect(&output);
    let (_, abandoned) = after.split_once("abandoned:").expect(&output);
    assert!(
        abandoned.contains("`orders`") && abandoned.contains("queued `save_order`"),
        "{output}"
    );
}
