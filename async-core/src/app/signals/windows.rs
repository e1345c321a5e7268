//! Ctrl-C. Windows does not tell whether the program has a handler of its own, so only an app that
//! captures it listens.

use std::io;
use std::time::Instant;

use tokio::runtime::Handle;

use super::state::{Effect, Signal};
use crate::log;

/// The exit code of a process that Ctrl-C has ended.
const STATUS_CONTROL_C_EXIT: i32 = 0xC000_013A_u32.cast_signed();

/// Listens until the service runtime stops. Tokio then passes Ctrl-C on to the next handler.
pub(super) struct Listener {
    service: Handle,
    receiver: Option<Box<dyn Fn(Signal) + Send>>,
}

impl Listener {
    pub(super) fn new(
        service: &Handle,
        receiver: impl Fn(Signal) + Send + 'static,
    ) -> io::Result<Self> {
        Ok(Self {
            service: service.clone(),
            receiver: Some(Box::new(receiver)),
        })
    }

    pub(super) fn capture(&mut self) {
        let Some(receiver) = self.receiver.take() else {
            return;
        };
        let mut presses = match tokio::signal::windows::ctrl_c() {
            Ok(presses) => presses,
            Err(error) => return log::error!("Ctrl-C cannot be captured: {error}"),
        };
        self.service.spawn(async move {
            while presses.recv().await.is_some() {
                receiver(Signal {
                    number: STATUS_CONTROL_C_EXIT,
                    at: Instant::now(),
                    effect: Effect::Capturable,
                });
            }
        });
    }

    /// Handlers here are added to one another, and none is replaced.
    pub(super) fn renew(&self) {}
}

/// A captured Ctrl-C leaves the exit to the program.
pub(super) fn hold_exit() {}

pub(super) fn end_process(code: i32) -> ! {
    std::process::exit(code)
}
