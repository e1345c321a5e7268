//! The schedules that this process fires by itself: an agenda, and one alarm for what is due next.

mod agenda;
mod queues;
mod series;
#[cfg(test)]
mod tests;

use std::iter;
use std::sync::Arc;
use std::task::Wake;

use crossbeam_utils::CachePadded;

pub(super) use self::agenda::Agenda;
use super::job::{Declined, Due, Launch, Record};
use super::rules::Schedule;
use crate::sync::Mutex;
use crate::time::{Alarm, Nanos, Now, Timer, duration};

/// Due jobs are taken this many at a time, so that the first do not wait for the last to be found.
const BATCH: usize = 64;

pub(super) struct Local {
    timer: Arc<Timer>,
    /// The timer writes these two while every run reads the clock, so each has its own cache lines.
    inner: CachePadded<Mutex<Inner>>,
    /// Held by the timer from before it takes due jobs until they are launched.
    dispatching: CachePadded<Mutex<()>>,
}

struct Inner {
    agenda: Agenda<Arc<Record>>,
    /// From `start` until `stop`.
    is_on: bool,
    /// With its deadline on the monotonic clock. It stays while the timer dispatches, so that no
    /// other is set meanwhile.
    alarm: Option<(Nanos, Alarm)>,
}

impl Inner {
    fn take_due(&mut self, now: Now) -> Option<(Arc<Record>, Due)> {
        let (record, due) = self.is_on.then(|| self.agenda.take_due(now))??;
        Some((Arc::clone(record), due))
    }
}

impl Local {
    pub(super) fn new(timer: Arc<Timer>) -> Arc<Self> {
        // Seeded, so that a test with jitter is repeatable.
        let random = match timer.clock().is_virtual() {
            true => fastrand::Rng::with_seed(0),
            false => fastrand::Rng::new(),
        };
        let inner = Inner {
            agenda: Agenda::new(timer.clock().now(), random),
            is_on: false,
            alarm: None,
        };
        Arc::new(Self {
            timer,
            inner: Mutex::new(inner).into(),
            dispatching: CachePadded::default(),
        })
    }

    pub(super) fn start(self: &Arc<Self>) {
        let mut inner = self.inner.lock();
        inner.is_on = true;
        self.set_alarm(&mut inner, self.timer.clock().now());
    }

    /// No tick is launched once this returns.
    pub(super) fn stop(&self) {
        let mut inner = self.inner.lock();
        (inner.is_on, inner.alarm) = (false, None);
        drop(inner);
        drop(self.dispatching.lock());
    }

    /// `make` is given the job's key.
    pub(super) fn insert(
        self: &Arc<Self>,
        schedules: &[Schedule],
        make: impl FnOnce(usize) -> Arc<Record>,
    ) -> Arc<Record> {
        let mut inner = self.inner.lock();
        let (record, now) = (make(inner.agenda.next_key()), self.timer.clock().now());
        inner.agenda.insert(Arc::clone(&record), schedules, now);
        self.set_alarm(&mut inner, now);
        record
    }

    /// Hands a tick to its job. The caller launches what this gives.
    pub(super) fn fire(self: &Arc<Self>, record: &Arc<Record>, due: Due) -> Option<Launch> {
        record.fire(due).unwrap_or_else(|Declined| {
            if due.awaits_end {
                self.edit(record, Agenda::rest);
            } else if due.is_one_shot {
                self.edit(record, Agenda::give_back);
            }
            None
        })
    }

    /// Moves a virtual clock to the next due job, or else to `end`.
    pub(super) fn step_towards(&self, end: Nanos) -> Option<(Arc<Record>, Due)> {
        let (mut inner, clock) = (self.inner.lock(), self.timer.clock());
        loop {
            let now = clock.now();
            let due = inner.take_due(now);
            inner.agenda.follow_up(now);
            if due.is_some() || now.mono >= end {
                return due;
            }
            let wait = inner.agenda.wait(now).filter(|_| inner.is_on);
            clock.set(|now| now.after(wait.unwrap_or(Nanos::MAX).min(end - now.mono)));
        }
    }

    /// Gives `change` the agenda, the job's key and the time, and then sets the alarm.
    ///
    /// `None` if the job was removed. Its key may since have gone to another.
    pub(super) fn edit<T>(
        self: &Arc<Self>,
        record: &Record,
        change: impl FnOnce(&mut Agenda<Arc<Record>>, usize, Now) -> T,
    ) -> Option<T> {
        let mut inner = self.inner.lock();
        (inner.agenda.get(record.key)).filter(|held| std::ptr::eq(&***held, record))?;
        let now = self.timer.clock().now();
        let changed = change(&mut inner.agenda, record.key, now);
        self.set_alarm(&mut inner, now);
        Some(changed)
    }

    /// Sets the alarm, unless it is set early enough.
    fn set_alarm(self: &Arc<Self>, inner: &mut Inner, now: Now) {
        if inner.is_on
            && !self.timer.clock().is_virtual()
            && let Some(wait) = inner.agenda.next_check(now)
            && (inner.alarm.as_ref()).is_none_or(|(deadline, _)| now.mono + wait < *deadline)
        {
            let alarm = self.timer.set(duration(wait), Arc::clone(self).into());
            inner.alarm = Some((now.mono + wait, alarm));
        }
    }
}

impl Wake for Local {
    /// Launches what was due when the alarm rang. Whatever falls due meanwhile waits for the next
    /// alarm, so that busy schedules cannot keep the timer from its other work.
    fn wake(self: Arc<Self>) {
        let _dispatching = self.dispatching.lock();
        let (mut batch, began) = (Vec::new(), self.timer.clock().now());
        let mut inner = self.inner.lock();
        loop {
            batch.extend(iter::from_fn(|| inner.take_due(began)).take(BATCH));
            if batch.is_empty() {
                break;
            }
            drop(inner);
            let launches = batch
                .drain(..)
                .filter_map(|(record, due)| self.fire(&record, due));
            launches.for_each(Launch::go);
            inner = self.inner.lock();
        }
        inner.agenda.follow_up(self.timer.clock().now());
        inner.alarm = None;
        self.set_alarm(&mut inner, self.timer.clock().now());
    }
}
