//! The public face of a pool.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::entry::call_on;
use super::gate::{self, Gate};
use super::observe::ExecutorStats;
use super::pool::Change;
use super::run::{CallRef, NewCall, RunOptions};
use super::settings::{ExecutorConfig, ExecutorSettings, SettingError};
use super::shared::Stage;
use crate::task::verdict::{ByDisplay, MaybeReceived, Verdict};
use crate::task::{
    Async, Blocking, Function, Host, HostRef, LARGEST_INLINE, Once, Promise, Repeated, RetryPolicy,
    TaskHandle, always, block_on,
};

static SPAWN: Function = Function::new(|| "Executor::spawn::");
static SPAWN_BLOCKING: Function = Function::new(|| "Executor::spawn_blocking::");

/// A named pool, from [`App::executor`](crate::App::executor). Cheap to clone.
///
/// What is spawned here is treated as a call of an annotated function is.
///
/// ```
/// let app = async_core::App::builder().start_test()?;
/// let executor = app.executor("default");
/// assert_eq!(executor.spawn_blocking(|| 6 * 7).wait()?, 42);
/// assert_eq!(executor.stats().succeeded, 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Executor {
    pub(super) gate: Arc<Gate>,
    host: HostRef,
}

impl Executor {
    pub(super) fn new(gate: Arc<Gate>) -> Self {
        let host: HostRef = Arc::new(gate.clone());
        Self { gate, host }
    }

    /// The name that attributes and `app.toml` know it by.
    pub fn name(&self) -> &str {
        self.gate.name()
    }

    /// Runs a future on the executor's runtime. For one that gives a `Result`, use
    /// [`try_spawn`](Self::try_spawn): this can tell an `Err` only if another call's handle gave it.
    pub fn spawn<F>(&self, future: F) -> TaskHandle<F::Output>
    where
        F: Future<Output: Send + 'static> + Send + 'static,
    {
        self.spawn_as::<_, MaybeReceived>(move || future)
    }

    /// Runs a closure on a pool thread. For one that returns a `Result`, use
    /// [`try_spawn_blocking`](Self::try_spawn_blocking).
    pub fn spawn_blocking<R: Send + 'static>(
        &self,
        work: impl FnOnce() -> R + Send + 'static,
    ) -> TaskHandle<R> {
        call_on::<_, _, MaybeReceived>(&self.host, &SPAWN_BLOCKING, None, Blocking(Once(work)))
    }

    /// As [`spawn`](Self::spawn), and an `Err` counts as a failure.
    pub fn try_spawn<T, E>(
        &self,
        future: impl Future<Output = Result<T, E>> + Send + 'static,
    ) -> TaskHandle<Result<T, E>>
    where
        T: Send + 'static,
        E: fmt::Display + Send + 'static,
    {
        self.spawn_as::<_, ByDisplay>(move || future)
    }

    /// As [`spawn_blocking`](Self::spawn_blocking), and an `Err` counts as a failure.
    pub fn try_spawn_blocking<T, E>(
        &self,
        work: impl FnOnce() -> Result<T, E> + Send + 'static,
    ) -> TaskHandle<Result<T, E>>
    where
        T: Send + 'static,
        E: fmt::Display + Send + 'static,
    {
        call_on::<_, _, ByDisplay>(&self.host, &SPAWN_BLOCKING, None, Blocking(Once(work)))
    }

    /// As [`try_spawn`](Self::try_spawn), and calls `attempt` again as `policy` says. If the policy
    /// cannot work, the handle resolves to `Rejected`, with the reason.
    pub fn try_spawn_with<T, E, F>(
        &self,
        policy: RetryPolicy,
        attempt: impl FnMut() -> F + Send + 'static,
    ) -> TaskHandle<Result<T, E>>
    where
        F: Future<Output = Result<T, E>> + Send + 'static,
        T: Send + 'static,
        E: fmt::Display + Send + 'static,
    {
        call_on::<_, _, ByDisplay>(
            &self.host,
            &SPAWN,
            Some(policy),
            Async(Repeated(attempt, always)),
        )
    }

    /// As [`try_spawn_with`](Self::try_spawn_with), on a pool thread.
    pub fn try_spawn_blocking_with<T, E>(
        &self,
        policy: RetryPolicy,
        attempt: impl FnMut() -> Result<T, E> + Send + 'static,
    ) -> TaskHandle<Result<T, E>>
    where
        T: Send + 'static,
        E: fmt::Display + Send + 'static,
    {
        call_on::<_, _, ByDisplay>(
            &self.host,
            &SPAWN_BLOCKING,
            Some(policy),
            Blocking(Repeated(attempt, always)),
        )
    }

    fn spawn_as<F, V: Verdict<F::Output>>(
        &self,
        future: impl FnOnce() -> F + Send + 'static,
    ) -> TaskHandle<F::Output>
    where
        F: Future<Output: Send + 'static> + Send + 'static,
    {
        if const { size_of::<F>() > LARGEST_INLINE } {
            let boxed = Box::pin(future());
            call_on::<_, _, V>(&self.host, &SPAWN, None, Async(Once(|| boxed)))
        } else {
            call_on::<_, _, V>(&self.host, &SPAWN, None, Async(Once(future)))
        }
    }

    /// Resolves when a call would find room. It reserves nothing, so another caller may come first.
    ///
    /// A task of this executor lends its slot to the queue meanwhile, so it cannot wait for itself.
    /// It goes on once it has the slot back.
    pub async fn ready(&self) {
        gate::ready(&self.gate).await;
    }

    /// Blocks this thread until [`ready`](Self::ready) would resolve.
    pub fn ready_blocking(&self) {
        if self.gate.is_full() {
            self.gate.block(&mut || block_on(self.ready()));
        }
    }

    /// The executor's figures now. They stay readable after the app has shut down.
    pub fn stats(&self) -> ExecutorStats {
        let (workers, pool) = (&self.gate.workers, self.gate.pool());
        let (queued, (for_time, for_turn)) = (self.gate.queued(), self.gate.pending());
        let (mut census, mut for_rate) = (self.gate.census(), 0);
        if self.gate.waits_for_rate() {
            for_rate = queued;
            census.count_queued_as_pending();
        }
        let stats = pool.counters.stats(&census);
        ExecutorStats {
            running: stats.functions.iter().map(|it| it.running).sum(),
            queued: queued - for_rate,
            pending: for_time + for_turn + for_rate,
            threads: workers.threads.count(),
            async_threads: workers.runtime.threads(),
            paused: self.is_paused(),
            ..stats
        }
    }

    /// Starts no more calls until [`resume`](Self::resume). They queue, as they do behind busy slots,
    /// and tasks that are running go on. A shutdown resumes it, and from then on this does nothing.
    ///
    /// ```
    /// let app = async_core::App::builder().start_test()?;
    /// let executor = app.executor("default");
    /// executor.pause();
    /// let answer = executor.spawn_blocking(|| 42);
    /// assert_eq!(executor.stats().queued, 1);
    /// executor.resume();
    /// assert_eq!(answer.wait()?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn pause(&self) {
        let pool = self.gate.pool();
        (pool.settings).set_paused(|| !pool.shared.has_reached(Stage::Stopping));
    }

    /// Lets a paused executor start calls again, in the order that they queued.
    pub fn resume(&self) {
        let (workers, mut was_paused) = (&self.gate.workers, false);
        workers.pool.settings.set_paused(|| {
            was_paused = self.is_paused();
            false
        });
        if was_paused {
            workers.reconsider.announce();
            workers.wake_for_backlog();
            workers.pool.settings.changed.announce();
        }
    }

    /// Whether it has been paused, and not resumed since.
    pub fn is_paused(&self) -> bool {
        self.gate.pool().settings.is_paused()
    }

    /// As [`ExecutorStats::stalled_for`], without the cost of a snapshot.
    pub(crate) fn stalled_for(&self) -> Duration {
        self.gate.pool().counters.stalled_for()
    }

    /// The settings that are in force.
    pub fn settings(&self) -> ExecutorSettings {
        ExecutorSettings::clone(&self.gate.pool().settings.get())
    }

    /// Changes the keys that `changes` sets, all or none. Shrinking drops no call that was accepted.
    ///
    /// ```
    /// use async_core::{App, ExecutorConfig};
    ///
    /// let app = App::builder().start_test()?;
    /// let executor = app.executor("default");
    /// executor.reconfigure(ExecutorConfig::new().core_size(32))?;
    /// assert_eq!(executor.settings().max_size, 32);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn reconfigure(&self, changes: ExecutorConfig) -> Result<(), ReconfigureError> {
        let changed = self.change(|current| current.with(self.name(), changes));
        changed.map_err(|errors| ReconfigureError {
            executor: self.name().into(),
            errors,
        })
    }

    /// Checks `config` as a replacement for all of this executor's keys.
    pub(crate) fn check(&self, config: ExecutorConfig) -> Result<Change, Vec<SettingError>> {
        self.gate.pool().settings.check(self.name(), config)
    }

    pub(crate) fn apply(&self, change: Change) {
        let Ok(()) = self.change(|_| Ok::<_, std::convert::Infallible>(change));
    }

    fn change<E>(&self, decide: impl FnOnce(&Change) -> Result<Change, E>) -> Result<(), E> {
        let workers = &self.gate.workers;
        workers.pool.settings.change(decide)?;
        workers
            .pool
            .rate
            .set(workers.pool.settings.get().rate_limit);
        workers.wake_for_backlog();
        workers.reconsider.announce();
        workers.pool.room.announce();
        workers.saturated.announce();
        workers.pool.settings.changed.announce();
        workers.threads.reconsider();
        Ok(())
    }

    /// Makes `call` a run of this executor, which is yet to be submitted.
    pub(crate) fn prepare_run(self, call: NewCall, options: RunOptions) -> CallRef {
        call.prepare(self.gate, options)
    }

    /// A handle that is resolved by hand.
    pub(crate) fn promise<R: Send + 'static>(&self) -> (Promise<R>, TaskHandle<R>) {
        Promise::new(Some(self.gate.pool().shared.timer.clone()))
    }
}

impl fmt::Debug for Executor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Executor").field(&self.name()).finish()
    }
}

/// A change that [`Executor::reconfigure`] refused.
#[derive(Clone, Debug)]
pub struct ReconfigureError {
    executor: String,
    errors: Vec<SettingError>,
}

impl fmt::Display for ReconfigureError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "executor `{}` was not changed", self.executor)?;
        self.errors
            .iter()
            .try_for_each(|error| write!(f, ": {}", error.message))
    }
}

impl std::error::Error for ReconfigureError {}
