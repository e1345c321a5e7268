//! What surrounds one attempt: its timeout, its caller's context, and a net for panics.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tracing::span::Entered;

use super::call::{Call, Host};
use super::context::Context;
use super::error::{TaskError, TaskErrorKind};
use super::header::Header;
use super::state::Status;
use crate::time::Alarm;
use crate::unwind::{catch, contain};

pub(crate) struct Attempt<'a> {
    pub(super) host: &'a dyn Host,
    call: &'a Arc<dyn Call>,
    header: &'a Header,
    /// The status in the queue, unless the caller runs the call.
    queued: Option<Status>,
    /// Counts from 1.
    number: u32,
    context: Option<Context>,
    deadline: Option<Alarm>,
    started: Option<(u64, Instant)>,
    error: Option<TaskError>,
}

impl<'a> Attempt<'a> {
    pub(super) fn begin(
        call: &'a Arc<dyn Call>,
        host: &'a dyn Host,
        status: Status,
        admitted: bool,
    ) -> Self {
        let header = call.header();
        let carried =
            header.carried(|it| (it.context.take(), it.deadline.take(), it.failed_attempts));
        let (context, deadline, failed) = carried.unwrap_or_default();
        let time_out = || host.time_out(Arc::clone(call), header.timeout()?);
        let mut attempt = Self {
            host,
            call,
            header,
            queued: admitted.then_some(status),
            number: failed + 1,
            context,
            deadline: deadline.map(|alarm| *alarm).or_else(time_out),
            started: (status.data() != 0).then(|| (status.data(), Instant::now())),
            error: None,
        };
        if let Some(run) = header.run() {
            attempt.number = run.first_attempt.saturating_add(failed);
            run.observer.started(attempt.number);
            if failed == 0 {
                attempt.decorate_here();
            }
        }
        attempt
    }

    /// A run's caller is the timer, which runs no user code.
    fn decorate_here(&mut self) {
        match self.host.decoration() {
            Ok(None) => {}
            Ok(decoration) => {
                let context = self
                    .context
                    .get_or_insert_with(|| Context::of(tracing::Span::none()));
                context.decoration = decoration;
            }
            Err(error) => self.error = Some(error),
        }
    }

    /// Runs one stretch of the body. Gives `false` if the attempt cannot go on.
    pub(super) fn step(&mut self, body: &mut dyn FnMut()) -> bool {
        if self.error.is_none() {
            let stepped = match &mut self.context {
                None => catch(body),
                Some(context) => context.around(body),
            };
            self.error = stepped
                .err()
                .map(|text| TaskError::new(TaskErrorKind::Panicked, text));
        }
        self.error.is_none()
    }

    /// The pause before the next attempt, if a failure of this one is followed by one.
    pub(super) fn backoff(&self) -> Option<Duration> {
        self.header.retry()?.backoff_after(self.number)
    }

    /// Ends the attempt with `error`, and has another made `after` this long. Gives `false`, and
    /// leaves the attempt to be ended, if the call has been aborted or its app has stopped.
    pub(super) fn retry(
        &mut self,
        after: Duration,
        error: String,
        suspend: &mut dyn FnMut(u64) -> bool,
    ) -> bool {
        let (task, number) = (&**self.header.name(), self.number);
        tracing::debug!(target: "async_core", task, "attempt {number} failed: {error}");
        self.header.carry(|carried| {
            carried.context = self.context.take();
            carried.deadline = self.deadline.take().map(Box::new);
            carried.failed_attempts += 1;
            carried.last_error = Some(error.into());
        });
        let is_pending = self.host.retry(self.call, after, suspend);
        if is_pending {
            self.end();
        } else {
            self.header.carry(|carried| {
                self.context = carried.context.take();
                self.deadline = carried.deadline.take().map(|alarm| *alarm);
            });
        }
        is_pending
    }

    /// Frees the call's place before its handle resolves, so that whoever waited finds room.
    pub(super) fn end(&mut self) {
        self.deadline = None;
        if let Some(decoration) = self.context.as_mut().and_then(|it| it.decoration.take()) {
            contain("a decorator", || drop(decoration));
        }
        if let Some((stamp, started)) = self.started {
            self.host.sample(stamp, started.elapsed());
        }
        if let Some(status) = self.queued {
            self.host.release(status);
        }
    }

    /// Why the body gave no value.
    pub(super) fn take_error(&mut self) -> TaskError {
        let stopped = || TaskError::new(TaskErrorKind::Cancelled, "its runtime stopped");
        let error = self.error.take().unwrap_or_else(stopped);
        error.of(self.header.name()).after(self.header.last_error())
    }

    pub(super) fn enter_span(&self) -> Option<Entered<'_>> {
        self.context.as_ref().map(|context| context.span.enter())
    }
}
