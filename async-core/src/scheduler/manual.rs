//! The handles of `run_now`: how they resolve, time out and cancel their run.

use std::sync::Arc;

use super::JobError;
use super::run::Run;
use crate::executor::CallRef;
use crate::task::{Ending, Promise, TaskError, TaskErrorKind};

type Answer = Result<(), JobError>;

/// The `run_now` calls that a run answers.
#[derive(Default)]
pub(super) struct Manual {
    pub(super) promises: Vec<Promise<Answer>>,
    /// Those who have not cancelled their handle.
    callers: usize,
    pub(super) canceller: Option<CallRef>,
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
            canceller.cancel(TaskError::from(TaskErrorKind::Cancelled).expected());
        }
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
