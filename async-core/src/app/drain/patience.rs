//! Whether a drain can afford to wait for ever.

use std::thread;

use tokio::runtime::{Handle, RuntimeFlavor};

#[derive(Clone, Copy, PartialEq)]
pub(in crate::app) enum Patience {
    Full,
    /// The tasks may be waiting for the very thread that waits for them.
    WhileProgressing,
}

impl Patience {
    /// For a drain that blocks the current thread.
    pub(in crate::app) fn of_blocked_thread() -> Self {
        let stalls_runtime = Handle::try_current().is_ok_and(|runtime| {
            let in_task = tokio::task::try_id().is_some();
            if in_task {
                // Wakes another worker, to take over this one's tasks and sockets.
                runtime.spawn(async {});
                runtime.spawn(async {});
            }
            runtime.runtime_flavor() == RuntimeFlavor::CurrentThread
                || (in_task && runtime.metrics().num_workers() == 1)
        });
        if stalls_runtime || thread::panicking() {
            Self::WhileProgressing
        } else {
            Self::Full
        }
    }
}
