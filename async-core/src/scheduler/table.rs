//! The jobs of one app, by name. Every change to a job passes through here, under one lock, to the
//! job itself and to the agenda or the cluster.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use async_calendar::Zone;

use super::check::{Function, Offer, faults, no_executor};
use super::cluster::Cluster;
use super::error::{ScheduleError, ScheduleErrorKind as Kind};
use super::job::{Body, Context, Launch, Owner, Record, RunId, Withdrawn};
use super::local::{Agenda, Local};
use super::plan::{Checker, Plan};
use super::spec::{Change, Setup, Spec};
use super::status::JobStatus;
use crate::config::{Config, JobSettings, Problem, Problems, Settings};
use crate::executor::{Executor, Executors};
use crate::store::fault_in_name;
use crate::sync::{Mutex, Once};
use crate::task::TaskErrorKind;
use crate::unwind::contain;

/// How many finished one-shots stay, of those that were added at run time.
const FINISHED_KEPT: usize = 1000;

pub(crate) struct Table {
    pub(super) context: Arc<Context>,
    pub(super) local: Arc<Local>,
    /// `None` without a `[cluster]` table.
    pub(super) cluster: Option<Arc<Cluster>>,
    /// Held throughout an `advance`.
    pub(super) advancing: tokio::sync::Mutex<()>,
    /// The name of every annotated job, scheduled or not.
    pub(super) known: Vec<String>,
    jobs: Mutex<Jobs>,
    stopping: Once,
}

#[derive(Default)]
struct Jobs {
    by_name: HashMap<Arc<str>, Box<Entry>>,
    /// The finished one-shots, in the order in which they finished.
    finished: BTreeMap<u64, Arc<Record>>,
    /// How many removed jobs of each name still have a run going.
    lingering: HashMap<Arc<str>, usize>,
    defaults: JobSettings,
    stopped: bool,
}

struct Entry {
    record: Arc<Record>,
    spec: Spec,
    /// For an annotated job, with what its attributes and the configuration last asked for. A
    /// reload that does not change that leaves a `reschedule` standing.
    declared: Option<Box<(Function, Spec)>>,
    /// Its key in `finished`.
    finished: Option<u64>,
}

impl Entry {
    fn function(&self) -> Option<&Function> {
        self.declared.as_ref().map(|declared| &declared.0)
    }
}

impl Jobs {
    /// `None` if the job was removed. Its name may since have gone to another.
    fn entry(&mut self, record: &Record) -> Option<&mut Entry> {
        let entry = self.by_name.get_mut(&record.name)?;
        std::ptr::eq(&*entry.record, record).then_some(entry)
    }

    fn unfinish(&mut self, record: &Record) {
        if let Some(key) = self.entry(record).and_then(|entry| entry.finished.take()) {
            self.finished.remove(&key);
        }
    }
}

impl Table {
    /// Has no job until it is started.
    pub(super) fn new(plan: &Plan, executors: Arc<Executors>) -> Arc<Self> {
        let timer = Arc::clone(executors.timer());
        Arc::<Self>::new_cyclic(|table| {
            let context = Arc::new(Context::new(executors, table.clone()));
            Self {
                local: Local::new(timer),
                cluster: (plan.cluster.as_ref()).map(|terms| Cluster::new(terms, &context)),
                context,
                advancing: tokio::sync::Mutex::default(),
                known: plan.known.clone(),
                jobs: Mutex::default(),
                stopping: Once::new(),
            }
        })
    }

    /// Schedules the planned jobs, and logs each. Nothing fires until every job is there.
    pub(crate) fn start(&self, plan: Plan) -> Result<(), ScheduleError> {
        let mut jobs = self.jobs.lock();
        jobs.defaults = plan.defaults;
        let mut statuses = Vec::new();
        for job in plan.jobs {
            let accepted = self.accept(&jobs, &job.name, Some(&job.function), &job.spec)?;
            let missing = job.function.missing.first().map(ToString::to_string);
            let body = job.body.ok_or(missing.unwrap_or_default());
            let declared = Some(Box::new((job.function, job.spec.clone())));
            let record = self.insert(&mut jobs, &job.name, body, accepted, job.spec, declared);
            statuses.push(self.status_of(&record, 1));
        }
        if !jobs.stopped {
            self.local.start();
        }
        drop(jobs);
        if let Some((cluster, terms)) = self.cluster.as_ref().zip(plan.cluster) {
            cluster.start(terms.server);
        }
        tracing::info!(target: "async_core", "time zone rules: {}", Zone::rules_version());
        statuses.iter().for_each(JobStatus::announce);
        Ok(())
    }

    /// As a parameter, `body` drops after the lock.
    pub(super) fn add(
        &self,
        name: &str,
        spec: Spec,
        body: Body,
    ) -> Result<Arc<Record>, ScheduleError> {
        let mut jobs = self.jobs.lock();
        if name.trim().is_empty() {
            return Err(ScheduleError::new(Kind::Invalid, name, "its name is empty"));
        }
        if jobs.by_name.contains_key(name) {
            let reason = "the name is taken; choose another, or `remove` or `reschedule` that job";
            return Err(ScheduleError::new(Kind::Duplicate, name, reason));
        }
        spec.check_when(body.error_type())
            .map_err(|reason| ScheduleError::new(Kind::Invalid, name, reason))?;
        let accepted = self.accept(&jobs, name, None, &spec)?;
        Ok(self.insert(&mut jobs, name, Ok(body), accepted, spec, None))
    }

    pub(super) fn get(&self, name: &str) -> Option<Arc<Record>> {
        Some(Arc::clone(&self.jobs.lock().by_name.get(name)?.record))
    }

    pub(super) fn all(&self) -> Vec<Arc<Record>> {
        let jobs = self.jobs.lock();
        Vec::from_iter(jobs.by_name.values().map(|entry| Arc::clone(&entry.record)))
    }

    pub(super) fn status(&self, record: &Record) -> JobStatus {
        let mut jobs = self.jobs.lock();
        match !jobs.stopped && jobs.entry(record).is_some() {
            true => self.status_of(record, JobStatus::NEXT_FIRES),
            false => record.status(Vec::new()),
        }
    }

    pub(super) fn pause(&self, record: &Record) -> Option<Withdrawn> {
        let mut jobs = self.jobs.lock();
        jobs.entry(record)?;
        self.local.edit(record, |agenda, key, _| agenda.pause(key));
        let withdrawn = record.pause();
        if withdrawn.had_one_shot {
            self.local.edit(record, Agenda::give_back);
        }
        (self.cluster.iter()).for_each(|cluster| cluster.set_paused(record, true));
        Some(withdrawn)
    }

    pub(super) fn resume(&self, record: &Record) {
        let mut jobs = self.jobs.lock();
        if jobs.entry(record).is_some() {
            record.set_paused(false);
            self.local.edit(record, Agenda::resume);
            (self.cluster.iter()).for_each(|cluster| cluster.set_paused(record, false));
        }
    }

    pub(super) fn remove(&self, record: &Record) -> Option<Withdrawn> {
        self.take_out(&mut self.jobs.lock(), record)
    }

    pub(super) fn reschedule(
        &self,
        record: &Record,
        mut spec: Spec,
    ) -> Result<Withdrawn, ScheduleError> {
        let mut jobs = self.jobs.lock();
        if jobs.entry(record).is_none() {
            let reason = "it was removed, or its app has shut down";
            return Err(ScheduleError::new(Kind::Stopped, &record.name, reason));
        }
        let entry = &jobs.by_name[&record.name];
        spec.inherit(&entry.spec);
        let fits = match entry.function().and_then(|function| function.task) {
            Some(_) if spec.when.is_some() => {
                Err("it is an `#[async_task]`, so `when` goes in that attribute".into())
            }
            _ => spec.check_when(record.error_type()),
        };
        fits.map_err(|reason| ScheduleError::new(Kind::Invalid, &record.name, reason))?;
        let accepted = self.accept(&jobs, &record.name, entry.function(), &spec)?;
        let record = Arc::clone(&entry.record);
        jobs.unfinish(&record);
        if let Some(entry) = jobs.entry(&record) {
            entry.spec = spec;
        }
        Ok(self.replace(&record, accepted, Change::Rescheduled))
    }

    /// Checks the jobs as a start would, and changes them only if `problems` is then empty, the
    /// caller's own included. Gives the names of the jobs that changed.
    pub(crate) fn reload(
        &self,
        config: &Config,
        settings: &Settings,
        problems: &mut Problems,
    ) -> Vec<String> {
        let exists = |name: &str| self.context.executors.get(name).is_some();
        let checker = Checker::new(config, settings, self.context.clock().is_virtual(), &exists);
        checker.tables(&self.known, problems);

        let mut withdrawn = Vec::new();
        let mut jobs = self.jobs.lock();
        let configured = Vec::from_iter(jobs.by_name.iter().map(|(name, entry)| {
            let (function, before) = entry.declared.as_deref()?;
            Some(checker.job(name, function, problems)).filter(|spec| spec != before)
        }));
        if !problems.is_empty() || jobs.stopped {
            return Vec::new();
        }
        let old_defaults = std::mem::replace(&mut jobs.defaults, checker.defaults);
        let mut accepted = Vec::new();
        for ((name, entry), spec) in jobs.by_name.iter().zip(&configured) {
            match self.accept(
                &jobs,
                name,
                entry.function(),
                spec.as_ref().unwrap_or(&entry.spec),
            ) {
                Ok(new) => accepted.push(new),
                Err(error) => problems.push(Problem::new(None, error.to_string())),
            }
        }
        if !problems.is_empty() {
            jobs.defaults = old_defaults;
            return Vec::new();
        }

        let mut changed = Vec::new();
        for ((entry, spec), new) in jobs.by_name.values_mut().zip(configured).zip(accepted) {
            if let Some((declared, spec)) = entry.declared.as_mut().zip(spec) {
                (declared.1, entry.spec) = (spec.clone(), spec);
            }
            if entry.record.setup() != new.0 {
                changed.push(entry.record.name.to_string());
                withdrawn.push(self.replace(&entry.record, new, Change::Reloaded));
            }
        }
        drop(jobs);
        changed.sort_unstable();
        changed
    }

    /// No tick is launched once this returns. It waits for no run.
    pub(crate) fn stop(&self) {
        // A second caller waits for the first, so that no drain ends before the reports are made.
        self.stopping.call_once(|| self.stop_once());
    }

    fn stop_once(&self) {
        self.jobs.lock().stopped = true;
        self.local.stop();
        self.cluster.iter().for_each(|cluster| cluster.stop());
        let unrun = (self.all().into_iter()).filter(|it| it.stop() || self.has_one_shot_left(it));
        let failures = unrun.map(|record| record.lose_one_shot("the app is shutting down"));
        self.context.report(failures.collect());
    }

    /// After the drain: drops every job's closure and managed values.
    pub(crate) fn close(&self) {
        self.stop();
        for record in self.all() {
            if let Some(withdrawn) = self.remove(&record) {
                contain("the `Drop` of a job's closure", || record.close(withdrawn));
            }
        }
    }

    /// Fills in the defaults, and finds the job's executor.
    fn accept(
        &self,
        jobs: &Jobs,
        name: &str,
        function: Option<&Function>,
        spec: &Spec,
    ) -> Result<(Setup, Executor), ScheduleError> {
        if jobs.stopped {
            return Err(ScheduleError::new(
                Kind::Stopped,
                name,
                "the app is stopping",
            ));
        }
        let setup = spec.setup(&jobs.defaults);
        let executor = self.context.executors.get(&setup.executor);
        let offer = Offer {
            executor_exists: &|_| executor.is_some(),
            has_store: self.cluster.is_some(),
        };
        let reason = match (
            faults(name, function, (spec, &setup), offer).first(),
            executor,
        ) {
            (None, Some(executor)) => return Ok((setup, executor)),
            (None, None) => format!("it {}", no_executor(&setup.executor)),
            (Some(fault), _) => match &fault.fix {
                Some(fix) => format!("it {}; {fix}", fault.message),
                None => format!("it {}", fault.message),
            },
        };
        Err(ScheduleError::new(Kind::Invalid, name, reason))
    }

    fn insert(
        &self,
        jobs: &mut Jobs,
        name: &str,
        body: Result<Body, String>,
        accepted: (Setup, Executor),
        spec: Spec,
        declared: Option<Box<(Function, Spec)>>,
    ) -> Arc<Record> {
        let setup = accepted.0.clone();
        let record = self.local.insert(setup.local_schedules(), |key| {
            let record = Record::new(Arc::clone(&self.context), name.into(), key, body, accepted);
            if jobs.lingering.contains_key(name) {
                record.follow_namesake();
            }
            record
        });
        match &self.cluster {
            Some(cluster) if setup.cluster => cluster.enrol(&record, &setup, None),
            // If an earlier deploy gave it `cluster`, its row must not make up the ticks run here.
            Some(cluster) if declared.is_some() && fault_in_name(name).is_none() => {
                cluster.enrol(&record, &setup, None);
                cluster.withdraw(&record);
            }
            _ => {}
        }
        let entry = Entry {
            record: Arc::clone(&record),
            spec,
            declared,
            finished: None,
        };
        (jobs.by_name).insert(Arc::clone(&record.name), Box::new(entry));
        record
    }

    fn replace(
        &self,
        record: &Arc<Record>,
        (setup, executor): (Setup, Executor),
        change: Change,
    ) -> Withdrawn {
        let was_cluster = record.is_cluster();
        let withdrawn = record.configure(setup.clone(), executor);
        match &self.cluster {
            Some(cluster) if setup.cluster => cluster.enrol(record, &setup, Some(change)),
            Some(cluster) => cluster.withdraw(record),
            None => {}
        }
        self.local.edit(record, |agenda, key, now| {
            // Another replica may have paused or resumed it.
            match record.is_paused() {
                true if was_cluster => agenda.pause(key),
                false if was_cluster => agenda.resume(key, now),
                _ => {}
            }
            // Asked under the agenda's lock, so that the end of the run cannot slip in between.
            let running = record.holds_delay();
            agenda.replace(key, setup.local_schedules(), change, running, now);
        });
        withdrawn
    }

    fn take_out(&self, jobs: &mut Jobs, record: &Record) -> Option<Withdrawn> {
        jobs.entry(record)?;
        jobs.unfinish(record);
        jobs.by_name.remove(&record.name);
        if jobs.by_name.capacity() > 8 * jobs.by_name.len() {
            jobs.by_name.shrink_to(2 * jobs.by_name.len());
        }
        self.local.edit(record, |agenda, key, _| agenda.remove(key));
        (self.cluster.iter()).for_each(|cluster| cluster.withdraw(record));
        let withdrawn = record.remove();
        if withdrawn.holds_name {
            *jobs.lingering.entry(Arc::clone(&record.name)).or_default() += 1;
        }
        Some(withdrawn)
    }

    fn status_of(&self, record: &Record, fires: usize) -> JobStatus {
        record.status(match self.cluster_of(record) {
            Some(cluster) => cluster.upcoming(record, fires),
            None => (self.local)
                .edit(record, |agenda, key, now| agenda.upcoming(key, fires, now))
                .unwrap_or_default(),
        })
    }

    fn has_one_shot_left(&self, record: &Record) -> bool {
        match self.cluster_of(record) {
            Some(cluster) => cluster.has_one_shot_left(record),
            None => {
                self.local
                    .edit(record, |it, key, _| it.has_one_shot_left(key))
                    == Some(true)
            }
        }
    }

    fn is_finished(&self, record: &Record) -> bool {
        record.is_idle_one_shot() && !self.has_one_shot_left(record)
    }

    fn cluster_of(&self, record: &Record) -> Option<&Cluster> {
        self.cluster.as_deref().filter(|_| record.is_cluster())
    }
}

impl Owner for Table {
    fn rest(&self, record: &Record) {
        self.local.edit(record, Agenda::rest);
        if self.cluster_of(record).is_some() {
            // Under the lock, so that it cannot come in the middle of an `enrol`.
            let mut jobs = self.jobs.lock();
            let cluster = jobs.entry(record).and(self.cluster.as_ref());
            cluster.inspect(|cluster| cluster.rest(record));
        }
    }

    fn finish(&self, record: &Record) -> Option<Body> {
        let mut jobs = self.jobs.lock();
        jobs.unfinish(record);
        let key = jobs
            .finished
            .last_key_value()
            .map_or(0, |(last, _)| last + 1);
        let entry =
            (jobs.entry(record)).filter(|it| it.declared.is_none() && self.is_finished(record))?;
        entry.finished = Some(key);
        let record = Arc::clone(&entry.record);
        jobs.finished.insert(key, record);

        let is_full = jobs.finished.len() > FINISHED_KEPT;
        let oldest = Arc::clone(jobs.finished.values().next().filter(|_| is_full)?);
        // If `run_now` has it running, it finishes anew.
        jobs.unfinish(&oldest);
        let withdrawn = self
            .is_finished(&oldest)
            .then(|| self.take_out(&mut jobs, &oldest));
        drop(jobs);
        withdrawn??.body.take()
    }

    fn free_name(&self, name: &str) {
        let mut jobs = self.jobs.lock();
        match jobs.lingering.get_mut(name) {
            Some(count @ 2..) => return *count -= 1,
            _ => jobs.lingering.remove(name),
        };
        let heir = jobs.by_name.get(name).map(|it| Arc::clone(&it.record));
        drop(jobs);
        heir.inspect(|heir| heir.succeed_namesake());
    }

    fn await_lease(&self, launch: Launch) {
        match &self.cluster {
            Some(cluster) => cluster.admit(launch),
            None => launch.refuse(TaskErrorKind::NotRunning, "no store is configured"),
        }
    }

    fn abandon_lease(&self, record: &Record, run: RunId) {
        (self.cluster.iter()).for_each(|cluster| cluster.drop_unwanted(record, run));
    }
}
