//! Describes an app before it starts.

use std::any::type_name;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use chrono::{DateTime, Utc};

use super::hook::Unbound;
use super::{App, ShutdownHook, TestApp};
use crate::config::{Problem, Problems, Source};
use crate::executor::Hooks;
use crate::inject::Values;
use crate::scheduler::Timing;
use crate::{Config, ExecutorConfig, Failure, RejectedCall, StartError};

/// Describes an [`App`]. Nothing is read or checked until it starts.
#[derive(Default)]
#[must_use = "a builder does nothing until `start()`"]
pub struct AppBuilder {
    pub(super) source: Option<Source>,
    pub(super) executors: BTreeMap<String, ExecutorConfig>,
    pub(super) values: Values,
    pub(super) hooks: Hooks,
    pub(super) on_shutdown: Vec<Unbound>,
    pub(super) only_jobs: Option<BTreeSet<String>>,
    pub(super) only_listeners: Option<BTreeSet<String>>,
    pub(super) problems: Problems,
}

/// 2024-01-01 00:00 UTC, a Monday.
const TEST_START: DateTime<Utc> = DateTime::from_timestamp(1_704_067_200, 0).unwrap();

impl AppBuilder {
    /// Reads this file rather than the one in `APP_CONFIG` or `./app.toml`. It must exist.
    pub fn config_file(self, path: impl AsRef<Path>) -> Self {
        self.source(Source::File(path.as_ref().to_owned()))
    }

    /// Reads this TOML text in place of a file.
    pub fn config_str(self, text: impl Into<String>) -> Self {
        self.source(Source::Text(text.into()))
    }

    /// Uses a configuration that has been loaded already.
    pub fn config(self, config: Config) -> Self {
        self.source(Source::Loaded(config.snapshot()))
    }

    fn source(mut self, source: Source) -> Self {
        self.source = Some(source);
        self
    }

    /// Defines an executor in code. The keys of `[executors.NAME]` override these.
    pub fn executor(mut self, name: impl Into<String>, config: ExecutorConfig) -> Self {
        let earlier = self.executors.entry(name.into()).or_default();
        *earlier = config.over(earlier);
        self
    }

    /// Gives the app a value for tasks, listeners, jobs and hooks to take as `Inject<T>`. There is
    /// one of each type. Values are dropped at the end of the drain, last first.
    pub fn manage<T: Send + Sync + 'static>(self, value: T) -> Self {
        self.manage_arc(Arc::new(value))
    }

    /// As [`manage`](Self::manage), for a value that is shared already or is a `dyn Trait`.
    pub fn manage_arc<T: ?Sized + Send + Sync + 'static>(mut self, value: Arc<T>) -> Self {
        if !self.values.insert(value) {
            let problem = Problem::new(None, format!("a `{}` is managed twice", type_name::<T>()));
            self.problems
                .push(problem.fix("drop one, or wrap each in a type of its own"));
        }
        self
    }

    /// Is told once of each failure that no caller receives, in place of the log. It runs on
    /// whichever thread finds the failure. Several handlers all run.
    pub fn on_failure(mut self, handler: impl Fn(&Failure) + Send + Sync + 'static) -> Self {
        self.hooks.on_failure.push(Box::new(handler));
        self
    }

    /// Is told of every call that finds its executor full, on the caller's thread, before the
    /// executor's `rejection` policy acts.
    pub fn on_rejected(mut self, hook: impl Fn(&RejectedCall<'_>) + Send + Sync + 'static) -> Self {
        self.hooks.on_rejected.push(Box::new(hook));
        self
    }

    /// Carries context from each caller to its task. The `tracing` span needs no decorator.
    ///
    /// `capture` runs on the caller's thread. What it returns runs on the task's thread, around the
    /// whole of a `fn` or each poll of an `async fn`, and must call its argument. The decorator that
    /// was added first is outermost.
    ///
    /// ```
    /// use std::cell::Cell;
    /// use async_core::{App, async_task};
    ///
    /// thread_local!(static TENANT: Cell<u32> = const { Cell::new(0) });
    ///
    /// #[async_task]
    /// fn tenant() -> u32 {
    ///     TENANT.get()
    /// }
    ///
    /// let app = App::builder()
    ///     .decorator(|| {
    ///         let callers = TENANT.get();
    ///         move |task: &mut dyn FnMut()| {
    ///             let before = TENANT.replace(callers);
    ///             task();
    ///             TENANT.set(before);
    ///         }
    ///     })
    ///     .start_test()?;
    /// TENANT.set(7);
    /// assert_eq!(tenant().wait()?, 7);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn decorator<D>(mut self, capture: impl Fn() -> D + Send + Sync + 'static) -> Self
    where
        D: FnMut(&mut dyn FnMut()) + Send + 'static,
    {
        self.hooks
            .decorators
            .push(Box::new(move || Box::new(capture())));
        self
    }

    /// Runs `hook` at shutdown, after the last task and before the managed values drop.
    ///
    /// Hooks run in the order given. One may be async, take `Inject<T>` parameters, and return a
    /// `Result`, whose `Err` goes to the failure handler.
    ///
    /// ```
    /// use async_core::{App, Inject};
    ///
    /// struct Db;
    ///
    /// impl Db {
    ///     async fn close(&self) -> std::io::Result<()> {
    ///         Ok(())
    ///     }
    /// }
    ///
    /// let app = App::builder()
    ///     .manage(Db)
    ///     .on_shutdown(async |db: Inject<Db>| db.close().await)
    ///     .on_shutdown(|| println!("bye"))
    ///     .start_test()?;
    /// app.shutdown_blocking()?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    pub fn on_shutdown<Shape>(mut self, hook: impl ShutdownHook<Shape>) -> Self {
        self.on_shutdown.push(Unbound::new(hook));
        self
    }

    /// Names the `#[scheduled]` jobs that a test app checks and schedules. Without this it has none.
    /// [`start`](Self::start) refuses it.
    pub fn only_jobs(mut self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let names = names.into_iter().map(|name| name.as_ref().to_owned());
        self.only_jobs.get_or_insert_default().extend(names);
        self
    }

    /// Names the [`#[listener]`](crate::listener)s that get a test app's events. Without this it has
    /// none. [`start`](Self::start) refuses it.
    pub fn only_listeners(mut self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let names = names.into_iter().map(|name| name.as_ref().to_owned());
        self.only_listeners.get_or_insert_default().extend(names);
        self
    }

    /// Checks everything, then serves the whole process. Works inside or outside a tokio runtime.
    ///
    /// From here on, a SIGINT, SIGTERM or SIGHUP that would end the process drains the app first.
    ///
    /// # Errors
    ///
    /// With every problem in the configuration and the annotated functions, or if another app is
    /// running. Nothing has run then.
    pub fn start(mut self) -> Result<App, StartError> {
        if self.only_jobs.is_some() {
            let problem = Problem::new(None, "`only_jobs` is for test apps");
            let fix =
                "call `start_test()`, or switch a job off with `enabled = false` in [jobs.NAME]";
            self.problems.push(problem.fix(fix));
        }
        if self.only_listeners.take().is_some() {
            let problem = Problem::new(None, "`only_listeners` is for test apps");
            self.problems
                .push(problem.fix("call `start_test()`, or remove it"));
        }
        self.launch(Timing::Real)
    }

    /// Starts an app that serves only this thread and its own executors. See [`TestApp`].
    /// Its virtual clock begins on Monday 2024-01-01 at 00:00 UTC.
    pub fn start_test(self) -> Result<TestApp, StartError> {
        self.start_test_at(TEST_START)
    }

    /// As [`start_test`](Self::start_test), with the virtual clock at `start`.
    pub fn start_test_at(mut self, start: DateTime<Utc>) -> Result<TestApp, StartError> {
        self.only_listeners.get_or_insert_default();
        let only_jobs = self.only_jobs.take().unwrap_or_default();
        self.launch(Timing::Virtual { start, only_jobs })
            .map(TestApp::new)
    }
}

impl fmt::Debug for AppBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AppBuilder")
            .field("executors", &self.executors)
            .field("values", &self.values)
            .finish_non_exhaustive()
    }
}
