//! An app's jobs, and a test app's clock.

use std::time::Duration;

use chrono::{DateTime, Utc};

use super::{App, TestApp};
use crate::{Job, JobFn, ScheduleError, Scheduler, Trigger};

/// The last managed value, and so the first that the drain drops: jobs hold the others.
pub(super) struct Jobs(pub(super) Scheduler);

impl Drop for Jobs {
    fn drop(&mut self) {
        self.0.close();
    }
}

impl App {
    /// Adds a job. `job` is a plain or async closure that takes nothing or a [`Tick`](crate::Tick),
    /// and returns `()` or a `Result`, whose `Err` goes to the failure handler. If it returns a
    /// future or a [`TaskHandle`](crate::TaskHandle), the run lasts until that has ended.
    ///
    /// ```
    /// use std::time::Duration;
    /// use async_core::{App, Tick, Trigger};
    ///
    /// let app = App::builder().start_test()?;
    /// app.schedule("beat", Trigger::fixed_rate(Duration::from_secs(5)), || println!("alive"))?;
    /// app.schedule("backup", Trigger::cron("@daily"), async |tick: Tick| {
    ///     println!("backing up {}", tick.local().date_naive());
    ///     anyhow::Ok(())
    /// })?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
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
        self.core.scheduler.schedule(name, trigger, job)
    }

    /// The job called `name`.
    ///
    /// # Panics
    ///
    /// If there is none. [`try_job`](Self::try_job) does not panic.
    #[track_caller]
    pub fn job(&self, name: &str) -> Job {
        self.core.scheduler.job(name)
    }

    /// The job called `name`, if there is one.
    pub fn try_job(&self, name: &str) -> Option<Job> {
        self.core.scheduler.try_job(name)
    }

    /// Every job, disabled ones too, in the order of their names.
    pub fn jobs(&self) -> Vec<Job> {
        self.core.scheduler.jobs()
    }

    /// A handle with the methods above, to clone into a request handler or a job.
    pub fn scheduler(&self) -> Scheduler {
        self.core.scheduler.clone()
    }
}

impl TestApp {
    /// Moves the virtual clock on by `span`, and fires what falls due up to and including the end:
    /// in order, one run at a time, waiting for each to end. Runs take no virtual time, and
    /// timeouts and backoff stay in real time.
    ///
    /// ```standalone_crate
    /// use std::time::Duration;
    /// use async_core::{App, scheduled};
    ///
    /// #[scheduled(cron = "0 0 9 * * MON-FRI")]
    /// fn report() {}
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> anyhow::Result<()> {
    /// let app = App::builder().only_jobs(["report"]).start_test()?;
    /// app.advance(Duration::from_secs(7 * 24 * 3600)).await;
    /// assert_eq!(app.job("report").status().runs, 5);
    /// # Ok(())
    /// # }
    /// ```
    pub async fn advance(&self, span: Duration) {
        self.core.scheduler.advance(span).await;
    }

    /// As [`advance`](Self::advance), blocking this thread.
    pub fn advance_blocking(&self, span: Duration) {
        crate::task::block_on(self.advance(span));
    }

    /// The time on the virtual clock.
    pub fn now(&self) -> DateTime<Utc> {
        self.core.scheduler.now()
    }

    /// Makes the virtual wall clock jump, as after a suspend or a correction. Cron jobs notice at the
    /// next [`advance`](Self::advance); rates and delays do not follow the wall clock.
    pub fn set_wall_clock(&self, to: DateTime<Utc>) {
        self.core.scheduler.set_wall_clock(to);
    }
}
