//! Carries SIGINT, SIGTERM and SIGHUP from the handler to the apps that listen, on one thread.

#[allow(unsafe_code)]
mod handler;

use std::io;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use tokio::runtime::Handle;

pub(super) use handler::{end_process, hold_exit};

use super::state::Signal;
use crate::sync::Mutex;
use handler::Writer;

type Receiver = Arc<dyn Fn(Signal) + Send + Sync>;

/// `Some` while any app listens. Test apps can, and so can an app whose drain is nearly over.
static RELAY: std::sync::Mutex<Option<Relay>> = std::sync::Mutex::new(None);

struct Relay {
    writer: Writer,
    receivers: Arc<Mutex<Vec<Receiver>>>,
    thread: JoinHandle<()>,
}

impl Relay {
    fn lock() -> std::sync::MutexGuard<'static, Option<Self>> {
        RELAY.lock().unwrap_or_else(|poison| poison.into_inner())
    }

    fn start(first: Receiver) -> io::Result<Self> {
        let (writer, reader) = UnixStream::pair()?;
        writer.set_nonblocking(true)?;
        let receivers = Arc::new(Mutex::new(vec![first]));
        let shared = Arc::clone(&receivers);
        let relay = move || {
            while let Ok(signal) = handler::read(&reader) {
                let receivers = shared.lock().clone();
                receivers.iter().for_each(|receiver| receiver(signal));
            }
        };
        let builder = thread::Builder::new().name("async-core-sig".into());
        Ok(Self {
            thread: builder.spawn(relay)?,
            writer: Writer::open(writer),
            receivers,
        })
    }

    /// Returns once every signal that the handler took has been received.
    fn stop(self) {
        // Merely closing the socket would not do, as a forked child may hold a copy.
        _ = self.writer.close().shutdown(Shutdown::Write);
        // A drain that is refused a thread of its own runs on this one.
        if self.thread.thread().id() != thread::current().id() {
            _ = self.thread.join();
        }
    }
}

/// When the last one is dropped, signals act as they did before the first.
pub(super) struct Listener(Receiver);

impl Listener {
    pub(super) fn new(
        _service: &Handle,
        receiver: impl Fn(Signal) + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let receiver: Receiver = Arc::new(receiver);
        let mut relay = Relay::lock();
        match &*relay {
            Some(relay) => relay.receivers.lock().push(Arc::clone(&receiver)),
            None => *relay = Some(Relay::start(Arc::clone(&receiver))?),
        }
        handler::install(false);
        Ok(Self(receiver))
    }

    /// Takes SIGINT and SIGTERM even if they are ignored.
    pub(super) fn capture(&mut self) {
        handler::install(true);
    }

    /// Goes in front of any handler that has been installed since.
    pub(super) fn renew(&self) {
        handler::install(false);
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let mut relay = Relay::lock();
        if let Some(last) = relay.take_if(|relay| relay.receivers.lock().len() == 1) {
            last.stop();
        } else if let Some(relay) = &*relay {
            let mut receivers = relay.receivers.lock();
            receivers.retain(|receiver| !Arc::ptr_eq(receiver, &self.0));
        }
    }
}
