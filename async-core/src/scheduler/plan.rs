//! Checks every job before anything runs.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use async_calendar::{Zone, words};
use chrono::{DateTime, Utc};

use super::body::Body;
use super::cluster::{self, Terms};
use super::declared::Declared;
use super::parameter::Binder;
use super::resolve::Resolver;
use super::wanted::Wanted;
use crate::config::{Config, Place, Problem, Problems, SchedulerSettings, Settings, same_name};
use crate::executor::{DEFAULT, SCHEDULER};
use crate::inject::{Missing, Values};
use crate::task::TaskFn;

pub(super) const NO_RETRY_LOOP: &str =
    "its `#[async_task]` has no `retry(..)`, so it cannot be retried";

/// The clock that the jobs follow.
pub(crate) enum Timing {
    Real,
    /// A test's, which serves only the jobs that it names.
    Virtual {
        start: DateTime<Utc>,
        only_jobs: BTreeSet<String>,
    },
}

/// An annotated function, as far as the configuration cannot change it.
pub(super) struct Function {
    pub(super) declared: &'static Declared,
    /// Its `#[async_task]`.
    pub(super) task: Option<&'static TaskFn>,
    /// The managed values that it lacks, which is no fault while it is disabled.
    pub(super) missing: Vec<Missing>,
}

impl Function {
    pub(super) fn can_retry(&self) -> bool {
        self.task.is_none_or(|task| task.retry_policy().is_some())
    }
}

pub(super) struct Planned {
    pub(super) name: String,
    pub(super) function: Function,
    pub(super) body: Option<Body>,
    pub(super) wanted: Wanted,
}

/// The jobs that an app will start with.
pub(crate) struct Plan {
    /// In the order of their names.
    pub(super) jobs: Vec<Planned>,
    /// The name of every annotated job, planned or not.
    pub(super) known: Vec<String>,
    pub(super) defaults: SchedulerSettings,
    /// Where a virtual clock starts.
    pub(super) start: Option<DateTime<Utc>>,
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
        let (start, only_jobs) = match timing {
            Timing::Real => (None, None),
            Timing::Virtual { start, only_jobs } => (Some(*start), Some(only_jobs)),
        };
        let mut checker =
            Checker::new(config, settings, start.is_some(), executor_exists, problems);
        let mut known = Vec::new();
        let mut chosen = BTreeMap::<String, Vec<&'static Declared>>::new();
        for declared in Declared::all() {
            let mut ignored = Problems::default();
            let problems = if only_jobs.is_some() {
                &mut ignored
            } else {
                &mut *checker.problems
            };
            let name = Resolver {
                declared,
                config,
                problems,
            }
            .name();
            if only_jobs.is_none_or(|only| only.contains(&name)) {
                chosen.entry(name.clone()).or_default().push(declared);
            }
            known.push(name);
        }
        checker.tables(&known);
        for name in only_jobs
            .into_iter()
            .flatten()
            .filter(|name| !chosen.contains_key(*name))
        {
            let message = format!("`only_jobs` names `{name}`, but there is no such job");
            checker
                .problems
                .push(Problem::new(None, message).fix(unknown_job_fix(name, &known)));
        }

        let tasks: HashMap<_, _> = TaskFn::all()
            .map(|task| ((task.path(), task.file()), task))
            .collect();
        let mut jobs = Vec::new();
        for (name, mut functions) in chosen {
            functions.sort_by_key(|declared| declared.place);
            for twin in &functions[1..] {
                let message = format!("the job name `{name}` is taken by {}", functions[0].place());
                let fix = "give one of them another, with `name = \"..\"`";
                checker
                    .problems
                    .push(Problem::at(&twin.place(), message).fix(fix));
            }
            for declared in functions {
                let task = tasks.get(&((declared.path)(), declared.place.0)).copied();
                let mut binder = Binder {
                    values,
                    stacked: task.is_some(),
                    missing: Vec::new(),
                };
                let body = (declared.bind)(&mut binder);
                let function = Function {
                    declared,
                    task,
                    missing: binder.missing,
                };
                let wanted = checker.job(&name, &function);
                jobs.push(Planned {
                    name: name.clone(),
                    function,
                    body,
                    wanted,
                });
            }
        }
        Self {
            jobs,
            known,
            cluster: Terms::check(config, settings, start.is_some(), checker.problems),
            defaults: checker.defaults,
            start,
        }
    }

    /// The executors that the jobs name.
    pub(crate) fn executors(&self) -> impl Iterator<Item = &String> {
        let named = self
            .jobs
            .iter()
            .flat_map(|job| &job.wanted.options.executor);
        named.chain(&self.defaults.executor)
    }
}

/// The checks that a start and a reload share.
pub(super) struct Checker<'a> {
    config: &'a Config,
    settings: &'a Settings,
    is_test: bool,
    executor_exists: &'a dyn Fn(&str) -> bool,
    pub(super) defaults: SchedulerSettings,
    pub(super) problems: &'a mut Problems,
}

impl<'a> Checker<'a> {
    pub(super) fn new(
        config: &'a Config,
        settings: &'a Settings,
        is_test: bool,
        executor_exists: &'a dyn Fn(&str) -> bool,
        problems: &'a mut Problems,
    ) -> Self {
        let mut defaults = settings.scheduler.clone();
        defaults.zone = defaults.zone.or(is_test.then_some(Zone::UTC));
        Self {
            config,
            settings,
            is_test,
            executor_exists,
            defaults,
            problems,
        }
    }

    /// Checks what the tables name.
    pub(super) fn tables(&mut self, known: &[String]) {
        for name in self.settings.jobs.keys() {
            if !known.iter().any(|known| same_name(known, name)) {
                let message = format!("[jobs.{name}] configures a job that does not exist");
                let problem = Problem::new(self.config.place(&["jobs", name]), message);
                self.problems
                    .push(problem.fix(unknown_job_fix(name, known)));
            }
        }
        if let Some(executor) = &self.settings.scheduler.executor {
            self.executor(
                "[scheduler]",
                executor,
                self.config.place(&["scheduler", "executor"]),
            );
        }
    }

    pub(super) fn job(&mut self, name: &str, function: &Function) -> Wanted {
        let (config, declared) = (self.config, function.declared);
        let table = self.settings.job(name).cloned().unwrap_or_default();
        let place = |key| {
            config
                .place(&["jobs", name, key])
                .or_else(|| Some(declared.place()))
        };
        let mut resolver = Resolver {
            declared,
            config,
            problems: self.problems,
        };
        let wanted = resolver.wanted(name, &table, function.task);

        // The executor of an `#[async_task]` is checked with all the others.
        if let Some(executor) = &wanted.options.executor
            && (function.task.is_none() || table.common.executor.is_some())
        {
            self.executor(&format!("job `{name}`"), executor, place("executor"));
        }
        if table.common.retry.is_some() && !function.can_retry() {
            let message = format!("job `{name}` is given `retry`, but {NO_RETRY_LOOP}");
            let fix = format!(
                "add `retry(..)` to the `#[async_task]` of {}",
                declared.place()
            );
            self.problems
                .push(Problem::new(place("retry"), message).fix(fix));
        }
        // A table that is there but wrong has a problem of its own.
        let has_table = self.is_test || config.place(&["cluster"]).is_some();
        if wanted.options.cluster && !has_table && config.is_whole() {
            let message = format!("job `{name}` has `cluster`, but no store is configured");
            self.problems
                .push(Problem::new(place("cluster"), message).fix(cluster::NO_TABLE));
        }
        if wanted.setup(&self.defaults).schedules.is_empty() {
            return wanted;
        }
        for missing in &function.missing {
            let message = format!("job `{name}` cannot run: {missing}");
            self.problems.push(Problem::at(&declared.place(), message));
        }
        wanted
    }

    fn executor(&mut self, user: &str, executor: &str, place: Option<Place>) {
        if (self.executor_exists)(executor) || !self.config.is_whole() {
            return;
        }
        let configured = self.settings.executors.keys().map(String::as_str);
        let fix = match words::closest(executor, configured.chain([DEFAULT, SCHEDULER])) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => format!("add an [executors.{executor}] table"),
        };
        let message = format!("{user} names the executor `{executor}`, which is not configured");
        self.problems.push(Problem::new(place, message).fix(fix));
    }
}

fn unknown_job_fix(name: &str, known: &[String]) -> String {
    let guess = words::closest(name, known.iter().map(String::as_str))
        .map(|meant| format!("did you mean `{meant}`? "))
        .unwrap_or_default();
    format!(
        "{guess}If the job is in a crate that this program never names, add `use that_crate as _;`"
    )
}
