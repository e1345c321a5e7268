use std::fmt;
use std::sync::Arc;

use super::error::{JobError, ScheduleError};
use super::job::Record;
use super::spec::Trigger;
use super::status::JobStatus;
use super::table::Table;
use crate::store::JobRun;
use crate::task::TaskHandle;

/// Controls one job, from any thread and from inside its own runs.
///
/// Dropping it leaves the job as it is.
///
/// ```
/// use std::time::Duration;
/// use async_core::{App, Trigger};
///
/// let app = App::builder().start_test()?;
/// let job = app.schedule("sweep", Trigger::cron("@hourly"), || println!("sweeping"))?;
/// job.pause();
/// job.run_now().wait()??;
/// assert_eq!(job.status().runs, 1);
/// job.reschedule(Trigger::fixed_delay(Duration::from_secs(90)))?;
/// job.resume();
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Job {
    pub(super) record: Arc<Record>,
    pub(super) table: Arc<Table>,
}

impl Job {
    /// The job's name.
    pub fn name(&self) -> &str {
        &self.record.name
    }

    /// Stops the schedule until [`resume`](Self::resume). A run that has started carries on, and
    /// [`run_now`](Self::run_now) still works.
    ///
    /// A `cluster` job is paused for every replica, and over restarts, once the store has been told.
    /// This does not wait for that. A shutdown does, for up to 3 s; if the store is unreachable then,
    /// the pause is lost and a warning names the job. The same goes for a resume.
    pub fn pause(&self) {
        drop(self.table.pause(&self.record));
    }

    /// Carries on with the next tick. The ticks of the pause are not made up for, but a fixed
    /// delay or a one-shot that fell due meanwhile runs at once.
    pub fn resume(&self) {
        self.table.resume(&self.record);
    }

    /// Asks for one run now, even if the job is paused or disabled. The schedule is unchanged.
    ///
    /// The handle gives `Ok(Err(_))` if the job returned an `Err`. As for every run, a failure
    /// also goes to the failure handler.
    ///
    /// If a run is going, the overlap rule decides. Under `skip` the handle resolves to
    /// `Rejected`. Under `queue` it resolves with the one run that follows, so a run must not wait
    /// for a `run_now` of its own job. Cancelling the handle cancels the run, unless a tick or
    /// another caller shares it.
    pub fn run_now(&self) -> TaskHandle<Result<(), JobError>> {
        self.record.run_now()
    }

    /// Ends the job for good, and frees its name. A run that has started carries on, and counts
    /// for the overlap rule of a job that takes the name. Any other is cancelled.
    pub fn remove(&self) {
        drop(self.table.remove(&self.record));
    }

    /// Replaces the job's schedules. It keeps its history, its pause, and any `executor`,
    /// `timeout`, `retry`, `overlap` and `cluster` that the trigger does not set.
    ///
    /// The change itself causes no run. An unchanged schedule keeps its next tick; a new rate or
    /// delay first fires after its initial delay, or else after one period; a one-shot counts
    /// from now.
    ///
    /// # Errors
    ///
    /// If the trigger is invalid, the job was removed, or the app is stopping.
    pub fn reschedule(&self, trigger: Trigger) -> Result<(), ScheduleError> {
        let spec = trigger.into_spec(self.name())?;
        self.table.reschedule(&self.record, spec).map(drop)
    }

    /// The job's settings, next fires and history. It stays readable after the job or its app ends.
    pub fn status(&self) -> JobStatus {
        self.table.status(&self.record)
    }

    /// Its last 20 runs, the latest to end first. A `cluster` job's are those of all replicas, and
    /// are kept in the store.
    pub fn history(&self) -> Vec<JobRun> {
        self.record.history()
    }
}

/// Parts of the status, without the cost of its next fires.
#[cfg(feature = "dashboard")]
impl Job {
    pub(crate) fn is_failing(&self) -> bool {
        self.record.is_failing()
    }

    pub(crate) fn is_paused(&self) -> bool {
        self.record.is_paused()
    }

    pub(crate) fn is_cluster(&self) -> bool {
        self.record.is_cluster()
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Job").field(&self.name()).finish()
    }
}
