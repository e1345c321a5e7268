//! SIGINT and SIGTERM, or Ctrl-C off Unix.

use std::io;
use std::sync::{Arc, Once};

use tokio::sync::watch;

use super::Core;

pub(super) struct Signals {
    captured: Once,
    state: watch::Sender<State>,
}

#[derive(Clone, Copy, Default)]
struct State {
    received: u32,
    stopping: bool,
}

impl Default for Signals {
    fn default() -> Self {
        Self {
            captured: Once::new(),
            state: watch::Sender::default(),
        }
    }
}

impl Signals {
    pub(super) fn announce_stopping(&self) {
        self.state.send_modify(|state| state.stopping = true);
    }

    pub(super) fn received(&self) -> u32 {
        self.state.borrow().received
    }

    pub(super) fn stopping(&self) -> impl Future<Output = ()> + use<> {
        self.when(|state| state.stopping)
    }

    /// Resolves once `count` signals have come.
    pub(super) fn reach(&self, count: u32) -> impl Future<Output = ()> + use<> {
        self.when(move |state| state.received >= count)
    }

    fn when<F: Fn(&State) -> bool>(&self, condition: F) -> impl Future<Output = ()> + use<F> {
        let mut state = self.state.subscribe();
        async move { _ = state.wait_for(condition).await }
    }
}

/// Takes the signals over before it returns, so that none can slip in before the first poll.
pub(super) fn capture(core: &Arc<Core>) {
    core.signals.captured.call_once(|| {
        let service = core.executors.service();
        let _service = service.enter();
        for listener in listeners() {
            let mut listener = match listener {
                Ok(listener) => listener,
                Err(error) => return crate::log::error!("signals cannot be captured: {error}"),
            };
            let core = Arc::clone(core);
            service.spawn(async move {
                while listener.recv().await.is_some() {
                    core.signals.state.send_modify(|state| state.received += 1);
                    core.begin_stopping();
                }
            });
        }
    });
}

#[cfg(unix)]
fn listeners() -> [io::Result<tokio::signal::unix::Signal>; 2] {
    use tokio::signal::unix::{SignalKind, signal};
    [SignalKind::interrupt(), SignalKind::terminate()].map(signal)
}

#[cfg(windows)]
fn listeners() -> [io::Result<tokio::signal::windows::CtrlC>; 1] {
    [tokio::signal::windows::ctrl_c()]
}
