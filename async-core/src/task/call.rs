//! A call and its executor as each sees the other, with their types erased.

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use tokio_util::sync::ReusableBoxFuture;

use super::context::Decoration;
use super::error::{Outcome, TaskError};
use super::failure::Failure;
use super::failure_log::FailureLog;
use super::header::Header;
use super::state::{State, Status};
use crate::time::{Alarm, Timer};

pub(crate) trait Call: Send + Sync {
    fn header(&self) -> &Header;

    /// Makes an attempt, if the call is queued. `this` is the same call, for a timer to keep.
    fn run<'a>(&'a self, this: &'a Arc<dyn Call>, host: &'a dyn Host, on: RunOn<'a, '_>);

    /// Changes the status of a call that has no attempt running, unless `change` gives `None`.
    fn update(&self, change: &dyn Fn(Status) -> Option<Status>) -> bool;

    /// Resolves the handle to `error`, if `wanted` accepts the state. Gives the status before, or
    /// `None` if it did not, or if the call had resolved.
    fn abort(&self, host: &dyn Host, error: TaskError, wanted: fn(State) -> bool)
    -> Option<Status>;

    /// Has `waker` woken when the running call is aborted. Gives `false` if it has been already.
    fn wake_on_abort(&self, waker: &Waker) -> bool;

    /// Has `waker` woken when a resolved call's body has ended. Gives `false` if it has already.
    fn wake_on_end(&self, waker: &Waker) -> bool;

    /// Has whoever waits for the handle poll it again, and so lend the call a slot.
    fn wake_waiter(&self);
}

/// A call as its handle sees it.
pub(crate) trait Join<R>: Call {
    /// Takes the result, if there is one.
    fn take(&self) -> Option<Result<R, TaskError>>;

    /// Has `waker` woken when the call resolves. Gives `false` if it has already.
    fn wake_on_resolve(&self, waker: &Waker) -> bool;

    /// Says that nobody will take the result.
    fn detach(&self, host: &dyn Host);
}

/// Where an attempt runs.
pub(crate) enum RunOn<'a, 'b> {
    /// On this pool thread.
    Thread,
    /// On the thread that made the call, which was never admitted to the pool.
    Caller,
    /// In this box, which the worker then polls. Calls share it, so that none allocates its own.
    Runtime(&'b mut ReusableBoxFuture<'a, ()>),
}

/// Each calling thread has an outer `Arc` of its own, so that callers share no reference count.
pub(crate) type HostRef = Arc<Arc<dyn Host>>;

/// Held while a task waits for a call of its own executor.
pub(crate) type Wait = Box<dyn Send + Sync>;

/// What a call needs from its executor. The defaults are those of a call that has none.
pub(crate) trait Host: Send + Sync {
    fn name(&self) -> &str;

    fn timer(&self) -> Option<&Arc<Timer>>;

    fn submit(&self, call: Arc<dyn Call>);

    fn cancel(&self, call: &dyn Call, error: TaskError);

    fn report(&self, failure: Failure);

    /// Called once for each call, before its handle resolves.
    fn count(&self, _outcome: Outcome) {}

    /// The time now, if a call that is queued now is to be timed, and else 0.
    fn stamp(&self) -> u64 {
        0
    }

    /// An attempt that was queued at `stamp` has ended after `run_time`.
    fn sample(&self, _stamp: u64, _run_time: Duration) {}

    /// An attempt that was admitted to the pool has ended.
    fn release(&self, _status: Status) {}

    /// Has a running call queued again `after` this long. `suspend` takes its key among the pending
    /// calls, and makes it one. Gives `false` if that does, or if nothing more may start.
    fn retry(
        &self,
        _call: &Arc<dyn Call>,
        _after: Duration,
        _suspend: &mut dyn FnMut(u64) -> bool,
    ) -> bool {
        false
    }

    /// The current task is about to wait for `call`.
    fn awaited(&self, _call: &dyn Fn() -> Arc<dyn Call>) -> Option<Wait> {
        None
    }

    /// The call that the current code runs in, on any executor.
    fn current_call(&self) -> Option<Arc<dyn Call>> {
        None
    }

    /// Runs `wait`, which blocks the thread.
    fn block(&self, wait: &mut dyn FnMut()) {
        wait();
    }

    /// Times the call out `after` this long, unless the alarm is dropped first.
    fn time_out(&self, _call: Arc<dyn Call>, _after: Duration) -> Option<Alarm> {
        None
    }

    /// Runs the app's decorators on the current thread.
    fn decoration(&self) -> Result<Option<Decoration>, TaskError> {
        Ok(None)
    }

    /// Runs `code` inside a tokio runtime, which the `Drop` of a pooled connection needs.
    fn in_runtime(&self, code: &mut dyn FnMut()) {
        code();
    }

    /// Wakes `work` on a spare thread.
    fn offload(&self, work: Waker) {
        crate::sync::wake_on_new_thread(work);
    }
}

/// The host of a mock, a promise, or a call made with no app.
#[derive(Default)]
pub(crate) struct Unhosted {
    pub(crate) name: &'static str,
    pub(crate) timer: Option<Arc<Timer>>,
}

impl Unhosted {
    pub(crate) fn into_ref(self) -> HostRef {
        Arc::new(Arc::new(self))
    }
}

impl Host for Unhosted {
    fn name(&self) -> &str {
        self.name
    }

    fn timer(&self) -> Option<&Arc<Timer>> {
        self.timer.as_ref()
    }

    fn submit(&self, call: Arc<dyn Call>) {
        let reason = "no app is running; call `App::builder().start()` first and keep the `App` \
                      (in a test, `start_test()`, and `enter` or `scope` on other threads)";
        self.cancel(
            &*call,
            TaskError::new(super::error::TaskErrorKind::NotRunning, reason),
        );
    }

    fn cancel(&self, call: &dyn Call, error: TaskError) {
        call.abort(self, error, |_| true);
    }

    fn report(&self, failure: Failure) {
        static LOG: std::sync::LazyLock<Arc<FailureLog>> = std::sync::LazyLock::new(Arc::default);
        LOG.write(&failure, None);
    }
}
