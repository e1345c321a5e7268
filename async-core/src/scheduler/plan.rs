//! Checks every annotated job against a configuration, before anything runs or changes.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use async_calendar::Zone;
use async_calendar::job::Options;
use async_calendar::words::{closest, fold_name};
use chrono::{DateTime, Utc};

use super::check::{Function, Offer, faults, no_executor};
use super::cluster::Terms;
use super::declared::Declared;
use super::job::Body;
use super::parameter::Binder;
use super::spec::{Reader, Spec};
use crate::config::{Config, JobSettings, Problem, Problems, Settings};
use crate::executor::{DEFAULT, SCHEDULER};
use crate::inject::Values;
use crate::registry::TaskFn;

/// The clock that the jobs follow.
pub(crate) enum Timing {
    Real,
    /// A test's, which serves only the jobs that it names.
    Virtual {
        start: DateTime<Utc>,
        only_jobs: BTreeSet<String>,
    },
}

pub(super) struct Planned {
    pub(super) name: String,
    pub(super) function: Function,
    pub(super) body: Option<Body>,
    pub(super) spec: Spec,
}

/// The jobs that an app will start with.
pub(crate) struct Plan {
    /// In the order of their names.
    pub(super) jobs: Vec<Planned>,
    /// The name of every annotated job, planned or not.
    pub(super) known: Vec<String>,
    pub(super) defaults: JobSettings,
    pub(super) cluster: Option<Terms>,
}

impl Plan {
    /// Starts nothing. The plan is sound only if no problem was found.
    pub(crate) fn check(
        config: &Config,
        settings: &Settings,
        values: &Values,
        executor_exists: &dyn Fn(&str) -> bool,
        timing: &Timing,
        problems: &mut Problems,
    ) -> Self {
        let only_jobs = match timing {
            Timing::Real => None,
            Timing::Virtual { only_jobs, .. } => Some(only_jobs),
        };
        let mut known = Vec::new();
        let mut chosen = BTreeMap::<String, Vec<&'static Declared>>::new();
        for declared in Declared::all() {
            // A chosen job's name is read again, with its other options.
            let name = reader(declared, config, &mut Problems::default()).name();
            let name = name.unwrap_or_else(|| declared.function.to_owned());
            if only_jobs.is_none_or(|only| only.contains(&name)) {
                chosen.entry(name.clone()).or_default().push(declared);
            }
            known.push(name);
        }
        let unknown = only_jobs.into_iter().flatten();
        for name in unknown.filter(|name| !chosen.contains_key(*name)) {
            let message = format!("`only_jobs` names `{name}`, but there is no such job");
            problems.push(Problem::new(None, message).fix(unknown_job_fix(name, &known)));
        }

        let is_test = only_jobs.is_some();
        let checker = Checker::new(config, settings, is_test, executor_exists);
        checker.tables(&known, problems);
        let tasks: HashMap<_, _> = TaskFn::all()
            .map(|task| ((task.path(), task.file()), task))
            .collect();
        let mut jobs = Vec::new();
        for (name, mut functions) in chosen {
            functions.sort_by_key(|declared| declared.place);
            for twin in &functions[1..] {
                let message = format!("the job name `{name}` is taken by {}", functions[0].place());
                let fix = "give one of them another, with `name = \"..\"`";
                problems.push(Problem::at(&twin.place(), message).fix(fix));
            }
            for declared in functions {
                let task = tasks.get(&((declared.path)(), declared.place.0)).copied();
                let mut binder = Binder {
                    values,
                    stacked: task.is_some(),
                    missing: Vec::new(),
                };
                let body = (declared.bind)(&mut binder);
                // Elsewhere, the check of every `#[async_task]` reports these.
                binder.missing.extend(
                    task.filter(|_| is_test)
                        .into_iter()
                        .flat_map(|task| task.missing(values)),
                );
                let body = body.filter(|_| binder.missing.is_empty());
                let function = Function {
                    declared,
                    task,
                    missing: binder.missing,
                };
                jobs.push(Planned {
                    spec: checker.job(&name, &function, problems),
                    name: name.clone(),
                    function,
                    body,
                });
            }
        }
        Self {
            jobs,
            known,
            cluster: Terms::check(config, settings, is_test, problems),
            defaults: checker.defaults,
        }
    }

    /// The executors that the jobs name.
    pub(crate) fn executors(&self) -> impl Iterator<Item = &String> {
        let all = (self.jobs.iter().map(|job| &job.spec.options)).chain([&self.defaults.options]);
        BTreeSet::from_iter(all.flat_map(|options| &options.executor)).into_iter()
    }
}

/// The checks that a start and a reload share.
pub(super) struct Checker<'a> {
    config: &'a Config,
    settings: &'a Settings,
    /// Each `[jobs.NAME]`, under the fold of its name.
    tables: HashMap<String, &'a JobSettings>,
    executor_exists: &'a dyn Fn(&str) -> bool,
    has_store: bool,
    pub(super) defaults: JobSettings,
}

impl<'a> Checker<'a> {
    pub(super) fn new(
        config: &'a Config,
        settings: &'a Settings,
        is_test: bool,
        executor_exists: &'a dyn Fn(&str) -> bool,
    ) -> Self {
        let mut defaults = settings.scheduler.clone();
        defaults.options.zone = defaults.options.zone.or(is_test.then_some(Zone::UTC));
        let tables = settings.jobs.iter();
        Self {
            config,
            settings,
            tables: tables
                .map(|(name, table)| (fold_name(name), table))
                .collect(),
            executor_exists,
            // A table that is wrong, or in a layer that was not read, has a problem of its own.
            has_store: is_test || config.place(&["cluster"]).is_some() || !config.is_whole(),
            defaults,
        }
    }

    /// Checks what the tables name.
    pub(super) fn tables(&self, known: &[String], problems: &mut Problems) {
        let folded: HashSet<_> = known.iter().map(|name| fold_name(name)).collect();
        for (name, table) in &self.settings.jobs {
            let problem = |message| Problem::new(self.config.place(&["jobs", name]), message);
            if !folded.contains(&fold_name(name)) {
                let message = format!("[jobs.{name}] configures a job that does not exist");
                problems.push(problem(message).fix(unknown_job_fix(name, known)));
            }
            if table.options.triggers_on() > 1 {
                let message = format!(
                    "job `{name}` has more than one of `cron`, `fixed_rate` and `fixed_delay`"
                );
                let fix = "keep one; \"-\" switches off one that a lower layer sets";
                problems.push(problem(message).fix(fix));
            }
        }
        if let Some(executor) = &self.defaults.options.executor
            && !self.has_executor(executor)
        {
            let place = self.config.place(&["scheduler", "executor"]);
            let problem = Problem::new(place, format!("[scheduler] {}", no_executor(executor)));
            let add = || format!("add an [executors.{executor}] table");
            problems.push(problem.fix(self.meant_executor(executor).unwrap_or_else(add)));
        }
    }

    pub(super) fn job(&self, name: &str, function: &Function, problems: &mut Problems) -> Spec {
        let (declared, none) = (function.declared, JobSettings::default());
        let table = self.tables.get(&fold_name(name)).copied().unwrap_or(&none);
        let mut spec = reader(declared, self.config, problems).spec(table);
        let stacked = function
            .task
            .map(|task| self.options_of(task))
            .unwrap_or_default();
        spec.options = spec.options.over(&stacked);

        let offer = Offer {
            // The executor of an `#[async_task]` is checked with those of all the others.
            executor_exists: &|it| stacked.executor.as_deref() == Some(it) || self.has_executor(it),
            has_store: self.has_store,
        };
        let setup = spec.setup(&self.defaults);
        for fault in faults(name, Some(function), (&spec, &setup), offer) {
            let place = (fault.key).and_then(|key| self.config.place(&["jobs", name, key]));
            let message = format!("job `{name}` {}", fault.message);
            let mut problem = Problem::at(&place.unwrap_or_else(|| declared.place()), message);
            let meant =
                (fault.key == Some("executor")).then(|| self.meant_executor(&setup.executor));
            if let Some(fix) = meant.flatten().or(fault.fix) {
                problem = problem.fix(fix);
            }
            problems.push(problem);
        }
        spec
    }

    fn options_of(&self, task: &TaskFn) -> Options {
        // The check of every `#[async_task]` reports a placeholder that has no value.
        let on_default = |_| Options {
            executor: Some(DEFAULT.to_owned()),
            ..task.options()
        };
        (self.config.task_options(self.settings, task)).unwrap_or_else(on_default)
    }

    fn has_executor(&self, name: &str) -> bool {
        !self.config.is_whole() || (self.executor_exists)(name)
    }

    fn meant_executor(&self, name: &str) -> Option<String> {
        let configured = self.settings.executors.keys().map(String::as_str);
        did_you_mean(name, configured.chain([DEFAULT, SCHEDULER]))
    }
}

fn reader<'a>(declared: &Declared, config: &'a Config, problems: &'a mut Problems) -> Reader<'a> {
    Reader {
        attributes: declared.attributes,
        place: declared.place(),
        config,
        problems,
    }
}

pub(super) fn did_you_mean<'a>(name: &str, names: impl Iterator<Item = &'a str>) -> Option<String> {
    closest(name, names).map(|meant| format!("did you mean `{meant}`?"))
}

fn unknown_job_fix(name: &str, known: &[String]) -> String {
    let guess = did_you_mean(name, known.iter().map(String::as_str));
    format!(
        "{}If the job is in a crate that this program never names, add `use that_crate as _;`",
        guess.map(|guess| guess + " ").unwrap_or_default()
    )
}
