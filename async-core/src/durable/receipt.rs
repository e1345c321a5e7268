//! A durable call in the process that made it, for as long as anyone there may ask after it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use tokio::sync::SetOnce;

use crate::registry::TaskFn;
use crate::store::calls::{Ended, NewCall};
use crate::sync::Mutex;
use crate::task::{
    Call, Failure, HostRef, Outcome, Storing, StoringEnds, TaskError, TaskErrorKind,
};

/// Resolves the handle: to the result that it reads from this JSON, or to this error.
pub(super) type Resolve = Box<dyn FnOnce(Result<Option<&str>, TaskError>) + Send>;

pub(super) struct Receipt {
    pub(super) task: &'static TaskFn,
    /// What the handle waits on.
    pub(super) call: Arc<dyn Call>,
    pub(super) executor: HostRef,
    pub(super) line: Option<String>,
    summary: Option<String>,
    /// Until it is submitted; or, if it `is_diverted`, until it is written in the application's transaction.
    pub(super) row: Mutex<Option<NewCall>>,
    pub(super) is_diverted: AtomicBool,
    /// Whether this process claims it ahead of its queue.
    pub(super) is_wanted: AtomicBool,
    /// The call's id, once it is stored.
    stored: SetOnce<Result<i64, TaskError>>,
    /// Whether the caller has heard how storing it ended.
    is_told: AtomicBool,
    resolve: Mutex<Option<Resolve>>,
}

impl Receipt {
    pub(super) fn new(
        task: &'static TaskFn,
        call: Arc<dyn Call>,
        executor: HostRef,
        row: NewCall,
        resolve: Resolve,
    ) -> Self {
        Self {
            task,
            call,
            executor,
            line: row.line.clone(),
            summary: row.summary.clone(),
            row: Mutex::new(Some(row)),
            is_diverted: AtomicBool::new(false),
            is_wanted: AtomicBool::new(false),
            stored: SetOnce::new(),
            is_told: AtomicBool::new(false),
            resolve: Mutex::new(Some(resolve)),
        }
    }

    pub(super) fn id(&self) -> Option<i64> {
        self.stored.get()?.as_ref().ok().copied()
    }

    pub(super) fn is_resolved(&self) -> bool {
        self.call.header().state().is_resolved()
    }

    pub(super) fn note_stored(&self, id: i64) {
        _ = self.stored.set(Ok(id));
    }

    /// It will not be stored. This may run the handle's callback.
    pub(super) fn refuse(&self, error: TaskError) {
        let error = error.of(self.task.name());
        _ = self.stored.set(Err(error.clone()));
        self.resolve(Err(error));
    }

    /// Why it was refused, for a caller who will have no other report.
    pub(super) fn take_refusal(&self) -> Option<TaskError> {
        self.is_told.store(true, SeqCst);
        self.stored.get()?.clone().err()
    }

    /// This reads the result, and may run the handle's callback.
    pub(super) fn end(&self, ended: &Ended) {
        let error = |kind: TaskErrorKind| {
            let cause = ended.errors.last().unwrap_or_default();
            let reason = cause.strip_prefix(&format!("{kind}: ")).unwrap_or(&cause);
            Err(TaskError::new(kind, reason.to_owned()))
        };
        self.resolve(match ended.outcome {
            Outcome::Succeeded => Ok(ended.result.as_deref()),
            Outcome::Cancelled => Err(TaskErrorKind::Cancelled.into()),
            Outcome::TimedOut => error(TaskErrorKind::TimedOut),
            _ => error(TaskErrorKind::Failed),
        });
    }

    pub(super) fn resolve(&self, result: Result<Option<&str>, TaskError>) {
        let resolve = self.resolve.lock().take();
        if let Some(resolve) = resolve {
            resolve(result.map_err(|error| error.of(self.task.name())));
        }
    }
}

impl Storing for Receipt {
    fn stored(self: Arc<Self>) -> StoringEnds {
        Box::pin(async move {
            self.stored.wait().await;
            self.take_refusal().map_or(Ok(()), Err)
        })
    }
}

impl Drop for Receipt {
    /// The handle and each `stored()` are gone, so it is known whether any of them gave the error.
    fn drop(&mut self) {
        let is_untold = !*self.is_told.get_mut() && self.call.header().status().is_detached();
        if let Some(Err(error)) = self.stored.get().filter(|_| is_untold)
            && !error.is_expected()
        {
            let (executor, args) = (self.executor.name(), self.summary.take());
            let failure = Failure::without_value(self.task.name(), executor, args, error.clone());
            self.executor.report(failure);
        }
    }
}
