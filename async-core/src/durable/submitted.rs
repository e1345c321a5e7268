//! A durable call as its handle sees it: in place of an executor, it has the store.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::task::Waker;

use super::context::{patiently, unavailable};
use super::engine::{Engine, Parts};
use super::outbox::Together;
use super::receipt::Receipt;
use crate::executor::{Stage, check_key};
use crate::store::calls::NewCall;
use crate::task::{
    Call, Failure, Gathered, Host, State, Storing, SubmitOptions, TaskError, TaskErrorKind, Wait,
};
use crate::time::Timer;

pub(super) struct Submitted {
    /// `None` if the call was refused for want of an app.
    pub(super) engine: Option<Engine>,
    pub(super) receipt: Arc<Receipt>,
}

impl Submitted {
    fn store(&self, parts: &Parts, row: NewCall, group: Option<Gathered>) -> Result<(), TaskError> {
        if let Some(key) = &row.key {
            check_key(key)?;
            if key.contains('\0') {
                let reason = "its key has a NUL character, which cannot be stored";
                return Err(TaskError::new(TaskErrorKind::Rejected, reason));
            }
        }
        if self.receipt.is_diverted.load(SeqCst) {
            *self.receipt.row.lock() = Some(row);
            return Ok(());
        }
        let call = (Arc::clone(&self.receipt), row);
        match group {
            None => parts.outbox.push(vec![call]),
            Some(group) => {
                let new = || Box::new(Together(Arc::clone(&parts.outbox), Vec::new())) as _;
                let mut gathered = group.lock();
                let together = gathered.get_or_insert_with(new).downcast_mut::<Together>();
                together.expect("only durable calls gather").1.push(call);
            }
        }
        Ok(())
    }

    /// The handle has resolved already, so a store that stays out of reach is a failure to report.
    fn cancel_in_store(&self, engine: &Engine) {
        let (receipt, busy) = (Arc::clone(&self.receipt), engine.0.context.executors.busy());
        engine.0.inbox.note_cancelled(&receipt);
        drop(engine.query(|parts| async move {
            let these = Vec::from_iter(receipt.id().map(|id| (id, receipt.line.clone())));
            if let Err(fault) = patiently(|| parts.cancel(&these)).await {
                let reason = format!(
                    "it was not cancelled, and will run: it {}",
                    unavailable(&fault).cause()
                );
                let (error, executor) = (
                    TaskError::new(TaskErrorKind::Failed, reason),
                    &receipt.executor,
                );
                executor.report(Failure::without_value(
                    receipt.task.name(),
                    executor.name(),
                    None,
                    error,
                ));
            }
            drop(busy);
            Ok(())
        }));
    }

    /// Whether the task that is running here comes before this call in its line.
    fn is_behind_caller(&self, parts: &Parts) -> bool {
        let is_ordered = self.receipt.line.is_some() && crate::executor::is_in_task();
        let first = is_ordered
            .then(|| parts.inbox.next_for(&self.receipt))
            .flatten();
        first.is_some_and(|first| {
            self.receipt.id().is_none_or(|id| id > first.id())
                && first.run().is_some_and(|run| run.is_current())
        })
    }
}

impl Host for Submitted {
    fn name(&self) -> &str {
        self.receipt.executor.name()
    }

    fn timer(&self) -> Option<&Arc<Timer>> {
        self.receipt.executor.timer()
    }

    fn submit(&self, call: Arc<dyn Call>) {
        self.submit_with(call, SubmitOptions::default());
    }

    fn submit_with(
        &self,
        _: Arc<dyn Call>,
        SubmitOptions {
            due,
            key,
            part,
            group,
        }: SubmitOptions,
    ) {
        let row = self.receipt.row.lock().take();
        if let Some((engine, row)) = self.engine.as_ref().zip(row)
            && let Err(error) = self.store(
                &engine.0,
                NewCall {
                    due,
                    key,
                    part,
                    ..row
                },
                group,
            )
        {
            self.receipt.refuse(error);
        }
    }

    fn abort(&self, call: &dyn Call, error: TaskError, wanted: fn(State) -> bool) -> bool {
        let is_aborted = call.abort(self, error.clone().expected(), wanted).is_some();
        let unsubmitted = self.receipt.row.lock().take_if(|_| is_aborted);
        match &self.engine {
            Some(engine) if is_aborted && unsubmitted.is_none() => self.cancel_in_store(engine),
            _ if is_aborted => self.receipt.refuse(error),
            _ => {}
        }
        is_aborted
    }

    fn report(&self, failure: Failure) {
        self.receipt.executor.report(failure);
    }

    fn storing(&self) -> Option<Vec<Arc<dyn Storing>>> {
        Some(vec![self.receipt.clone()])
    }

    fn awaited(&self, call: &dyn Fn() -> Arc<dyn Call>) -> Option<Wait> {
        let (parts, receipt) = (&self.engine.as_ref()?.0, &self.receipt);
        if self.is_behind_caller(parts) {
            let reason = "the task that waits for it has the same `ordered_by` key and must end first; drop the handle instead";
            self.cancel(&*call(), TaskError::new(TaskErrorKind::Rejected, reason));
            return None;
        }
        // With every slot's task waiting, or the app stopping, the consumer would claim nothing.
        let executors = &parts.context.executors;
        let lends = || (executors.placement(receipt.task)).is_some_and(|it| it.is_current());
        if !receipt.is_wanted.load(SeqCst) && (executors.has_reached(Stage::Stopping) || lends()) {
            receipt.is_wanted.store(true, SeqCst);
            parts.inbox.want(receipt);
        }
        parts.inbox.next_for(receipt)?.run()?.awaited()
    }

    fn block(&self, wait: &mut dyn FnMut()) {
        self.receipt.executor.block(wait);
    }

    fn in_runtime(&self, code: &mut dyn FnMut()) {
        self.receipt.executor.in_runtime(code);
    }

    fn offload(&self, work: Waker) {
        self.receipt.executor.offload(work);
    }
}
