//! A call and its executor as each sees the other, with their types erased.

use std::any::Any;
use std::pin::Pin;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use tokio_util::sync::ReusableBoxFuture;

use super::context::Decoration;
use super::error::{Outcome, TaskError};
use super::failure::Failure;
use super::failure_log::FailureLog;
use super::function::Function;
use super::header::Header;
use super::order::OrderKey;
use super::state::{State, Status};
use crate::time::{Alarm, Due, Timer};

pub(crate) trait Call: Send + Sync {
    fn header(&self) -> &Header;

    /// The value of its `ordered_by`.
    fn order_key(&self) -> Option<&dyn OrderKey>;

    /// Makes an attempt, if the call is queued. `this` is the same call, for a timer to keep.
    fn run<'a>(&'a self, this: &'a Arc<dyn Call>, host: &'a dyn Host, on: RunOn<'a, '_>);

    /// Changes the status of a call that has no attempt running, unless `change` gives `None`.
    fn update(&self, change: &dyn Fn(Status) -> Option<Status>) -> bool;

    /// Resolves the handle to `error`, if `wanted` accepts the state. Gives the status before, or
    /// `None` if it did not, or if the call had resolved.
    fn abort(&self, host: &dyn Host, error: TaskError, wanted: fn(State) -> bool)
    -> Option<Status>;

    /// Stops the attempt that comes after `earlier` ones, if it is running. The call goes on.
    fn interrupt(&self, earlier: u32);

    /// Has `waker` woken when the running attempt is cancelled. Gives `false` if it has been already.
    fn wake_on_abort(&self, waker: &Waker) -> bool;

    /// Has whoever waits for the handle poll it again, and so lend the call a slot.
    fn wake_waiter(&self);
}

impl dyn Call + '_ {
    /// Tells it from every other call that exists now.
    pub(crate) fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }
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

/// What [`Submit`](crate::Submit) adds to a call.
#[derive(Clone, Debug, Default)]
pub(crate) struct SubmitOptions {
    pub(crate) due: Option<Due>,
    pub(crate) key: Option<Arc<str>>,
    /// Tells apart the durable listeners of one event, which share its key.
    #[cfg_attr(not(feature = "durable"), expect(dead_code))]
    pub(crate) part: u32,
    #[cfg_attr(not(feature = "durable"), expect(dead_code))]
    pub(crate) group: Option<Gathered>,
}

/// What the calls of one group leave here is dropped once all of them have been submitted.
pub(crate) type Gathered = Arc<crate::sync::Mutex<Option<Box<dyn Any + Send>>>>;

/// Gives a held call to whoever is first to submit it.
pub(crate) fn take_held(call: &dyn Call) -> bool {
    call.update(&|status| status.is_held().then(|| status.to(State::New, 0)))
}

/// Each calling thread has an outer `Arc` of its own, so that callers share no reference count.
pub(crate) type HostRef = Arc<Arc<dyn Host>>;

/// What the end of a time limit does.
#[derive(Clone, Copy)]
pub(crate) enum Expiry {
    /// The call resolves to `TimedOut`, with a reason that starts with this.
    TimeOut(&'static str),
    /// As [`Call::interrupt`].
    Interrupt(u32),
}

/// Held while a task waits for a call of its own executor.
pub(crate) type Wait = Box<dyn Send + Sync>;

pub(crate) type StoringEnds = Pin<Box<dyn Future<Output = Result<(), TaskError>> + Send>>;

/// A durable call on its way into the store.
pub(crate) trait Storing: Any + Send + Sync {
    fn stored(self: Arc<Self>) -> StoringEnds;
}

/// A mock's.
impl Storing for Result<(), TaskError> {
    fn stored(self: Arc<Self>) -> StoringEnds {
        Box::pin(std::future::ready(Self::clone(&self)))
    }
}

/// What a call needs from its executor. The defaults are those of a call that has none.
pub(crate) trait Host: Send + Sync {
    fn name(&self) -> &str;

    fn timer(&self) -> Option<&Arc<Timer>>;

    fn submit(&self, call: Arc<dyn Call>);

    fn submit_with(&self, call: Arc<dyn Call>, _options: SubmitOptions) {
        self.submit(call);
    }

    /// Resolves a call that has been submitted to `error`, if `wanted` accepts its state.
    fn abort(&self, call: &dyn Call, error: TaskError, wanted: fn(State) -> bool) -> bool;

    fn cancel(&self, call: &dyn Call, error: TaskError) -> bool {
        self.abort(call, error, |_| true)
    }

    fn report(&self, failure: Failure);

    /// Called once for each call, before its handle resolves.
    fn count(&self, _call: &Header, _outcome: Outcome) {}

    /// The data of a call that is queued now.
    fn stamp(&self, _function: &Function) -> u64 {
        0
    }

    /// An attempt that was queued at `stamp` has ended after `run_time`.
    fn sample(&self, _call: &Header, _stamp: u64, _run_time: Duration) {}

    /// An attempt that was admitted to the pool has ended.
    fn release(&self, _status: Status) {}

    /// Whether queued calls are held back by a rate limit.
    fn waits_for_rate(&self) -> bool {
        false
    }

    /// The last attempt of a call has ended, and another with its order key has come.
    fn end_turn(&self, _call: &dyn Call) {}

    /// A worker is through with these calls, whose turns may have ended with no other behind them.
    fn forget_turns(&self, _calls: &mut dyn Iterator<Item = &dyn Call>) {}

    /// Whether a call whose attempt has failed may make the next at once, in the slot that it has.
    fn retry_at_once(&self, _call: &Header) -> bool {
        false
    }

    /// Counts and logs an attempt that has failed, and is followed by another.
    fn note_retry(&self, _call: &Header, _after: Duration) {}

    /// The durable calls that its handle stands for. `None` if it is for a call in memory.
    fn storing(&self) -> Option<Vec<Arc<dyn Storing>>> {
        None
    }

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

    /// Runs `wait`, which blocks the thread.
    fn block(&self, wait: &mut dyn FnMut()) {
        wait();
    }

    /// Carries out `action` on a spare thread `after` this long, unless the alarm is dropped first.
    fn alarm(&self, _after: Duration, _call: Arc<dyn Call>, _action: Expiry) -> Option<Alarm> {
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
    /// What a mock's `stored` gives.
    pub(crate) stored: Option<Arc<dyn Storing>>,
}

pub(crate) const NO_APP: &str = "no app is running; call `App::builder().start()` first and keep the `App` \
    (in a test, `start_test()`, and `enter` or `scope` on other threads)";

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
        self.cancel(
            &*call,
            TaskError::new(super::error::TaskErrorKind::NotRunning, NO_APP),
        );
    }

    fn storing(&self) -> Option<Vec<Arc<dyn Storing>>> {
        Some(vec![self.stored.clone()?])
    }

    fn abort(&self, call: &dyn Call, error: TaskError, wanted: fn(State) -> bool) -> bool {
        call.abort(self, error, wanted).is_some()
    }

    fn report(&self, failure: Failure) {
        static LOG: std::sync::LazyLock<Arc<FailureLog>> = std::sync::LazyLock::new(Arc::default);
        LOG.write(&failure, None);
    }
}
