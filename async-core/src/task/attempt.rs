//! What surrounds one attempt: its timeout, its caller's context, and a net for panics.

use std::any::Any;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::oneshot;
use tracing::span::Entered;

use super::call::{Call, Expiry, Host};
use super::context::Context;
use super::error::{TaskError, TaskErrorKind};
use super::header::{Header, Watches};
use super::retry::Retry;
use super::state::{State, Status};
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
    /// Boxed, so that a plain attempt is quick to move.
    extras: Option<Box<Extras>>,
    started: Option<(u64, Instant)>,
    error: Option<TaskError>,
}

#[derive(Default)]
struct Extras {
    context: Option<Context>,
    /// Of `timeout`, and of `attempt_timeout`.
    deadline: Option<Alarm>,
    own_deadline: Option<Alarm>,
    watcher: Option<oneshot::Sender<()>>,
}

/// What follows a failed attempt.
pub(super) enum Retried {
    /// With no pause there is nothing to wait for, so the next has begun in the same slot.
    Here,
    /// The attempt has ended, and the call is pending.
    Later,
    /// Its observer has the next made. The attempt is yet to be ended, with no value.
    Elsewhere,
    /// The call has been aborted, or its app has stopped. The attempt is yet to be ended.
    No,
}

impl<'a> Attempt<'a> {
    #[inline]
    pub(super) fn new(
        call: &'a Arc<dyn Call>,
        header: &'a Header,
        host: &'a dyn Host,
        status: Status,
        admitted: bool,
    ) -> Self {
        Self {
            host,
            call,
            header,
            queued: admitted.then_some(status),
            earlier: 0,
            extras: None,
            started: (status.data() & 1 == 1).then(|| (status.data(), Instant::now())),
            error: None,
        }
    }

    #[inline]
    pub(super) fn begin(&mut self) {
        if !self.header.is_plain() {
            self.take_over();
            self.announce();
        }
    }

    /// Takes what the caller, or the attempt before, has left.
    fn take_over(&mut self) {
        let extras = self.extras.get_or_insert_default();
        self.header.carried(|carried| {
            extras.context = carried.context.take();
            if let Some(watches) = carried.watches.take() {
                (extras.deadline, extras.watcher) = (watches.deadline, watches.attempt);
            }
            self.earlier = carried.failed_attempts;
        });
        if let Some(run) = self.header.run() {
            if self.earlier == 0 {
                self.decorate_here();
            }
            self.earlier = self.earlier.saturating_add(run.first_attempt - 1);
        }
    }

    /// Numbers the attempt, starts its clocks and tells the observer.
    fn announce(&mut self) {
        if self.earlier > 0 {
            (self.call).update(&|status| Some(status.to(status.state(), self.earlier.into())));
        }
        self.set_deadlines();
        if let Some(observed) = self.header.observed() {
            observed.observer.started(self.number());
        }
    }

    fn number(&self) -> u32 {
        self.earlier.saturating_add(1)
    }

    #[inline]
    fn set_deadlines(&mut self) {
        let alarm = |after, action| self.host.alarm(after, Arc::clone(self.call), action);
        let (number, Some(extras)) = (self.number(), &mut self.extras) else {
            return;
        };
        if let Some(limit) = self.header.timeout().filter(|_| extras.deadline.is_none()) {
            extras.deadline = alarm(limit, Expiry::TimeOut("it"));
        }
        if let Some(policy) = self.header.retry()
            && let Some(limit) = policy.values.attempt_timeout
        {
            extras.own_deadline = match number < policy.values.attempts {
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
                let context = (self.extras.get_or_insert_default().context)
                    .get_or_insert_with(|| Context::of(tracing::Span::none()));
                context.decoration = decoration;
            }
            Err(error) => self.error = Some(error),
        }
    }

    /// Runs one stretch of the body. Gives `false` if the attempt cannot go on.
    #[inline]
    pub(super) fn step(&mut self, mut body: impl FnMut()) -> bool {
        if self.error.is_none() {
            let stepped = match self.extras.as_mut().and_then(|it| it.context.as_mut()) {
                None => catch(body),
                Some(context) => context.around(&mut body),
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

    /// Notes that the attempt failed with `error`, and has the next made `after` this long.
    pub(super) fn retry(
        &mut self,
        after: Duration,
        error: String,
        suspend: &mut dyn FnMut(u64) -> bool,
    ) -> Retried {
        let is_taken = self.header.state() == State::Running
            && (self.header.observed()).is_some_and(|it| {
                it.observer
                    .takes_retry(after, self.header.timeout(), &error)
            });
        self.header.carry(|carried| {
            carried.failed_attempts += 1;
            carried.last_error = Some(error.into());
        });
        if is_taken {
            self.host.note_retry(self.header, after);
            self.error = Some(TaskError::from(TaskErrorKind::Cancelled).handed_back());
            return Retried::Elsewhere;
        }
        if after.is_zero()
            && self.header.state() == State::Running
            && self.host.retry_at_once(self.header)
        {
            (self.earlier, self.error) = (self.number(), None);
            self.announce();
            return Retried::Here;
        }
        let extras = self.extras.get_or_insert_default();
        self.header.carry(|carried| {
            carried.context = extras.context.take();
            let watches = |deadline| {
                Box::new(Watches {
                    deadline: Some(deadline),
                    ..Watches::default()
                })
            };
            carried.watches = extras.deadline.take().map(watches);
        });
        if !self.host.retry(self.call, after, suspend) {
            let left = self
                .header
                .carried(|it| (it.context.take(), it.watches.take()));
            extras.context = left.and_then(|(context, _)| context);
            return Retried::No;
        }
        self.end();
        self.header
            .observed()
            .inspect(|it| it.observer.backing_off(self.number(), after));
        Retried::Later
    }

    /// Frees the call's place before its handle resolves, so that whoever waited finds room.
    #[inline]
    pub(super) fn end(&mut self) {
        if let Some(extras) = &mut self.extras {
            extras.end();
        }
        if let Some((stamp, started)) = self.started {
            self.host.sample(self.header, stamp, started.elapsed());
        }
        if let Some(status) = self.queued {
            self.host.release(status);
        }
    }

    /// The last attempt has ended.
    #[inline]
    pub(super) fn end_turn(&self) {
        if self.call.order_key().is_some_and(|key| key.turn().end()) {
            self.host.end_turn(&**self.call);
        }
    }

    /// Why the body gave no value.
    pub(super) fn take_error(&mut self) -> TaskError {
        let stopped = || TaskError::new(TaskErrorKind::Cancelled, "its runtime stopped");
        let error = self.error.take().unwrap_or_else(stopped);
        error.of(self.header.name()).after(self.header.last_error())
    }

    pub(super) fn enter_span(&self) -> Option<Entered<'_>> {
        Some(self.extras.as_ref()?.context.as_ref()?.span.enter())
    }
}

impl Extras {
    fn end(&mut self) {
        (self.deadline, self.own_deadline) = (None, None);
        if let Some(decoration) = self.context.as_mut().and_then(|it| it.decoration.take()) {
            contain("a decorator", || drop(decoration));
        }
    }
}
