//! Jobs: what fires when, and the runs that follow.
//!
//! A tick passes through three stages. The `agenda` finds it due. `admit` applies the overlap rule,
//! and gives a `Launch`. `run` submits that to an executor, and follows it to its end. The agenda
//! and the rule read no clock; `timer` drives them on the real one or a virtual one.
//!
//! Locks nest in this order: the table, a job's state, a run's progress. No user code runs under
//! any of them, so a job may control itself and others.

mod admit;
mod agenda;
mod body;
mod closure;
mod cluster;
mod declared;
mod error;
mod job;
mod manual;
mod parameter;
mod plan;
mod record;
mod reload;
mod resolve;
mod rules;
mod run;
mod status;
mod table;
mod tick;
mod timer;
mod trigger;
mod wanted;

/// What `#[scheduled]` expands to calls.
pub mod generated {
    pub use super::body::{
        Body, Handle, RunsItself, Value, awaited_from, returned_by, runs_itself, type_of,
    };
    pub use super::declared::{Declared, Key};
    pub use super::parameter::{Binder, Parameter, Supply};

    /// The traits that tell a `TaskHandle` from any other value.
    pub mod shapes {
        pub use crate::scheduler::body::{ViaHandle as _, ViaValue as _};
    }
}

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use crossbeam_utils::CachePadded;

use self::agenda::Agenda;
pub use self::closure::{JobFn, JobOutput};
use self::cluster::Cluster;
pub use self::error::{JobError, ScheduleError, ScheduleErrorKind};
pub use self::job::Job;
pub(crate) use self::plan::{Plan, Timing};
pub use self::status::JobStatus;
use self::table::Table;
pub use self::tick::Tick;
pub use self::trigger::Trigger;
use crate::executor::Executors;
use crate::log::Throttle;
use crate::sync::{Condvar, Mutex};
use crate::time::{Clock, to_date};

/// An app's jobs, for code that cannot borrow the [`App`](crate::App), such as a request handler.
#[derive(Clone)]
pub struct Scheduler(Arc<Shared>);

struct Shared {
    /// The timer writes these two while every run reads the clock, so each has its own cache lines.
    table: CachePadded<Mutex<Table>>,
    /// Wakes the timer.
    alarm: Condvar,
    /// Held by the timer from taking due jobs until they are launched.
    dispatching: CachePadded<Mutex<()>>,
    /// Held throughout an `advance`.
    advancing: tokio::sync::Mutex<()>,
    executors: Arc<Executors>,
    /// The name of every annotated job, scheduled or not.
    known: Vec<String>,
    overdue: Throttle,
    /// `None` without a `[cluster]` table.
    cluster: Option<Arc<Cluster>>,
}

impl Shared {
    fn clock(&self) -> &Clock {
        self.executors.timer().clock()
    }
}

impl Scheduler {
    /// Has no job until it is started.
    pub(crate) fn new(plan: &Plan, executors: Arc<Executors>) -> Self {
        let clock = executors.timer().clock();
        // Seeded, so that a test with jitter is repeatable.
        let dice = match clock.is_virtual() {
            true => fastrand::Rng::with_seed(0),
            false => fastrand::Rng::new(),
        };
        let table = Table {
            agenda: Agenda::new(clock.now(), dice),
            names: HashMap::new(),
            defaults: plan.defaults.clone(),
            stopped: false,
            timer: None,
            asleep_until: None,
        };
        Self(Arc::new(Shared {
            table: Mutex::new(table).into(),
            alarm: Condvar::default(),
            dispatching: CachePadded::default(),
            advancing: tokio::sync::Mutex::new(()),
            executors,
            known: plan.known.clone(),
            overdue: Throttle::default(),
            cluster: (plan.cluster.as_ref())
                .map(|terms| Arc::new(Cluster::new(terms, plan.start.is_some()))),
        }))
    }

    /// Schedules the planned jobs, and logs each.
    pub(crate) fn start(&self, plan: Plan) -> Result<(), ScheduleError> {
        // Under one lock, so that nothing fires until every job is there.
        let mut table = self.0.table.lock();
        let added: Result<Vec<_>, _> = (plan.jobs.into_iter())
            .map(|job| {
                let accepted =
                    self.0
                        .accept(&mut table, &job.name, Some(&job.function), job.wanted)?;
                let record = (self.0).insert(
                    &mut table,
                    job.name.into(),
                    Some(job.function),
                    job.body,
                    accepted,
                );
                let first = self
                    .0
                    .upcoming(&mut table, &record, 1, self.0.clock().now());
                Ok(record.state.lock().status(&record.name, first))
            })
            .collect();
        drop(table);
        added?.iter().for_each(JobStatus::announce);
        if let Some((cluster, terms)) = self.0.cluster.as_ref().zip(plan.cluster) {
            cluster.start(&self.0, terms.server);
        }
        Ok(())
    }

    /// As [`App::schedule`](crate::App::schedule).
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
        self.add(name.as_ref(), trigger, job.into_body())
    }

    // Not generic, so compiled once. As a parameter, `body` drops after the lock.
    fn add(&self, name: &str, trigger: Trigger, body: body::Body) -> Result<Job, ScheduleError> {
        let refuse = |kind, reason| Err(ScheduleError::new(kind, name, reason));
        if name.trim().is_empty() {
            return refuse(ScheduleErrorKind::Invalid, "its name is empty");
        }
        let wanted = trigger.into_wanted(name)?;
        let mut table = self.0.table.lock();
        if table.names.contains_key(name) {
            let reason = "the name is taken; choose another, or `remove` or `reschedule` that job";
            return refuse(ScheduleErrorKind::Duplicate, reason);
        }
        let accepted = self.0.accept(&mut table, name, None, wanted)?;
        Ok(Job(self.0.insert(
            &mut table,
            name.into(),
            None,
            Some(body),
            accepted,
        )))
    }

    /// As [`App::job`](crate::App::job).
    ///
    /// # Panics
    ///
    /// If there is no such job.
    #[track_caller]
    pub fn job(&self, name: &str) -> Job {
        if let Some(job) = self.try_job(name) {
            return job;
        }
        let jobs = self.jobs();
        let help = if self.0.known.iter().any(|known| known == name) {
            "it was removed, or this is a test app whose `only_jobs` leaves it out".to_owned()
        } else if let Some(meant) = async_calendar::words::closest(name, jobs.iter().map(Job::name))
        {
            format!("did you mean `{meant}`?")
        } else {
            "`jobs()` lists them, and `try_job` does not panic".to_owned()
        };
        panic!("there is no job `{name}`; {help}");
    }

    /// The job called `name`, if there is one.
    pub fn try_job(&self, name: &str) -> Option<Job> {
        self.0.table.lock().names.get(name).cloned().map(Job)
    }

    /// Every job, disabled ones too, in the order of their names.
    pub fn jobs(&self) -> Vec<Job> {
        let mut jobs = Vec::from_iter(self.0.table.lock().names.values().cloned().map(Job));
        jobs.sort_unstable_by(|a, b| a.name().cmp(b.name()));
        jobs
    }

    /// The time on the clock that the jobs follow, which is virtual in a test app.
    pub fn now(&self) -> DateTime<Utc> {
        to_date(self.0.clock().now().wall)
    }

    /// No tick is launched once this returns. It waits for no run.
    pub(crate) fn stop(&self) {
        self.0.table.lock().stopped = true;
        self.0.alarm.notify_one();
        drop(self.0.dispatching.lock());
        self.0.cluster.iter().for_each(|cluster| cluster.stop());
        for record in self.0.table.lock().names.values() {
            record.state.lock().withdraw_queued_tick();
        }
    }

    /// The last step of a drain. Blocks briefly, until the store has taken the leases back.
    pub(crate) fn leave_cluster(&self) {
        self.0.cluster.iter().for_each(|cluster| cluster.close());
    }

    /// After the drain: ends the timer, and drops every job's closure and managed values.
    pub(crate) fn close(&self) {
        self.stop();
        let timer = self.0.table.lock().timer.take();
        if timer.is_some_and(|timer| timer.join().is_err()) {
            crate::log::error!("the timer had panicked, so jobs stopped firing");
        }
        for job in self.jobs() {
            crate::unwind::contain("the `Drop` of a job's closure", || job.remove());
        }
    }
}

impl fmt::Debug for Scheduler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Scheduler").field(&self.jobs()).finish()
    }
}
