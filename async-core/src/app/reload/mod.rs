//! Applies the configuration again to a running app, all of it or none.

mod outcome;
mod watch;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_calendar::words::fold_name;

pub use self::outcome::{ReloadError, Reloaded};
pub(super) use self::watch::Watch;
use super::bindings::{Bindings, Bound, Refusals};
use super::pools::{Mode, Pools, setting_problem};
use crate::config::{Place, Problem, Problems, Settings, Snapshot};
use crate::executor::Executors;
use crate::sync::Mutex;
use crate::{Config, ExecutorConfig, Scheduler, log};

const RESTART: &str = "restart the app, or undo this so that the other changes can apply";

/// Reloads an app from code that cannot borrow the [`App`](crate::App), such as a request handler.
#[derive(Clone)]
pub struct Reloader(Arc<Shared>);

struct Shared {
    started: Started,
    executors: Arc<Executors>,
    scheduler: Scheduler,
    /// Held throughout a reload.
    applied: Mutex<Applied>,
    /// Apart from `applied`, so that a reload which is stuck in a read cannot hold up the drain.
    shutdown_timeout: Mutex<Option<Duration>>,
    /// Held from the end of a reload's reading, so that a stop comes wholly before or after the rest.
    stopped: Mutex<bool>,
}

/// What the start fixed for good.
pub(super) struct Started {
    pub(super) mode: Mode,
    pub(super) in_code: BTreeMap<String, ExecutorConfig>,
    pub(super) settings: Settings,
    pub(super) refusals: Refusals,
}

/// The last configuration that was accepted.
pub(super) struct Applied {
    config: Config,
    /// What the last reload read, even if that was refused.
    tried: Arc<Snapshot>,
    /// By folded name, and without the changes made through `reconfigure`.
    keys: BTreeMap<String, ExecutorConfig>,
    bindings: Bindings,
}

impl Applied {
    pub(super) fn new(config: Config, pools: Pools) -> Self {
        Self {
            tried: config.snapshot(),
            keys: keys_of(&pools),
            bindings: pools.bindings,
            config,
        }
    }
}

fn keys_of(pools: &Pools) -> BTreeMap<String, ExecutorConfig> {
    (pools.resolved.iter())
        .map(|(name, (keys, _))| (fold_name(name), keys.clone()))
        .collect()
}

impl Reloader {
    pub(super) fn new(
        started: Started,
        applied: Applied,
        executors: Arc<Executors>,
        scheduler: Scheduler,
    ) -> Self {
        Self(Arc::new(Shared {
            shutdown_timeout: Mutex::new(started.settings.shutdown_timeout),
            started,
            executors,
            scheduler,
            applied: Mutex::new(applied),
            stopped: Mutex::new(false),
        }))
    }

    /// As [`App::reload`](crate::App::reload). Blocks while it reads the files.
    ///
    /// # Errors
    ///
    /// With every mistake, and every key that needs a restart. Nothing has changed then.
    pub fn reload(&self) -> Result<Reloaded, ReloadError> {
        let mut applied = self.0.applied.lock();
        let snapshot = applied.tried.retake();
        self.reload_from(&mut applied, snapshot)
    }

    /// Logs the result.
    fn reload_from(
        &self,
        applied: &mut Applied,
        snapshot: Arc<Snapshot>,
    ) -> Result<Reloaded, ReloadError> {
        let mut problems = Problems::default();
        applied.tried = Arc::clone(&snapshot);
        let config = applied.config.merge_later(snapshot, &mut problems);
        let Some(reloaded) = self.0.attempt(applied, config, &mut problems) else {
            // Not logged: a watch that meets the shutdown is no fault.
            let problem = Problem::new(None, "the app is stopping");
            return Err(ReloadError(problem.into()));
        };
        let result = crate::StartError::check(problems).map(|()| reloaded);
        let result = result.map_err(ReloadError);
        match &result {
            Ok(reloaded) if reloaded.is_empty() => {}
            Ok(reloaded) => tracing::info!(target: "async_core", "{reloaded}"),
            Err(error) => log::error!("{error}"),
        }
        result
    }

    pub(super) fn stop(&self) {
        *self.0.stopped.lock() = true;
    }

    pub(super) fn shutdown_timeout(&self) -> Option<Duration> {
        *self.0.shutdown_timeout.lock()
    }
}

impl Shared {
    /// Changes nothing unless `problems` stays empty. Gives `None` if the app is stopping.
    fn attempt(
        &self,
        applied: &mut Applied,
        config: Config,
        problems: &mut Problems,
    ) -> Option<Reloaded> {
        let mut reloaded = Reloaded::new(config.clone());
        let stopped = self.stopped.lock();
        if *stopped {
            return None;
        }
        if !problems.is_empty() {
            return Some(reloaded);
        }

        let settings = config.settings(problems);
        let Started { mode, in_code, .. } = &self.started;
        // The check of `runtime = "shared"` asks for a runtime, which the start has had.
        let in_runtime = self.executors.service().enter();
        let pools = Pools::check(in_code, &config, &settings, *mode, problems);
        drop(in_runtime);
        let keys = keys_of(&pools);
        let tasks = pools.bindings.changes_from(&applied.bindings);
        // What has a mistake is left out, and would look removed.
        if problems.is_empty() {
            for (place, what) in self.fixed_changes(&config, &settings, &pools, &keys, &tasks) {
                problems.push(Problem::new(place, format!("{what} needs a restart")).fix(RESTART));
            }
        }

        let mut changes = Vec::new();
        for executor in self.executors.iter() {
            let (name, folded) = (executor.name(), fold_name(executor.name()));
            let changed = |new: &&ExecutorConfig| applied.keys.get(&folded) != Some(*new);
            match (keys.get(&folded).filter(changed)).map(|new| executor.check(new.clone())) {
                Some(Ok(change)) => changes.push((executor, change)),
                Some(Err(errors)) => errors.into_iter().for_each(|error| {
                    problems.push(setting_problem(&config, name, error).fix(RESTART));
                }),
                None => {}
            }
        }
        // The last check and the first change: nothing after it can fail.
        let jobs = self.scheduler.table.reload(&config, &settings, problems);
        if !problems.is_empty() {
            return Some(reloaded);
        }

        for (executor, change) in changes {
            let before = executor.settings();
            executor.apply(change);
            reloaded.note_executor(executor.name(), &before, &executor.settings());
        }
        if !tasks.is_empty() {
            pools
                .bindings
                .apply(&self.executors, &self.started.refusals);
        }
        for (old, new) in tasks {
            reloaded.note_task(old, new);
        }
        for job in jobs.iter().filter_map(|job| self.scheduler.try_job(job)) {
            reloaded.note_job(&job.status());
        }
        let timeout = settings.shutdown_timeout;
        let before = std::mem::replace(&mut *self.shutdown_timeout.lock(), timeout);
        reloaded.note_shutdown_timeout(before, timeout);
        (applied.config, applied.keys, applied.bindings) = (config, keys, pools.bindings);
        Some(reloaded)
    }

    /// The differences from the start that a running app cannot follow, apart from executors' keys.
    fn fixed_changes(
        &self,
        config: &Config,
        settings: &Settings,
        pools: &Pools,
        keys: &BTreeMap<String, ExecutorConfig>,
        tasks: &[(&Bound, &Bound)],
    ) -> Vec<(Option<Place>, String)> {
        let mut changes = Vec::new();
        let mut note = |path: &[&str], what: String| changes.push((config.place(path), what));
        let started = &self.started;
        for name in pools.resolved.keys() {
            if self.executors.get(name).is_none() {
                note(&["executors", name], format!("adding executor `{name}`"));
            }
        }
        for name in self.executors.iter().map(|executor| executor.name()) {
            if !keys.contains_key(&fold_name(name)) {
                note(&["executors", name], format!("removing executor `{name}`"));
            }
        }
        // Its later calls would overtake those that wait on the old executor.
        for (old, new) in tasks.iter().filter(|(old, _)| old.task.is_ordered) {
            if fold_name(&old.executor) != fold_name(&new.executor) {
                let (name, to) = (new.task.name(), &new.executor);
                note(
                    &["tasks", name, "executor"],
                    format!("moving task `{name}`, which has `ordered_by`, to `{to}`"),
                );
            }
        }
        if settings.cluster != started.settings.cluster {
            note(&["cluster"], "changing [cluster]".into());
        }
        #[cfg(feature = "durable")]
        if settings.durable != started.settings.durable {
            note(&["durable"], "changing [durable]".into());
        }
        if settings.watch != started.settings.watch {
            note(&["reload", "watch"], "changing `watch` in [reload]".into());
        }
        changes
    }
}

impl fmt::Debug for Reloader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reloader").finish_non_exhaustive()
    }
}
