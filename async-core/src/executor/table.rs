//! An app's executors, and the steps of a drain that concern them all.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{
    AtomicU64,
    Ordering::{Relaxed, SeqCst},
};
use std::time::{Duration, Instant};

use async_calendar::words;
use tokio::runtime::Handle;

use super::pool::Pool;
use super::shared::Shared;
use super::{Executor, ExecutorConfig, ExecutorSettings, Hooks, RuntimeMode, Stage, Unfinished};
use crate::task::{Failure, TaskError, TaskErrorKind, TaskFn, block_until};
use crate::time::Timer;

pub(crate) struct Executors {
    pub(super) id: u64,
    pub(super) shared: Arc<Shared>,
    all: Vec<Executor>,
    /// By [`TaskFn::binding`].
    pub(super) bound: Vec<Executor>,
}

impl Executors {
    /// Makes the pools, and binds each registered function to the one that `chosen` gives for the
    /// name in its attribute. Starts no thread.
    pub(crate) fn new(
        pools: BTreeMap<String, (ExecutorConfig, ExecutorSettings)>,
        chosen: &BTreeMap<&str, String>,
        hooks: Hooks,
        service: Handle,
        timer: Arc<Timer>,
    ) -> Arc<Self> {
        static IDS: AtomicU64 = AtomicU64::new(1);

        Arc::new_cyclic(|table| {
            let shared = Arc::new(Shared::new(hooks, service, timer, table.clone()));
            let pool = |(name, (config, settings)): (String, (_, ExecutorSettings))| {
                let runtime = Handle::try_current()
                    .ok()
                    .filter(|_| settings.runtime == RuntimeMode::Shared);
                Executor::new(&Arc::new(Pool::new(
                    name,
                    config,
                    settings,
                    Arc::clone(&shared),
                    runtime,
                )))
            };
            let all: Vec<_> = pools.into_iter().map(pool).collect();
            // The registered names are the same for every app, and so are their indexes.
            let names =
                Vec::from_iter(TaskFn::all().map(TaskFn::executor).collect::<BTreeSet<_>>());
            TaskFn::all().for_each(|function| {
                function.bind(names.partition_point(|&it| it < function.executor()))
            });
            let bound = names
                .iter()
                .map_while(|name| find(&all, chosen.get(name)?))
                .collect();
            Self {
                id: IDS.fetch_add(1, Relaxed),
                shared,
                all,
                bound,
            }
        })
    }

    pub(crate) fn get(&self, name: &str) -> Option<Executor> {
        find(&self.all, name)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Executor> {
        self.all.iter()
    }

    fn pools(&self) -> impl Iterator<Item = &Arc<Pool>> {
        self.all.iter().map(|executor| &executor.pool)
    }

    /// Gives `failure` to the failure handler, on this thread.
    pub(crate) fn report(&self, failure: Failure) {
        self.shared.hooks.failed(failure);
    }

    /// Runs `work`, which may reach user code, on a spare thread. A drain waits for it.
    pub(crate) fn offload(&self, work: impl FnOnce() + Send + 'static) {
        Arc::clone(&self.shared).offload(work);
    }

    /// The app's own small runtime, for timers and I/O. No user code may run on it.
    pub(crate) fn service(&self) -> &Handle {
        &self.shared.service
    }

    pub(crate) fn timer(&self) -> &Arc<Timer> {
        &self.shared.timer
    }

    pub(crate) fn advance(&self, stage: Stage) {
        self.shared.advance(stage);
        // A caller that saw the stage before is counted by the time that it leaves the entrance.
        self.pools().for_each(|pool| drop(pool.queue.entrance()));
    }

    pub(crate) fn is_draining(&self) -> bool {
        self.shared.has_reached(Stage::Draining)
    }

    pub(crate) fn has_closed(&self) -> bool {
        self.shared.is_closed()
    }

    /// Resolves once no call is queued or running, and every report has been made.
    pub(crate) async fn idle(&self) {
        self.shared.until(|| self.is_idle()).await;
    }

    fn is_idle(&self) -> bool {
        loop {
            let before = self.begun();
            if self.shared.has_errands() || !self.pools().all(|pool| pool.is_idle()) {
                return false;
            }
            // Otherwise a task may have called a pool that had been checked, and then ended.
            if self.begun() == before {
                return true;
            }
        }
    }

    fn begun(&self) -> u64 {
        self.pools().map(|pool| pool.ledger.admitted()).sum::<u64>()
            + self.shared.errands_begun.load(SeqCst)
    }

    /// Grows whenever a call ends.
    pub(crate) fn progress(&self) -> u64 {
        self.pools().map(|pool| pool.ledger.released()).sum()
    }

    /// Cancels the queued calls of the executors that do not wait for them.
    pub(crate) fn cancel_unwanted(&self) {
        let reason = "it was still queued at shutdown, and wait_for_tasks_on_shutdown is false";
        for pool in self
            .pools()
            .filter(|pool| !pool.settings().wait_for_tasks_on_shutdown)
        {
            pool.withdraw_queued(&TaskError::new(TaskErrorKind::Cancelled, reason), || true);
        }
    }

    /// What a drain is waiting for.
    pub(crate) fn unfinished(&self) -> Vec<Unfinished> {
        let of = |executor: &Executor| Unfinished::of(&executor.pool, executor.pool.load().queued);
        self.iter().map(of).filter(Unfinished::is_any).collect()
    }

    /// Stops anything more from starting, cancels the rest, and says what that has abandoned.
    /// A call that a worker had in hand shows only a moment later, when this is called again.
    pub(crate) fn close(&self) -> Vec<Unfinished> {
        if self.shared.advance(Stage::Closed) {
            self.pools().for_each(Pool::close);
        }
        self.pools()
            .map(|pool| pool.abandoned.lock().clone())
            .filter(Unfinished::is_any)
            .collect()
    }

    /// Ends the threads of a closed app. Those that are still in a task after `patience` are left.
    pub(crate) fn stop(&self, patience: Duration) {
        let began = Instant::now();
        let left = || patience.saturating_sub(began.elapsed());
        for pool in self.pools() {
            let threads = pool.threads.stop();
            if block_until(self.shared.until(|| pool.is_idle()), Some(left())).is_some() {
                threads
                    .into_iter()
                    .for_each(|(_, thread)| _ = thread.join());
            }
        }
        self.pools().for_each(|pool| pool.runtime.stop(left()));
    }
}

/// Names match in any spelling, since a variable cannot write `my-pool`.
fn find(all: &[Executor], name: &str) -> Option<Executor> {
    let exact = all.iter().find(|executor| executor.name() == name);
    exact
        .or_else(|| {
            all.iter()
                .find(|executor| words::same_name(executor.name(), name))
        })
        .cloned()
}
