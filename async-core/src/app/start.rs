//! Start-up: check everything, and only then start anything.

use std::sync::Arc;

use async_calendar::words::fold_name;

use super::drain::Drain;
use super::pools::{self, Mode, Pools};
use super::reload::{Applied, Reloader, Started, Watch};
use super::signals::Signals;
use super::{App, AppBuilder, Core, Jobs, bindings, near_miss};
use crate::config::{Environment, Problem, Snapshot, Source};
#[cfg(feature = "durable")]
use crate::durable;
use crate::events::Listeners;
use crate::executor::{Executors, Service};
use crate::scheduler::{Plan, Scheduler, Timing};
use crate::sync::Mutex;
use crate::time::Clock;
use crate::{Config, Executor, StartError, Tasks};

impl AppBuilder {
    pub(super) fn launch(self, timing: Timing) -> Result<App, StartError> {
        let Self {
            source,
            mut executors,
            mut values,
            hooks,
            on_shutdown,
            only_jobs: _,
            only_listeners,
            mut problems,
        } = self;
        let mode = match timing {
            Timing::Real => Mode::Process,
            Timing::Virtual { .. } => Mode::Test,
        };
        let (default_source, environment) = match mode {
            Mode::Process => (Source::Discover, Environment::Process),
            Mode::Test => (Source::Text(String::new()), Environment::None),
        };
        values.reserve::<Scheduler>();
        values.reserve::<Tasks>();
        values.reserve::<Listeners>();
        #[cfg(feature = "durable")]
        values.reserve::<durable::Engine>();
        let snapshot = Snapshot::take(&source.unwrap_or(default_source), environment);
        let config = Config::merge(snapshot, &mut problems);
        let settings = config.settings(&mut problems);
        let defined = pools::merge(&executors, &settings);
        let exists = |name: &str| mode == Mode::Test || defined.contains_key(&fold_name(name));
        let plan = Plan::check(&config, &settings, &values, &exists, &timing, &mut problems);
        for name in plan.executors().filter(|_| mode == Mode::Test) {
            if !defined.contains_key(&fold_name(name)) {
                executors.entry(name.clone()).or_default();
            }
        }
        let pools = Pools::check(&executors, &config, &settings, mode, &mut problems);
        if config.is_whole() {
            let named = pools
                .bindings
                .executors()
                .chain(plan.executors())
                .chain(executors.keys());
            near_miss::check(&config, &settings, named, &mut problems);
        }
        let refusals = bindings::check_values(&values, mode == Mode::Test, &mut problems);
        let listeners = Listeners::check(only_listeners.as_ref(), &values, &mut problems);
        problems.extend(on_shutdown.iter().filter_map(|hook| hook.problem(&values)));
        #[cfg(feature = "durable")]
        let durable = {
            let names = Vec::from_iter(defined.values().map(|(name, _)| name.as_str()));
            let is_test = mode == Mode::Test;
            durable::Plan::check(&config, &settings, &values, &names, is_test, &mut problems)
        };
        StartError::check(problems)?;

        let clock = match timing {
            Timing::Real => Clock::real(),
            Timing::Virtual { start, .. } => Clock::virtual_from(start),
        };
        let service = Service::start(clock).map_err(|error| {
            Problem::new(None, format!("the app's thread could not start: {error}"))
        })?;
        #[cfg(feature = "dashboard")]
        let mut hooks = hooks;
        #[cfg(feature = "dashboard")]
        let history = super::History::begin(&mut hooks);
        let is_watched = settings.watch;
        let started = Started {
            mode,
            in_code: executors,
            settings,
            refusals,
        };
        let values = Arc::new(values);
        let executors = Executors::new(
            pools.resolved.clone(),
            hooks,
            service.handle().clone(),
            Arc::clone(service.timer()),
            Arc::downgrade(&values),
        );
        pools.bindings.apply(&executors, &started.refusals);
        let applied = Applied::new(config, pools);
        let scheduler = Scheduler::new(&plan, Arc::clone(&executors));
        let tasks = Tasks {
            keys: executors.keys(),
            #[cfg(feature = "durable")]
            durable: (durable.map(|it| durable::Engine::open(it, &executors))).transpose()?,
        };
        // Before any other thread can make a call.
        #[cfg(feature = "durable")]
        tasks
            .durable
            .iter()
            .for_each(|it| values.provide(it.clone()));
        values.provide(scheduler.clone());
        values.provide(tasks.clone());
        values.provide(Listeners::new(listeners, Arc::clone(&executors)));
        let on_shutdown = Vec::from_iter(
            on_shutdown
                .into_iter()
                .filter_map(|hook| hook.bind(&values)),
        );
        if mode == Mode::Process && !executors.serve_process() {
            let fix =
                "shut that one down first; tests should use `start_test()`, which is not shared";
            return Err(Problem::new(None, "another app is running in this process")
                .fix(fix)
                .into());
        }
        executors.iter().for_each(|it| log_executor("executor", it));
        values.keep(Arc::new(Jobs(scheduler.clone())));
        // Dropped before the jobs are, so that it publishes their final figures. Test apps would
        // meet in the process's recorder.
        #[cfg(feature = "metrics")]
        if mode == Mode::Process {
            let publisher =
                crate::metrics::Publisher::start(&executors, scheduler.clone(), tasks.clone());
            values.keep(Arc::new(publisher));
        }
        let reloader = Reloader::new(started, applied, Arc::clone(&executors), scheduler.clone());
        let (drain, drained) = Drain::new(service, on_shutdown);
        let core = Arc::new(Core {
            reloader,
            #[cfg(feature = "dashboard")]
            history,
            scheduler,
            tasks,
            executors,
            values,
            signals: Signals::default(),
            drain: Mutex::new(Some(drain)),
            patience: Mutex::default(),
        });
        let app = App {
            core,
            drained: Mutex::new(Some(drained)),
        };
        // A signal from here on begins the drain only when the start is over.
        let starting = app.core.drain.lock();
        if mode == Mode::Process {
            app.core.signals.listen(&app.core).map_err(|error| {
                Problem::new(None, format!("the app cannot listen for signals: {error}"))
            })?;
        }
        // Last, so that a failure drops a whole app, which frees the process for another.
        let watch = is_watched
            .then(|| Watch::new(app.core.reloader.clone()))
            .transpose()?;
        let started = app.core.scheduler.table.start(plan);
        started.map_err(|error| Problem::new(None, error.to_string()))?;
        if let Some(watch) = watch {
            watch.begin();
            app.core.values.keep(Arc::new(watch));
        }
        #[cfg(feature = "durable")]
        app.core.tasks.durable.iter().for_each(|it| it.begin());
        drop(starting);
        Ok(app)
    }
}

/// Logs the sizes in force, after `lead` and the name.
pub(crate) fn log_executor(lead: &str, executor: &Executor) {
    let settings = executor.settings();
    tracing::info!(
        target: "async_core",
        core_size = settings.core_size,
        max_size = settings.max_size,
        queue_capacity = settings.queue_capacity,
        rejection = %settings.rejection,
        "{lead} `{}`",
        executor.name()
    );
}
