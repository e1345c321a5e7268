//! What the tests share: ways to hold a task, to see what was reported, and to drive a process.

mod example;
mod gate;
#[cfg(doctest)]
mod manual;
mod process;
mod reports;
pub mod shop;

use std::time::{Duration, Instant};

pub use example::example;
pub use gate::Gate;
pub use process::Process;
pub use reports::{Report, Reports};

/// How long a test waits for something that should happen, before it fails rather than hangs.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Polls until `condition` holds, for a state that nothing announces.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// The current thread's name.
pub fn thread_name() -> String {
    std::thread::current().name().unwrap_or_default().to_owned()
}
