//! `[reload] watch = true`: polls the files, and reloads once their contents have come to rest.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::Reloader;
use crate::config::Problem;
use crate::log;

const POLL: Duration = Duration::from_millis(500);

/// Ends the watching, and its thread, when dropped.
pub(in crate::app) struct Watch(Option<(Sender<()>, JoinHandle<()>)>);

impl Watch {
    /// Applies nothing until [`begin`](Self::begin).
    pub(in crate::app) fn new(reloader: Reloader) -> Result<Self, Problem> {
        let files = reloader.0.applied.lock().config.files().to_vec();
        // A pipe can be read only once.
        if files.is_empty() || files.iter().any(|it| it.exists() && !it.is_file()) {
            log::warn!("`watch` is on in [reload], but the configuration is not from a file");
            return Ok(Self(None));
        }
        let (sender, receiver) = mpsc::channel();
        let watch = move || {
            let mut last = None;
            _ = receiver.recv();
            while receiver.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                // Held from before the read, so that older contents cannot follow another reload.
                let mut applied = reloader.0.applied.lock();
                let now = applied.tried.retake();
                if last.replace(now.clone()).as_ref() == Some(&now) && now != applied.tried {
                    _ = reloader.reload_from(&mut applied, now);
                }
            }
        };
        let thread = thread::Builder::new().name("async-core-watch".into());
        let thread = thread.spawn(watch).map_err(|error| {
            let what = "the thread that watches the config file";
            Problem::new(None, format!("{what} could not start: {error}"))
        })?;
        Ok(Self(Some((sender, thread))))
    }

    pub(in crate::app) fn begin(&self) {
        _ = self.0.as_ref().map(|(sender, _)| sender.send(()));
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.0.take() {
            drop(sender);
            _ = thread.join();
        }
    }
}
