//! What a replica has yet to add to a job's log in the store. It goes with another write if it can.
//!
//! Adding the same news twice changes nothing, so a write may be repeated.

use super::ticks::NEVER;
use crate::store::{JobRun, Runs, Write};
use crate::task::Outcome;
use crate::time::{Nanos, Now, SECOND};

/// The runs are most of a row's bytes, so those of a job that runs very often are written together.
/// It is under a second, so that a job that runs each second needs no write for them alone.
const BETWEEN_RUNS: Nanos = SECOND * 9 / 10;

#[derive(Default)]
pub(super) struct News {
    /// That the job was paused or resumed here.
    pause: Option<bool>,
    runs: Runs,
    succeeded: Option<Nanos>,
    /// When runs may next be written, on the monotonic clock.
    runs_due: Nanos,
    /// Whether the write that is on its way has the pause, and all the runs.
    is_pause_sent: bool,
    are_runs_sent: bool,
}

impl News {
    /// When there is something to write, on the monotonic clock.
    pub(super) fn due(&self) -> Nanos {
        match (self.pause, self.runs.latest()) {
            (Some(_), _) => 0,
            (_, Some(_)) => self.runs_due,
            _ => NEVER,
        }
    }

    /// No more runs will come to be written with these.
    pub(super) fn hurry(&mut self) {
        self.runs_due = 0;
    }

    pub(super) fn pause(&self) -> Option<bool> {
        self.pause
    }

    pub(super) fn runs(&self) -> &Runs {
        &self.runs
    }

    /// When a run last ended in success here.
    pub(super) fn succeeded(&self) -> Option<Nanos> {
        self.succeeded
    }

    pub(super) fn set_paused(&mut self, is_paused: bool) {
        (self.pause, self.is_pause_sent) = (Some(is_paused), false);
    }

    pub(super) fn add_run(&mut self, run: JobRun) {
        if run.outcome == Some(Outcome::Succeeded) {
            self.succeeded = Some(run.end());
        }
        self.runs.push(run);
        self.are_runs_sent = false;
    }

    pub(super) fn send_with(&mut self, write: &mut Write, now: Now) {
        let log = &mut write.row.log;
        match (self.pause, log.paused) {
            (Some(true), None) => log.paused = Some(now.wall),
            (Some(false), Some(_)) => (log.paused, log.resumed) = (None, Some(now.wall)),
            _ => {}
        }
        log.succeeded = log.succeeded.max(self.succeeded);
        self.is_pause_sent = true;
        self.are_runs_sent = self.runs.latest().is_some() && self.runs_due <= now.mono;
        if self.are_runs_sent {
            (log.runs, write.has_new_runs) = (log.runs.with(&self.runs), true);
        }
    }

    /// The write was made.
    pub(super) fn confirm(&mut self, now: Now) {
        self.pause.take_if(|_| self.is_pause_sent);
        if self.are_runs_sent {
            (self.runs, self.runs_due) = (Runs::default(), now.mono + BETWEEN_RUNS);
        }
    }
}
