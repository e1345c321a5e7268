//! The executor as its calls see it.

use std::sync::Arc;
use std::time::Duration;

use async_calendar::display_duration;
use tokio::runtime::RuntimeFlavor;

use super::Executor;
use super::seat::{self, Seat};
use crate::task::{
    Call, Decoration, Failure, Host, Lane, Outcome, TaskError, TaskErrorKind, waker_fn,
};
use crate::time::{Alarm, Timer};

impl Host for Executor {
    fn name(&self) -> &str {
        &self.pool.name
    }

    fn timer(&self) -> Option<&Arc<Timer>> {
        Some(&self.pool.shared.timer)
    }

    fn report(&self, failure: Failure) {
        self.pool.shared.hooks.failed(failure);
    }

    fn count(&self, outcome: Outcome) {
        self.pool.ledger.count(outcome);
    }

    fn release(&self) {
        self.pool.release();
    }

    fn sample(&self, queue_wait: Duration, run_time: Duration) {
        self.pool.sampler.record(queue_wait, run_time);
    }

    fn cancel(&self, call: &dyn Call, error: TaskError) {
        self.pool.abort(call, error);
    }

    fn awaited(&self, call: &dyn Fn() -> Arc<dyn Call>) {
        if let Some(seat) = Seat::current_in(&self.pool) {
            seat.lend(call());
        }
    }

    fn block(&self, wait: &mut dyn FnMut()) {
        // What an `async fn` blocks on may need the very thread that it blocks.
        let on_runtime = matches!(Seat::current_worker(), Some((_, Lane::Async)));
        if on_runtime && seat::runtime_flavor() == Some(RuntimeFlavor::MultiThread) {
            tokio::task::block_in_place(wait);
        } else {
            wait();
        }
    }

    fn time_out(&self, call: Arc<dyn Call>, after: Duration) -> Option<Alarm> {
        let pool = Arc::clone(&self.pool);
        let ring = waker_fn(move || {
            if !call.header().phase().is_resolved() {
                let reason = format!("it ran for more than {}", display_duration(after));
                let error = TaskError::new(TaskErrorKind::TimedOut, reason);
                Arc::clone(&pool.shared).offload(move || pool.abort(&*call, error));
            }
        });
        Some(self.pool.shared.timer.set(after, ring))
    }

    #[inline]
    fn decoration(&self) -> Result<Option<Decoration>, TaskError> {
        self.pool.shared.hooks.decoration()
    }
}
