//! A wait with a fallback.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use super::TaskHandle;
use crate::task::error::TaskError;
use crate::time::Countdown;

/// A call's result, or a fallback if that is late. Made by [`TaskHandle::or_timeout`].
///
/// ```
/// use std::time::Duration;
/// use async_core::{App, async_task};
///
/// #[async_task]
/// async fn quote() -> &'static str {
///     tokio::time::sleep(Duration::from_millis(500)).await;
///     "fresh"
/// }
///
/// let app = App::builder().start_test()?;
/// assert_eq!(quote().or_timeout(Duration::ZERO, "cached").wait()?, "cached");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "await it or call `wait`, or the fallback has no effect"]
pub struct OrTimeout<R> {
    handle: TaskHandle<R>,
    countdown: Countdown,
    fallback: Option<R>,
}

// No field is ever pinned.
impl<R> Unpin for OrTimeout<R> {}

impl<R> OrTimeout<R> {
    pub(super) fn new(handle: TaskHandle<R>, limit: Duration, fallback: R) -> Self {
        Self {
            handle,
            countdown: Countdown::new(limit),
            fallback: Some(fallback),
        }
    }

    /// Blocks this thread until the call ends or the time is up.
    pub fn wait(mut self) -> Result<R, TaskError> {
        let result = self.handle.wait_timeout(self.countdown.left());
        result.unwrap_or_else(|| Ok(self.give_up()))
    }

    fn give_up(&mut self) -> R {
        self.handle.give_up();
        self.fallback
            .take()
            .expect("this `OrTimeout` has already given its result")
    }
}

impl<R> Future for OrTimeout<R> {
    type Output = Result<R, TaskError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        let result = Pin::new(&mut this.handle).poll(context);
        let (Poll::Pending, Some(timer)) = (&result, this.handle.host.timer()) else {
            return result;
        };
        ready!(this.countdown.poll(timer, context.waker()));
        Poll::Ready(Ok(this.give_up()))
    }
}

impl<R> fmt::Debug for OrTimeout<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OrTimeout")
            .field("handle", &self.handle)
            .finish_non_exhaustive()
    }
}
