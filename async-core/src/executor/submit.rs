//! Gives options to the call whose handle a closure returns.

use std::sync::Arc;

use super::entry::{Capture, Held, hold, refused};
use crate::task::{Function, SubmitOptions, TaskError, TaskErrorKind, TaskHandle};

static SUBMIT: Function = Function::new(|| "Submit::call::");

/// The handle that a closure has returned, and the calls that it has made, which are held back.
pub(crate) struct Made<R> {
    handle: TaskHandle<R>,
    held: Held,
}

impl<R: Send + 'static> Made<R> {
    pub(crate) fn by(capture: Capture, make: impl FnOnce() -> TaskHandle<R>) -> Self {
        let (handle, held) = hold(capture, make);
        Self { handle, held }
    }

    /// Submits the handle's call with `options`, and the others plainly.
    pub(crate) fn submit(mut self, options: SubmitOptions) -> TaskHandle<R> {
        let Some((chosen, host)) = self.handle.parts() else {
            return self.handle;
        };
        let (mut options, was_refused) = (Some(options), self.held.was_refused(&chosen));
        self.held.release(|call, host| {
            let options = options.take_if(|_| Arc::ptr_eq(&call, &chosen));
            host.submit_with(call, options.unwrap_or_default());
        });
        // A mock has no use for options.
        if options.is_none() || was_refused || host.timer().is_none() {
            return self.handle;
        }
        refused(host, &SUBMIT, too_late(chosen.header().name()))
    }

    /// The handle's durable calls, unless they have been submitted. A call in memory is cancelled.
    #[cfg(feature = "durable")]
    pub(crate) fn storing(&self) -> Result<Vec<Arc<dyn crate::task::Storing>>, TaskError> {
        let Some((chosen, host)) = self.handle.parts() else {
            return Err(too_late("its function"));
        };
        let (calls, is_held) = (self.handle.storing(), chosen.header().status().is_held());
        if !(is_held || self.held.was_refused(&chosen) || host.timer().is_none()) {
            return Err(too_late(chosen.header().name()));
        }
        calls.inspect_err(|_| self.handle.cancel())
    }
}

fn too_late(name: &str) -> TaskError {
    let reason = format!(
        "the call of `{name}` had been submitted already, so no delay or key applies to it; make it \
         inside the closure, and return its handle without waiting on it"
    );
    TaskError::new(TaskErrorKind::Rejected, reason)
}
