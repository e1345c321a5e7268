//! Start-up: check everything, and only then start anything.

use std::sync::Arc;

use super::drain::Drain;
use super::jobs::Jobs;
use super::pools::{self, Pools};
use super::signals::Signals;
use super::{App, AppBuilder, Core};
use crate::config::{Environment, Problem, Source, same_name};
use crate::executor::{Executors, Service};
use crate::scheduler::{Plan, Scheduler, Timing};
use crate::sync::Mutex;
use crate::{Config, Executor, StartError};

/// Whom an app serves.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    Process,
    Test,
}

impl AppBuilder {
    pub(super) fn launch(self, timing: Timing) -> Result<App, StartError> {
        let Self {
            source,
            mut executors,
            values,
            hooks,
            on_shutdown,
            only_jobs: _,
            mut problems,
        } = self;
        let mode = match timing {
            Timing::Real => Mode::Process,
            Timing::Virtual { .. } => Mode::Test,
        };
        let (default_source, environment) = match mode {
            Mode::Process => (Source::Discover, Environment::Process),
            Mode::Test => (Source::Empty, Environment::None),
        };
        let config = Config::read(
            &source.unwrap_or(default_source),
            &environment,
            &mut problems,
        );
        let settings = config.settings(&mut problems);
        let defined = pools::merge(&executors, &settings);
        let exists =
            |name: &str| mode == Mode::Test || defined.keys().any(|known| same_name(known, name));
        let plan = Plan::check(&config, &settings, &values, &exists, &timing, &mut problems);
        for name in plan.executors().filter(|_| mode == Mode::Test) {
            if !defined.keys().any(|known| same_name(known, name)) {
                executors.entry(name.clone()).or_default();
            }
        }
        let pools = Pools::check(&executors, &config, &settings, mode, &mut problems);
        let on_shutdown = on_shutdown
            .into_iter()
            .filter_map(|hook| hook(&values).map_err(|problem| problems.push(problem)).ok())
            .collect();
        problems.into_result()?;

        let service = Service::start().map_err(|error| {
            Problem::new(None, format!("the app's thread could not start: {error}"))
        })?;
        let executors = Executors::new(
            pools.resolved,
            &pools.chosen,
            hooks,
            service.handle().clone(),
        );
        if mode == Mode::Process && !executors.serve_process() {
            let fix =
                "shut that one down first; tests should use `start_test()`, which is not shared";
            return Err(Problem::new(None, "another app is running in this process")
                .fix(fix)
                .into());
        }
        executors.iter().for_each(log_executor);
        let scheduler = Scheduler::new(&plan, Arc::clone(&executors));
        values.insert(Arc::new(Jobs(scheduler.clone())));
        let core = Arc::new(Core {
            scheduler,
            executors,
            values: Arc::new(values),
            signals: Signals::default(),
        });
        let drain = Drain {
            core: Arc::clone(&core),
            service,
            hooks: on_shutdown,
            timeout: settings.shutdown.timeout,
        };
        let app = App {
            core,
            drain: Mutex::new(Some(drain)),
        };
        // Last, so that a failure drops a whole app, which frees the process for another.
        let started = app.core.scheduler.start(plan);
        started.map_err(|error| Problem::new(None, error.to_string()))?;
        Ok(app)
    }
}

fn log_executor(executor: &Executor) {
    let settings = executor.settings();
    tracing::info!(
        target: "async_core",
        core_size = settings.core_size,
        max_size = settings.max_size,
        queue_capacity = settings.queue_capacity,
        rejection = %settings.rejection,
        "executor `{}`",
        executor.name()
    );
}
