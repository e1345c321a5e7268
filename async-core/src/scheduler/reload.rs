//! Applies a re-read configuration to the running jobs.

use std::mem;

use super::Scheduler;
use super::agenda::Change;
use super::clock::Clock;
use super::plan::Checker;
use crate::config::{Config, Problem, Problems, Settings};

impl Scheduler {
    /// Checks the jobs as a start would, and changes them only if `problems` is then empty, the
    /// caller's own included. Gives the names of the jobs that changed.
    ///
    /// An unchanged schedule keeps its next tick, a paused job stays paused, and a `reschedule`
    /// stands until the job's own configuration changes.
    #[cfg_attr(not(test), expect(dead_code, reason = "the app does not reload yet"))]
    pub(crate) fn reload(
        &self,
        config: &Config,
        settings: &Settings,
        problems: &mut Problems,
    ) -> Vec<String> {
        let shared = &self.0;
        let is_test = matches!(shared.clock, Clock::Virtual(_));
        let exists = |name: &str| shared.executors.get(name).is_some();
        let mut checker = Checker::new(config, settings, is_test, &exists, problems);
        checker.tables(&shared.known);

        let mut table = shared.table.lock();
        let records = Vec::from_iter(table.names.values().cloned());
        let configured = Vec::from_iter(records.iter().map(|record| {
            let function = record.function.as_ref()?;
            Some(checker.job(&record.name, function))
        }));
        let Checker { defaults, .. } = checker;
        if !problems.is_empty() || table.stopped {
            return Vec::new();
        }

        let old_defaults = mem::replace(&mut table.defaults, defaults);
        let mut changes = Vec::new();
        for (record, configured) in records.iter().zip(configured) {
            let state = record.state.lock();
            let wanted = match &configured {
                Some(new) if configured != state.configured => new.clone(),
                _ => state.wanted.clone(),
            };
            drop(state);
            match shared.accept(&mut table, &record.name, record.function.as_ref(), wanted) {
                Ok(accepted) => changes.push((record, configured, accepted)),
                Err(error) => problems.push(Problem::new(None, error.to_string())),
            }
        }
        if !problems.is_empty() {
            table.defaults = old_defaults;
            return Vec::new();
        }

        let mut changed = Vec::new();
        for (record, configured, accepted) in changes {
            let mut state = record.state.lock();
            state.configured = configured;
            if state.setup == accepted.setup {
                state.wanted = accepted.wanted;
                continue;
            }
            drop(state);
            shared.replace(&mut table, record, accepted, Change::Reloaded);
            changed.push(record.name.to_string());
        }
        changed.sort_unstable();
        changed
    }
}
