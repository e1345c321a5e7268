//! What a job's lock guards: its settings, its runs and its history.

use std::collections::VecDeque;

use tokio::sync::oneshot;

use super::body::Body;
use super::history::History;
use crate::executor::{CallRef, Executor};
use crate::scheduler::error::JobError;
use crate::scheduler::rules::Schedule;
use crate::scheduler::spec::Setup;
use crate::scheduler::status::{JobStatus, ScheduleStatus};
use crate::scheduler::tick::Tick;
use crate::store::JobRun;
use crate::task::{Ending, Promise};
use crate::time::{Alarm, Nanos, Now, duration, to_date};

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
    /// The same on the wall clock, once it has.
    pub(super) started_wall: Nanos,
    pub(super) attempt: u32,
    /// Whether it waits for its next attempt.
    pub(super) is_backing_off: bool,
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

    fn is_waiting(&self) -> bool {
        self.started.is_none() || self.is_backing_off
    }

    /// The run so far.
    fn summary(&self) -> JobRun {
        JobRun {
            started_at: self.started.map(|_| to_date(self.started_wall)),
            lateness: self.started.map(|started| duration(started - self.due)),
            attempt: self.attempt,
            ..JobRun::of(self.tick.scheduled_at())
        }
    }

    /// The run, which has its outcome `now`.
    pub(super) fn summary_at(&self, ending: &Ending, now: Now) -> JobRun {
        JobRun {
            duration: self.started.map(|started| duration(now.mono - started)),
            ..self.summary().ended(ending)
        }
    }

    /// Makes a queued run stand for a later tick too.
    pub(super) fn absorb(&mut self, tick: Tick) {
        let earlier = u64::from(self.scheduled) * (self.tick.missed() + 1);
        self.tick = tick.with_missed(tick.missed() + earlier);
        self.scheduled = true;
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
    pub(super) queued: Option<Box<Run>>,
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

    pub(super) fn is_backing_off(&self) -> bool {
        self.runs.iter().any(|run| run.is_backing_off)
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
            started_wall: 0,
            attempt: 1,
            is_backing_off: false,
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

    /// A one-shot's run stays, since its job would count as spent and the tick be lost.
    pub(super) fn withdraw_claimed(&mut self) -> Vec<CallRef> {
        let claimed = self.unstarted().filter(|run| !run.is_one_shot);
        Vec::from_iter(claimed.filter_map(|run| {
            let call = run.call.clone()?;
            run.scheduled = false;
            Some(call)
        }))
    }

    /// A run has its outcome. The cluster keeps its own list of runs.
    pub(super) fn note(&mut self, run: JobRun, ending: &Ending, now: Now) {
        self.history.note(ending, now.wall);
        if !self.setup.cluster {
            self.history.push(run);
        }
    }

    fn place(&self, id: RunId) -> Option<usize> {
        self.runs.binary_search_by_key(&id, |run| run.id).ok()
    }

    pub(super) fn status(&self, name: &str, next_fires: Vec<Nanos>) -> JobStatus {
        let (schedules, history) = (&self.setup.schedules, &self.history);
        let texts = Vec::from_iter(schedules.iter().map(Schedule::to_string));
        let has_cron = schedules.iter().any(Schedule::follows_wall_clock);
        let with_zone = |(schedule, text): (&Schedule, &String)| ScheduleStatus {
            text: text.clone(),
            zone: schedule.follows_wall_clock().then_some(schedule.zone),
        };
        let own = self.runs.iter().find(|run| run.started.is_some());
        let elsewhere = history.elsewhere.as_deref();
        JobStatus {
            name: name.to_owned(),
            schedule: if texts.is_empty() {
                async_calendar::DISABLED.into()
            } else {
                texts.join("; ")
            },
            schedules: schedules.iter().zip(&texts).map(with_zone).collect(),
            cluster: self.setup.cluster,
            zone: has_cron.then_some(self.setup.zone),
            executor: self.executor.name().to_owned(),
            overlap: self.setup.overlap,
            next_fires: next_fires.into_iter().map(to_date).collect(),
            enabled: !schedules.is_empty() && !self.removed,
            paused: self.paused,
            running: self.running(),
            waiting: self.runs.iter().filter(|run| run.is_waiting()).count(),
            queued: self.queued.is_some(),
            current_run: own.map(Run::summary).or_else(|| elsewhere.cloned()),
            last_run: history.last_run().cloned(),
            last_start: (history.last_start.map(to_date))
                .max(elsewhere.and_then(|run| run.started_at)),
            last_lateness: history.last_lateness.map(duration),
            last_duration: history.last_duration.map(duration),
            last_outcome: history.last_outcome,
            last_error: history.last_error.clone(),
            last_success: history.last_success.map(to_date),
            last_failure: history.last_failure.map(to_date),
            progress: history.progress,
            last_replica: history.last_replica.clone(),
            runs: history.runs,
            failures: history.failures,
            skips: history.skips,
            misses: history.misses,
        }
    }
}
