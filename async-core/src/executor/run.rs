//! A job's run: a call that is made first, and then submitted with options of its own.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use tracing::Span;

use super::entry::call;
use super::{Executor, SCHEDULER, retry_async, retry_blocking};
use crate::sync::thread_local;
use crate::task::verdict::Verdict;
use crate::task::{
    Args, Async, Blocking, Call, Observer, Retry, Steering, TaskError, TaskErrorKind, TaskFn,
    TaskHandle,
};

/// Stands for every job that is no `#[async_task]`. Each run brings its own name and settings.
static JOB: TaskFn = TaskFn::new(|| "job", SCHEDULER, file!(), line!());

thread_local! {
    static CAPTURING: Cell<bool> = const { Cell::new(false) };
}

/// Whether the call that is being made is to be left unsubmitted.
#[inline]
pub(super) fn is_captured() -> bool {
    CAPTURING.try_with(Cell::take).unwrap_or_default()
}

/// A call that has not been submitted. Nobody receives its result, so a failure is reported.
#[must_use]
pub(crate) struct NewCall(Arc<dyn Call>);

impl NewCall {
    /// Each attempt calls `attempt` on a pool thread.
    pub(crate) fn blocking<R: Send + 'static, V: Verdict<R>>(
        verdict: V,
        attempt: impl FnMut() -> R + Send + 'static,
    ) -> Self {
        let body = Blocking(move || retry_blocking(verdict, attempt));
        Self::returned_by(|| call::<_, R, V>(&JOB, None, Args::none(), body)).expect("it is new")
    }

    /// Each attempt calls `attempt` on the executor's runtime, and awaits what it gives.
    pub(crate) fn asynchronous<Fut, V: Verdict<Fut::Output>>(
        verdict: V,
        attempt: impl FnMut() -> Fut + Send + 'static,
    ) -> Self
    where
        Fut: Future<Output: Send + 'static> + Send + 'static,
    {
        let body = Async(move || retry_async(verdict, attempt));
        Self::returned_by(|| call::<_, _, V>(&JOB, None, Args::none(), body)).expect("it is new")
    }

    /// The call of an `#[async_task]` that `make` makes. Fails if `make` panics, as the `Debug` of
    /// an argument may, or gives a handle that is not that call's.
    pub(crate) fn returned_by<R: 'static>(
        make: impl FnOnce() -> TaskHandle<R>,
    ) -> Result<Self, TaskError> {
        CAPTURING.with(|capturing| capturing.set(true));
        let made = crate::unwind::catch(make);
        let failed = |cause| TaskError::new(TaskErrorKind::Panicked, cause);
        match (is_captured(), made) {
            (_, Err(panic)) => Err(failed(panic)),
            (true, Ok(_)) => Err(failed("it made no call".into())),
            (false, Ok(handle)) => Ok(Self(handle.into_detached())),
        }
    }
}

/// What a run gets when its executor is full.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum WhenFull {
    /// It is queued past the capacity.
    Queue,
    /// It resolves to `Rejected`, which is no failure. `on_rejected` is told.
    Skip,
}

/// How a job's run differs from a plain call.
pub(crate) struct RunOptions {
    pub(crate) name: Arc<str>,
    /// In place of the function's, as is `retry`.
    pub(crate) timeout: Option<Duration>,
    pub(crate) retry: Option<Retry>,
    /// 1, unless earlier attempts were made elsewhere.
    pub(crate) first_attempt: u32,
    pub(crate) span: Span,
    pub(crate) when_full: WhenFull,
    pub(crate) observer: Arc<dyn Observer>,
}

impl Executor {
    /// Never blocks, and runs no user code on the timer or service thread. The observer may hear of
    /// the run's start and end before this returns, so the caller holds none of its locks.
    pub(crate) fn submit_run(&self, NewCall(call): NewCall, options: RunOptions) -> CallRef {
        let steering = Steering {
            name: options.name,
            timeout: options.timeout,
            retry: options.retry,
            first_attempt: options.first_attempt,
            observer: options.observer,
        };
        call.header().steer(steering, options.span);
        let bound = match options.when_full {
            WhenFull::Queue => u64::MAX,
            WhenFull::Skip => self.pool.limits().bound(),
        };
        let queued = (self.pool).enqueue(Arc::clone(&call), bound, |shared| shared.accepts());
        if let Err((call, refusal)) = queued {
            let executor = self.clone();
            let refuse = move || executor.refuse_run(&*call, refusal);
            match std::thread::current().name() {
                Some("async-core" | "async-core-timer") => {
                    Arc::clone(&self.pool.shared).offload(refuse)
                }
                _ => refuse(),
            }
        }
        CallRef {
            executor: self.clone(),
            call,
        }
    }
}

/// A run that has been submitted. Cancelling runs user code and the observer on this thread.
#[derive(Clone)]
pub(crate) struct CallRef {
    executor: Executor,
    call: Arc<dyn Call>,
}

impl CallRef {
    /// Resolves the run to `error`, unless it has resolved. An `expected` error is not reported.
    pub(crate) fn cancel(&self, error: TaskError) {
        self.executor.pool.abort(&*self.call, error);
    }

    /// As [`cancel`](Self::cancel), unless an attempt has started.
    pub(crate) fn cancel_unstarted(&self, error: TaskError) {
        self.executor.pool.withdraw(&*self.call, error);
    }
}
