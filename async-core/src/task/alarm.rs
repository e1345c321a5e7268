//! Real-time timers that need no runtime on the thread that sets them.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use tokio::task::coop::unconstrained;
use tokio::time::Sleep;

/// Wakes a waker at a deadline, unless it is dropped first.
pub(crate) struct Alarm {
    _registered: Option<Pin<Box<Sleep>>>,
}

impl Alarm {
    /// Polls a `Sleep` once, which puts `waker` in the timer's wheel without the cost of a task.
    pub(crate) fn set(timer: &Handle, after: Duration, waker: &Waker) -> Self {
        // Tokio panics once the timer has stopped; by then every handle has resolved.
        let registered = crate::unwind::catch(|| {
            let _timer = timer.enter();
            let mut sleep = Box::pin(tokio::time::sleep(after));
            if pin!(unconstrained(&mut sleep))
                .poll(&mut Context::from_waker(waker))
                .is_ready()
            {
                waker.wake_by_ref();
            }
            sleep
        });
        Self {
            _registered: registered.ok(),
        }
    }
}

/// A pause that runs from the moment it is made.
pub(super) struct Countdown {
    began: Instant,
    length: Duration,
    alarm: Option<Alarm>,
}

impl Countdown {
    pub(super) fn new(length: Duration) -> Self {
        Self {
            began: Instant::now(),
            length,
            alarm: None,
        }
    }

    pub(super) fn left(&self) -> Duration {
        self.length.saturating_sub(self.began.elapsed())
    }

    pub(super) fn poll(&mut self, timer: &Handle, waker: &Waker) -> Poll<()> {
        let left = self.left();
        if left.is_zero() {
            return Poll::Ready(());
        }
        self.alarm = Some(Alarm::set(timer, left, waker));
        Poll::Pending
    }
}

/// Sleeps in real time, whatever clock the current runtime has.
pub(crate) async fn sleep(timer: &Handle, length: Duration) {
    let mut countdown = Countdown::new(length);
    poll_fn(|context| countdown.poll(timer, context.waker())).await;
}
