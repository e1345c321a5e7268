//! Jobs that run once across replicas.
//!
//! A cluster job is not on the agenda: its ticks follow the store's clock, and come from its row.
//! `ticks` says what is due, and a `seat` what to write for it. The `desk` gathers the seats' writes
//! into batches, which the `driver` exchanges with the `store`; `effects` then starts, cancels and
//! reports runs.
//!
//! The desk's lock is the innermost of the scheduler's.

mod desk;
mod driver;
mod effects;
mod post;
mod seat;
mod settings;
#[cfg(test)]
mod tests;
mod ticks;

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::{Arc, Weak};
use std::time::Duration;

use async_calendar::Overlap;
use tokio::sync::{Notify, watch};

use self::desk::Desk;
use self::effects::Effect;
use self::seat::Replica;
pub(super) use self::settings::{NO_TABLE, Terms, fault_in_name};
use super::job::{Context, Launch, Record, RunId};
use super::spec::{Change, Setup};
use crate::store::{Memory, Server};
use crate::sync::Mutex;
use crate::task::{TaskErrorKind, block_until};
use crate::time::{Nanos, nanos};

/// How long a shutdown waits for the store to take the last leases back.
const LAST_RELEASE: Duration = Duration::from_secs(3);

pub(super) struct Cluster {
    desk: Mutex<Desk>,
    /// The store, unless the driver has a server.
    memory: Mutex<Memory>,
    /// Under a virtual clock there is no driver, and whoever changes something does its work.
    is_virtual: bool,
    lease: Duration,
    /// Wakes the driver.
    bell: Notify,
    /// Changes after each exchange.
    exchanged: watch::Sender<()>,
    /// For a run to tell of its end.
    this: Weak<Self>,
    /// Held from the last look at `stopped` until the run is submitted.
    launching: Mutex<()>,
}

impl Cluster {
    pub(super) fn new(terms: &Terms, is_virtual: bool) -> Arc<Self> {
        let lease = nanos(terms.lease);
        let replica = Replica {
            name: settings::replica_name(),
            lease,
            refresh: if is_virtual { ticks::NEVER } else { lease },
        };
        Arc::new_cyclic(|this| Self {
            this: this.clone(),
            desk: Mutex::new(Desk::new(replica)),
            memory: Mutex::default(),
            is_virtual,
            lease: terms.lease,
            bell: Notify::new(),
            exchanged: watch::Sender::new(()),
            launching: Mutex::default(),
        })
    }

    pub(super) fn start(self: &Arc<Self>, context: &Arc<Context>, server: Option<Box<dyn Server>>) {
        if !self.is_virtual {
            let driver = Arc::clone(self).drive(Arc::clone(context), server);
            context.executors.service().spawn(driver);
        }
    }

    /// Takes a job on, or gives it new settings. `change` is `None` for a job that is new.
    pub(super) fn enrol(&self, record: &Arc<Record>, setup: &Setup, change: Option<Change>) {
        let now = record.context.clock().now();
        let (paused, holds_delay) = (record.is_paused(), record.holds_delay());
        let mut desk = self.desk.lock();
        let post = desk.post(&record.name);
        post.enrol(record, setup, change, paused, now.mono);
        post.awaits_rest = holds_delay && setup.overlap != Overlap::Allow;
        self.bell.notify_one();
    }

    /// The runs that were going when the job was last enrolled have ended.
    pub(super) fn rest(&self, record: &Record) {
        self.edit(record, |post| post.awaits_rest = false);
    }

    /// The lease of a run that is going stays until that has ended.
    pub(super) fn withdraw(&self, record: &Record) {
        let waiting = self.edit(record, post::Post::withdraw);
        let reason = "the job was removed, or is no longer a cluster job";
        for launch in waiting.into_iter().flatten() {
            launch.refuse(TaskErrorKind::Cancelled, reason);
        }
    }

    pub(super) fn set_paused(&self, record: &Record, paused: bool) {
        let now = record.context.clock().now();
        self.edit(record, |post| post.set_paused(paused, now.mono));
    }

    /// Holds a `run_now` back until this replica has the lease.
    pub(super) fn admit(&self, launch: Launch) {
        let record = Arc::clone(launch.record());
        let refused = self.desk.lock().admit(launch);
        match refused {
            Some(launch) => effects::refuse_as_stopping(launch),
            None => self.attend(&record.context),
        }
    }

    /// Gives a `run_now` that still waits for the lease no run, if nobody wants it any more.
    pub(super) fn drop_unwanted(&self, record: &Record, run: RunId) {
        if let Some(launch) = self.edit(record, |post| post.unqueue(run)).flatten() {
            launch.refuse(TaskErrorKind::Cancelled, "its handle was cancelled");
        }
    }

    /// The run that `claim` started has truly ended.
    fn release(&self, record: &Record, claim: i64) {
        drop(self.edit(record, |post| post.end(claim)));
        self.attend(&record.context);
    }

    /// Whether the job has a one-shot that no replica has run, paused or not.
    pub(super) fn has_one_shot_left(&self, record: &Record) -> bool {
        let now = record.context.clock().now();
        let left = self.edit(record, |post| post.has_one_shot_left(&record.name, now));
        left == Some(true)
    }

    /// The job's next fires on the store's clock, in order.
    pub(super) fn upcoming(&self, record: &Record, count: usize) -> Vec<Nanos> {
        let now = record.context.clock().now();
        self.desk.lock().upcoming(&record.name, count, now)
    }

    /// Nothing is claimed or started once this returns. Leases are still renewed.
    pub(super) fn stop(&self) {
        let waiting = self.desk.lock().stop();
        drop(self.launching.lock());
        waiting.into_iter().for_each(effects::refuse_as_stopping);
    }

    /// Blocks until the leases of the runs that have ended are released. That of a run which the
    /// drain left behind must outlast it, and so is left to expire.
    pub(super) fn close(&self) {
        let mut exchanged = self.exchanged.subscribe();
        let released = exchanged.wait_for(|()| !self.desk.lock().owes_release());
        if block_until(released, Some(LAST_RELEASE)).is_none() {
            crate::log::warn!("the cluster's store does not answer, so leases are left to expire");
        }
        let posts = self.desk.lock().clear();
        drop(posts);
    }

    fn edit<T>(&self, record: &Record, change: impl FnOnce(&mut post::Post) -> T) -> Option<T> {
        let changed = self.desk.lock().touch(&record.name).map(change);
        self.bell.notify_one();
        changed
    }

    /// Sees that a change gets to the store.
    fn attend(&self, context: &Context) {
        if self.is_virtual {
            while let Continue(effects) = self.exchange_here(context, false) {
                self.carry_out(effects);
            }
        } else {
            self.bell.notify_one();
        }
    }

    /// Runs what is due on the virtual clock, one run after another, and gives the monotonic time
    /// of the next thing to do.
    pub(super) async fn catch_up(&self, context: &Context) -> Nanos {
        loop {
            let effects = match self.exchange_here(context, true) {
                Continue(effects) => effects,
                Break(wake) => return wake,
            };
            for effect in effects {
                for ended in self.carry_out(vec![effect]) {
                    _ = ended.await;
                }
            }
        }
    }

    /// Breaks with the next wake if there is nothing to ask.
    fn exchange_here(&self, context: &Context, ticks: bool) -> ControlFlow<Nanos, Vec<Effect>> {
        let mut desk = self.desk.lock();
        let now = context.clock().now();
        desk.follow(now);
        let asks = desk.gather(now, ticks);
        if asks.is_empty() {
            return Break(desk.next_wake());
        }
        let reply = self.memory.lock().exchange(&asks, now.wall);
        Continue(desk.hear(&asks, reply, now.mono, now.mono))
    }
}
