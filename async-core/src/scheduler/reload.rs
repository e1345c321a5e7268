//! Applies a re-read configuration to the running jobs.

use std::mem;

use super::Scheduler;
use super::agenda::Change;
use super::plan::Checker;
use crate::config::{Config, Problem, Problems, Settings};

impl Scheduler {
    /// Checks the jobs as a start would, and changes them only if `problems` is then empty, the
    /// caller's own included. Gives the names of the jobs that changed.
    ///
    /// An unchanged schedule keeps its next tick, a paused job stays paused, and a `reschedule`
    /// stands until the job's own configuration changes.
    pub(crate) fn reload(
        &self,
        config: &Config,
        settings: &Settings,
        problems: &mut Problems,
    ) -> Vec<String> {
        let shared = &self.0;
        let is_test = shared.clock().is_virtual();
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

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::{App, TestApp, Trigger, scheduled};

    const SECOND: Duration = Duration::from_secs(1);

    #[scheduled(fixed_rate = "${first.rate:-}", crate = "crate")]
    fn first() {}

    #[scheduled(cron = "-", crate = "crate")]
    fn second() {}

    fn start(config: &str) -> TestApp {
        let builder = App::builder().only_jobs(["first", "second"]);
        builder.config_str(config).start_test().unwrap()
    }

    fn reload(app: &TestApp, text: &str) -> Result<Vec<String>, crate::StartError> {
        let (config, mut problems) = (text.parse::<Config>()?, Problems::default());
        let settings = config.settings(&mut problems);
        let changed = app.scheduler().reload(&config, &settings, &mut problems);
        problems.into_result().map(|()| changed)
    }

    #[test]
    fn only_what_changed_starts_over() {
        let app = start("first.rate = '10s'");
        app.advance_blocking(5 * SECOND);
        let changed = reload(&app, "first.rate = '10s'\njobs.second.fixed_rate = '2s'");
        assert_eq!(changed.unwrap(), ["second"]);
        app.advance_blocking(5 * SECOND);
        assert_eq!(
            ["first", "second"].map(|job| app.job(job).status().runs),
            [2, 3]
        );
    }

    #[test]
    fn one_mistake_keeps_every_job_as_it_was() {
        let app = start("first.rate = '10s'");
        reload(&app, "first.rate = '1s'\njobs.second.executor = 'nowhere'").unwrap_err();
        assert_eq!(app.job("first").status().schedule, "every 10s");
    }

    #[test]
    fn a_reschedule_stands_until_the_jobs_own_configuration_changes() {
        let app = start("first.rate = '10s'");
        let job = app.job("first");
        job.reschedule(Trigger::fixed_rate(SECOND)).unwrap();
        for (config, schedule) in [
            ("first.rate = '10s'\nscheduler.enabled = false", "-"),
            ("first.rate = '10s'", "every 1s"),
            ("first.rate = '20s'", "every 20s"),
        ] {
            reload(&app, config).unwrap();
            assert_eq!(job.status().schedule, schedule);
        }
    }
}
