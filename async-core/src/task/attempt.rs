//! What surrounds one attempt: its timeout, its caller's context, and a net for panics.

use std::any::Any;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::oneshot;
use tracing::span::Entered;

use super::call::{Call, Expiry, Host};
use super::context::Context;
use super::error::{TaskError, TaskErrorKind};
use super::header::Header;
use super::retry::Retry;
use super::state::Status;
use crate::time::Alarm;
use crate::unwind::{catch, contain};

pub(crate) struct Attempt<'a> {
    pub(super) host: &'a dyn Host,
    call: &'a Arc<dyn Call>,
    header: &'a Header,
    /// The status in the queue, unless the caller runs the call.
    queued: Option<Status>,
    /// The attempts before this one.
    earlier: u32,
    context: Option<Context>,
    /// Of `timeout`, and of `attempt_timeout`.
    deadline: Option<Alarm>,
    own_deadline: Option<Alarm>,
    watcher: Option<oneshot::Sender<()>>,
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
        let mut attempt = Self {
            host,
            call,
            header,
            queued: admitted.then_some(status),
            earlier: 0,
            context: None,
            deadline: None,
            own_deadline: None,
            watcher: None,
            started: (status.data() & 1 == 1).then(|| (status.data(), Instant::now())),
            error: None,
        };
        header.carried(|carried| {
            attempt.context = carried.context.take();
            attempt.deadline = carried.deadline.take().map(|alarm| *alarm);
            attempt.watcher = carried.watcher.take();
            attempt.earlier = carried.failed_attempts;
        });
        if let Some(run) = header.run() {
            if attempt.earlier == 0 {
                attempt.decorate_here();
            }
            attempt.earlier = attempt.earlier.saturating_add(run.first_attempt - 1);
        }
        if attempt.earlier > 0 {
            call.update(&|status| Some(status.to(status.state(), attempt.earlier.into())));
        }
        attempt.set_deadlines();
        if let Some(observed) = header.observed() {
            observed.observer.started(attempt.number());
        }
        attempt
    }

    fn number(&self) -> u32 {
        self.earlier.saturating_add(1)
    }

    #[inline]
    fn set_deadlines(&mut self) {
        let alarm = |after, action| self.host.alarm(after, Arc::clone(self.call), action);
        if let Some(limit) = self.header.timeout().filter(|_| self.deadline.is_none()) {
            self.deadline = alarm(limit, Expiry::TimeOut("it"));
        }
        if let Some(policy) = self.header.retry()
            && let Some(limit) = policy.values.attempt_timeout
        {
            self.own_deadline = match self.number() < policy.values.attempts {
                true => alarm(limit, Expiry::Interrupt(self.earlier)),
                false => alarm(limit, Expiry::TimeOut("its last attempt")),
            };
        }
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

    /// Whether the attempt ran past its `attempt_timeout`, which then is its error unless it panicked.
    pub(super) fn has_expired(&mut self) -> bool {
        let limit = self
            .header
            .retry()
            .and_then(|policy| policy.values.attempt_timeout);
        let limit = limit.filter(|_| self.header.status().is_interrupted() && self.error.is_none());
        limit.is_some_and(|limit| {
            self.error = Some(TaskError::timed_out(
                &format!("attempt {}", self.number()),
                limit,
            ));
            true
        })
    }

    /// The pause before the next attempt, if `error` is followed by one. `when` is the attribute's.
    pub(super) fn pause(
        &self,
        error: Option<&dyn Any>,
        when: &dyn Fn() -> Retry,
    ) -> Option<Duration> {
        let policy = self
            .header
            .retry()
            .filter(|it| self.number() < it.values.attempts)?;
        let mut retry = Retry::No;
        contain("the `when` of a retry", || {
            retry = if policy.when.is_some() {
                policy.decide(error)
            } else {
                when()
            };
        });
        policy.pause_after(self.number(), retry)
    }

    pub(super) fn error_text(&self) -> Option<String> {
        self.error.as_ref().map(TaskError::cause)
    }

    /// Ends the attempt with `error`, and has another made `after` this long. Gives `false`, and
    /// leaves the attempt to be ended, if the call has been aborted or its app has stopped.
    pub(super) fn retry(
        &mut self,
        after: Duration,
        error: String,
        suspend: &mut dyn FnMut(u64) -> bool,
    ) -> bool {
        self.header.carry(|carried| {
            carried.context = self.context.take();
            carried.deadline = self.deadline.take().map(Box::new);
            carried.failed_attempts += 1;
            carried.last_error = Some(error.into());
        });
        let is_pending = self.host.retry(self.call, after, suspend);
        if is_pending {
            self.end();
            self.header
                .observed()
                .inspect(|it| it.observer.backing_off(after));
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
        (self.deadline, self.own_deadline) = (None, None);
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
