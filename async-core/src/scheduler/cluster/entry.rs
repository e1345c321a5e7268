//! One job on this replica: its settings, its claimant, and the runs that wait for it.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use async_calendar::Overlap;

use super::claim::{Replica, held_run};
use super::claimant::{Claimant, Event, Step, Wants};
use super::news::News;
use super::ticks::{NEVER, Ticks};
use super::timing::Timing;
use crate::executor::CallRef;
use crate::scheduler::job::{ClusterView, Launch, Record};
use crate::scheduler::rules::Calendar;
use crate::scheduler::spec::{Change, Setup};
use crate::store::{Answer, JobRun};
use crate::time::{Nanos, Now, SECOND, from_date};

/// How often a paused job's row is read, since only that tells of a resume on another replica.
const PAUSED_REFRESH: Nanos = SECOND;
/// How often to look at an executor, which tells nobody that it was paused or resumed.
const EXECUTOR_POLL: Nanos = SECOND / 4;

/// What is to be done about a job, once the lock is free.
pub(super) type Effect = (Arc<Record>, Event);

/// It goes by the job's name, and outlives a removed job until the store has been told.
pub(super) struct Entry {
    pub(super) record: Arc<Record>,
    pub(super) claimant: Claimant,
    pub(super) timing: Timing,
    pub(super) is_enrolled: bool,
    /// A process whose scheduler is off tells the row so once, and then leaves it to the others.
    follows_row: bool,
    /// The job was switched off, and the row is yet to say so.
    is_untold: bool,
    /// Whether it is paused: as was last asked for here, or once the row has that, as the row says.
    is_paused: bool,
    pub(super) news: News,
    /// The claim of the latest run that the job's status has been told of.
    shown: Option<i64>,
    /// A run from before the job's settings changed is still going, perhaps with no lease.
    pub(super) awaits_rest: bool,
    /// Calls of `run_now`.
    pub(super) waiting: VecDeque<Launch>,
    /// The run that has the lease.
    pub(super) call: Option<CallRef>,
    /// When the claimant is to be asked again, on the monotonic clock.
    pub(super) wake: Nanos,
    /// The exchanges that have failed since the claimant last got what it wanted. A good read does
    /// not clear them, because a store that is full or read-only still answers those.
    failures: u32,
    is_reported: bool,
}

impl Entry {
    pub(super) fn new(record: Arc<Record>) -> Self {
        Self {
            timing: Timing {
                name: Arc::clone(&record.name),
                ..Timing::default()
            },
            record,
            claimant: Claimant::default(),
            is_enrolled: false,
            follows_row: false,
            is_untold: false,
            is_paused: false,
            news: News::default(),
            shown: None,
            awaits_rest: false,
            waiting: VecDeque::new(),
            call: None,
            wake: 0,
            failures: 0,
            is_reported: false,
        }
    }

    pub(super) fn enrol(&mut self, setup: &Setup, change: Option<Change>, now: Nanos) {
        let is_reschedule = change == Some(Change::Rescheduled);
        (self.timing).set_schedules(&setup.schedules, is_reschedule, now);
        self.timing.overlap = setup.overlap;
        self.timing.retry = setup
            .retry
            .clone()
            .filter(|retry| retry.values.attempts > 1);
        if !self.is_enrolled {
            // The job may be another of the same name, or have been paused while it ran locally.
            self.shown = None;
            self.claimant.look_again();
            if self.record.is_paused() {
                self.news.set_paused(true);
            }
        }
        (self.is_enrolled, self.follows_row) = (true, setup.is_scheduler_on);
        self.awaits_rest = self.record.holds_delay() && setup.overlap != Overlap::Allow;
        self.set_paused(self.record.is_paused(), now);
    }

    pub(super) fn withdraw(&mut self, now: Nanos) -> VecDeque<Launch> {
        (self.is_enrolled, self.follows_row) = (false, false);
        self.timing.set_schedules(&[], false, now);
        self.set_paused(self.is_paused, now);
        mem::take(&mut self.waiting)
    }

    /// Pauses or resumes the job for every replica.
    pub(super) fn order_pause(&mut self, is_paused: bool, now: Nanos) {
        if self.is_enrolled {
            self.news.set_paused(is_paused);
            self.record.set_paused(is_paused);
            self.set_paused(is_paused, now);
        }
    }

    /// A run has ended here.
    pub(super) fn add_run(&mut self, run: JobRun, now: Now) {
        self.shown = Some(run.claim);
        self.news.add_run(run);
        self.show(false, now);
    }

    /// Whether the row has this replica's pause, and has been read since it was last doubted.
    #[cfg(feature = "dashboard")]
    pub(super) fn is_synchronised(&self) -> bool {
        self.news.pause().is_none() && !self.claimant.is_stale()
    }

    fn set_paused(&mut self, is_paused: bool, now: Nanos) {
        self.is_paused = is_paused;
        let was_on = self.timing.off_since.is_none();
        self.timing.set_paused(is_paused, now);
        if was_on && self.timing.off_since.is_some() {
            self.is_untold = true;
            self.claimant.look_again();
        }
    }

    pub(super) fn is_vacant(&self) -> bool {
        !self.is_enrolled && !self.has_more_to_tell() && self.claimant.is_idle()
    }

    fn has_more_to_tell(&self) -> bool {
        self.is_untold || self.news.due() != NEVER
    }

    /// Whether a shutdown should wait for a write.
    pub(super) fn owes_write(&self) -> bool {
        self.claimant.owes_release() || (self.has_more_to_tell() && !self.is_cut_off())
    }

    /// One failure may be no more than a connection that was closed while idle.
    pub(super) fn is_cut_off(&self) -> bool {
        self.failures > 1
    }

    pub(super) fn ticks<T>(&self, ask: impl FnOnce(Ticks) -> T) -> T {
        ask(Ticks {
            timing: &self.timing,
            stored: &self.claimant.stored(&self.timing),
            calendar: &mut Calendar::default(),
        })
    }

    pub(super) fn step(
        &mut self,
        replica: &Replica,
        (is_open, may_tick): (bool, bool),
        now: Now,
        calendar: &mut Calendar,
    ) -> Step {
        let follows_row = is_open && self.follows_row;
        let manual = (self.waiting.front()).map(|it| from_date(it.tick().scheduled_at()));
        if !is_open || !self.is_enrolled {
            self.news.hurry();
        }
        let refresh = match self.is_paused && follows_row && replica.refresh != NEVER {
            true => replica.refresh.min(PAUSED_REFRESH),
            false => replica.refresh,
        };
        // A claim would keep the job from the other replicas. A test app has none, and does not poll.
        let is_polling = replica.refresh != NEVER;
        let stands_back = is_polling && self.record.is_executor_paused();
        let wants = Wants {
            ticks: follows_row && may_tick && self.timing.off_since.is_none() && !self.awaits_rest,
            manual,
            watches: (follows_row || manual.is_some()) && !stands_back,
            describes: follows_row || self.is_untold,
            has_news: self.news.due() <= now.mono,
            refresh: self.is_enrolled.then_some(refresh),
        };
        let mut step = (self.claimant).step(replica, &self.timing, wants, now, calendar);
        match &mut step {
            Step::Ask(Some(write)) => self.news.send_with(write, now),
            Step::Ask(None) => {}
            Step::Wait(until) => {
                *until = self.news.due().min(*until);
                if stands_back || (is_polling && self.claimant.awaits_start()) {
                    // All the entries look at the same instants.
                    *until = (now.mono - now.mono % EXECUTOR_POLL + EXECUTOR_POLL).min(*until);
                }
                self.is_untold = false;
                if self.recover() {
                    self.show(true, now);
                }
            }
        }
        step
    }

    /// Whether the run here must give up its lease, and why.
    pub(super) fn expire(&mut self, mono: Nanos) -> Option<Effect> {
        let may_retry = self.timing.retry.is_some() && self.claimant.deadline() != NEVER;
        let event = if let Some(lost) = self.claimant.expire(mono) {
            lost
        } else if may_retry && self.record.is_retry_held_back() {
            // It counts as cut short, so that any replica can make the next attempt.
            self.claimant.expire(NEVER - 1);
            Event::RetryHeldBack
        } else if self.claimant.awaits_start() && self.record.is_executor_paused() {
            Event::HeldBack
        } else {
            return None;
        };
        Some((Arc::clone(&self.record), event))
    }

    /// The store does what it is asked. Gives whether that ends an outage that was reported.
    fn recover(&mut self) -> bool {
        self.failures = 0;
        mem::take(&mut self.is_reported)
    }

    /// Takes on the row's pause, unless this replica has a later word on it.
    fn follow_pause(&mut self, now: Nanos) {
        let log = &self.claimant.stored(&self.timing).row.log;
        // This replica may have seen nothing of that pause.
        self.timing.pass_over(log.resumed.unwrap_or_default());
        if self.news.pause().is_none() && log.paused.is_some() != self.is_paused {
            self.record.set_paused(log.paused.is_some());
            self.set_paused(
                log.paused.is_some(),
                log.paused.or(log.resumed).unwrap_or(now),
            );
        }
    }

    /// Makes the job's status the cluster's. After an outage, that replaces the report of it.
    fn show(&mut self, has_recovered: bool, now: Now) {
        if !self.is_enrolled {
            return;
        }
        let row = &self.claimant.stored(&self.timing).row;
        let latest = (row.log.runs.latest_with(self.news.runs())).map(|run| run.claim);
        self.record.follow_cluster(ClusterView {
            is_news: mem::replace(&mut self.shown, latest) != latest || has_recovered,
            recent: row.log.runs.clone(),
            unwritten: self.news.runs().clone(),
            elsewhere: self.claimant.is_taken(now).then(|| held_run(row)),
            last_success: row.log.succeeded.max(self.news.succeeded()),
            last_replica: row.replica.clone(),
        });
    }

    pub(super) fn hear(
        &mut self,
        replica: &Replica,
        answer: Answer,
        sent: Nanos,
        now: Now,
    ) -> Vec<Event> {
        // The release of a lease tells the status nothing that the claim and the run's end have not.
        let is_known =
            answer.written && self.claimant.is_releasing() && self.news.pause().is_none();
        if answer.written {
            self.news.confirm(now);
        }
        let has_recovered = answer.written && self.recover();
        let shows_pause = answer.stored.iter().any(|it| it.row.log.paused.is_some());
        let mut events = self.claimant.hear(replica, answer, sent, now);
        if self.is_enrolled && !is_known {
            self.follow_pause(now.wall);
            if self.is_paused && !shows_pause {
                // The store has lost the pause, or is yet to be told.
                self.news.set_paused(true);
            }
        }
        if !is_known || has_recovered {
            self.show(has_recovered, now);
        }
        let is_one_shot = matches!(&self.timing.series[..], [it] if it.schedule.is_one_shot());
        if is_one_shot && !self.ticks(|mut ticks| ticks.has_one_shot()) {
            events.push(Event::Spent);
        }
        let is_skipping = self.timing.overlap == Overlap::Skip && !self.waiting.is_empty();
        events.extend((is_skipping && self.claimant.is_taken(now)).then_some(Event::Taken));
        events
    }

    /// Gives a report once for each outage, unless the job has nothing to run here.
    pub(super) fn fail(&mut self, reason: &str) -> Option<Effect> {
        self.claimant.fail();
        self.failures = self.failures.saturating_add(1);
        let is_held_up = !self.timing.series.is_empty() || !self.waiting.is_empty();
        (self.is_cut_off() && is_held_up && !mem::replace(&mut self.is_reported, true))
            .then(|| (Arc::clone(&self.record), Event::Unreachable(reason.into())))
    }
}
