//! An executor whose misspelt name would leave its settings unused.

use std::process::Command;

use async_core::{App, ExecutorConfig};
use tests::Process;

use crate::rig::Folder;

#[test]
fn a_slip_stops_the_start() {
    for (name, meant) in [
        ("defualt", "default"),
        ("sheduler", "scheduler"),
        ("mial", "mail"),
    ] {
        let builder = || App::builder().config_str(format!("[executors.{name}]"));
        let error = builder().start_test().unwrap_err().to_string();
        assert!(
            error.contains(&format!("did you mean `{meant}`?")),
            "{error}"
        );
        let declared = builder().executor(name, ExecutorConfig::new());
        assert!(declared.start_test().is_ok());
    }
}

#[test]
fn a_slip_in_a_variable_is_named() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_operations"));
    command.env("APP__EXECUTORS__DEFUALT__CORE_SIZE", "2");
    let (status, output) = Process::spawn(&mut command).finish();
    assert!(!status.success());
    assert!(
        output.contains("variable APP__EXECUTORS__DEFUALT"),
        "{output}"
    );
}

#[test]
fn a_name_that_may_be_meant_gets_a_warning() {
    let folder = Folder::with("[executors.defaults]\n[executors.uploads]\n");
    let log = folder.run(&[]).lines().join("\n");
    assert!(log.contains("no function or job uses executor `defaults`"));
    assert!(!log.contains("uses executor `uploads`"), "{log}");
}

#[test]
fn a_name_that_somebody_would_choose_is_no_slip() {
    for name in ["default-io", "default2", "main"] {
        let builder = App::builder().config_str(format!("[executors.{name}]"));
        assert!(builder.start_test().is_ok(), "{name}");
    }
}
