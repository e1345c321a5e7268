//! A job's run: a call that is made first, and then submitted with options of its own.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;
use tracing::Span;

use super::entry::{Capture, hold};
use super::gate::{Gate, VirtualTime, WhenFull};
use crate::task::verdict::Verdict;
use crate::task::{
    self, Async, Blocking, Body, Call, Context, Function, Header, Host, Observed, Observer,
    Repeated, Retry, RetryPolicy, Run, State, Status, TaskError, TaskErrorKind, TaskHandle,
    take_held,
};

/// Stands for every job that is no `#[async_task]`. Each run brings its own name and settings.
static JOB: Function = Function::new(|| "job");

/// A call that has not been submitted. Nobody receives its result, so a failure is reported.
#[must_use]
pub(crate) struct NewCall(Arc<dyn Call>);

impl NewCall {
    /// Each attempt calls `attempt` on a pool thread.
    pub(crate) fn blocking<R: Send + 'static, V: Verdict<R>>(
        _: V,
        attempt: impl FnMut() -> R + Send + 'static,
        when: impl Fn(&R) -> Retry + Send + 'static,
    ) -> Self {
        Self::of::<_, R, V>(Blocking(Repeated(attempt, when)))
    }

    /// Each attempt calls `attempt` on the executor's runtime, and awaits what it gives.
    pub(crate) fn asynchronous<Fut, V: Verdict<Fut::Output>>(
        _: V,
        attempt: impl FnMut() -> Fut + Send + 'static,
        when: impl Fn(&Fut::Output) -> Retry + Send + 'static,
    ) -> Self
    where
        Fut: Future<Output: Send + 'static> + Send + 'static,
    {
        Self::of::<_, _, V>(Async(Repeated(attempt, when)))
    }

    fn of<B: Body<R>, R: Send + 'static, V: Verdict<R>>(body: B) -> Self {
        let status = Status::new(B::KIND).detached();
        let header = Header::new(&JOB, status);
        Self(task::Cell::<B, R, V>::new(header, body, ()))
    }

    /// The call of an `#[async_task]` that `make` makes. Fails if `make` panics, as the `Debug` of
    /// an argument may, or makes no call.
    pub(crate) fn returned_by<R>(make: impl FnOnce() -> TaskHandle<R>) -> Result<Self, TaskError> {
        let failed = |cause| TaskError::new(TaskErrorKind::Panicked, cause);
        let (handle, _others) =
            crate::unwind::catch(|| hold(Capture::Nothing, make)).map_err(failed)?;
        let call = handle
            .parts()
            .map(|(call, _)| call)
            .filter(|call| take_held(&**call));
        call.map(Self)
            .ok_or_else(|| failed("it made no call".into()))
    }

    pub(super) fn prepare(self, gate: Arc<Gate>, options: RunOptions) -> CallRef {
        let run = Run {
            name: options.name,
            timeout: options.timeout,
            retry: options.retry,
            first_attempt: options.first_attempt,
        };
        let context = (!options.span.is_none()).then(|| Context::of(options.span));
        self.0
            .header()
            .observe(Observed::new(options.observer, Some(run)), context);
        CallRef { gate, call: self.0 }
    }
}

/// How a job's run differs from a plain call.
pub(crate) struct RunOptions {
    pub(crate) name: Arc<str>,
    /// In place of the function's, as is `retry`.
    pub(crate) timeout: Option<Duration>,
    pub(crate) retry: Option<Box<RetryPolicy>>,
    /// 1, unless earlier attempts were made elsewhere.
    pub(crate) first_attempt: u32,
    pub(crate) span: Span,
    pub(crate) observer: Arc<dyn Observer>,
}

/// A run that has its executor. Cancelling runs user code and the observer on this thread.
#[derive(Clone)]
pub(crate) struct CallRef {
    gate: Arc<Gate>,
    call: Arc<dyn Call>,
}

impl CallRef {
    /// Never blocks, and runs no user code on the timer or service thread. The observer may hear of
    /// the run's start and end before this returns, so the caller holds none of its locks.
    pub(crate) fn submit(&self, when_full: WhenFull) {
        self.gate.admit(Arc::clone(&self.call), Some(when_full));
    }

    /// Has `advance` wait for `ended`, but not while the run needs the clock to move.
    pub(crate) fn follow(&self, time: &VirtualTime, ended: oneshot::Receiver<()>) {
        time.follow(&self.gate, &self.call, ended);
    }

    /// Resolves the run to `error`, unless it has resolved. An `expected` error is not reported.
    pub(crate) fn cancel(&self, error: TaskError) {
        self.gate.cancel(&*self.call, error);
    }

    /// As [`cancel`](Self::cancel), unless an attempt is running.
    pub(crate) fn cancel_unstarted(&self, error: TaskError) {
        self.gate
            .abort(&*self.call, error, |state| state != State::Running);
    }
}

#[cfg(feature = "durable")]
impl CallRef {
    pub(crate) fn is_resolved(&self) -> bool {
        self.call.header().state().is_resolved()
    }

    /// Whether this is the task that is running here.
    pub(crate) fn is_current(&self) -> bool {
        super::worker::Worker::current_call().is_some_and(|it| Arc::ptr_eq(&it, &self.call))
    }

    /// The task that is running here waits for this run, and may lend it its slot.
    pub(crate) fn awaited(&self) -> Option<task::Wait> {
        self.gate.awaited(&|| Arc::clone(&self.call))
    }
}
