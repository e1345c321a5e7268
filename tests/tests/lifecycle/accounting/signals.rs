//! The same rounds, with a real SIGTERM racing each shutdown. That takes a process of their own.

use std::process::Command;
use std::sync::Arc;
use std::thread;

use async_core::{ShutdownError, TestApp};
use fastrand::Rng;
use signal_hook::consts::SIGTERM;

const SWITCH: &str = "ACCOUNTING_SIGNALS";

#[test]
fn the_books_balance_when_a_signal_races_the_drain() {
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--test-threads=1", "accounting::every_", "jobs::every_run_"])
        .env(SWITCH, "1")
        .output()
        .unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(text.contains("ok. 2 passed"), "{}: {text}", output.status);
}

pub(super) fn shut_down(app: TestApp, rng: &mut Rng) -> Result<(), ShutdownError> {
    if super::variable(SWITCH, 0) == 0 {
        return app.shutdown_blocking();
    }
    // A signal that loses the race must not end the process.
    signal_hook::flag::register(SIGTERM, Arc::default()).unwrap();
    let _captured = app.stopping();
    let dawdle = |turns| (0..turns).for_each(|_| thread::yield_now());
    let turns = [(); 2].map(|()| rng.u8(..20));
    thread::scope(|threads| {
        threads.spawn(|| {
            dawdle(turns[0]);
            signal_hook::low_level::raise(SIGTERM).unwrap();
        });
        dawdle(turns[1]);
        app.shutdown_blocking()
    })
}
