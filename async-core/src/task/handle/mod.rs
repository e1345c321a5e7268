//! The caller's end of a call.

mod group;
mod or_timeout;
mod promise;

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

pub(crate) use self::group::Group;
pub use self::or_timeout::OrTimeout;
pub(crate) use self::promise::Promise;
use super::call::{Call, HostRef, Join, Storing, SubmitOptions, Unhosted, Wait, take_held};
use super::error::{TaskError, TaskErrorKind};
use super::nesting;

use super::wait::{Spin, block_until, spin_in_poll};
use crate::sync::Mutex;

const TAKEN: &str = "this `TaskHandle` has already given its result";

/// The result of a call that is already on its way.
///
/// Await it on any runtime, block on it with [`wait`](Self::wait), or drop it. Dropping leaves the
/// task running, and sends a failure to [`on_failure`](crate::AppBuilder::on_failure) instead.
///
/// ```
/// use async_core::{App, async_task};
///
/// #[async_task]
/// fn square(n: u64) -> u64 {
///     n * n
/// }
///
/// let app = App::builder().start_test()?;
/// let (a, b) = (square(3), square(4)); // both are running
/// assert_eq!(a.wait()? + b.wait()?, 25);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct TaskHandle<R> {
    /// `None` once the result has been taken.
    call: Option<Arc<dyn Join<R>>>,
    host: HostRef,
    /// Boxed again, so that a handle stays small.
    wait: Option<Box<Wait>>,
    cancel_on_drop: bool,
    /// Whether the call was held back as it was made. Any other is spared the check.
    was_held: bool,
}

impl<R> TaskHandle<R> {
    #[inline]
    pub(crate) fn new(call: Arc<dyn Join<R>>, host: HostRef, was_held: bool) -> Self {
        Self {
            call: Some(call),
            host,
            wait: None,
            cancel_on_drop: false,
            was_held,
        }
    }

    /// Blocks this thread until the call ends. In async code, `.await` the handle instead.
    ///
    /// # Panics
    ///
    /// If the handle has already given its result.
    #[doc(alias = "get", alias = "join")]
    pub fn wait(mut self) -> Result<R, TaskError> {
        self.wait_at_most(None)
            .expect("a wait without a limit ends with a result")
    }

    /// Blocks this thread for at most `limit`. `None` means that the task is still going.
    ///
    /// # Panics
    ///
    /// If the handle has already given its result.
    pub fn wait_timeout(&mut self, limit: Duration) -> Option<Result<R, TaskError>> {
        self.wait_at_most(Some(limit))
    }

    fn wait_at_most(&mut self, limit: Option<Duration>) -> Option<Result<R, TaskError>> {
        if self.is_done() {
            return self.take();
        }
        self.offer_slot();
        if limit != Some(Duration::ZERO) {
            Spin::ForResult.until(1, || self.is_resolved().then_some(()));
        }
        if self.is_resolved() {
            return self.take();
        }
        let mut result = None;
        Arc::clone(&self.host).block(&mut || result = block_until(&mut *self, limit));
        self.wait = None;
        result
    }

    /// Whether the call has its outcome, so that waiting would not block.
    #[doc(alias = "is_finished")]
    pub fn is_done(&self) -> bool {
        self.submit_if_held();
        self.is_resolved()
    }

    fn is_resolved(&self) -> bool {
        self.call
            .as_ref()
            .is_none_or(|call| call.header().state().is_resolved())
    }

    /// Resolves the handle to [`TaskErrorKind::Cancelled`] at once, unless the call has ended.
    ///
    /// A queued call never starts, and a running `async fn` stops at its next await. A running `fn`
    /// goes on until it returns, and can watch [`is_cancelled`](crate::is_cancelled).
    #[doc(alias = "abort")]
    pub fn cancel(&self) {
        if let Some(call) = self.call.as_ref().filter(|_| !self.is_resolved()) {
            self.host.cancel(
                &**call,
                TaskError::from(TaskErrorKind::Cancelled).expected(),
            );
        }
    }

    /// Makes dropping the handle cancel the call.
    #[must_use = "dropping the handle now cancels the call"]
    pub fn cancel_on_drop(mut self) -> Self {
        self.cancel_on_drop = true;
        self
    }

    /// Gives `fallback` if the call has not ended `limit` from now. The task goes on, unless the
    /// handle is [`cancel_on_drop`](Self::cancel_on_drop).
    pub fn or_timeout(self, limit: Duration, fallback: R) -> OrTimeout<R> {
        self.submit_if_held();
        OrTimeout::new(self, limit, fallback)
    }

    /// Resolves once a durable call is committed to its store, from when on it survives a crash. For
    /// [`publish`](crate::publish), once those of all durable listeners are. The handle may be dropped.
    ///
    /// # Errors
    ///
    /// `Rejected` if the call is not durable, or its arguments cannot be stored; `Duplicate` if an
    /// unfinished call has its key; `Unavailable` if the store has failed for 10 s. A commit whose
    /// answer was lost counts as a failure, so an `Unavailable` call may yet run.
    pub fn stored(&self) -> impl Future<Output = Result<(), TaskError>> + Send + use<R> {
        self.submit_if_held();
        let calls = self.storing();
        async move {
            let mut result = Ok(());
            for call in calls? {
                result = result.and(call.stored().await);
            }
            result
        }
    }

    /// As [`stored`](Self::stored), blocking this thread.
    pub fn stored_blocking(&self) -> Result<(), TaskError> {
        let (mut stored, mut result) = (std::pin::pin!(self.stored()), None);
        self.host
            .block(&mut || result = block_until(&mut stored, None));
        result.expect("a wait without a limit ends with a result")
    }

    pub(crate) fn storing(&self) -> Result<Vec<Arc<dyn Storing>>, TaskError> {
        self.host.storing().ok_or_else(|| {
            let reason = "it is not durable, so nothing is stored; add `durable` to its attribute";
            let error = TaskError::new(TaskErrorKind::Rejected, reason);
            match self.call.as_ref().map(|call| call.header().name()) {
                Some(name) => error.of(name),
                None => error,
            }
        })
    }

    /// The call and its executor, unless the result has been taken.
    pub(crate) fn parts(&self) -> Option<(Arc<dyn Call>, &HostRef)> {
        Some((Arc::<dyn Join<R>>::clone(self.call.as_ref()?), &self.host))
    }

    /// A call that [`Submit`](crate::Submit) holds back is submitted plainly once it is used.
    #[inline]
    fn submit_if_held(&self) {
        if self.was_held {
            self.submit();
        }
    }

    #[cold]
    fn submit(&self) {
        if let Some((call, host)) = self.parts()
            && call.header().status().is_held()
            && take_held(&*call)
        {
            host.submit_with(call, SubmitOptions::default());
        }
    }

    /// The caller has stopped waiting for good.
    fn give_up(&mut self) {
        if self.cancel_on_drop {
            self.cancel();
        }
        self.wait = None;
    }

    /// Lets a task that waits on its own executor lend this call its slot. Each poll says so anew, since
    /// the handle may have moved to another task.
    fn offer_slot(&mut self) {
        if let Some(call) = &self.call {
            self.wait = (self.host.awaited(&|| Arc::<dyn Join<R>>::clone(call))).map(Box::new);
        }
    }

    fn take(&mut self) -> Option<Result<R, TaskError>> {
        let result = self.call.as_ref().expect(TAKEN).take()?;
        (self.call, self.wait) = (None, None);
        Some(result)
    }
}

impl<R: Send + 'static> TaskHandle<R> {
    /// A handle that has `value` already, for a mock.
    pub fn ready(value: R) -> Self {
        Self::resolved(Ok(value))
    }

    /// A handle that has failed already, for a mock. It is never reported.
    pub fn failed(kind: TaskErrorKind) -> Self {
        Self::resolved(Err(kind.into()))
    }

    fn resolved(result: Result<R, TaskError>) -> Self {
        let stored = result.as_ref().map(drop).map_err(Clone::clone);
        let (promise, mut handle) = Promise::new(None);
        handle.host = Unhosted {
            stored: Some(Arc::new(stored)),
            ..Unhosted::default()
        }
        .into_ref();
        promise.resolve(result);
        handle
    }

    /// A handle for nobody, which is only ever dropped.
    #[cfg(feature = "durable")]
    pub(crate) fn spent() -> Self {
        thread_local!(static HOST: HostRef = Unhosted::default().into_ref());
        Self {
            call: None,
            host: HOST.with(Arc::clone),
            wait: None,
            cancel_on_drop: false,
            was_held: false,
        }
    }

    /// Gives the result to `callback`, on the thread that ends the call, or on this one if it has
    /// ended. The callback receives any failure, so the failure handler does not.
    ///
    /// # Panics
    ///
    /// If the handle has already given its result.
    pub fn on_complete(mut self, callback: impl FnOnce(Result<R, TaskError>) + Send + 'static) {
        self.submit_if_held();
        let call = self.call.take().expect(TAKEN);
        let deliver = Waker::from(Arc::new(Callback {
            call: Arc::clone(&call),
            host: Arc::clone(&self.host),
            callback: Mutex::new(Some(callback)),
        }));
        if !call.wake_on_resolve(&deliver) {
            deliver.wake();
        }
    }
}

struct Callback<R, F> {
    call: Arc<dyn Join<R>>,
    host: HostRef,
    callback: Mutex<Option<F>>,
}

impl<R: Send + 'static, F: FnOnce(Result<R, TaskError>) + Send + 'static> Wake for Callback<R, F> {
    fn wake(self: Arc<Self>) {
        // A call wakes its waiter between attempts too.
        if let Some(result) = self.call.take()
            && let Some(callback) = { self.callback.lock().take() }
        {
            nesting::run(&**self.host, "a completion callback", || callback(result));
        }
    }
}

impl<R> Future for TaskHandle<R> {
    type Output = Result<R, TaskError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let call = self.call.as_ref().expect(TAKEN);
        let is_done = self.is_done() || spin_in_poll(context, || self.is_resolved());
        if !is_done && call.wake_on_resolve(context.waker()) {
            self.offer_slot();
            return Poll::Pending;
        }
        Poll::Ready(self.take().expect(TAKEN))
    }
}

impl<R> Drop for TaskHandle<R> {
    fn drop(&mut self) {
        self.give_up();
        self.submit_if_held();
        if let Some(call) = &self.call {
            call.detach(&**self.host);
        }
    }
}

impl<R> fmt::Debug for TaskHandle<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskHandle")
            .field("task", &self.call.as_ref().map(|call| call.header().name()))
            .field("done", &self.is_resolved())
            .finish()
    }
}
