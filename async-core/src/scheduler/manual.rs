//! The handles of `run_now`: how they resolve, time out and cancel their run.

use std::mem;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::task::AbortHandle;

use super::JobError;
use super::run::Run;
use crate::executor::Canceller;
use crate::task::{Ending, Promise, TaskError, TaskErrorKind};

type Answer = Result<(), JobError>;

/// The `run_now` calls that a run answers.
#[derive(Default)]
pub(super) struct Manual {
    pub(super) promises: Vec<Promise<Answer>>,
    /// Those who have not cancelled their handle.
    callers: usize,
    pub(super) canceller: Option<Canceller>,
    /// The run's limit, and the run for the alarm to find.
    pub(super) timeout: Option<(Duration, Weak<Run>)>,
    pub(super) alarm: Option<AbortHandle>,
}

impl Manual {
    pub(super) fn add(&mut self, promise: Promise<Answer>) {
        self.promises.push(promise);
        self.callers += 1;
    }
}

impl Run {
    /// A handle from `run_now` was cancelled.
    pub(super) fn lose_caller(self: &Arc<Self>) {
        if let Some(manual) = &mut self.progress.lock().manual {
            manual.callers -= 1;
        }
        self.cancel_if_unwanted();
    }

    pub(super) fn cancel_if_unwanted(self: &Arc<Self>) {
        let mut state = self.record.state.lock();
        let mut progress = self.progress.lock();
        let scheduled = progress.scheduled;
        let Some(manual) = progress
            .manual
            .as_mut()
            .filter(|it| it.callers == 0 && !scheduled)
        else {
            return;
        };
        let canceller = manual.canceller.take();
        let unqueued = state.queued.take_if(|queued| Arc::ptr_eq(queued, self));
        drop((progress, state));
        drop(unqueued);
        if let Some(cluster) = &self.record.shared.cluster {
            cluster.drop_unwanted(&self.record, self);
        }
        if let Some(canceller) = canceller {
            canceller.cancel();
        }
    }

    /// A handle resolves at the timeout, although a `fn` may run on.
    pub(super) fn time_out_callers(&self, manual: &mut Manual, after: Duration, run: Weak<Self>) {
        let alarm = self.record.shared.executors.service().spawn(async move {
            tokio::time::sleep(after).await;
            let Some(run) = run.upgrade() else { return };
            let promises = run
                .progress
                .lock()
                .manual
                .as_mut()
                .map(|it| mem::take(&mut it.promises));
            // A handle's callback is user code.
            let executors = run.record.shared.executors.clone();
            let ending =
                Ending::NoValue(TaskError::from(TaskErrorKind::TimedOut).of(&run.record.name));
            executors.offload(move || answer(promises.unwrap_or_default(), ending));
        });
        manual.alarm = Some(alarm.abort_handle());
    }
}

pub(super) fn answer(promises: Vec<Promise<Answer>>, ending: Ending) {
    let answer = match ending {
        Ending::Succeeded => Ok(Ok(())),
        Ending::Failed(message) => Ok(Err(JobError { message })),
        Ending::NoValue(error) => Err(error),
    };
    for promise in promises {
        promise.resolve(answer.clone());
    }
}
