//! One job: it admits runs under the overlap rule, launches them, and keeps its history.
//!
//! A job knows neither the timer nor the cluster. They hand it ticks, and hear from it through its
//! `Owner`. Its lock is never held across a call to either, or to user code.

mod body;
mod closure;
mod history;
mod launch;
pub(super) mod shape;
mod state;
mod withdrawn;

use std::any::TypeId;
use std::sync::{Arc, Weak};
use std::{fmt, mem};

pub use self::body::Body;
pub use self::closure::{JobFn, JobOutput};
pub(super) use self::history::ClusterView;
pub(super) use self::launch::Launch;
pub(super) use self::state::RunId;
use self::state::State;
pub(super) use self::withdrawn::Withdrawn;
use self::withdrawn::cancelled;
use super::error::JobError;
use super::rules::Schedule;
use super::rules::overlap::{Admission, admit};
use super::spec::Setup;
use super::status::JobStatus;
use super::tick::Tick;
use crate::executor::{CallRef, Executor, Executors};
use crate::log::{self, Throttle};
use crate::store::JobRun;
use crate::sync::{Mutex, MutexGuard};
use crate::task::{Ending, Failure, TaskError, TaskErrorKind, TaskHandle};
use crate::time::{Clock, Nanos, to_date};

/// What a job tells whoever keeps it.
pub(super) trait Owner: Send + Sync {
    /// Nothing is running any more, so a fixed delay may begin.
    fn rest(&self, record: &Record);

    /// A one-shot may have nothing left to do. Gives the body of a job that is forgotten to make
    /// room for it.
    fn finish(&self, record: &Record) -> Option<Body>;

    /// The last run of a removed job has ended.
    fn free_name(&self, name: &str);

    /// A cluster job's `run_now` needs the lease before it is submitted.
    fn await_lease(&self, launch: Launch);

    /// Nobody wants that run any more.
    fn abandon_lease(&self, record: &Record, run: RunId);
}

/// What the jobs of an app share.
pub(super) struct Context {
    pub(super) executors: Arc<Executors>,
    owner: Weak<dyn Owner>,
    overdue: Throttle,
}

impl Context {
    pub(super) fn new(executors: Arc<Executors>, owner: Weak<dyn Owner>) -> Self {
        let overdue = Throttle::default();
        Self {
            executors,
            owner,
            overdue,
        }
    }

    pub(super) fn clock(&self) -> &Clock {
        self.executors.timer().clock()
    }

    /// Reports from another thread: the handler is user code, and the caller may be the timer or
    /// the cluster's driver.
    pub(super) fn report(&self, failures: Vec<Failure>) {
        if !failures.is_empty() {
            let executors = Arc::clone(&self.executors);
            (self.executors)
                .offload(move || failures.into_iter().for_each(|it| executors.report(it)));
        }
    }

    fn tell<T>(&self, news: impl FnOnce(&dyn Owner) -> T) -> Option<T> {
        self.owner.upgrade().map(|owner| news(&*owner))
    }
}

/// A local schedule whose time has come.
#[derive(Clone, Copy, Debug)]
pub(super) struct Due {
    /// `None` if the `misfire` rule dropped the run.
    pub(super) tick: Option<Tick>,
    /// When the run should have started, on the monotonic clock.
    pub(super) at: Nanos,
    pub(super) missed: u64,
    /// The schedule is a fixed delay, and stands still until [`Owner::rest`].
    pub(super) awaits_end: bool,
    pub(super) is_one_shot: bool,
}

/// The job was paused or removed after its tick had been handed out.
pub(super) struct Declined;

pub(super) struct Record {
    pub(super) context: Arc<Context>,
    pub(super) name: Arc<str>,
    /// Its key in the agenda, until it is removed.
    pub(super) key: usize,
    state: Mutex<State>,
    /// Its own, so that no other job's warnings can hide a hang.
    hung: Throttle,
}

impl Record {
    pub(super) fn error_type(&self) -> Option<TypeId> {
        self.state.lock().body.as_ref().ok()?.error_type()
    }

    pub(super) fn new(
        context: Arc<Context>,
        name: Arc<str>,
        key: usize,
        body: Result<Body, String>,
        (setup, executor): (Setup, Executor),
    ) -> Arc<Self> {
        Arc::new(Self {
            context,
            name,
            key,
            state: Mutex::new(State::new(body, setup, executor)),
            hung: Throttle::default(),
        })
    }

    pub(super) fn setup(&self) -> Setup {
        self.state.lock().setup.clone()
    }

    pub(super) fn is_cluster(&self) -> bool {
        self.state.lock().setup.cluster
    }

    pub(super) fn is_paused(&self) -> bool {
        self.state.lock().paused
    }

    /// Whether a run waits for its next attempt on an executor that is paused.
    pub(super) fn is_retry_held_back(&self) -> bool {
        let state = self.state.lock();
        state.executor.is_paused() && state.is_backing_off()
    }

    pub(super) fn is_executor_paused(&self) -> bool {
        self.state.lock().executor.is_paused()
    }

    #[cfg(feature = "dashboard")]
    pub(super) fn is_failing(&self) -> bool {
        super::status::is_failure(self.state.lock().history.last_outcome)
    }

    /// Whether [`Owner::rest`] is still to come.
    pub(super) fn holds_delay(&self) -> bool {
        self.state.lock().holds_delay
    }

    pub(super) fn is_idle_one_shot(&self) -> bool {
        let state = self.state.lock();
        state.running() == 0 && state.setup.is_one_shot
    }

    pub(super) fn status(&self, next_fires: Vec<Nanos>) -> JobStatus {
        self.state.lock().status(&self.name, next_fires)
    }

    /// Takes a tick from the agenda. The caller launches what this gives, with no lock held.
    pub(super) fn fire(self: &Arc<Self>, due: Due) -> Result<Option<Launch>, Declined> {
        let mut state = self.state.lock();
        if state.paused || state.removed {
            return Err(Declined);
        }
        state.holds_delay |= due.awaits_end;
        let (mut launch, mut skips) = (None, 0);
        let mut lost = Some("it was missed in a stall, and `misfire` is \"skip\"");
        if let Some(tick) = due.tick {
            let mut run = state.new_run(tick, due.at, true);
            (run.is_one_shot, lost) = (due.is_one_shot, None);
            match admit(state.setup.overlap, state.running(), state.queued.is_some()) {
                Admission::Start => launch = Launch::new(self, run, &mut state),
                Admission::Queue => state.queued = Some(Box::new(run)),
                Admission::Join => {
                    let queued = state.queued.get_or_insert_with(|| Box::new(run));
                    queued.absorb(tick);
                    queued.is_one_shot |= due.is_one_shot;
                    skips = 1;
                }
                Admission::Skip => (skips, lost) = (1, Some("the last run was still going")),
            }
        }
        drop(state);
        self.count(skips, due.missed);
        if let Some(why) = lost.filter(|_| due.is_one_shot) {
            self.context.report(vec![self.lose_one_shot(why)]);
            self.finish();
        }
        Ok(launch)
    }

    /// The run of a tick that the cluster has claimed, and so has judged under the overlap rule.
    /// `None` if the job was removed meanwhile.
    pub(super) fn claimed(self: &Arc<Self>, tick: Tick, due: Nanos) -> Option<Launch> {
        let mut state = self.state.lock();
        let tick = tick.with_zone(state.setup.zone_at(tick.scheduled_at()));
        let mut run = state.new_run(tick, due, true);
        run.is_one_shot = state.setup.is_one_shot;
        Launch::new(self, run, &mut state)
    }

    pub(super) fn run_now(self: &Arc<Self>) -> TaskHandle<Result<(), JobError>> {
        let (now, executors) = (self.context.clock().now(), &self.context.executors);
        // The run before it would submit a queued run, from a thread that a drain always admits.
        let is_late = executors.is_draining() && !executors.is_own_thread();
        let mut state = self.state.lock();
        let (caller, handle) = state.executor.promise();
        let admission = admit(state.setup.overlap, state.running(), state.queued.is_some());
        let not_running = |why| Some(TaskError::new(TaskErrorKind::NotRunning, why));
        let refusal = match (&state.body, admission) {
            (Err(why), _) => not_running(why.clone()),
            (_, Admission::Queue | Admission::Skip) if is_late => {
                not_running("its app is shutting down".into())
            }
            (_, Admission::Skip) => {
                state.history.skips += 1;
                let why = "its last run is still going";
                Some(TaskError::new(TaskErrorKind::Rejected, why))
            }
            _ => None,
        };
        if let Some(error) = refusal {
            drop(state);
            self.report_unsubmitted(&error);
            caller.resolve(Err(error.of(&self.name)));
            return handle;
        }
        let tick = Tick::new(to_date(now.wall)).with_zone(state.setup.zone);
        let joined = state.queued.take_if(|_| admission == Admission::Join);
        let mut run = joined.map_or_else(|| state.new_run(tick, now.mono, false), |run| *run);
        // Nobody has the handle yet, so this runs nothing under the lock.
        let (record, id) = (Arc::downgrade(self), run.id);
        caller.on_cancel(move || record.upgrade().iter().for_each(|it| it.lose_caller(id)));
        run.callers.push(caller);
        run.waiting += 1;
        if admission != Admission::Start {
            state.queued = Some(Box::new(run));
        } else if let Some(launch) = Launch::new(self, run, &mut state) {
            drop(state);
            launch.go();
        }
        handle
    }

    /// A handle from `run_now` was cancelled.
    fn lose_caller(&self, id: RunId) {
        let mut state = self.state.lock();
        if let Some(run) = state.queued.as_mut().filter(|run| run.id == id) {
            run.waiting -= 1;
            let unwanted = state.queued.take_if(|run| !run.is_wanted());
            return drop((state, unwanted));
        }
        let Some(run) = state.run(id) else { return };
        run.waiting -= 1;
        let (is_wanted, call) = (run.is_wanted(), run.call.clone());
        drop(state);
        match call {
            _ if is_wanted => {}
            Some(call) => call.cancel(cancelled()),
            None => _ = self.context.tell(|owner| owner.abandon_lease(self, id)),
        }
    }

    pub(super) fn pause(&self) -> Withdrawn {
        let mut state = self.state.lock();
        state.paused = true;
        Self::withdraw_ticks(&mut state)
    }

    /// As `pause`, or its end, with nothing to withdraw.
    pub(super) fn set_paused(&self, is_paused: bool) {
        self.state.lock().paused = is_paused;
    }

    /// Takes back the ticks whose runs have not started. One that the cluster has claimed, or a
    /// one-shot's at its executor, would be lost, and so is left to run.
    fn withdraw_ticks(state: &mut State) -> Withdrawn {
        let mut withdrawn = Withdrawn::default();
        withdrawn.had_one_shot = state.withdraw_queued_tick();
        let is_local = !state.setup.cluster;
        for run in state.unstarted() {
            if is_local && !run.is_one_shot && run.callers.is_empty() {
                run.scheduled = false;
                withdrawn.calls.extend(run.call.clone());
            }
        }
        withdrawn
    }

    /// Takes back the claimed runs that wait at the executor. The caller cancels them.
    pub(super) fn withdraw_claimed(&self) -> Vec<CallRef> {
        self.state.lock().withdraw_claimed()
    }

    /// The app is stopping. Gives whether the tick of a one-shot was queued.
    pub(super) fn stop(&self) -> bool {
        self.state.lock().withdraw_queued_tick()
    }

    pub(super) fn configure(&self, setup: Setup, executor: Executor) -> Withdrawn {
        let mut state = self.state.lock();
        let mut withdrawn = Withdrawn::default();
        let is_kept = |old: &Schedule| {
            let mut new = setup.local_schedules().iter();
            new.any(|new| new.has_ticks_of(old) || (new.is_one_shot() && old.is_one_shot()))
        };
        if setup.schedules.is_empty() {
            withdrawn = Self::withdraw_ticks(&mut state);
        } else if !state.setup.local_schedules().iter().any(is_kept) {
            state.withdraw_queued_tick();
        }
        (state.setup, state.executor) = (setup, executor);
        state.holds_delay |= state.running() > 0;
        withdrawn
    }

    /// No run starts after what this gives is dropped.
    pub(super) fn remove(&self) -> Withdrawn {
        let mut state = self.state.lock();
        (state.removed, state.follows_namesake) = (true, false);
        let gone = Err("the job was removed, or its app has shut down".to_owned());
        Withdrawn {
            calls: Vec::from_iter(state.unstarted().filter_map(|run| run.call.clone())),
            queued: state.queued.take(),
            body: mem::replace(&mut state.body, gone).ok(),
            had_one_shot: false,
            holds_name: state.has_runs(),
        }
    }

    /// After the drain, a `run_now` that is still queued has no app to run it.
    pub(super) fn close(&self, mut withdrawn: Withdrawn) {
        let error = TaskError::new(TaskErrorKind::NotRunning, "its app has shut down");
        let callers = withdrawn.queued.take().map(|run| run.callers);
        launch::answer(
            callers.unwrap_or_default(),
            &Ending::NoValue(error.of(&self.name)),
        );
    }

    /// Until [`succeed_namesake`](Self::succeed_namesake), the overlap rule counts a run as going.
    pub(super) fn follow_namesake(&self) {
        let mut state = self.state.lock();
        (state.follows_namesake, state.holds_delay) = (true, true);
    }

    pub(super) fn succeed_namesake(self: &Arc<Self>) {
        let mut state = self.state.lock();
        if mem::take(&mut state.follows_namesake) && self.carry_on(state, || ()) {
            self.finish();
        }
    }

    /// One thing fewer is running: starts the queued run, or lets the job rest. `first` is called
    /// once the lock is free. Gives whether this is a one-shot that is now idle.
    fn carry_on(self: &Arc<Self>, mut state: MutexGuard<'_, State>, first: impl FnOnce()) -> bool {
        let is_free = state.running() == 0;
        let next = state.queued.take_if(|_| is_free).and_then(|mut run| {
            run.launched = self.context.clock().now().mono;
            Launch::new(self, *run, &mut state)
        });
        let is_idle = state.running() == 0;
        let rests = is_idle && mem::take(&mut state.holds_delay);
        let is_one_shot = is_idle && state.setup.is_one_shot;
        drop(state);
        first();
        if rests {
            self.context.tell(|owner| owner.rest(self));
        }
        next.into_iter().for_each(Launch::go);
        is_one_shot
    }

    /// A one-shot is spent, with no run here.
    pub(super) fn finish(&self) {
        if let Some(forgotten) = self.context.tell(|owner| owner.finish(self)).flatten() {
            self.context.executors.offload(move || drop(forgotten));
        }
    }

    /// Counts ticks that get no run of their own.
    pub(super) fn count(&self, skips: u64, misses: u64) {
        if skips + misses == 0 {
            return;
        }
        let mut state = self.state.lock();
        state.history.skips += skips;
        state.history.misses += misses;
        drop(state);
        let (ticks, why) = match skips {
            0 => (misses, "a stall, an outage or a clock jump made it miss"),
            _ => (skips, "its last run was still going, so it skipped"),
        };
        self.warn_overdue(format_args!("{why} {ticks} tick(s)"));
    }

    pub(super) fn follow_cluster(&self, view: ClusterView) {
        self.state.lock().history.follow(view);
    }

    pub(super) fn history(&self) -> Vec<JobRun> {
        let runs = self.state.lock().history.all();
        runs.iter().cloned().collect()
    }

    /// Reports, and counts in the status, a fault that is no run's outcome here.
    pub(super) fn fail(&self, kind: TaskErrorKind, cause: String) {
        self.context.report(vec![self.note_fault(kind, cause, 1)]);
    }

    /// As `fail`, but leaves `last_failure` alone: alerts remember that until the next success.
    pub(super) fn report_outage(&self, cause: String) {
        let mut state = self.state.lock();
        state.history.note_outage(cause.clone());
        let kind = TaskErrorKind::NotRunning.into();
        let failure = Failure::new(&self.name, state.executor.name(), kind, cause);
        drop(state);
        self.context.report(vec![failure]);
    }

    /// Shows in the status that a one-shot will never run, and gives the failure to report.
    pub(super) fn lose_one_shot(&self, why: &str) -> Failure {
        let cause = format!("it was cancelled before its only run, since {why}");
        self.note_fault(TaskErrorKind::Cancelled, cause, 0)
    }

    fn note_fault(&self, kind: TaskErrorKind, cause: String, failures: u64) -> Failure {
        let now = self.context.clock().now();
        let mut state = self.state.lock();
        let history = &mut state.history;
        history.failures += failures;
        history.set_outcome(kind.into(), Some(cause.clone()), now.wall);
        Failure::new(&self.name, state.executor.name(), kind.into(), cause)
    }

    /// Reports, on this thread, a run that never reached its executor.
    fn report_unsubmitted(&self, error: &TaskError) {
        if !matches!(
            error.kind(),
            TaskErrorKind::Rejected | TaskErrorKind::Cancelled
        ) {
            let executor = self.state.lock().executor.clone();
            let failure = Failure::new(
                &self.name,
                executor.name(),
                error.kind().into(),
                error.cause(),
            );
            self.context.executors.report(failure);
        }
    }

    fn warn_overdue(&self, why: fmt::Arguments<'_>) {
        if self.context.overdue.allows() {
            log::warn!("job `{}` is overdue: {why}", self.name);
        }
    }
}
