//! What a job's lock guards: its settings, its runs and its history.

use std::collections::VecDeque;

use tokio::sync::oneshot;

use super::body::Body;
use crate::executor::{CallRef, Executor};
use crate::scheduler::error::JobError;
use crate::scheduler::rules::Schedule;
use crate::scheduler::spec::Setup;
use crate::scheduler::status::JobStatus;
use crate::scheduler::tick::Tick;
use crate::task::{Ending, Outcome, Promise};
use crate::time::{Alarm, Nanos, duration, to_date};

/// Tells apart the runs of one job.
pub(in crate::scheduler) type RunId = u64;

pub(super) type Caller = Promise<Result<(), JobError>>;

/// One run, from its admission to its true end. Dropping it cancels its callers' handles, which
/// runs their callbacks.
pub(super) struct Run {
    pub(super) id: RunId,
    pub(super) tick: Tick,
    /// These three are on the monotonic clock.
    pub(super) due: Nanos,
    pub(super) launched: Nanos,
    pub(super) started: Option<Nanos>,
    /// Whether a tick wants this run, as well as or instead of `run_now`.
    pub(super) scheduled: bool,
    /// Whether that tick is a one-shot's, which has no other.
    pub(super) is_one_shot: bool,
    pub(super) callers: Vec<Caller>,
    /// Those of `callers` who have not cancelled their handle.
    pub(super) waiting: usize,
    pub(super) call: Option<CallRef>,
    /// Rings if the run seems to hang.
    pub(super) alarm: Option<Alarm>,
    /// Dropped at the end, which a virtual clock waits for.
    pub(super) watcher: Option<oneshot::Sender<()>>,
}

impl Run {
    pub(super) fn is_wanted(&self) -> bool {
        self.scheduled || self.waiting > 0
    }

    /// Makes a queued run stand for a later tick too.
    pub(super) fn absorb(&mut self, tick: Tick) {
        let earlier = u64::from(self.scheduled) * (self.tick.missed() + 1);
        self.tick = tick.with_missed(tick.missed() + earlier);
        self.scheduled = true;
    }
}

#[derive(Default)]
pub(super) struct History {
    pub(super) last_start: Option<Nanos>,
    pub(super) last_lateness: Option<Nanos>,
    pub(super) last_duration: Option<Nanos>,
    pub(super) last_outcome: Option<Outcome>,
    pub(super) last_error: Option<String>,
    pub(super) last_success: Option<Nanos>,
    pub(super) progress: Option<(u64, u64)>,
    pub(super) last_replica: Option<String>,
    pub(super) runs: u64,
    pub(super) failures: u64,
    pub(super) skips: u64,
    pub(super) misses: u64,
}

impl History {
    pub(super) fn note(&mut self, ending: &Ending, wall: Nanos) {
        let outcome = ending.outcome();
        self.failures += u64::from(!matches!(outcome, Outcome::Succeeded | Outcome::Cancelled));
        (self.last_outcome, self.last_error) = (Some(outcome), ending.cause());
        if outcome == Outcome::Succeeded {
            self.last_success = Some(wall);
        }
    }
}

pub(super) struct State {
    /// Or else why the job cannot run: it was removed, or lacks a managed value.
    pub(super) body: Result<Body, String>,
    pub(super) setup: Setup,
    pub(super) executor: Executor,
    pub(super) removed: bool,
    pub(super) paused: bool,
    /// The runs that have been launched, in the order of their ids.
    runs: VecDeque<Run>,
    /// Starts when nothing is running.
    pub(super) queued: Option<Run>,
    last_id: RunId,
    /// A removed job of the same name still has a run going.
    pub(super) follows_namesake: bool,
    /// A fixed delay stands still until nothing is running.
    pub(super) holds_delay: bool,
    pub(super) history: History,
}

impl State {
    pub(super) fn new(body: Result<Body, String>, setup: Setup, executor: Executor) -> Self {
        Self {
            body,
            setup,
            executor,
            removed: false,
            paused: false,
            // So that not even the first tick allocates.
            runs: VecDeque::with_capacity(1),
            queued: None,
            last_id: 0,
            follows_namesake: false,
            holds_delay: false,
            history: History::default(),
        }
    }

    /// As the overlap rule counts.
    pub(super) fn running(&self) -> usize {
        self.runs.len() + usize::from(self.follows_namesake)
    }

    pub(super) fn has_runs(&self) -> bool {
        !self.runs.is_empty()
    }

    pub(super) fn new_run(&mut self, tick: Tick, due: Nanos, scheduled: bool) -> Run {
        self.last_id += 1;
        Run {
            id: self.last_id,
            tick,
            due,
            launched: due,
            started: None,
            scheduled,
            is_one_shot: false,
            callers: Vec::new(),
            waiting: 0,
            call: None,
            alarm: None,
            watcher: None,
        }
    }

    pub(super) fn add(&mut self, run: Run) {
        let place = self.runs.partition_point(|other| other.id < run.id);
        self.runs.insert(place, run);
    }

    /// A run that has been launched, and has not ended.
    pub(super) fn run(&mut self, id: RunId) -> Option<&mut Run> {
        self.place(id).map(|place| &mut self.runs[place])
    }

    pub(super) fn take(&mut self, id: RunId) -> Option<Run> {
        self.runs.remove(self.place(id)?)
    }

    pub(super) fn unstarted(&mut self) -> impl Iterator<Item = &mut Run> {
        self.runs.iter_mut().filter(|run| run.started.is_none())
    }

    /// Takes back the tick of the queued run, which goes too unless `run_now` asked for it.
    /// Gives whether that was a one-shot's.
    pub(super) fn withdraw_queued_tick(&mut self) -> bool {
        let mut was_one_shot = false;
        self.queued.take_if(|run| {
            (run.scheduled, was_one_shot) = (false, std::mem::take(&mut run.is_one_shot));
            !run.is_wanted()
        });
        was_one_shot
    }

    fn place(&self, id: RunId) -> Option<usize> {
        self.runs.binary_search_by_key(&id, |run| run.id).ok()
    }

    pub(super) fn status(&self, name: &str, next_fires: Vec<Nanos>) -> JobStatus {
        let (schedules, history) = (&self.setup.schedules, &self.history);
        let texts = Vec::from_iter(schedules.iter().map(Schedule::to_string));
        let has_cron = schedules.iter().any(Schedule::follows_wall_clock);
        JobStatus {
            name: name.to_owned(),
            schedule: if texts.is_empty() {
                async_calendar::DISABLED.into()
            } else {
                texts.join("; ")
            },
            zone: has_cron.then_some(self.setup.zone),
            executor: self.executor.name().to_owned(),
            overlap: self.setup.overlap,
            next_fires: next_fires.into_iter().map(to_date).collect(),
            enabled: !schedules.is_empty() && !self.removed,
            paused: self.paused,
            running: self.running(),
            queued: self.queued.is_some(),
            last_start: history.last_start.map(to_date),
            last_lateness: history.last_lateness.map(duration),
            last_duration: history.last_duration.map(duration),
            last_outcome: history.last_outcome,
            last_error: history.last_error.clone(),
            last_success: history.last_success.map(to_date),
            progress: history.progress,
            last_replica: history.last_replica.clone(),
            runs: history.runs,
            failures: history.failures,
            skips: history.skips,
            misses: history.misses,
        }
    }
}
