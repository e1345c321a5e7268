//! The app's own thread, which keeps timeouts and warnings going however busy the pools are.

use std::io;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

use crate::time::{Clock, Timer};

const NAME: &str = "async-core";

/// Stops when dropped.
pub(crate) struct Service {
    handle: Handle,
    timer: StopTimer,
    stop: oneshot::Sender<Duration>,
    thread: JoinHandle<()>,
}

struct StopTimer(Arc<Timer>);

impl Drop for StopTimer {
    fn drop(&mut self) {
        self.0.stop();
    }
}

impl Service {
    pub(crate) fn start(clock: Clock) -> io::Result<Self> {
        let timer = StopTimer(Timer::new(clock));
        timer.0.start()?;
        let (stop, stopped) = oneshot::channel();
        let (ready, started) = std::sync::mpsc::channel();
        // Built on its own thread, since a runtime may not be dropped inside another.
        let thread = thread::Builder::new().name(NAME.into()).spawn(move || {
            crate::sync::mark_internal_thread();
            match Builder::new_current_thread()
                .enable_all()
                .thread_name(NAME)
                .max_blocking_threads(64)
                .build()
            {
                Err(error) => _ = ready.send(Err(error)),
                Ok(runtime) => {
                    _ = ready.send(Ok(runtime.handle().clone()));
                    let patience = runtime.block_on(stopped).unwrap_or_default();
                    runtime.shutdown_timeout(patience);
                }
            }
        })?;
        Ok(Self {
            handle: started.recv().map_err(io::Error::other)??,
            timer,
            stop,
            thread,
        })
    }

    pub(crate) fn handle(&self) -> &Handle {
        &self.handle
    }

    pub(crate) fn timer(&self) -> &Arc<Timer> {
        &self.timer.0
    }

    /// Waits for the thread, and up to `patience` for work that was offloaded.
    pub(crate) fn stop(self, patience: Duration) {
        _ = self.stop.send(patience);
        _ = self.thread.join();
    }
}
