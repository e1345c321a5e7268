//! Drives a body through its attempts in one slot. Like the core, this is compiled once for each
//! result type.

use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};

use tokio::task::coop::poll_proceed;

use super::attempt::{Attempt, Retried};
use super::call::{Call, Host};
use super::core::{Erased, drop_here};
use super::retry::Retry;
use super::state::Status;
use super::verdict::Verdict;
use crate::unwind::contain;

/// A body, as a worker has it.
pub(super) trait Work<R> {
    /// Takes the body from its cell, if the call is queued. Gives its status in the queue.
    fn start(&mut self) -> Option<Status>;

    /// Begins an attempt, or goes on with it. A `fn` is ready at once.
    fn poll(&mut self, context: &mut Context<'_>) -> Poll<R>;

    fn drop_future(&mut self);

    fn drop_body(&mut self);

    /// `None` unless it can make another attempt.
    fn again(&mut self) -> Option<&mut dyn Again<R>>;
}

pub(super) trait Again<R> {
    /// What the attribute's `when` says of an `Err`.
    fn when(&self, value: &R) -> Retry;

    /// Gives the body back to a call that is running, and makes it pending.
    fn suspend(&mut self, key: u64) -> bool;
}

pub(super) fn on_thread<R: Send + 'static, V: Verdict<R>>(
    core: &Erased<R, V>,
    work: &mut dyn Work<R>,
    this: &Arc<dyn Call>,
    host: &dyn Host,
    is_admitted: bool,
) {
    let Some(status) = work.start() else {
        return;
    };
    let mut attempt = Attempt::new(this, &core.header, host, status, is_admitted);
    attempt.begin();
    loop {
        let mut value = None;
        attempt.step(|| poll(work, &mut Context::from_waker(Waker::noop()), &mut value));
        if finish(core, work, &mut attempt, value) {
            return;
        }
    }
}

/// The attempts at an `async fn`. It ends the last when dropped, so that the call resolves even if
/// its runtime stops under it.
pub(super) struct OnRuntime<'a, R: Send + 'static, V: Verdict<R>> {
    core: &'a Erased<R, V>,
    this: &'a Arc<dyn Call>,
    host: &'a dyn Host,
    /// `None` before the first attempt, and after the last.
    attempt: Option<Attempt<'a>>,
    /// Whether an abort wakes this attempt. A worker's waker never changes, so once is enough.
    is_watched: bool,
}

impl<'a, R: Send + 'static, V: Verdict<R>> OnRuntime<'a, R, V> {
    #[inline]
    pub(super) fn new(core: &'a Erased<R, V>, this: &'a Arc<dyn Call>, host: &'a dyn Host) -> Self {
        Self {
            core,
            this,
            host,
            attempt: None,
            is_watched: false,
        }
    }

    #[inline]
    pub(super) fn poll(&mut self, work: &mut dyn Work<R>, context: &mut Context<'_>) -> Poll<()> {
        let core = self.core;
        let attempt = match &mut self.attempt {
            Some(attempt) => attempt,
            none => {
                let Some(status) = work.start() else {
                    return Poll::Ready(());
                };
                let attempt = none.insert(Attempt::new(
                    self.this,
                    &core.header,
                    self.host,
                    status,
                    true,
                ));
                attempt.begin();
                attempt
            }
        };
        loop {
            let mut value = None;
            if !core.header.status().is_cancelled()
                && attempt.step(|| poll(work, context, &mut value))
                && value.is_none()
                && (self.is_watched || core.wake_on_abort(context.waker()))
            {
                self.is_watched = true;
                return Poll::Pending;
            }
            contain("the `Drop` of a task's argument", || work.drop_future());
            if finish(core, work, attempt, value) {
                self.attempt = None;
                return Poll::Ready(());
            }
            self.is_watched = false;
            ready!(poll_proceed(context)).made_progress();
        }
    }
}

impl<R: Send + 'static, V: Verdict<R>> Drop for OnRuntime<'_, R, V> {
    #[inline]
    fn drop(&mut self) {
        if let Some(attempt) = &mut self.attempt {
            conclude(self.core, attempt, None);
        }
    }
}

#[inline]
fn poll<R>(work: &mut dyn Work<R>, context: &mut Context<'_>, value: &mut Option<R>) {
    if let Poll::Ready(returned) = work.poll(context) {
        *value = Some(returned);
    }
}

/// Ends an attempt with the value that the body returned, or else with the attempt's error. Gives
/// `false` if the next is to be made at once.
#[inline]
fn finish<R: Send + 'static, V: Verdict<R>>(
    core: &Erased<R, V>,
    work: &mut dyn Work<R>,
    attempt: &mut Attempt<'_>,
    mut value: Option<R>,
) -> bool {
    if (value.as_ref().is_some_and(V::is_err) || core.header.status().is_interrupted())
        && let Some(again) = work.again()
    {
        match retry::<R, V>(again, attempt, &mut value) {
            Retried::No | Retried::Elsewhere => {}
            Retried::Here => return false,
            Retried::Later => return true,
        }
    }
    contain("the `Drop` of a task's argument", || work.drop_body());
    conclude(core, attempt, value);
    true
}

/// Ends the last attempt.
#[inline]
fn conclude<R: Send + 'static, V: Verdict<R>>(
    core: &Erased<R, V>,
    attempt: &mut Attempt<'_>,
    value: Option<R>,
) {
    let failed = value.as_ref().is_none_or(V::is_err);
    attempt.end();
    attempt.end_turn();
    let result = value.ok_or_else(|| attempt.take_error());
    let _span = failed.then(|| attempt.enter_span());
    core.resolve(attempt.host, result, None);
    core.header.observed().inspect(|observed| observed.ended());
}

/// Has an attempt that failed or expired retried, if it may be. Leaves `value` if it stands.
#[cold]
fn retry<R, V: Verdict<R>>(
    again: &mut dyn Again<R>,
    attempt: &mut Attempt<'_>,
    value: &mut Option<R>,
) -> Retried {
    let has_expired = attempt.has_expired();
    let next = match &*value {
        _ if has_expired => attempt
            .pause(None, &|| Retry::Backoff)
            .zip(attempt.error_text()),
        Some(value) if V::is_err(value) => (attempt.pause(V::error(value), &|| again.when(value)))
            .and_then(|after| Some((after, V::text(value)?))),
        _ => None,
    };
    let retried = next.map_or(Retried::No, |(after, error)| {
        attempt.retry(after, error, &mut |key| again.suspend(key))
    });
    drop_here(value.take_if(|_| has_expired || !matches!(retried, Retried::No)));
    retried
}
