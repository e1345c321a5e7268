//! From "due" to "launch": carries out the overlap rule, for ticks and for `run_now` alike.

use std::sync::Arc;

use super::agenda::{Agenda, Due};
use super::manual::Manual;
use super::record::{Record, State};
use super::rules::overlap::{Admission, admit};
use super::run::{Launch, Run};
use super::{JobError, Tick};
use crate::task::{Failure, FailureKind, TaskError, TaskErrorKind, TaskHandle};
use crate::time::{Nanos, Now, to_date};

impl Record {
    /// Takes a tick from the agenda. The caller launches what this gives, with no lock held.
    pub(super) fn fire(self: &Arc<Self>, due: Due) -> Option<Launch> {
        let mut state = self.state.lock();
        if state.paused || state.removed {
            // It was paused after the agenda had handed out the tick.
            drop(state);
            if due.awaits_end {
                self.rest();
            } else if due.is_only {
                self.change_agenda(|agenda, now| agenda.give_back(self.key, now));
            }
            return None;
        }
        state.history.misses += due.missed;
        state.holds_delay |= due.awaits_end;
        let admission = due
            .tick
            .map(|tick| self.admit(&mut state, tick, due.at, true));
        if let Some((_, Some(run))) = admission.as_ref().filter(|_| due.is_only) {
            run.progress.lock().has_one_shot = true;
        }
        let skipped = matches!(admission, Some((Admission::Skip | Admission::Join, _)));
        state.history.skips += u64::from(skipped);
        let launch = match admission {
            Some((Admission::Start, Some(run))) => Launch::new(run, &mut state),
            _ => None,
        };
        drop(state);
        if skipped {
            self.warn_overdue(format_args!(
                "its last run is still going, so a run was skipped"
            ));
        } else if due.missed > 0 {
            let missed = due.missed;
            self.warn_overdue(format_args!(
                "a stall or a clock jump made it miss {missed} tick(s)"
            ));
        }
        launch
    }

    pub(super) fn run_now(self: &Arc<Self>) -> TaskHandle<Result<(), JobError>> {
        let now = self.shared.clock().now();
        let mut state = self.state.lock();
        let (promise, handle) = state.executor.promise();
        if state.body.is_none() {
            let executor = state.executor.clone();
            let missing = self
                .function
                .iter()
                .flat_map(|function| &function.missing)
                .next();
            let reason = match missing {
                Some(missing) if !state.removed => missing.to_string(),
                _ => "the job was removed, or its app has shut down".to_owned(),
            };
            drop(state);
            let error = TaskError::new(TaskErrorKind::NotRunning, reason).of(&self.name);
            let failure = Failure::new(
                &self.name,
                executor.name(),
                FailureKind::NotRunning,
                error.cause(),
            );
            self.shared.executors.report(failure);
            promise.resolve(Err(error));
            return handle;
        }
        let (admission, run) =
            self.admit(&mut state, Tick::new(to_date(now.wall)), now.mono, false);
        let Some(run) = run else {
            state.history.skips += 1;
            drop(state);
            let error = TaskError::new(TaskErrorKind::Rejected, "its last run is still going");
            promise.resolve(Err(error.of(&self.name)));
            return handle;
        };
        // Nobody has the handle yet, so this runs nothing under the lock.
        let cancelled = Arc::downgrade(&run);
        promise.on_cancel(move || {
            cancelled
                .upgrade()
                .into_iter()
                .for_each(|run| run.lose_caller())
        });
        run.progress
            .lock()
            .manual
            .get_or_insert_with(Box::<Manual>::default)
            .add(promise);
        let launch = (admission == Admission::Start).then(|| Launch::new(run, &mut state));
        drop(state);
        if let Some(launch) = launch.flatten() {
            launch.go();
        }
        handle
    }

    /// Gives the run that will serve the request, unless it is skipped.
    fn admit(
        self: &Arc<Self>,
        state: &mut State,
        tick: Tick,
        due: Nanos,
        scheduled: bool,
    ) -> (Admission, Option<Arc<Run>>) {
        let admission = admit(state.setup.overlap, state.running, state.queued.is_some());
        let new = || Run::new(self.clone(), tick, due, scheduled);
        let run = match admission {
            Admission::Start => Some(new()),
            Admission::Queue => Some(state.queued.insert(new()).clone()),
            Admission::Join => state.queued.clone().inspect(|run| {
                if scheduled {
                    run.progress.lock().absorb(tick);
                }
            }),
            Admission::Skip => None,
        };
        (admission, run)
    }

    /// Lets the job's fixed delays begin, and a cluster job's ticks after a change.
    pub(super) fn rest(&self) {
        self.change_agenda(|agenda, now| {
            agenda.rest(self.key, now);
            if let Some(cluster) = self.shared.cluster_of(self) {
                cluster.rest(self);
            }
        });
    }

    fn change_agenda(&self, change: impl FnOnce(&mut Agenda<Arc<Self>>, Now)) {
        let mut table = self.shared.table.lock();
        if table.holds(self) {
            let now = self.shared.clock().now();
            change(&mut table.agenda, now);
            self.shared.rouse(&mut table, now);
        }
    }

    pub(super) fn warn_overdue(&self, why: std::fmt::Arguments<'_>) {
        if self.shared.overdue.allows() {
            crate::log::warn!("job `{}` is overdue: {why}", self.name);
        }
    }
}

impl State {
    /// Takes back the tick of the queued run, which goes too unless `run_now` asked for it.
    /// Gives whether that was a one-shot's.
    pub(super) fn withdraw_queued_tick(&mut self) -> bool {
        let mut had_one_shot = false;
        self.queued.take_if(|run| {
            let mut progress = run.progress.lock();
            progress.scheduled = false;
            had_one_shot = std::mem::take(&mut progress.has_one_shot);
            progress.manual.is_none()
        });
        had_one_shot
    }
}
