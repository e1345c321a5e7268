//! `[reload] watch = true`: reloads once a saved file has come to rest.

use std::convert::Infallible;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::Reloader;
use super::lookout::{Lookout, Message, Stopped};
use crate::config::Problem;
use crate::log;

/// How long the files must be left alone, before and after they are read.
const QUIET: Duration = Duration::from_millis(100);
/// The same, for a file that has lost lines or is polled.
const QUIET_IF_IN_DOUBT: Duration = Duration::from_secs(2);
/// How long a writer may pause with the file open before the log says so.
const SLOW_WRITER: Duration = Duration::from_secs(2);

/// Ends the watching, and its threads, when dropped.
pub(in crate::app) struct Watch {
    sender: Option<Sender<Message>>,
    thread: Option<JoinHandle<()>>,
    /// Closed to let the thread begin.
    gate: Option<Sender<()>>,
}

impl Watch {
    /// Notes changes from now on, but applies none until [`begin`](Self::begin).
    pub(in crate::app) fn new(reloader: Reloader) -> Result<Self, Problem> {
        if reloader.files().is_empty() {
            log::warn!("`watch` is on in [reload], but the configuration is not from a file");
        }
        let (mut lookout, sender) = Lookout::new(reloader.clone());
        let (gate, opened) = mpsc::channel();
        let thread = thread::Builder::new().name("async-core-watch".into());
        let thread = thread.spawn(move || {
            _ = opened.recv();
            let Err(Stopped) = run(&mut lookout, &reloader);
            lookout.close();
        });
        let thread = thread.map_err(|error| {
            Problem::new(
                None,
                format!("the thread that watches the config file could not start: {error}"),
            )
        })?;
        Ok(Self {
            sender: Some(sender),
            thread: Some(thread),
            gate: Some(gate),
        })
    }

    pub(in crate::app) fn begin(&mut self) {
        self.gate = None;
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        _ = self.sender.take().map(|sender| sender.send(Message::Stop));
        self.begin();
        _ = self.thread.take().map(JoinHandle::join);
    }
}

/// Begins with a reload, since the file may have changed after `Config::load` read it.
fn run(lookout: &mut Lookout, reloader: &Reloader) -> Result<Infallible, Stopped> {
    loop {
        while lookout.stirs(Some(QUIET))? {}
        if !lookout.half_written().is_empty() {
            await_writer(lookout)?;
            continue;
        }
        let contents = lookout.contents();
        let has_shrunk = contents.has_shrunk(&reloader.0.applied.lock().contents);
        let quiet = match has_shrunk || lookout.is_polling() {
            true => QUIET_IF_IN_DOUBT,
            false => QUIET,
        };
        // Also leaves time for word of a write that was under way during that read.
        if !lookout.stirs(Some(quiet))? {
            _ = reloader.reload_from(contents);
            lookout.follow();
            lookout.stirs(None)?;
        }
    }
}

fn await_writer(lookout: &mut Lookout) -> Result<(), Stopped> {
    if !lookout.stirs(Some(SLOW_WRITER))? {
        for path in lookout.half_written().iter().map(|path| path.display()) {
            log::warn!("{path} is half-written, and will be reloaded when its writer closes it");
        }
        lookout.stirs(None)?;
    }
    Ok(())
}
