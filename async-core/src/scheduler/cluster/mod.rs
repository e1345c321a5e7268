//! Jobs that run once across replicas.
//!
//! A cluster job is not on the agenda: its ticks follow the store's clock, and come from its row.
//! `ticks` says what is due under this replica's `timing`, and a `claimant` what to write for it.
//! Each job has an `entry`, with its `news` for the row's log.
//! `batch` gathers their writes, and that of the `program`, which the
//! `driver` exchanges with the store. This file then starts, cancels and reports runs.
//!
//! The batcher's lock nests inside the table's, and outside a job's.

mod batch;
mod claim;
mod claimant;
mod driver;
mod entry;
mod news;
mod observer;
mod program;
mod settings;
#[cfg(test)]
mod tests;
mod ticks;
mod timing;

use std::mem;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::time::Duration;

use async_calendar::Overlap;
use tokio::sync::{Notify, oneshot, watch};

use self::batch::Batcher;
use self::claim::{Claim, Replica};
use self::claimant::Event;
use self::entry::{Effect, Entry};
use self::observer::Claimed;
pub(super) use self::settings::{NO_TABLE, Terms};
use self::ticks::{NEVER, Ticks};
use self::timing::whole_micros;
use super::job::{Context, Launch, Record, RunId};
use super::spec::{Change, Setup};
use super::tick::Tick;
use crate::log;
use crate::store::Server;
use crate::sync::{Mutex, MutexGuard};
use crate::task::TaskErrorKind::{Cancelled, NotRunning, Rejected};
use crate::task::{TaskError, block_until};
use crate::time::{Nanos, Now, SECOND, nanos, to_date};

/// How long a shutdown waits for the store to take the last leases back.
const LAST_RELEASE: Duration = Duration::from_secs(3);
/// A row that was read this lately is not read again for a health check.
const FRESH: Nanos = SECOND / 2;
const STOPPING: &str = "its replica is stopping or the job has gone, so it takes no lease";

/// Is ready when a run has ended.
type End = oneshot::Receiver<()>;

pub(super) struct Cluster {
    context: Arc<Context>,
    batcher: Mutex<Batcher>,
    /// Under a virtual clock there is no driver, and whoever changes something does its work.
    is_virtual: bool,
    lease: Duration,
    /// Wakes the driver.
    changed: Notify,
    /// Changes after each exchange.
    exchanged: watch::Sender<()>,
    /// Held from the last look at `is_stopped` until the run is submitted.
    launching: Mutex<()>,
}

impl Cluster {
    pub(super) fn new(terms: &Terms, context: &Arc<Context>) -> Arc<Self> {
        let (lease, is_virtual) = (nanos(terms.lease), context.clock().is_virtual());
        let replica = Replica {
            name: settings::replica_name(),
            lease,
            refresh: if is_virtual { NEVER } else { lease },
            last_start: 0,
        };
        Arc::new(Self {
            context: Arc::clone(context),
            batcher: Mutex::new(Batcher::new(replica, context.clock().now())),
            is_virtual,
            lease: terms.lease,
            changed: Notify::new(),
            exchanged: watch::Sender::new(()),
            launching: Mutex::default(),
        })
    }

    pub(super) fn start(self: &Arc<Self>, server: Option<Box<dyn Server>>) {
        if server.is_none() {
            // No other start will see the store in memory.
            self.batcher.lock().program.wake = NEVER;
        }
        if !self.is_virtual {
            let driver = driver::drive(Arc::clone(self), server);
            self.context.executors.service().spawn(driver);
        }
    }

    /// Takes a job on, or gives it new settings. `change` is `None` for a job that is new.
    pub(super) fn enrol(&self, record: &Arc<Record>, setup: &Setup, change: Option<Change>) {
        let (mut batcher, now) = self.lock();
        let entry = batcher.entries.entry(Arc::clone(&record.name));
        let entry = entry.or_insert_with(|| Entry::new(Arc::clone(record)));
        (entry.record, entry.wake) = (Arc::clone(record), 0);
        entry.enrol(setup, change, now.wall);
        let forgoes_overlap = setup.overlap == Overlap::Allow && entry.timing.retry.is_some();
        drop(batcher);
        self.changed.notify_one();
        if setup.cluster && forgoes_overlap {
            log::warn!(
                "job `{}` has `cluster` and `retry`, so its runs hold a lease and queue, in spite of \
                 overlap = \"allow\"; to let them overlap, give it one attempt",
                record.name
            );
        }
    }

    /// The runs that were going when the job was last enrolled have ended.
    pub(super) fn rest(&self, record: &Record) {
        self.edit(record, |entry, _| entry.awaits_rest = false);
    }

    /// The lease of a run that is going stays until that has ended. What goes during a shutdown
    /// is still in force: its ticks are made up at the next start.
    pub(super) fn withdraw(&self, record: &Record) {
        if !self.batcher.lock().is_stopped {
            let waiting = self.edit(record, |entry, now| entry.withdraw(now.wall));
            let reason = "the job was removed, or is no longer a cluster job";
            (waiting.into_iter().flatten()).for_each(|launch| launch.refuse(Cancelled, reason));
        }
    }

    pub(super) fn set_paused(&self, record: &Record, is_paused: bool) {
        self.edit(record, |entry, now| entry.order_pause(is_paused, now.wall));
    }

    /// Holds a `run_now` back until this replica has the lease.
    pub(super) fn admit(self: &Arc<Self>, launch: Launch) {
        let mut batcher = self.batcher.lock();
        let is_open = !batcher.is_stopped;
        let entry = batcher.entries.get_mut(&launch.record().name);
        let Some(entry) = entry.filter(|entry| is_open && entry.is_enrolled) else {
            drop(batcher);
            return launch.refuse(NotRunning, STOPPING);
        };
        entry.waiting.push_back(launch);
        entry.claimant.look_again();
        entry.wake = 0;
        drop(batcher);
        self.attend();
    }

    /// Gives a `run_now` that still waits for the lease no run, if nobody wants it any more.
    pub(super) fn drop_unwanted(&self, record: &Record, run: RunId) {
        let found = self.edit(record, |Entry { waiting, .. }, _| {
            waiting.remove(waiting.iter().position(|launch| launch.id() == run)?)
        });
        if let Some(launch) = found.flatten() {
            launch.refuse(Cancelled, "its handle was cancelled");
        }
    }

    /// Whether the job has a one-shot that no replica has run, paused or not.
    pub(super) fn has_one_shot_left(&self, record: &Record) -> bool {
        self.ticks(record, |mut ticks, _| ticks.has_one_shot())
    }

    /// The job's next fires on the store's clock, in order.
    pub(super) fn upcoming(&self, record: &Record, count: usize) -> Vec<Nanos> {
        self.ticks(record, |mut ticks, now| match ticks.timing.off_since {
            None => ticks.upcoming(count, now.wall),
            Some(_) => Vec::new(),
        })
    }

    /// Why the store cannot be used, if it cannot.
    pub(super) fn outage(&self) -> Option<String> {
        self.batcher.lock().outage()
    }

    /// Has a row read, unless it just has been.
    pub(super) fn probe(&self) {
        let (mut batcher, now) = self.lock();
        let entry = batcher.entries.values_mut().find(|it| it.is_enrolled);
        entry
            .into_iter()
            .for_each(|it| self.freshen(it, now.mono - FRESH));
    }

    /// Resolves once the store has the pauses of these jobs, and has been asked about them within `age`.
    #[cfg(feature = "dashboard")]
    pub(super) async fn synchronise(
        self: &Arc<Self>,
        jobs: &[&str],
        age: Duration,
    ) -> Result<(), String> {
        let mut exchanged = self.exchanged.subscribe();
        for &job in jobs {
            let (mut batcher, now) = self.lock();
            let entry = batcher.entries.get_mut(job);
            entry
                .into_iter()
                .for_each(|it| self.freshen(it, now.mono - nanos(age)));
        }
        self.attend();
        loop {
            {
                let batcher = self.batcher.lock();
                let mut entries = jobs.iter().filter_map(|&job| batcher.entries.get(job));
                if entries.all(|entry| !entry.is_enrolled || entry.is_synchronised()) {
                    return Ok(());
                }
                batcher.outage().map_or(Ok(()), Err)?;
            }
            _ = exchanged.changed().await;
        }
    }

    fn freshen(&self, entry: &mut Entry, since: Nanos) {
        if !entry.claimant.has_looked_since(since) {
            entry.claimant.look_again();
            entry.wake = 0;
            self.changed.notify_one();
        }
    }

    /// Nothing is claimed or started once this returns. Leases are still renewed.
    pub(super) fn stop(&self) {
        let mut batcher = self.batcher.lock();
        batcher.is_stopped = true;
        let entries = batcher.entries.values_mut();
        let waiting = Vec::from_iter(entries.flat_map(|entry| entry.waiting.drain(..)));
        drop(batcher);
        drop(self.launching.lock());
        (waiting.into_iter()).for_each(|launch| launch.refuse(NotRunning, STOPPING));
    }

    /// Blocks until the leases of the runs that have ended are released. That of a run which the
    /// drain left behind must outlast it, and so is left to expire.
    pub(super) fn close(self: &Arc<Self>) {
        self.batcher.lock().wake_all();
        self.attend();
        let mut exchanged = self.exchanged.subscribe();
        let owes_write = || self.batcher.lock().owes_write();
        if block_until(exchanged.wait_for(|()| !owes_write()), Some(LAST_RELEASE)).is_none() {
            log::warn!("the cluster's store does not answer, so leases are left to expire");
        }
        let mut batcher = self.batcher.lock();
        batcher.program.wake = NEVER;
        let entries = mem::take(&mut batcher.entries);
        drop(batcher);
        let unwritten = Vec::from_iter(entries.iter().filter_map(|(name, entry)| {
            let change = if entry.news.pause()? {
                "pause"
            } else {
                "resume"
            };
            Some(format!("the {change} of job `{}`", log::one_line(name)))
        }));
        if !unwritten.is_empty() {
            let unwritten = unwritten.join(", ");
            log::warn!(
                "the cluster's store has not confirmed these, so make them again: {unwritten}"
            );
        }
    }

    /// Runs what is due on the virtual clock, one run after another, and gives the monotonic time
    /// of the next thing to do.
    pub(super) async fn catch_up(self: &Arc<Self>) -> Nanos {
        loop {
            let effects = match self.exchange_here(true) {
                Continue(effects) => effects,
                Break(wake) => return wake,
            };
            for effect in effects {
                if let Some(ended) = self.carry_out(effect) {
                    _ = ended.await;
                }
            }
        }
    }

    fn now(&self) -> Now {
        self.context.clock().now()
    }

    /// With the store's time.
    fn lock(&self) -> (MutexGuard<'_, Batcher>, Now) {
        let mut batcher = self.batcher.lock();
        let Now { mono, wall } = self.now();
        if self.is_virtual {
            batcher.offset = wall - mono;
        }
        let wall = whole_micros(batcher.at(mono).wall);
        (batcher, Now { mono, wall })
    }

    fn edit<T>(&self, record: &Record, change: impl FnOnce(&mut Entry, Now) -> T) -> Option<T> {
        let (mut batcher, now) = self.lock();
        let entry = batcher.entries.get_mut(&record.name)?;
        entry.wake = 0;
        self.changed.notify_one();
        Some(change(entry, now))
    }

    fn ticks<T: Default>(&self, record: &Record, ask: impl FnOnce(Ticks, Now) -> T) -> T {
        let (batcher, now) = self.lock();
        let ask = |entry: &Entry| entry.ticks(|ticks| ask(ticks, now));
        (batcher.entries.get(&record.name).map(ask)).unwrap_or_default()
    }

    /// Sees that a change gets to the store.
    fn attend(self: &Arc<Self>) {
        self.changed.notify_one();
        while let Some(Continue(effects)) = self.is_virtual.then(|| self.exchange_here(false)) {
            effects.into_iter().for_each(|it| _ = self.carry_out(it));
        }
    }

    /// Breaks with the next wake if there is nothing to ask.
    fn exchange_here(&self, may_tick: bool) -> ControlFlow<Nanos, Vec<Effect>> {
        let (mut batcher, Now { mono, .. }) = self.lock();
        batcher.wake_all();
        let asks = batcher.gather(mono, may_tick);
        if asks.is_empty() {
            return Break(batcher.next_wake());
        }
        let now = batcher.at(mono).wall;
        let reply = batcher.memory.exchange(&asks, now);
        Continue(batcher.hear(&asks, reply, mono, mono))
    }

    /// Under a virtual clock, gives the end of a scheduled run that it starts.
    fn carry_out(self: &Arc<Self>, (record, event): Effect) -> Option<End> {
        match event {
            Event::Won(claim, token) => return self.launch(&record, claim, token),
            Event::Passed(skips, misses) => record.count(skips, misses),
            Event::Forgotten(ticks) => {
                record.count(0, ticks);
                let why = "the cluster's store may have forgotten that they ran";
                record.fail(NotRunning, format!("{ticks} tick(s) get no run: {why}"));
            }
            Event::Lost | Event::RetryHeldBack => {
                let cause = match event {
                    Event::Lost => "its run lost its lease, and was cancelled",
                    _ => "its executor is paused, so its next attempt is left to any replica",
                };
                record.fail(Cancelled, cause.into());
                // Cancelling may drop the user's future.
                let call = self.edit(&record, |entry, _| entry.call.take())??;
                let error = TaskError::new(Cancelled, cause).expected();
                self.context.executors.offload(move || call.cancel(error));
            }
            Event::HeldBack => {
                let cause = "its executor was paused before it started, so it gave the lease back";
                for call in record.withdraw_claimed() {
                    let error = TaskError::new(Cancelled, cause).expected();
                    (self.context.executors).offload(move || call.cancel_unstarted(error));
                }
            }
            Event::CutShort(cause) => record.fail(Cancelled, cause),
            Event::Spent => record.finish(),
            Event::Taken => {
                let waiting = self.edit(&record, |entry, _| mem::take(&mut entry.waiting))?;
                let reason = "its last run is still going, on another replica";
                (waiting.into_iter()).for_each(|launch| launch.refuse(Rejected, reason));
            }
            Event::Unreachable(why) => {
                let cause = format!("it waits, because the cluster's store cannot be used: {why}");
                record.report_outage(cause);
            }
        }
        None
    }

    /// Gives the claim back if the job was paused, removed or stopped while it was on its way.
    fn launch(self: &Arc<Self>, record: &Record, claim: Box<Claim>, token: u64) -> Option<End> {
        // Under a virtual clock, a run that ends at once comes back here for the next.
        let _launching = (!self.is_virtual).then(|| self.launching.lock());
        let (is_open, run, attempt) = (!self.batcher.lock().is_stopped, claim.run, claim.attempt);
        let (turn, is_manual) = (claim.turn.clone(), claim.is_manual());
        let observer = Claimed::new(Arc::clone(self), Arc::clone(&record.name), claim.clone());
        let launch = self.edit(record, |entry, now| {
            let tick = Tick::new(to_date(attempt.tick)).with_missed(attempt.missed);
            let is_off = entry.timing.off_since.is_some() && turn.is_some();
            let launch = match is_open && entry.is_enrolled && !is_off {
                true if is_manual => entry.waiting.pop_front(),
                true => entry.record.claimed(tick, claim.due - now.wall + now.mono),
                false => None,
            };
            launch.is_none().then(|| entry.claimant.give_back(claim));
            launch
        })??;
        turn.inspect(|turn| record.count(turn.skips, turn.misses));
        let ended = (self.is_virtual && !is_manual).then(|| launch.watch());
        let observer = Arc::new(observer);
        let mut call = launch.submit_claimed(attempt.number, token, observer);
        // What is left in `call` drops outside the lock.
        self.edit(record, |entry, _| {
            if (entry.claimant.hold(run)).is_some_and(|hold| hold.deadline() != NEVER) {
                mem::swap(&mut entry.call, &mut call);
            }
        });
        ended
    }
}
