//! The two drivers of the agenda: a thread on the real clock, and `advance` on a virtual one.

use std::cell::Cell;
use std::io;
use std::sync::{Arc, PoisonError};
use std::thread;
use std::time::Duration;

use chrono::{DateTime, Utc};

use super::agenda::Due;
use super::record::Record;
use super::table::Table;
use super::{Scheduler, Shared};
use crate::time::{Nanos, Now, duration, from_date, nanos};

/// Due jobs are taken this many at a time, so that the first do not wait for the last to be found.
const BATCH: usize = 64;

thread_local! {
    static IS_TIMER: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn is_this_thread() -> bool {
    IS_TIMER.get()
}

impl Table {
    fn take_due(&mut self, now: Now) -> Option<(Arc<Record>, Due)> {
        let (record, due) = self.agenda.take_due(now)?;
        Some((record.clone(), due))
    }
}

impl Shared {
    /// Starts the timer thread, unless there is one or the clock is virtual.
    pub(super) fn ensure_timer(self: &Arc<Self>, table: &mut Table) -> io::Result<()> {
        if table.timer.is_none() && !self.clock().is_virtual() {
            let shared = self.clone();
            let thread = thread::Builder::new().name("async-core-timer".into());
            table.timer = Some(thread.spawn(move || shared.keep_time())?);
        }
        Ok(())
    }

    /// Wakes the timer if the agenda has changed so that it would oversleep.
    pub(super) fn rouse(&self, table: &mut Table, now: Now) {
        let sooner =
            |until: &mut Nanos| (table.agenda.nap(now)).is_some_and(|nap| now.mono + nap < *until);
        if table.asleep_until.take_if(sooner).is_some() {
            self.alarm.notify_one();
        }
    }

    fn keep_time(&self) {
        IS_TIMER.set(true);
        let mut batch = Vec::with_capacity(BATCH);
        let mut sweep_began = None;
        let mut table = self.table.lock();
        while !table.stopped {
            table.asleep_until = None;
            let now = self.clock().now();
            batch.extend(std::iter::from_fn(|| table.take_due(now)).take(BATCH));
            if let Some((_, last)) = batch.last() {
                // Fixed delays that keep falling due must not put off the others' next ticks.
                if last.at > *sweep_began.get_or_insert(now.mono) {
                    table.agenda.follow_up(now);
                    sweep_began = Some(now.mono);
                }
                let dispatching = self.dispatching.lock();
                drop(table);
                for (record, due) in batch.drain(..) {
                    if let Some(launch) = record.fire(due) {
                        launch.go();
                    }
                }
                drop(dispatching);
                table = self.table.lock();
                continue;
            }
            table.agenda.follow_up(now);
            sweep_began = None;
            let now = self.clock().now();
            let nap = table.agenda.nap(now).unwrap_or(nanos(Duration::MAX));
            table.asleep_until = Some(now.mono + nap);
            let woken = self.alarm.wait_timeout(table, duration(nap));
            table = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
    }
}

impl Scheduler {
    /// Moves the virtual clock on, and stops at each due job until its run has ended.
    pub(crate) async fn advance(&self, span: Duration) {
        let shared = &self.0;
        let _turn = shared.advancing.lock().await;
        let end = shared.clock().now().mono + nanos(span);
        loop {
            let stop = match &shared.cluster {
                Some(cluster) => cluster.catch_up(shared).await,
                None => Nanos::MAX,
            };
            let Some((record, due)) =
                shared.step_towards(end.min(stop.max(shared.clock().now().mono)))
            else {
                if stop > end {
                    break;
                }
                continue;
            };
            if let Some(launch) = record.fire(due) {
                let ended = launch.watch();
                launch.go();
                let _ = ended.await;
            }
        }
    }

    /// Steps the virtual wall clock, and leaves the monotonic one where it is.
    pub(crate) fn set_wall_clock(&self, to: DateTime<Utc>) {
        let wall = from_date(to);
        self.0.clock().set(|now| Now { wall, ..now });
    }
}

impl Shared {
    /// Moves a virtual clock to the next due job, or else to `end`.
    fn step_towards(&self, end: Nanos) -> Option<(Arc<Record>, Due)> {
        let mut table = self.table.lock();
        loop {
            let now = self.clock().now();
            let due = table.take_due(now).filter(|_| !table.stopped);
            table.agenda.follow_up(now);
            if due.is_some() || now.mono == end {
                return due;
            }
            let left = end - now.mono;
            let wait = table.agenda.wait(now).filter(|_| !table.stopped);
            self.clock()
                .set(|now| now.after(wait.map_or(left, |wait| wait.min(left))));
        }
    }
}
