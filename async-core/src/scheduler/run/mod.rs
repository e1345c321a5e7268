//! One run of a job, from its launch to its true end.

mod launch;

use std::mem;
use std::sync::Arc;

use async_calendar::display_duration;
use tokio::sync::oneshot;

pub(super) use self::launch::Launch;
use super::Tick;
use super::manual::{Manual, answer};
use super::record::Record;
use crate::sync::Mutex;
use crate::task::{Ending, Observer, Outcome};
use crate::time::{Nanos, SECOND, duration};

/// A run that waits this long for its executor is warned of.
const OVERDUE: Nanos = SECOND;

pub(super) struct Run {
    pub(super) record: Arc<Record>,
    /// On the monotonic clock.
    due: Nanos,
    pub(super) progress: Mutex<Progress>,
}

pub(super) struct Progress {
    tick: Tick,
    /// Whether a tick wants this run, as well as or instead of `run_now`.
    pub(super) scheduled: bool,
    /// Whether that tick is a one-shot's, which has no other.
    pub(super) has_one_shot: bool,
    pub(super) manual: Option<Box<Manual>>,
    /// When a queued run left the queue.
    launched: Option<Nanos>,
    started: Option<Nanos>,
    /// Whether a full executor skips the run.
    bounded: bool,
    /// Dropped at the end, which a virtual clock waits for.
    watcher: Option<oneshot::Sender<()>>,
    /// A cluster job's claim in the store.
    claim: Option<i64>,
    ending: Option<Ending>,
}

impl Progress {
    /// Makes a queued run stand for a later tick too.
    pub(super) fn absorb(&mut self, tick: Tick) {
        let earlier = if self.scheduled {
            self.tick.missed() + 1
        } else {
            0
        };
        self.tick = tick.with_missed(tick.missed() + earlier);
        self.scheduled = true;
    }
}

impl Run {
    pub(super) fn new(record: Arc<Record>, tick: Tick, due: Nanos, scheduled: bool) -> Arc<Self> {
        let progress = Mutex::new(Progress {
            tick,
            scheduled,
            has_one_shot: false,
            manual: None,
            launched: None,
            started: None,
            bounded: false,
            watcher: None,
            claim: None,
            ending: None,
        });
        Arc::new(Self {
            record,
            due,
            progress,
        })
    }
}

impl Observer for Run {
    fn started(&self, _attempt: u32) {
        let now = self.record.shared.clock().now();
        let mut state = self.record.state.lock();
        state.history.runs += 1;
        state.history.last_start = Some(now.wall);
        state.history.last_lateness = Some(now.mono - self.due);
        drop(state);

        let mut progress = self.progress.lock();
        progress.started = Some(now.mono);
        let waited = now.mono - progress.launched.unwrap_or(self.due);
        drop(progress);
        if waited >= OVERDUE {
            let waited = display_duration(duration(waited - waited % (SECOND / 1000)));
            self.record.warn_overdue(format_args!(
                "a run started {waited} late; is its executor busy?"
            ));
        }
    }

    fn resolved(&self, ending: &Ending) {
        let mut progress = self.progress.lock();
        progress.ending = Some(ending.clone());
        let manual = progress
            .manual
            .take_if(|_| ending.outcome() == Outcome::TimedOut);
        drop(progress);
        if let Some(manual) = manual {
            answer(manual.promises, ending.clone());
        }
    }

    fn ended(&self) {
        let now = self.record.shared.clock().now();
        let mut progress = self.progress.lock();
        let (manual, watcher) = (progress.manual.take(), progress.watcher.take());
        let ending = progress
            .ending
            .take()
            .expect("a run resolves before it ends");
        let outcome = ending.outcome();
        let took = progress.started.map(|started| now.mono - started);
        let skipped = progress.bounded && outcome == Outcome::Rejected;
        let claim = progress.claim;
        drop(progress);

        let mut state = self.record.state.lock();
        let history = &mut state.history;
        if skipped {
            history.skips += 1;
        } else {
            history.failures +=
                u64::from(!matches!(outcome, Outcome::Succeeded | Outcome::Cancelled));
            history.last_duration = took;
            history.last_outcome = Some(outcome);
            history.last_error = ending.cause();
            if outcome == Outcome::Succeeded {
                history.last_success = Some(now.wall);
            }
        }
        state.running -= 1;
        let is_idle = state.running == 0;
        let follower = state.queued.take_if(|_| is_idle);
        let next = follower.clone().and_then(|follower| {
            follower.progress.lock().launched = Some(now.mono);
            Launch::new(follower, &mut state)
        });
        let rests = state.running == 0 && mem::take(&mut state.holds_delay);
        drop(state);

        if let Some(claim) = claim
            && let Some(cluster) = &self.record.shared.cluster
        {
            cluster.release(&self.record, claim);
        }
        if skipped {
            let why = ending.cause().unwrap_or_default();
            self.record
                .warn_overdue(format_args!("a run was skipped: {why}"));
        }
        if rests {
            self.record.rest();
        }
        if let Some(next) = next {
            next.go();
        }
        if let Some(manual) = manual {
            answer(manual.promises, ending);
        }
        drop(watcher);
    }
}
