//! The executor as its calls see it.

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use tokio::runtime::{Handle, RuntimeFlavor};

use super::Gate;
use super::waits::{self, Noted};
use crate::executor::shared::Stage;
use crate::executor::worker::{Waiting, Worker};
use crate::sync::{self, MODEL};
use crate::task::{
    Call, Decoration, Expiry, Failure, Function, Header, Host, Kind, Outcome, State, Status,
    SubmitOptions, TaskError, Wait, waker_fn,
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

    fn submit_with(&self, call: Arc<dyn Call>, options: SubmitOptions) {
        let keys = &self.pool().shared.keys;
        if let Some(Err(error)) = options.key.map(|key| keys.claim(key, &call, self.this())) {
            self.cancel(&*call, error);
        } else if let Some(due) = options.due.filter(|&due| !self.has_come(due)) {
            self.admit_delayed(call, due);
        } else {
            if let Some(action) = call.header().take_before_submit() {
                action.wake();
            }
            self.admit(call, None);
        }
    }

    fn abort(&self, call: &dyn Call, error: TaskError, wanted: fn(State) -> bool) -> bool {
        let before = call.abort(self, error, wanted);
        before.map(|status| self.forget(call, status)).is_some()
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

    fn count(&self, call: &Header, outcome: Outcome) {
        self.pool().counters.count(call, outcome);
    }

    fn stamp(&self, function: &Function) -> u64 {
        self.pool().stamp(function)
    }

    fn sample(&self, call: &Header, stamp: u64, run_time: Duration) {
        let waited = self.pool().queued_for(stamp).saturating_sub(run_time);
        self.pool().counters.sample(call, waited, run_time);
    }

    fn end_turn(&self, call: &dyn Call) {
        self.lock().remove(call, call.header().status());
        self.pool().room.announce();
    }

    fn forget_turns(&self, calls: &mut dyn Iterator<Item = &dyn Call>) {
        let mut locked = None;
        for call in calls.filter(|call| {
            call.order_key()
                .is_some_and(|key| key.turn().has_ended_alone())
        }) {
            locked
                .get_or_insert_with(|| self.waiting.lock())
                .lines
                .forget(call);
        }
    }

    fn waits_for_rate(&self) -> bool {
        !self.pool().settings.is_paused() && self.pool().rate.time_to_wait().is_some()
    }

    fn release(&self, status: Status) {
        self.pool().release(status);
    }

    fn retry_at_once(&self, call: &Header) -> bool {
        let pool = self.pool();
        let may = !pool.settings.is_paced() && !pool.shared.has_reached(Stage::Draining);
        if may {
            self.note_retry(call, Duration::ZERO);
        }
        may
    }

    fn note_retry(&self, call: &Header, after: Duration) {
        self.pool().counters.count_retry(call);
        self.pool().warnings.retrying(call, after);
    }

    fn retry(
        &self,
        call: &Arc<dyn Call>,
        after: Duration,
        suspend: &mut dyn FnMut(u64) -> bool,
    ) -> bool {
        let is_pending = self.back_off(call, after, suspend);
        if is_pending {
            self.pool().warnings.retrying(call.header(), after);
        }
        is_pending
    }

    fn awaited(&self, call: &dyn Fn() -> Arc<dyn Call>) -> Option<Wait> {
        let noted = Noted::new(self, call);
        let Some(worker) = Worker::current_in(&self.workers) else {
            return Some(Box::new(noted?));
        };
        let (waiting, call) = (Waiting::begin(worker), call());
        let first_in_line = call.order_key().and_then(|_| {
            let mut locked = self.lock();
            let line = locked.waiting.lines.of(&*call)?;
            line.add_lender(&waiting.lender);
            Some(Arc::clone(&line.first)).filter(|first| !Arc::ptr_eq(first, &call))
        });
        if let Some(own) = (first_in_line.as_ref()).filter(|it| waiting.lender.is_running(it)) {
            waits::reject(self, &*call, &**own, "");
        }
        waiting.lender.offer(first_in_line.unwrap_or(call));
        Some(Box::new((waiting, noted)))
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

    fn alarm(&self, after: Duration, call: Arc<dyn Call>, action: Expiry) -> Option<Alarm> {
        let gate = self.this();
        let ring = waker_fn(move || {
            if !call.header().state().is_resolved() {
                Arc::clone(&gate.pool().shared).offload(move || match action {
                    Expiry::TimeOut(what) => {
                        _ = gate.cancel(&*call, TaskError::timed_out(what, after))
                    }
                    Expiry::Interrupt(earlier) => call.interrupt(earlier),
                });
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
