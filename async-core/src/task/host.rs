//! What a call needs from the executor that it was given to.

use std::sync::Arc;
use std::time::Duration;

use super::{Call, Decoration, Failure, Outcome, TaskError};
use crate::time::{Alarm, Timer};

/// The defaults are those of a call that has no executor.
pub(crate) trait Host: Send + Sync {
    fn name(&self) -> &str;

    /// What keeps time for this call.
    fn timer(&self) -> Option<&Arc<Timer>>;

    fn report(&self, failure: Failure) {
        crate::log::error!("{}", crate::log::one_line(&failure));
    }

    /// Called once for each call, before its handle resolves.
    fn count(&self, _outcome: Outcome) {}

    /// A call that was admitted to the pool has ended.
    fn release(&self) {}

    fn sample(&self, _queue_wait: Duration, _run_time: Duration) {}

    fn cancel(&self, call: &dyn Call, error: TaskError);

    /// The current task is about to wait for a call that is still queued.
    fn awaited(&self, _call: &dyn Fn() -> Arc<dyn Call>) {}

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
}

/// The host of a mock, a promise, or a call made with no app.
pub(crate) struct Unhosted {
    pub(crate) name: &'static str,
    pub(crate) timer: Option<Arc<Timer>>,
}

impl Host for Unhosted {
    fn name(&self) -> &str {
        self.name
    }

    fn timer(&self) -> Option<&Arc<Timer>> {
        self.timer.as_ref()
    }

    fn cancel(&self, call: &dyn Call, error: TaskError) {
        call.abort(self, error, false);
    }
}
