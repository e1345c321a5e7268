//! The executor as its calls see it.

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use async_calendar::display_duration;
use tokio::runtime::{Handle, RuntimeFlavor};

use super::Gate;
use crate::executor::worker::{Waiting, Worker};
use crate::sync::{self, MODEL};
use crate::task::{
    Call, Decoration, Failure, Host, Kind, Outcome, State, Status, TaskError, TaskErrorKind, Wait,
    waker_fn,
};
use crate::time::{Alarm, Timer};

impl Host for Gate {
    fn name(&self) -> &str {
        &self.pool().name
    }

    fn timer(&self) -> Option<&Arc<Timer>> {
        Some(&self.pool().shared.timer)
    }

    fn submit(&self, call: Arc<dyn Call>) {
        self.admit(call, None);
    }

    fn cancel(&self, call: &dyn Call, error: TaskError) {
        self.abort(call, error, |_| true);
    }

    fn report(&self, failure: Failure) {
        if sync::is_internal_thread() {
            let gate = self.this();
            return self.pool().shared.offload(move || gate.report(failure));
        }
        let mut failure = Some(failure);
        self.in_runtime(&mut || {
            failure
                .take()
                .into_iter()
                .for_each(|it| self.pool().shared.report(it))
        });
    }

    fn count(&self, outcome: Outcome) {
        self.pool().counters.count(outcome);
    }

    fn stamp(&self) -> u64 {
        self.pool().stamp()
    }

    fn sample(&self, stamp: u64, run_time: Duration) {
        let since_queued =
            (self.pool().shared.timer.elapsed()).saturating_sub(Duration::from_micros(stamp - 1));
        self.pool()
            .sampler
            .record(since_queued.saturating_sub(run_time), run_time);
    }

    fn release(&self, status: Status) {
        self.pool().release(status);
    }

    fn retry(
        &self,
        call: &Arc<dyn Call>,
        after: Duration,
        suspend: &mut dyn FnMut(u64) -> bool,
    ) -> bool {
        self.retry(call, after, suspend)
    }

    fn awaited(&self, call: &dyn Fn() -> Arc<dyn Call>) -> Option<Wait> {
        let (waiting, call) = (Waiting::begin(Worker::current_in(&self.workers)?), call());
        if call.header().state() == State::Queued {
            waiting.lend(waiting.loan.offer(call));
        }
        Some(Box::new(waiting))
    }

    fn current_call(&self) -> Option<Arc<dyn Call>> {
        Worker::current_call()
    }

    fn block(&self, wait: &mut dyn FnMut()) {
        // What an `async fn` blocks on may need the very thread that it blocks.
        let on_runtime = Worker::current_with_slot().is_some_and(|worker| !worker.is_thread());
        if on_runtime
            && Handle::try_current()
                .is_ok_and(|it| it.runtime_flavor() == RuntimeFlavor::MultiThread)
        {
            tokio::task::block_in_place(wait);
        } else {
            wait();
        }
    }

    fn time_out(&self, call: Arc<dyn Call>, after: Duration) -> Option<Alarm> {
        let gate = self.this();
        let ring = waker_fn(move || {
            if !call.header().state().is_resolved() {
                let reason = format!("it ran for more than {}", display_duration(after));
                let error = TaskError::new(TaskErrorKind::TimedOut, reason);
                Arc::clone(&gate.pool().shared).offload(move || gate.cancel(&*call, error));
            }
        });
        Some(self.pool().shared.timer.set(after, ring))
    }

    #[inline]
    fn decoration(&self) -> Result<Option<Decoration>, TaskError> {
        self.pool().shared.hooks.decoration()
    }

    fn in_runtime(&self, code: &mut dyn FnMut()) {
        let service = &self.pool().shared.service;
        // The thread's own runtime stays, since it decides whether the thread may block.
        let lacks_one = Handle::try_current()
            .map_or_else(|it| it.is_missing_context(), |it| it.id() == service.id());
        let own = || {
            self.workers
                .runtime
                .handle(&self.workers, Kind::Blocking)
                .unwrap_or(service)
        };
        let _runtime = (lacks_one && !MODEL).then(|| own().enter());
        code();
    }

    fn offload(&self, work: Waker) {
        let gate = self.this();
        (self.pool().shared).offload(move || gate.in_runtime(&mut || work.wake_by_ref()));
    }
}
