use std::fmt;
use std::sync::Arc;

use super::agenda::Change;
use super::record::Record;
use super::{JobError, JobStatus, ScheduleError, ScheduleErrorKind, Trigger};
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
pub struct Job(pub(super) Arc<Record>);

impl Job {
    /// The job's name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Stops the schedule until [`resume`](Self::resume). A run that is going carries on, and
    /// [`run_now`](Self::run_now) still works.
    pub fn pause(&self) {
        let mut table = self.0.shared.table.lock();
        if table.holds(&self.0) {
            table.agenda.pause(self.0.key);
            (self.0.shared.cluster.iter()).for_each(|it| it.set_paused(&self.0, true));
            let mut state = self.0.state.lock();
            state.paused = true;
            if state.withdraw_queued_tick() {
                table
                    .agenda
                    .give_back(self.0.key, self.0.shared.clock().now());
            }
        }
    }

    /// Carries on with the next tick. The ticks of the pause are not made up for, but a fixed
    /// delay or a one-shot that fell due meanwhile runs at once.
    pub fn resume(&self) {
        let shared = &self.0.shared;
        let mut table = shared.table.lock();
        if table.holds(&self.0) {
            let now = shared.clock().now();
            self.0.state.lock().paused = false;
            table.agenda.resume(self.0.key, now);
            (shared.cluster.iter()).for_each(|it| it.set_paused(&self.0, false));
            shared.rouse(&mut table, now);
        }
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
        self.0.run_now()
    }

    /// Ends the job for good, and frees its name. A run that is going carries on; one that is
    /// queued behind it is cancelled.
    pub fn remove(&self) {
        let shared = &self.0.shared;
        let remains = shared.remove(&mut shared.table.lock(), &self.0);
        drop(remains);
    }

    /// Replaces the job's schedules. It keeps its history, its pause, and any `executor`,
    /// `timeout`, `retry`, `overlap` and `cluster` that the trigger does not set.
    ///
    /// The change itself causes no run: a new rate or delay first fires after its initial delay,
    /// or else after one period.
    ///
    /// # Errors
    ///
    /// If the trigger is invalid, the job was removed, or the app is stopping.
    pub fn reschedule(&self, trigger: Trigger) -> Result<(), ScheduleError> {
        let (record, shared) = (&self.0, &self.0.shared);
        let mut wanted = trigger.into_wanted(&record.name)?;
        let mut table = shared.table.lock();
        if !table.holds(record) {
            let kind = ScheduleErrorKind::Stopped;
            return Err(ScheduleError::new(
                kind,
                &record.name,
                "it was removed, or its app has shut down",
            ));
        }
        wanted.options = wanted.options.over(&record.state.lock().wanted.options);
        let accepted = shared.accept(&mut table, &record.name, record.function.as_ref(), wanted)?;
        shared.replace(&mut table, record, accepted, Change::Rescheduled);
        Ok(())
    }

    /// The job's settings, next fires and history. It stays readable after the job or its app ends.
    pub fn status(&self) -> JobStatus {
        let (record, shared) = (&*self.0, &self.0.shared);
        let mut table = shared.table.lock();
        let mut next_fires = Vec::new();
        if table.holds(record) && !table.stopped {
            next_fires = shared.upcoming(
                &mut table,
                record,
                JobStatus::NEXT_FIRES,
                shared.clock().now(),
            );
        }
        drop(table);
        record.state.lock().status(&record.name, next_fires)
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Job").field(&self.name()).finish()
    }
}
