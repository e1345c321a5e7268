//! An app's executors, and the steps of a drain that concern them all.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use async_calendar::words::fold_name;
use tokio::runtime::Handle;

use super::gate::Gate;
use super::handle::Executor;
use super::hooks::Hooks;
use super::monitor;
use super::observe::Unfinished;
use super::pool::{LiveSettings, Pool};
use super::scope::{self, App, Scope};
use super::settings::{ExecutorConfig, ExecutorSettings, RuntimeMode};
use super::shared::{Shared, Stage};
use crate::inject::Values;
use crate::registry;
use crate::task::{Failure, Host, block_until};
use crate::time::Timer;

pub(crate) struct Executors {
    shared: Arc<Shared>,
    all: Vec<Executor>,
    /// Names match in any spelling, since a variable cannot write `my-pool`.
    by_folded_name: HashMap<String, usize>,
    by_binding: Vec<usize>,
    /// Weak, since a value may hold an executor.
    values: Weak<Values>,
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
        values: Weak<Values>,
    ) -> Arc<Self> {
        Arc::new_cyclic(|this: &Weak<Self>| {
            let shared = Arc::new(Shared::new(hooks, service, timer, this.clone()));
            let by_folded_name: HashMap<_, _> =
                pools.keys().map(|name| fold_name(name)).zip(0..).collect();
            let index = |name| by_folded_name.get(&fold_name(chosen.get(name)?)).copied();
            let by_binding = registry::bind().into_iter().map_while(index).collect();
            let executor = |(name, (config, settings)): (String, (_, ExecutorSettings))| {
                let runtime = (Handle::try_current().ok())
                    .filter(|_| settings.runtime == RuntimeMode::Shared);
                let settings = LiveSettings::new(config, settings);
                let gate = Gate::new(Pool::new(name, settings, Arc::clone(&shared)), runtime);
                monitor::start(&gate);
                Executor::new(gate)
            };
            Self {
                all: pools.into_iter().map(executor).collect(),
                shared,
                by_folded_name,
                by_binding,
                values,
            }
        })
    }

    pub(crate) fn get(&self, name: &str) -> Option<Executor> {
        Some(self.all[*self.by_folded_name.get(&fold_name(name))?].clone())
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Executor> {
        self.all.iter()
    }

    fn gates(&self) -> impl Iterator<Item = &Gate> {
        self.all.iter().map(|executor| &*executor.gate)
    }

    /// Serves the whole process from now on, unless another app does.
    pub(crate) fn serve_process(self: &Arc<Self>) -> bool {
        scope::serve_process(self.clone())
    }

    /// Sends this thread's calls to this app.
    pub(crate) fn enter(self: &Arc<Self>) -> Scope {
        Scope::enter(self.clone(), false)
    }

    /// As [`enter`](Self::enter), and lets the thread call while the app drains.
    pub(crate) fn enter_inside(self: &Arc<Self>) -> Scope {
        Scope::enter(self.clone(), true)
    }

    pub(crate) fn is_own_thread(&self) -> bool {
        scope::is_inside(self.shared.id)
    }

    /// Gives `failure` to the failure handler, on this thread.
    pub(crate) fn report(&self, failure: Failure) {
        self.shared.report(failure);
    }

    /// Runs `work`, which may reach user code, on a spare thread. A drain waits for it.
    pub(crate) fn offload(&self, work: impl FnOnce() + Send + 'static) {
        self.shared.offload(work);
    }

    /// The app's own small runtime, for I/O. No user code may run on it.
    pub(crate) fn service(&self) -> &Handle {
        &self.shared.service
    }

    pub(crate) fn timer(&self) -> &Arc<Timer> {
        &self.shared.timer
    }

    pub(crate) fn advance(&self, stage: Stage) {
        let is_step = self.shared.advance(stage);
        // A caller that saw the stage before is counted by the time that it leaves the queue's lock.
        self.gates().for_each(|gate| drop(gate.pool().queue.lock()));
        if is_step && stage == Stage::Draining {
            self.gates().for_each(Gate::begin_drain);
        }
    }

    pub(crate) fn has_reached(&self, stage: Stage) -> bool {
        self.shared.has_reached(stage)
    }

    pub(crate) fn is_draining(&self) -> bool {
        self.has_reached(Stage::Draining)
    }

    /// Resolves once no call is unfinished, and every report has been made.
    pub(crate) async fn idle(&self) {
        self.shared.maybe_idle.until(|| self.is_idle()).await;
    }

    fn is_idle(&self) -> bool {
        let begun = || {
            let admitted = self.gates().map(|gate| gate.pool().in_flight.admitted());
            admitted.sum::<u64>() + self.shared.times_busy()
        };
        loop {
            let before = begun();
            if self.shared.is_busy() || !self.gates().all(Gate::is_idle) {
                return false;
            }
            // Otherwise a task may have called a pool that had been checked, and then ended.
            if begun() == before {
                return true;
            }
        }
    }

    /// Grows whenever an attempt ends.
    pub(crate) fn progress(&self) -> u64 {
        self.gates()
            .map(|gate| gate.pool().in_flight.released())
            .sum()
    }

    /// What a drain is waiting for.
    pub(crate) fn unfinished(&self) -> Vec<Unfinished> {
        self.gates()
            .map(Gate::unfinished)
            .filter(Unfinished::is_any)
            .collect()
    }

    /// Stops anything more from starting, cancels the rest, and says what that has abandoned.
    /// A call that a worker had in hand shows only a moment later, when this is called again.
    pub(crate) fn close(&self) -> Vec<Unfinished> {
        if self.shared.advance(Stage::Closed) {
            self.gates().for_each(Gate::close);
        }
        let abandoned = self
            .gates()
            .map(|gate| gate.workers.abandoned.lock().clone());
        abandoned.filter(Unfinished::is_any).collect()
    }

    /// Ends the threads of a closed app. Those that are still in a task after `limit` are left.
    pub(crate) fn stop(&self, limit: Duration) {
        let began = Instant::now();
        let left = || limit.saturating_sub(began.elapsed());
        for gate in self.gates() {
            let threads = gate.workers.threads.stop();
            let idle = self.shared.maybe_idle.until(|| gate.pool().is_idle());
            if block_until(idle, Some(left())).is_some() {
                threads
                    .into_iter()
                    .for_each(|(_, thread)| _ = thread.join());
            }
        }
        self.gates()
            .for_each(|gate| gate.workers.runtime.stop(left()));
        self.shared.hooks.log.sum_up();
    }
}

impl App for Executors {
    fn id(&self) -> u64 {
        self.shared.id
    }

    fn host(&self, binding: usize) -> Option<Arc<dyn Host>> {
        Some(self.all[*self.by_binding.get(binding)?].gate.clone())
    }

    fn values(&self) -> Option<Arc<Values>> {
        self.values.upgrade()
    }

    fn is_stopping(&self) -> bool {
        self.has_reached(Stage::Stopping)
    }

    fn has_closed(&self) -> bool {
        self.has_reached(Stage::Closed)
    }

    fn has_timely_calls(&self) -> bool {
        self.gates().any(Gate::has_timely_calls)
    }
}
