//! Tries a body again while it returns `Err`, in the slot that the call already has.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use super::seat::Seat;
use crate::task::verdict::Verdict;
use crate::task::{Call, block_until};
use crate::time::{Countdown, Timer};

/// Runs the attempts of a `fn`.
pub fn retry_blocking<R, V: Verdict<R>>(_: V, mut attempt: impl FnMut() -> R) -> R {
    let mut made = 0;
    loop {
        let value = attempt();
        made += 1;
        match V::is_err(&value).then(|| Pause::after(made)).flatten() {
            Some(pause) if pause.block() => {}
            _ => return value,
        }
    }
}

/// Runs the attempts of an `async fn`.
pub async fn retry_async<R, V, Fut>(_: V, mut attempt: impl FnMut() -> Fut) -> R
where
    V: Verdict<R>,
    Fut: Future<Output = R>,
{
    let mut made = 0;
    loop {
        let value = attempt().await;
        made += 1;
        match V::is_err(&value).then(|| Pause::after(made)).flatten() {
            // An abort drops this future, so the pause need not watch for one.
            Some(pause) => sleep(&pause.seat.pool.shared.timer, pause.length).await,
            None => return value,
        }
    }
}

pub(super) async fn sleep(timer: &Arc<Timer>, length: Duration) {
    let mut countdown = Countdown::new(length);
    poll_fn(|context| countdown.poll(timer, context.waker())).await;
}

struct Pause {
    seat: Arc<Seat>,
    call: Arc<dyn Call>,
    length: Duration,
}

impl Pause {
    /// The pause before the current call's next attempt, if it gets one after `made` have failed.
    fn after(made: u32) -> Option<Self> {
        let seat = Seat::current()?;
        let call = seat
            .call()
            .filter(|call| !call.header().phase().is_aborted())?;
        let steering = call.header().steering();
        let made = made + steering.map_or(0, |steering| steering.first_attempt - 1);
        let retry = call
            .header()
            .retry()
            .filter(|retry| made < retry.attempts)?;
        let task = &**call.header().name();
        tracing::debug!(target: "async_core", task, "attempt {made} of {} failed", retry.attempts);
        Some(Self {
            seat,
            call,
            length: retry.backoff,
        })
    }

    /// Gives `false` if the call is aborted meanwhile.
    fn block(&self) -> bool {
        let aborted = poll_fn(|context| match self.call.wake_on_abort(context.waker()) {
            true => Poll::Pending,
            false => Poll::Ready(()),
        });
        block_until(aborted, Some(self.length)).is_none()
    }
}
