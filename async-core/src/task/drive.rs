//! Drives a body through its attempts in one slot. Like the core, this is compiled once for each
//! result type.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use super::attempt::{Attempt, Retried};
use super::call::{Call, Host};
use super::core::{Erased, drop_here};
use super::retry::Retry;
use super::state::Status;
use super::verdict::Verdict;
use crate::unwind::contain;

/// A body, as a worker has it.
pub(super) trait Work<R>: Send {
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

pub(super) async fn on_runtime<R: Send + 'static, V: Verdict<R>>(
    core: &Erased<R, V>,
    work: &mut dyn Work<R>,
    this: &Arc<dyn Call>,
    host: &dyn Host,
) {
    let Some(status) = work.start() else {
        return;
    };
    let mut running = Running {
        core,
        work,
        attempt: Attempt::new(this, &core.header, host, status, true),
        is_over: false,
    };
    running.attempt.begin();
    loop {
        let (mut value, mut interruptible) = (None, false);
        poll_fn(|context| {
            let alive = !core.header.status().is_cancelled()
                && (running.attempt).step(|| poll(running.work, context, &mut value));
            // The worker's waker never changes, so once is enough.
            let goes_on =
                alive && value.is_none() && (interruptible || core.wake_on_abort(context.waker()));
            interruptible = true;
            if goes_on {
                Poll::Pending
            } else {
                Poll::Ready(())
            }
        })
        .await;
        running.finish(value);
        if running.is_over {
            return;
        }
        tokio::task::coop::consume_budget().await;
    }
}

#[inline]
fn poll<R>(work: &mut dyn Work<R>, context: &mut Context<'_>, value: &mut Option<R>) {
    if let Poll::Ready(returned) = work.poll(context) {
        *value = Some(returned);
    }
}

/// Finishes the attempt when dropped, so that the call resolves even if its runtime stops under it.
struct Running<'a, R: Send + 'static, V: Verdict<R>> {
    core: &'a Erased<R, V>,
    work: &'a mut dyn Work<R>,
    attempt: Attempt<'a>,
    is_over: bool,
}

impl<R: Send + 'static, V: Verdict<R>> Running<'_, R, V> {
    #[inline]
    fn finish(&mut self, value: Option<R>) {
        contain("the `Drop` of a task's argument", || {
            self.work.drop_future()
        });
        self.is_over = finish(self.core, self.work, &mut self.attempt, value);
    }
}

impl<R: Send + 'static, V: Verdict<R>> Drop for Running<'_, R, V> {
    fn drop(&mut self) {
        if !self.is_over {
            // With no body, it is not retried.
            contain("the `Drop` of a task's argument", || self.work.drop_body());
            self.finish(None);
        }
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
            Retried::No => {}
            Retried::Here => return false,
            Retried::Later => return true,
        }
    }
    contain("the `Drop` of a task's argument", || work.drop_body());
    let failed = value.as_ref().is_none_or(V::is_err);
    attempt.end();
    attempt.end_turn();
    let result = value.ok_or_else(|| attempt.take_error());
    let _span = failed.then(|| attempt.enter_span());
    core.resolve(attempt.host, result, None);
    core.header.observed().inspect(|observed| observed.ended());
    true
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
