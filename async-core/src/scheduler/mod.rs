//! Jobs: what fires when, and the runs that follow.
//!
//! `rules` says what fires next, and `spec` what is asked of a job. A `job` applies the overlap rule
//! to each tick, and submits the run to an executor. `local` and `cluster` find the ticks that are
//! due, and the `table` keeps the jobs by name. Each of these imports only earlier ones.
//!
//! Locks nest in this order: the table, the agenda or the cluster, a job's state. No user code runs
//! under any of them, so a job may control itself and others.

mod advance;
mod check;
mod cluster;
mod declared;
mod error;
mod handle;
mod job;
mod local;
#[cfg(all(test, model))]
mod model;
mod parameter;
mod plan;
#[cfg(test)]
mod reload_tests;
mod rules;
mod spec;
mod status;
mod table;
mod tick;

/// What `#[scheduled]` expands to calls.
pub mod generated {
    pub use async_calendar::job::{Key, RetryKey};

    pub use super::declared::Declared;
    pub use super::job::Body;
    pub use super::job::shape::*;
    pub use super::parameter::{Binder, Parameter, Supply};

    /// The traits that tell what a function returns.
    pub mod shapes {
        pub use crate::scheduler::job::shape::{ViaHandle as _, ViaValue as _};
    }
}

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};

pub use self::error::{JobError, ScheduleError, ScheduleErrorKind};
pub use self::handle::Job;
use self::job::Record;
pub use self::job::{JobFn, JobOutput};
pub(crate) use self::plan::{Plan, Timing};
pub use self::spec::Trigger;
pub use self::status::{JobStatus, ScheduleStatus};
use self::table::Table;
pub use self::tick::Tick;
use crate::executor::Executors;
use crate::time::{Now, from_date, to_date};

/// An app's jobs, for code that cannot borrow the [`App`](crate::App), such as a request handler.
#[derive(Clone)]
pub struct Scheduler {
    pub(crate) table: Arc<Table>,
}

impl Scheduler {
    /// Has no job until it is started.
    pub(crate) fn new(plan: &Plan, executors: Arc<Executors>) -> Self {
        let table = Table::new(plan, executors);
        Self { table }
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
        let name = name.as_ref();
        let spec = trigger.into_spec(name)?;
        Ok(self.handle(self.table.add(name, spec, job.into_body())?))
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
        let help = if self.table.known.iter().any(|known| known == name) {
            "it was removed, or this is a test app whose `only_jobs` leaves it out".to_owned()
        } else {
            let meant = plan::did_you_mean(name, jobs.iter().map(Job::name));
            meant.unwrap_or_else(|| "`jobs()` lists them, and `try_job` does not panic".to_owned())
        };
        panic!("there is no job `{name}`; {help}");
    }

    /// The job called `name`, if there is one.
    pub fn try_job(&self, name: &str) -> Option<Job> {
        self.table.get(name).map(|record| self.handle(record))
    }

    /// Every job, disabled ones too, in the order of their names.
    pub fn jobs(&self) -> Vec<Job> {
        let mut jobs = Vec::from_iter(
            self.table
                .all()
                .into_iter()
                .map(|record| self.handle(record)),
        );
        jobs.sort_unstable_by(|a, b| a.name().cmp(b.name()));
        jobs
    }

    /// The time on the clock that the jobs follow, which is virtual in a test app.
    pub fn now(&self) -> DateTime<Utc> {
        to_date(self.table.context.clock().now().wall)
    }

    pub(crate) async fn advance(&self, span: Duration, stored: &mut impl crate::time::CatchUp) {
        advance::advance(&self.table, span, stored).await;
    }

    /// Steps the virtual wall clock, and leaves the monotonic one where it is.
    pub(crate) fn set_wall_clock(&self, to: DateTime<Utc>) {
        let wall = from_date(to);
        self.table.context.clock().set(|now| Now { wall, ..now });
    }

    /// Why the cluster's store cannot be used, if it cannot.
    pub(crate) fn outage(&self) -> Option<String> {
        self.table.cluster.as_ref()?.outage()
    }

    /// Has the cluster's store asked soon, however idle the jobs are.
    pub(crate) fn probe_store(&self) {
        self.table
            .cluster
            .iter()
            .for_each(|cluster| cluster.probe());
    }

    /// Resolves once the store has the pauses of `jobs`, and their statuses are no older than `age`.
    /// Fails with the reason if it cannot be used.
    #[cfg(feature = "dashboard")]
    pub(crate) async fn synchronise(
        &self,
        jobs: &[Job],
        age: std::time::Duration,
    ) -> Result<(), String> {
        let Some(cluster) = &self.table.cluster else {
            return Ok(());
        };
        let names = Vec::from_iter(jobs.iter().filter(|job| job.is_cluster()).map(Job::name));
        cluster.synchronise(&names, age).await
    }

    /// The last step of a drain. Blocks briefly, until the store has taken the leases back.
    pub(crate) fn leave_cluster(&self) {
        self.table
            .cluster
            .iter()
            .for_each(|cluster| cluster.close());
    }

    fn handle(&self, record: Arc<Record>) -> Job {
        let table = Arc::clone(&self.table);
        Job { record, table }
    }
}

impl fmt::Debug for Scheduler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Scheduler").field(&self.jobs()).finish()
    }
}
