//! What a replica has yet to add to a job's log in the store. It goes with whatever is written next.

use crate::store::{JobRun, Log, Runs, Write};
use crate::task::Outcome;
use crate::time::Nanos;

#[derive(Default)]
pub(super) struct News {
    /// That the job was paused or resumed here.
    pause: Option<bool>,
    runs: Runs,
    /// Whether all of that is in the write that is on its way.
    is_sent: bool,
}

impl News {
    pub(super) fn is_empty(&self) -> bool {
        self.pause.is_none() && self.runs.latest().is_none()
    }

    pub(super) fn pause(&self) -> Option<bool> {
        self.pause
    }

    pub(super) fn set_paused(&mut self, is_paused: bool) {
        (self.pause, self.is_sent) = (Some(is_paused), false);
    }

    pub(super) fn add_run(&mut self, run: JobRun) {
        self.runs.merge(run);
        self.is_sent = false;
    }

    /// Adding the same news twice changes nothing, so a write may be repeated.
    pub(super) fn add_to(&self, log: &mut Log, now: Nanos) {
        match (self.pause, log.paused) {
            (Some(true), None) => log.paused = Some(now),
            (Some(false), Some(_)) => (log.paused, log.resumed) = (None, Some(now)),
            _ => {}
        }
        for run in self.runs.iter() {
            if run.outcome == Some(Outcome::Succeeded) {
                log.succeeded = log.succeeded.max(Some(run.end()));
            }
            log.runs.merge(run.clone());
        }
    }

    pub(super) fn send_with(&mut self, write: &mut Write, now: Nanos) {
        self.add_to(&mut write.row.log, now);
        write.has_new_runs |= self.runs.latest().is_some();
        self.is_sent = true;
    }

    /// The write was made.
    pub(super) fn confirm(&mut self) {
        if self.is_sent {
            *self = Self::default();
        }
    }
}
