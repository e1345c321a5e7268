//! Gives a run to its executor, or to the cluster to get a lease first.

use std::sync::Arc;

use async_calendar::Overlap;
use tokio::sync::oneshot;

use super::Run;
use crate::executor::{CallRef, Executor, RunOptions, WhenFull};
use crate::scheduler::Tick;
use crate::scheduler::body::Body;
use crate::scheduler::record::{Record, State};
use crate::task::{Ending, Failure, FailureKind, Observer, TaskError, TaskErrorKind};

/// A run that counts as running, and is yet to be given to its executor.
#[must_use]
pub(in crate::scheduler) struct Launch {
    run: Arc<Run>,
    tick: Tick,
    is_manual: bool,
    is_cluster: bool,
    body: Body,
    executor: Executor,
    options: RunOptions,
}

impl Launch {
    /// `None` if the job has no body any more.
    pub(in crate::scheduler) fn new(run: Arc<Run>, state: &mut State) -> Option<Self> {
        let body = state.body.clone()?;
        state.running += 1;
        let setup = &state.setup;
        let bounded = setup.overlap == Overlap::Allow;
        let options = RunOptions {
            name: run.record.name.clone(),
            timeout: setup.timeout,
            retry: setup.retry,
            first_attempt: 1,
            span: tracing::Span::none(),
            when_full: if bounded {
                WhenFull::Skip
            } else {
                WhenFull::Queue
            },
            observer: run.clone(),
        };
        let mut progress = run.progress.lock();
        progress.bounded = bounded;
        let (tick, is_manual) = (progress.tick, progress.manual.is_some());
        drop(progress);
        Some(Self {
            run,
            tick,
            is_manual,
            is_cluster: setup.cluster,
            body,
            executor: state.executor.clone(),
            options,
        })
    }

    /// Gives a future that is ready when the run has ended.
    pub(in crate::scheduler) fn watch(&self) -> oneshot::Receiver<()> {
        let (watcher, end) = oneshot::channel();
        self.run.progress.lock().watcher = Some(watcher);
        end
    }

    /// Never blocks. The run may end before this returns, so the caller holds no job's lock.
    pub(in crate::scheduler) fn go(self) {
        if self.is_cluster
            && let Some(cluster) = self.run.record.shared.cluster.clone()
        {
            return cluster.admit(self);
        }
        self.submit();
    }

    /// As `go`, for a cluster job's run once the store has granted it.
    pub(in crate::scheduler) fn go_claimed(mut self, claim: i64, token: u64) -> Option<CallRef> {
        self.tick = self.tick.with_fencing_token(token);
        let mut progress = self.run.progress.lock();
        progress.claim = Some(claim);
        progress.launched = Some(self.run.record.shared.clock().now().mono);
        drop(progress);
        self.submit()
    }

    /// Ends the run without starting it. `Rejected` counts as a skip.
    pub(in crate::scheduler) fn refuse(self, kind: TaskErrorKind, reason: &'static str) {
        self.run.progress.lock().bounded = true;
        let error = TaskError::new(kind, reason).of(&self.run.record.name);
        self.run.resolved(&Ending::NoValue(error));
        self.run.ended();
    }

    pub(in crate::scheduler) fn record(&self) -> &Arc<Record> {
        &self.run.record
    }

    pub(in crate::scheduler) fn is_of(&self, run: &Arc<Run>) -> bool {
        Arc::ptr_eq(&self.run, run)
    }

    fn submit(self) -> Option<CallRef> {
        let Self {
            run,
            tick,
            is_manual,
            body,
            executor,
            options,
            ..
        } = self;
        let executors = &run.record.shared.executors;
        let _app = executors.enter();
        let submitted = body
            .call(tick)
            .map(|call| executor.submit_run(call, options));
        match submitted {
            Ok(canceller) if is_manual => {
                if let Some(manual) = &mut run.progress.lock().manual {
                    manual.canceller = Some(canceller.clone());
                }
                run.cancel_if_unwanted();
                Some(canceller)
            }
            Ok(canceller) => Some(canceller),
            Err(error) => {
                let (name, kind) = (&run.record.name, FailureKind::Panicked);
                executors.report(Failure::new(name, executor.name(), kind, error.cause()));
                run.resolved(&Ending::NoValue(error.of(name)));
                run.ended();
                None
            }
        }
    }
}
