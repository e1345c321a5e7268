//! Gives a run to its executor, and follows it to its true end.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use async_calendar::{Overlap, display_duration};
use tokio::sync::oneshot;
use tracing::Span;

use super::body::Body;
use super::state::{Caller, Run, RunId, State};
use super::{Record, cancelled};
use crate::executor::{CallRef, Executor, RunOptions, WhenFull};
use crate::scheduler::error::JobError;
use crate::scheduler::tick::Tick;
use crate::sync::BriefLock;
use crate::task::{Ending, Observer, Outcome, RetryPolicy, TaskError, TaskErrorKind, waker_fn};
use crate::time::{Alarm, Nanos, SECOND, duration, nanos};
use crate::{log, unwind};

/// A run that is this late, in starting or in ending, is warned of.
const OVERDUE: Nanos = SECOND;

/// A run that counts as running, and is yet to be given to its executor.
#[must_use]
pub(in crate::scheduler) struct Launch {
    progress: Progress,
    tick: Tick,
    body: Body,
    executor: Executor,
    timeout: Option<Duration>,
    retry: Option<Box<RetryPolicy>>,
    is_cluster: bool,
}

impl Launch {
    /// `None` if the job has no body.
    pub(super) fn new(record: &Arc<Record>, run: Run, state: &mut State) -> Option<Self> {
        let launch = Self {
            body: state.body.as_ref().ok()?.clone(),
            progress: Progress {
                record: Arc::clone(record),
                id: run.id,
                may_skip: state.setup.overlap == Overlap::Allow,
                cluster: None,
                ending: BriefLock::new(None),
            },
            tick: run.tick,
            executor: state.executor.clone(),
            timeout: state.setup.timeout,
            retry: state.setup.retry.clone().map(Box::new),
            is_cluster: state.setup.cluster,
        };
        state.add(run);
        Some(launch)
    }

    pub(in crate::scheduler) fn record(&self) -> &Arc<Record> {
        &self.progress.record
    }

    pub(in crate::scheduler) fn id(&self) -> RunId {
        self.progress.id
    }

    pub(in crate::scheduler) fn tick(&self) -> Tick {
        self.tick
    }

    /// Gives a future that is ready when the run has ended, or has begun a long backoff.
    pub(in crate::scheduler) fn watch(&self) -> oneshot::Receiver<()> {
        let (watcher, end) = oneshot::channel();
        if let Some(run) = self.record().state.lock().run(self.id()) {
            run.watcher = Some(watcher);
        }
        end
    }

    /// Never blocks. The run may end before this returns, so the caller holds no lock.
    pub(in crate::scheduler) fn go(self) {
        self.start();
    }

    /// As `go`, and gives the call if the executor has it by now.
    pub(in crate::scheduler) fn start(self) -> Option<CallRef> {
        if !self.is_cluster {
            return self.submit(1);
        }
        match self.record().context.owner.upgrade() {
            Some(owner) => owner.await_lease(self),
            None => self.refuse(TaskErrorKind::NotRunning, "its app has shut down"),
        }
        None
    }

    /// As `go`, for a cluster job's run once the store has granted it. `observer` hears of each
    /// step after the status shows it, and of the end before the next run is launched.
    pub(in crate::scheduler) fn submit_claimed(
        mut self,
        attempt: u32,
        token: u64,
        observer: Arc<dyn Observer>,
    ) -> Option<CallRef> {
        self.tick = self.tick.with_fencing_token(token);
        self.progress.cluster = Some(observer);
        let now = self.record().context.clock().now();
        if let Some(run) = self.record().state.lock().run(self.id()) {
            run.launched = now.mono;
        }
        self.submit(attempt)
    }

    /// Ends the run without starting it, on a thread that may run user code. `Rejected` counts as
    /// a skip, and any other kind but `Cancelled` is reported.
    pub(in crate::scheduler) fn refuse(mut self, kind: TaskErrorKind, reason: &'static str) {
        self.progress.may_skip = true;
        let executors = Arc::clone(&self.record().context.executors);
        executors.offload(move || self.progress.end_unsubmitted(TaskError::new(kind, reason)));
    }

    fn submit(self, first_attempt: u32) -> Option<CallRef> {
        let (record, id, tick) = (Arc::clone(self.record()), self.id(), self.tick);
        let (executors, progress) = (&record.context.executors, self.progress);
        let _app = executors.enter();
        let call = match self.body.call(tick) {
            Ok(call) => call,
            Err(error) => {
                executors.offload(move || progress.end_unsubmitted(error));
                return None;
            }
        };
        let when_full = match progress.may_skip {
            true => WhenFull::Skip,
            false => WhenFull::Queue,
        };
        let options = RunOptions {
            name: Arc::clone(&record.name),
            timeout: self.timeout,
            retry: self.retry,
            first_attempt,
            // A faulty subscriber must not stop the timer.
            span: unwind::catch(|| span(&record.name, tick)).unwrap_or_else(|_| Span::none()),
            observer: Arc::new(progress),
        };
        let call = self.executor.prepare_run(call, options);

        // Before a worker has the run, and wants this lock too.
        let mut state = record.state.lock();
        let is_removed = state.removed;
        let withdrawn = state.run(id).and_then(|run| {
            run.call = Some(call.clone());
            (is_removed || !run.is_wanted()).then(|| !run.is_wanted() && !run.callers.is_empty())
        });
        drop(state);
        call.submit(when_full);
        // Whoever withdrew the run meanwhile found no call to cancel.
        if let Some(is_abandoned) = withdrawn {
            let call = call.clone();
            executors.offload(move || match is_abandoned {
                true => call.cancel(cancelled()),
                false => call.cancel_unstarted(cancelled()),
            });
        }
        Some(call)
    }
}

/// At the highest level, so that it is there for whatever the job is allowed to log.
fn span(job: &str, tick: Tick) -> Span {
    tracing::error_span!(target: "async_core", parent: None, "run", job, tick = ?tick.scheduled_at())
}

/// Keeps the job's books as the executor tells of one run.
struct Progress {
    record: Arc<Record>,
    id: RunId,
    /// Whether `Rejected` is a skip, and so no failure.
    may_skip: bool,
    cluster: Option<Arc<dyn Observer>>,
    /// Left for the end to note, unless the body may outlive it.
    ending: BriefLock<Option<Ending>>,
}

impl Progress {
    fn end_unsubmitted(&self, error: TaskError) {
        let record = &self.record;
        record.report_unsubmitted(&error);
        self.resolved(&Ending::NoValue(error.of(&record.name)));
        self.ended();
    }

    /// Warns after `limit`, unless the run has ended.
    fn hang_alarm(&self, limit: Nanos, since: &'static str) -> Alarm {
        let record = Arc::clone(&self.record);
        let warn = waker_fn(move || {
            if record.hung.allows() {
                let (name, limit) = (&record.name, whole_millis(limit));
                log::warn!("job `{name}` is overdue: a run is still going {limit} after {since}");
            }
        });
        (self.record.context.executors.timer()).set(duration(limit), warn)
    }
}

impl Observer for Progress {
    fn started(&self, attempt: u32) {
        let now = self.record.context.clock().now();
        let mut state = self.record.state.lock();
        // No tick falls due during the run of a fixed delay, so nothing else would tell of a hang.
        let usual = state.history.last_duration.unwrap_or(0);
        let limit = state
            .setup
            .fixed_delay
            .map(|gap| 2 * usual + nanos(gap) + OVERDUE);
        let mut waited = 0;
        if let Some(run) = state.run(self.id) {
            (run.attempt, run.is_backing_off) = (attempt, false);
        }
        if let Some(run) = state.run(self.id).filter(|run| run.started.is_none()) {
            (run.started, waited) = (Some(now.mono), now.mono - run.launched);
            run.started_wall = now.wall;
            run.alarm = limit.map(|limit| self.hang_alarm(limit, "its start"));
            state.history.last_lateness = Some(now.mono - run.due);
            state.history.last_start = Some(now.wall);
            state.history.progress = None;
            state.history.runs += 1;
        }
        drop(state);
        self.cluster.iter().for_each(|it| it.started(attempt));
        if waited >= OVERDUE {
            let waited = whole_millis(waited);
            (self.record).warn_overdue(format_args!(
                "a run started {waited} late; is its executor busy?"
            ));
        }
    }

    fn progress(&self, done: u64, total: u64) {
        self.record.state.lock().history.progress = Some((done, total));
    }

    fn backing_off(&self, attempt: u32, pause: Duration) {
        if let Some(run) = self.record.state.lock().run(self.id) {
            run.is_backing_off |= run.attempt == attempt;
            // `advance` sits out a short backoff, and ends a longer one by moving the clock.
            run.watcher.take_if(|_| nanos(pause) >= SECOND);
        }
    }

    fn resolved(&self, ending: &Ending) {
        let mut callers = Vec::new();
        if matches!(ending.outcome(), Outcome::TimedOut | Outcome::Cancelled) {
            let now = self.record.context.clock().now();
            let mut state = self.record.state.lock();
            match state.run(self.id) {
                Some(run) if run.started.is_some() => {
                    callers = mem::take(&mut run.callers);
                    run.alarm = Some(self.hang_alarm(OVERDUE, "it timed out or was cancelled"));
                    let summary = run.summary_at(ending, now);
                    state.note(summary, ending, now);
                }
                // A tick that was withdrawn is no run.
                Some(run) if !run.is_wanted() && run.callers.is_empty() => {}
                _ => *self.ending.lock() = Some(ending.clone()),
            }
        } else {
            *self.ending.lock() = Some(ending.clone());
        }
        self.cluster.iter().for_each(|it| it.resolved(ending));
        answer(callers, ending);
    }

    fn ended(&self) {
        let ending = self.ending.lock().take();
        let (record, ending) = (&self.record, ending.as_ref());
        let now = record.context.clock().now();
        let mut state = record.state.lock();
        let Some(run) = state.take(self.id) else {
            return;
        };
        let skipped = ending.filter(|it| self.may_skip && it.outcome() == Outcome::Rejected);
        if skipped.is_some() {
            state.history.skips += 1;
        } else if ending.is_some() || run.started.is_some() {
            state.history.last_duration = run.started.map(|started| now.mono - started);
            ending.inspect(|ending| state.note(run.summary_at(ending, now), ending, now));
        }
        let frees_name = state.removed && !state.has_runs();
        let is_spent = record.carry_on(state, || self.cluster.iter().for_each(|it| it.ended()));

        if let Some(why) = skipped.and_then(Ending::cause) {
            record.warn_overdue(format_args!("a run was skipped: {why}"));
            if run.is_one_shot {
                record
                    .context
                    .report(vec![record.lose_one_shot("its executor was full")]);
            }
        }
        if frees_name {
            record.context.tell(|owner| owner.free_name(&record.name));
        } else if is_spent && run.started.is_some() {
            // This is a worker, so it need not find another thread for the forgotten closure.
            let forgotten = record.context.tell(|owner| owner.finish(record));
            unwind::contain("the `Drop` of a job's closure", || drop(forgotten));
        } else if is_spent {
            record.finish();
        }
        ending.inspect(|ending| answer(run.callers, ending));
        drop(run.watcher);
    }
}

pub(super) fn answer(callers: Vec<Caller>, ending: &Ending) {
    for caller in callers {
        caller.resolve(match ending.clone() {
            Ending::Succeeded => Ok(Ok(())),
            Ending::Failed(message) => Ok(Err(JobError { message })),
            Ending::NoValue(error) => Err(error),
        });
    }
}

fn whole_millis(span: Nanos) -> impl std::fmt::Display {
    display_duration(duration(span - span % (SECOND / 1000)))
}
