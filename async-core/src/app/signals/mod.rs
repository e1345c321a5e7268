//! Stops an app on a signal, and ends the process after the drain if the signal would have.

mod state;
#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::io;
use std::sync::Arc;

use tokio::sync::watch;

use super::{Core, ShutdownError};
use crate::log;
use crate::sync::Mutex;
use state::{Response, Signal, State};
use system::Listener;

#[derive(Default)]
pub(super) struct Signals {
    state: watch::Sender<State>,
    /// `None` after the drain, and in a test app that has not asked for signals.
    listener: Mutex<Option<Listener>>,
}

impl Signals {
    /// Listens to the signals that are not ignored, from now until the end of the drain.
    pub(super) fn listen(&self, core: &Arc<Core>) -> io::Result<()> {
        let mut listener = self.listener.lock();
        // A drain that has begun may be past `finish`, and nothing would remove the listener.
        if listener.is_none() && !self.state.borrow().is_stopping {
            let weak = Arc::downgrade(core);
            let receiver = move |signal| weak.upgrade().iter().for_each(|it| receive(it, signal));
            *listener = Some(Listener::new(core.executors.service(), receiver)?);
        }
        Ok(())
    }

    /// Leaves it to the program to begin the drain after the first signal, even an ignored one.
    pub(super) fn capture(&self, core: &Arc<Core>) {
        self.state.send_modify(|state| state.is_captured = true);
        match self.listen(core) {
            Ok(()) => self.listener.lock().iter_mut().for_each(Listener::capture),
            Err(error) => log::error!("signals cannot be captured: {error}"),
        }
    }

    pub(super) fn announce_stopping(&self) {
        self.state.send_modify(State::announce_stopping);
        // The program may have put a handler in place of ours, which would hide a second signal.
        self.listener.lock().iter().for_each(Listener::renew);
    }

    /// How many signals have come. A quick repeat is not counted.
    pub(super) fn received(&self) -> u32 {
        self.state.borrow().count
    }

    pub(super) fn stopping(&self) -> impl Future<Output = ()> + use<> {
        self.when(|state| state.is_stopping)
    }

    /// Resolves once `count` signals have come.
    pub(super) fn reach(&self, count: u32) -> impl Future<Output = ()> + use<> {
        self.when(move |state| state.count >= count)
    }

    fn when<F: Fn(&State) -> bool>(&self, condition: F) -> impl Future<Output = ()> + use<F> {
        let mut state = self.state.subscribe();
        async move { _ = state.wait_for(condition).await }
    }

    /// The last step of a drain. Gives the signals back, and ends the process if one of them must.
    pub(super) fn finish(&self, error: Option<&ShutdownError>, is_awaited: bool) {
        // After a short drain, a repeat would otherwise kill a program that is on its way out.
        let left = self.state.borrow().repeat_due_within();
        std::thread::sleep(left);
        // Dropped outside the lock, since it waits for the signals that are on their way.
        let listener = self.listener.lock().take();
        drop(listener);
        let state = *self.state.borrow();
        let fatal = state.fatal.or(state.second.filter(|_| !is_awaited));
        if fatal.is_some() || (state.count > 1 && !is_awaited) {
            error.inspect(|error| log::error!("{error}"));
        }
        let Some(number) = fatal else { return };
        if state.fatal.is_none() {
            log::error!(
                "a second signal ends the process before it has called `shutdown()`, \
                 and abandons what it was waiting for, such as a server's requests"
            );
        }
        system::end_process(number);
    }
}

fn receive(core: &Arc<Core>, signal: Signal) {
    let mut response = Response::Nothing;
    let state = &core.signals.state;
    state.send_modify(|state| response = state.receive(signal));
    if core.signals.received() > 0 {
        core.executors.note_signal();
    }
    match response {
        Response::Nothing => {}
        Response::Stop => core.begin_stopping(),
        Response::Drain => core.begin_drain(),
        Response::DrainAndEnd => {
            system::hold_exit();
            core.begin_drain();
        }
    }
}
