//! Calls that are delayed or have a key.

use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};

use super::entry::{Capture, hold, refused};
use crate::task::{Function, SubmitOptions, TaskError, TaskErrorKind, TaskHandle};
use crate::time::Due;

static SUBMIT: Function = Function::new(|| "Submit::call::");

/// Options for one call: when it starts, and the key that names it.
///
/// ```
/// use std::time::Duration;
/// use async_core::{App, Submit, async_task};
///
/// #[async_task]
/// fn expire(order: u64) {}
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> anyhow::Result<()> {
/// let app = App::builder().start_test()?;
/// Submit::after(Duration::from_secs(1800)).key("expire-8").call(|| expire(8));
/// assert!(app.task("expire-8").cancel().await?); // it was paid in time
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
#[must_use = "the options do nothing until `call`"]
pub struct Submit(SubmitOptions);

impl Submit {
    /// The call is queued at once.
    pub fn now() -> Self {
        Self(SubmitOptions::default())
    }

    /// The call is queued `delay` after [`call`](Self::call), and never sooner.
    pub fn after(delay: Duration) -> Self {
        Self::due(Due::After(delay))
    }

    /// The call is queued once the wall clock shows `instant`, or at once if that has passed.
    pub fn at(instant: DateTime<Utc>) -> Self {
        Self::due(Due::At(instant))
    }

    fn due(due: Due) -> Self {
        let (due, key) = (Some(due), None);
        Self(SubmitOptions { due, key })
    }

    /// Names the call for [`App::task`](crate::App::task), in at most 512 bytes. While it is
    /// unfinished, another call with the key resolves to [`TaskErrorKind::Duplicate`].
    pub fn key(mut self, key: impl AsRef<str>) -> Self {
        self.0.key = Some(key.as_ref().into());
        self
    }

    /// Applies the options to the call whose handle `make` returns.
    ///
    /// Any other call that `make` makes is submitted plainly, once it is waited on or dropped, or
    /// `make` ends. If the handle is of a call that has been submitted already, that call goes on,
    /// and this gives a handle that resolves to `Rejected`.
    pub fn call<R: Send + 'static>(self, make: impl FnOnce() -> TaskHandle<R>) -> TaskHandle<R> {
        let (handle, mut held) = hold(Capture::Context, make);
        let Some((chosen, host)) = handle.parts() else {
            return handle;
        };
        let (mut options, was_refused) = (Some(self.0), held.was_refused(&chosen));
        held.release(|call, host| {
            let options = options.take_if(|_| Arc::ptr_eq(&call, &chosen));
            host.submit_with(call, options.unwrap_or_default());
        });
        // A mock has no use for options.
        if options.is_none() || was_refused || host.timer().is_none() {
            return handle;
        }
        let reason = format!(
            "the call of `{}` had been submitted already, so no delay or key applies to it; make it \
             inside the closure, and return its handle without waiting on it",
            chosen.header().name()
        );
        refused(
            host,
            &SUBMIT,
            TaskError::new(TaskErrorKind::Rejected, reason),
        )
    }
}
