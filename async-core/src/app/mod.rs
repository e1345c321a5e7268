//! The life of an app: start-up checks, signals, and the drain.

mod bindings;
mod builder;
mod drain;
mod error;
#[cfg(feature = "dashboard")]
mod history;
mod hook;
mod near_miss;
mod pools;
mod reload;
mod signals;
mod start;
mod test_app;

use std::fmt;
use std::sync::Arc;

use async_calendar::words;

pub use builder::AppBuilder;
pub use error::ShutdownError;
pub use hook::ShutdownHook;
pub use reload::{ReloadError, Reloaded, Reloader};
pub use test_app::{Entered, TestApp};
#[cfg(feature = "dashboard")]
pub(crate) use {
    history::{History, RecentFailure, shorten},
    start::log_executor,
};

use crate::executor::{Executors, Stage};
use crate::health::Health;
use crate::inject::Values;
use crate::sync::Mutex;
use crate::{Executor, Inject, Job, JobFn, ScheduleError, Scheduler, Task, Tasks, Trigger};
use drain::{Drain, Drained, Patience};
use signals::Signals;

/// The running executors and jobs. Keep it for as long as they should run.
///
/// Dropping it blocks until the accepted calls have ended, as [`shutdown`](Self::shutdown) does.
///
/// ```no_run
/// #[tokio::main]
/// async fn main() -> anyhow::Result<()> {
///     let app = async_core::App::builder().start()?; // reads app.toml
///     Ok(app.run().await?) // until SIGINT or SIGTERM, then drains
/// }
/// ```
#[must_use = "dropping the `App` shuts it down; keep it in a variable, as in `let app = …`"]
pub struct App {
    core: Arc<Core>,
    /// `None` once the app has been shut down. The lock only makes the app `Sync`.
    drained: Mutex<Option<Drained>>,
}

/// What the app shares with its signal listener and its drain.
struct Core {
    executors: Arc<Executors>,
    values: Arc<Values>,
    scheduler: Scheduler,
    tasks: Tasks,
    reloader: Reloader,
    signals: Signals,
    /// `None` once it has begun.
    drain: Mutex<Option<Drain>>,
    /// How the app's owner waits for the drain, once it does.
    patience: Mutex<Option<Patience>>,
    #[cfg(feature = "dashboard")]
    history: Arc<History>,
}

impl Core {
    fn advance(&self, stage: Stage) {
        self.executors.advance(stage);
        #[cfg(feature = "durable")]
        self.tasks.durable.iter().for_each(|it| it.note_stage());
    }

    /// Stops the schedules. Calls are still accepted.
    fn begin_stopping(&self) {
        self.reloader.stop();
        self.scheduler.table.stop();
        self.advance(Stage::Stopping);
        self.signals.announce_stopping();
    }

    /// Does nothing the second time.
    fn begin_drain(self: &Arc<Self>) {
        let drain = self.drain.lock().take();
        if let Some(drain) = drain {
            drain.begin(Arc::clone(self));
        }
    }
}

/// The last managed value, and so the first that the drain drops: jobs hold the others.
struct Jobs(Scheduler);

impl Drop for Jobs {
    fn drop(&mut self) {
        self.0.table.close();
    }
}

impl App {
    /// Begins to describe an app.
    pub fn builder() -> AppBuilder {
        AppBuilder::default()
    }

    /// The executor called `name`.
    ///
    /// # Panics
    ///
    /// If there is none. [`try_executor`](Self::try_executor) does not panic.
    #[track_caller]
    pub fn executor(&self, name: &str) -> Executor {
        let Some(executor) = self.try_executor(name) else {
            let names = self.core.executors.iter().map(Executor::name);
            match words::closest(name, names) {
                Some(closest) => panic!("there is no executor `{name}`; did you mean `{closest}`?"),
                None => panic!("there is no executor `{name}`; add [executors.{name}] to app.toml"),
            }
        };
        executor
    }

    /// The executor called `name`, if there is one.
    pub fn try_executor(&self, name: &str) -> Option<Executor> {
        self.core.executors.get(name)
    }

    /// Every executor, by name.
    pub fn executors(&self) -> Vec<Executor> {
        self.core.executors.iter().cloned().collect()
    }

    /// The call that has `key`, which [`Submit::key`](crate::Submit::key) gave it.
    pub fn task(&self, key: impl AsRef<str>) -> Task {
        self.tasks().get(key)
    }

    /// A handle with [`task`](Self::task), to clone into a request handler or a job.
    pub fn tasks(&self) -> Tasks {
        self.core.tasks.clone()
    }

    /// The managed value of type `T`.
    ///
    /// # Panics
    ///
    /// If there is none. [`try_get`](Self::try_get) does not panic.
    #[track_caller]
    pub fn get<T: ?Sized + 'static>(&self) -> Inject<T> {
        match self.core.values.get() {
            Ok(value) => value,
            Err(missing) => panic!("{missing}"),
        }
    }

    /// The managed value of type `T`, if there is one.
    pub fn try_get<T: ?Sized + 'static>(&self) -> Option<Inject<T>> {
        self.core.values.get().ok()
    }

    /// Adds a job. `job` is a plain or async closure that takes nothing or a [`Tick`](crate::Tick),
    /// and returns `()` or a `Result`, whose `Err` goes to the failure handler. If it returns a
    /// future or a [`TaskHandle`](crate::TaskHandle), the run lasts until that has ended.
    ///
    /// ```
    /// use std::time::Duration;
    /// use async_core::{App, Tick, Trigger};
    ///
    /// let app = App::builder().start_test()?;
    /// app.schedule("beat", Trigger::fixed_rate(Duration::from_secs(5)), || println!("alive"))?;
    /// app.schedule("backup", Trigger::cron("@daily"), async |tick: Tick| {
    ///     println!("backing up {}", tick.local().date_naive());
    ///     anyhow::Ok(())
    /// })?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the name is empty or taken, the trigger is invalid, or the app is stopping.
    pub fn schedule<Shape>(
        &self,
        name: impl AsRef<str>,
        trigger: Trigger,
        job: impl JobFn<Shape>,
    ) -> Result<Job, ScheduleError> {
        self.core.scheduler.schedule(name, trigger, job)
    }

    /// The job called `name`.
    ///
    /// # Panics
    ///
    /// If there is none. [`try_job`](Self::try_job) does not panic.
    #[track_caller]
    pub fn job(&self, name: &str) -> Job {
        self.core.scheduler.job(name)
    }

    /// The job called `name`, if there is one.
    pub fn try_job(&self, name: &str) -> Option<Job> {
        self.core.scheduler.try_job(name)
    }

    /// Every job, disabled ones too, in the order of their names.
    pub fn jobs(&self) -> Vec<Job> {
        self.core.scheduler.jobs()
    }

    /// A handle with the methods above, to clone into a request handler or a job.
    pub fn scheduler(&self) -> Scheduler {
        self.core.scheduler.clone()
    }

    /// A handle that tells whether the app can take work, to clone into a readiness probe's handler.
    pub fn health(&self) -> Health {
        Health::new(
            Arc::clone(&self.core.executors),
            self.scheduler(),
            self.tasks(),
        )
    }

    /// Reads the configuration again, and applies its changes to the executors, the tasks, the jobs
    /// and `[shutdown]`: all of them or none. Blocks while it reads the files, and logs the result.
    ///
    /// A change made through `reconfigure` or `reschedule` stands until that executor's or job's
    /// own configuration changes.
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("app.toml");
    /// std::fs::write(&path, "[executors.mail]\nqueue_capacity = 10\n")?;
    /// let app = async_core::App::builder().config_file(&path).start_test()?;
    /// std::fs::write(&path, "[executors.mail]\nqueue_capacity = 50\n")?;
    /// assert_eq!(app.reload()?.changes(), ["executor `mail`: queue_capacity 10 -> 50"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// With every mistake, and every key that needs a restart. Nothing has changed then.
    pub fn reload(&self) -> Result<Reloaded, ReloadError> {
        self.core.reloader.reload()
    }

    /// A handle with [`reload`](Self::reload), to clone into a request or signal handler.
    pub fn reloader(&self) -> Reloader {
        self.core.reloader.clone()
    }

    /// Resolves on SIGINT or SIGTERM (Ctrl-C off Unix), or when the drain begins. Give it to a server
    /// for its graceful shutdown: the signal stops the schedules, but calls are still accepted.
    ///
    /// From this call on, the first signal leaves it to the program to call
    /// [`shutdown`](Self::shutdown). Before, it drains the app and then ends the process.
    pub fn stopping(&self) -> impl Future<Output = ()> + Send + Sync + Unpin + 'static + use<> {
        self.core.signals.capture(&self.core);
        Box::pin(self.core.signals.stopping())
    }

    /// Waits for SIGINT or SIGTERM, which it captures from this call on, and then drains.
    pub fn run(self) -> impl Future<Output = Result<(), ShutdownError>> + Send {
        let stopping = self.stopping();
        async move {
            stopping.await;
            self.shutdown().await
        }
    }

    /// As [`run`](Self::run), blocking this thread.
    pub fn run_blocking(self) -> Result<(), ShutdownError> {
        crate::task::block_on(self.stopping());
        self.shutdown_blocking()
    }

    /// Drains: waits for the accepted calls, runs the hooks, drops the managed values, ends the
    /// threads. From one of the app's own tasks, it only starts the drain.
    ///
    /// # Errors
    ///
    /// If `[shutdown] timeout` or a second signal cut the wait short.
    pub async fn shutdown(self) -> Result<(), ShutdownError> {
        match self.drain(Patience::Full) {
            Some(drained) => drained.wait().await,
            None => Ok(()),
        }
    }

    /// As [`shutdown`](Self::shutdown), blocking this thread. If that stalls a runtime, it gives up
    /// after 10 s in which no task ends.
    pub fn shutdown_blocking(self) -> Result<(), ShutdownError> {
        self.drain_blocking()
    }

    #[cfg(feature = "dashboard")]
    pub(crate) fn history(&self) -> Arc<History> {
        Arc::clone(&self.core.history)
    }

    fn drain_blocking(&self) -> Result<(), ShutdownError> {
        self.drain(Patience::of_blocked_thread())
            .map_or(Ok(()), |drained| crate::task::block_on(drained.wait()))
    }

    /// Gives the drain's end, unless it has been given before or would wait for the current task.
    fn drain(&self, patience: Patience) -> Option<Drained> {
        let drained = self.drained.lock().take()?;
        let is_awaited = !self.core.executors.is_own_thread();
        *self.core.patience.lock() = is_awaited.then_some(patience);
        self.core.begin_drain();
        is_awaited.then_some(drained)
    }
}

impl Drop for App {
    fn drop(&mut self) {
        if let Err(error) = self.drain_blocking() {
            crate::log::error!("{error}");
        }
    }
}

impl fmt::Debug for App {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("App")
            .field("executors", &self.executors())
            .field("values", &self.core.values)
            .finish_non_exhaustive()
    }
}
