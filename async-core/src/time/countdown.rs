//! A span of real time that can be polled or blocked on, with or without a runtime.

use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use super::timer::{Alarm, Timer};

/// Runs from the moment it is made.
pub(crate) struct Countdown {
    began: Instant,
    length: Duration,
    alarm: Option<Alarm>,
}

impl Countdown {
    pub(crate) fn new(length: Duration) -> Self {
        Self {
            began: Instant::now(),
            length,
            alarm: None,
        }
    }

    pub(crate) fn left(&self) -> Duration {
        self.length.saturating_sub(self.began.elapsed())
    }

    pub(crate) fn poll(&mut self, timer: &Arc<Timer>, waker: &Waker) -> Poll<()> {
        let left = self.left();
        if left.is_zero() {
            return Poll::Ready(());
        }
        self.alarm = Some(timer.set(left, waker.clone()));
        Poll::Pending
    }
}
