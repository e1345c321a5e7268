//! An app's executors, and the steps of a drain that concern them all.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use async_calendar::words::fold_name;
use tokio::runtime::Handle;

use super::gate::{Gate, VirtualTime, break_circles, drain};
use super::handle::Executor;
use super::hooks::Hooks;
use super::keys::Keys;
use super::monitor;
use super::observe::Unfinished;
use super::pool::{LiveSettings, Pool};
use super::scope::{self, App, Route, Scope};
use super::settings::{ExecutorConfig, ExecutorSettings, RuntimeMode};
use super::shared::{Shared, Stage};
use crate::inject::Values;
use crate::registry::{self, Binding, TaskFn};
use crate::sync::Mutex;
use crate::task::{Failure, HostRef, Overrides, TaskError, TaskErrorKind, block_until};
use crate::time::Timer;

/// The index of a function's executor, and what else the app sets for it.
type Bound = (usize, Option<Arc<Overrides>>);

pub(crate) struct Executors {
    shared: Arc<Shared>,
    all: Vec<Executor>,
    virtual_time: VirtualTime,
    /// Names match in any spelling, since a variable cannot write `my-pool`.
    by_folded_name: HashMap<String, usize>,
    by_binding: Mutex<Vec<Option<Bound>>>,
    /// Weak, since a value may hold an executor.
    values: Weak<Values>,
}

impl Executors {
    /// Makes the pools. Starts no thread.
    pub(crate) fn new(
        pools: BTreeMap<String, (ExecutorConfig, ExecutorSettings)>,
        hooks: Hooks,
        service: Handle,
        timer: Arc<Timer>,
        values: Weak<Values>,
    ) -> Arc<Self> {
        Arc::new_cyclic(|this: &Weak<Self>| {
            let shared = Arc::new(Shared::new(hooks, service, timer, this.clone()));
            let by_folded_name: HashMap<_, _> =
                pools.keys().map(|name| fold_name(name)).zip(0..).collect();
            let executor = |(name, (config, settings)): (String, (_, ExecutorSettings))| {
                let runtime = (Handle::try_current().ok())
                    .filter(|_| settings.runtime == RuntimeMode::Shared);
                let settings = LiveSettings::new(config, settings);
                let gate = Gate::new(Pool::new(name, settings, Arc::clone(&shared)), runtime);
                monitor::start(&gate);
                Executor::new(gate)
            };
            let all: Vec<_> = pools.into_iter().map(executor).collect();
            let gates = all.iter().map(|it| Arc::clone(&it.gate)).collect();
            (shared.service).spawn(break_circles(Arc::clone(&shared), Arc::clone(&gates)));
            Self {
                all,
                virtual_time: VirtualTime::new(gates, Arc::clone(&shared.timer)),
                shared,
                by_folded_name,
                by_binding: Mutex::default(),
                values,
            }
        })
    }

    /// Says how each function runs, for the calls that are made from now on.
    pub(crate) fn bind(&self, binding: impl Fn(&'static TaskFn) -> Binding) {
        let bound = |Binding {
                         executor,
                         timeout,
                         retry,
                         refusal,
                     }| {
            let refusal = refusal.map(|reason| TaskError::new(TaskErrorKind::NotRunning, reason));
            let is_special = timeout.is_some() || retry.is_some() || refusal.is_some();
            let overrides = is_special.then(|| {
                Arc::new(Overrides {
                    timeout,
                    retry,
                    refusal,
                })
            });
            Some((*self.by_folded_name.get(&fold_name(&executor))?, overrides))
        };
        let new = registry::in_binding_order()
            .map(binding)
            .map(bound)
            .collect();
        if !std::mem::replace(&mut *self.by_binding.lock(), new).is_empty() {
            scope::forget_routes();
        }
    }

    /// The calls that have keys.
    pub(crate) fn keys(&self) -> Keys {
        self.shared.keys.clone()
    }

    /// How the app runs a function at present.
    #[cfg(feature = "durable")]
    pub(crate) fn placement(&self, task: &TaskFn) -> Option<super::Placement> {
        let (index, overrides) = self.by_binding.lock().get(task.binding())?.clone()?;
        let overrides = overrides.as_deref();
        Some(super::Placement {
            executor: self.all[index].clone(),
            index,
            timeout: (overrides.and_then(|it| it.timeout)).or(task.function.timeout),
            retry: (overrides
                .and_then(|it| it.retry.as_ref())
                .or(task.retry_policy()))
            .cloned(),
        })
    }

    /// Keeps the app from being idle, and so a drain from ending, until it is dropped.
    #[cfg(feature = "durable")]
    pub(crate) fn busy(&self) -> super::Busy {
        self.shared.busy()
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
        // From the signal on, since a server may be waiting for a request that waits for a call.
        self.all.iter().for_each(Executor::resume);
        if is_step && stage == Stage::Draining {
            self.gates().for_each(drain::begin);
        }
    }

    pub(crate) fn has_reached(&self, stage: Stage) -> bool {
        self.shared.has_reached(stage)
    }

    /// Whether the stage of the shutdown lets this thread make a call.
    pub(crate) fn takes_calls(&self) -> bool {
        self.gates().take(1).all(|gate| gate.accepts().is_some())
    }

    pub(crate) fn is_draining(&self) -> bool {
        self.has_reached(Stage::Draining)
    }

    /// Resolves once no call is unfinished, and every report has been made.
    pub(crate) async fn idle(&self) {
        self.shared.maybe_idle.until(|| self.is_idle(true)).await;
    }

    /// As [`idle`](Self::idle), leaving out the calls that wait for a delay.
    pub(crate) async fn idle_but_for_delays(&self) {
        self.shared.maybe_idle.until(|| self.is_idle(false)).await;
    }

    pub(crate) fn virtual_time(&self) -> &VirtualTime {
        &self.virtual_time
    }

    /// A signal has come, so a drain no longer waits for long backoffs.
    pub(crate) fn note_signal(&self) {
        self.shared.note_signal();
        self.gates().for_each(drain::cancel_distant);
    }

    fn is_idle(&self, with_delayed: bool) -> bool {
        let begun = || {
            let admitted = self.gates().map(|gate| gate.pool().in_flight.admitted());
            admitted.sum::<u64>() + self.shared.times_busy()
        };
        loop {
            let before = begun();
            if self.shared.is_busy() || !self.gates().all(|gate| drain::is_idle(gate, with_delayed))
            {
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
            .map(drain::unfinished)
            .filter(Unfinished::is_any)
            .collect()
    }

    /// Stops anything more from starting, cancels the rest, and says what that has abandoned.
    /// A call that a worker had in hand shows only a moment later, when this is called again.
    pub(crate) fn close(&self) -> Vec<Unfinished> {
        if self.shared.advance(Stage::Closed) {
            self.gates().for_each(drain::close);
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

    fn route(&self, binding: usize) -> Option<Route> {
        let (index, overrides) = self.by_binding.lock().get(binding)?.clone()?;
        let host: HostRef = Arc::new(self.all[index].gate.clone());
        Some(Route { host, overrides })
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
        self.gates().any(drain::has_timely_calls)
    }
}
