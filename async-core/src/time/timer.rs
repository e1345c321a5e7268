//! The app's timer: one thread that wakes wakers at their deadlines, and runs no user code.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, PoisonError};
use std::task::Waker;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

use super::clock::Clock;
use crate::sync::{Condvar, Mutex};
use crate::unwind::contain;

/// A deadline in nanoseconds since the timer was made, and a number that keeps equal ones in order.
type Key = (u64, u64);

/// Keeps real time, even where the app's [`Clock`] is virtual.
pub(crate) struct Timer {
    clock: Clock,
    origin: Instant,
    alarms: CachePadded<Mutex<Alarms>>,
    changed: Condvar,
    thread: Mutex<Option<JoinHandle<()>>>,
}

#[derive(Default)]
struct Alarms {
    by_deadline: BTreeMap<Key, Waker>,
    made: u64,
    /// When the thread will wake by itself; 0 while it is awake.
    asleep_until: u64,
    stopped: bool,
}

/// Wakes a waker at a deadline, unless it is dropped first.
#[must_use = "dropping the alarm cancels it"]
pub(crate) struct Alarm {
    timer: Arc<Timer>,
    key: Key,
}

impl Timer {
    /// No alarm rings until [`start`](Self::start).
    pub(crate) fn new(clock: Clock) -> Arc<Self> {
        Arc::new(Self {
            clock,
            origin: Instant::now(),
            alarms: CachePadded::default(),
            changed: Condvar::default(),
            thread: Mutex::default(),
        })
    }

    pub(crate) fn start(self: &Arc<Self>) -> io::Result<()> {
        let timer = Arc::clone(self);
        let thread = thread::Builder::new().name("async-core-timer".into());
        *self.thread.lock() = Some(thread.spawn(move || timer.run())?);
        Ok(())
    }

    /// Ends the thread. No alarm rings after this.
    pub(crate) fn stop(&self) {
        let mut alarms = self.alarms.lock();
        alarms.stopped = true;
        let unrung = std::mem::take(&mut alarms.by_deadline);
        drop((alarms, unrung));
        self.changed.notify_one();
        let thread = self.thread.lock().take();
        _ = thread.map(JoinHandle::join);
    }

    /// The clock that the app's schedules follow.
    pub(crate) fn clock(&self) -> &Clock {
        &self.clock
    }

    /// Wakes `waker` on the timer's thread, no sooner than `after` from now.
    pub(crate) fn set(self: &Arc<Self>, after: Duration, waker: Waker) -> Alarm {
        let deadline = self.deadline(after);
        let mut alarms = self.alarms.lock();
        alarms.made += 1;
        let key = (deadline, alarms.made);
        if !alarms.stopped {
            alarms.by_deadline.insert(key, waker);
        }
        if deadline < alarms.asleep_until {
            alarms.asleep_until = deadline;
            self.changed.notify_one();
        }
        Alarm {
            timer: Arc::clone(self),
            key,
        }
    }

    /// The real time since the timer was made.
    pub(crate) fn elapsed(&self) -> Duration {
        self.origin.elapsed()
    }

    fn deadline(&self, after: Duration) -> u64 {
        let since_origin = self.elapsed().saturating_add(after);
        u64::try_from(since_origin.as_nanos()).unwrap_or(u64::MAX)
    }

    fn run(&self) {
        crate::sync::mark_internal_thread();
        let mut alarms = self.alarms.lock();
        while !alarms.stopped {
            let now = self.deadline(Duration::ZERO);
            let first = alarms.by_deadline.first_entry();
            let next = first.as_ref().map_or(u64::MAX, |first| first.key().0);
            if let Some(due) = first.filter(|_| next <= now) {
                let waker = due.remove();
                alarms.asleep_until = 0;
                drop(alarms);
                contain("the timer", || waker.wake());
                alarms = self.alarms.lock();
                continue;
            }
            // Keeping the deadline of a cancelled alarm spares the alarms after it a wake-up each.
            let promised = Some(alarms.asleep_until).filter(|&promised| promised > now);
            alarms.asleep_until = promised.map_or(next, |promised| promised.min(next));
            let wait = Duration::from_nanos(alarms.asleep_until - now);
            let woken = self.changed.wait_timeout(alarms, wait);
            alarms = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        let waker = self.timer.alarms.lock().by_deadline.remove(&self.key);
        drop(waker);
    }
}
