//! The `durable` example, which kills a process of its own.

use tests::{Process, example};

#[test]
fn the_second_process_sends_what_the_killed_one_left() {
    let (status, output) = Process::spawn(&mut example("durable")).finish();
    assert!(status.success(), "{output}");
    let (_, after) = output.split_once("kill -9").expect(&output);
    assert!(
        after.contains("second process: sent receipt 10"),
        "{output}"
    );
    assert!(!after.contains("stored"), "{output}");
    for order in 1..=10 {
        assert!(
            output.contains(&format!("sent receipt {order}\n")),
            "{output}"
        );
    }
}
