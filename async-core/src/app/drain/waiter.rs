//! Waits for each step of a drain within its limits, and keeps the list of what it gave up on.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use tokio::runtime::Handle;

use super::Patience;
use super::aside::aside;
use crate::app::error::GaveUp;
use crate::app::{Core, ShutdownError};
use crate::executor::{Stage, Unfinished};
use crate::log;
use crate::task::block_until;
use crate::unwind::contain;

/// The least that a hook gets, and the most that a runtime's stray blocking work gets.
pub(super) const GRACE: Duration = Duration::from_secs(5);
/// For cancelled tasks to let go of what they hold, before the hooks close it.
const AFTER_CANCEL: Duration = Duration::from_millis(250);
const LOOK_EVERY: Duration = Duration::from_millis(250);
const REPORT_EVERY: Duration = Duration::from_secs(3);
const NO_PROGRESS: Duration = Duration::from_secs(10);

pub(super) struct Waiter<'a> {
    core: &'a Core,
    began: Instant,
    timeout: Option<Duration>,
    /// The count of signals that ends the current wait.
    signals: u32,
    error: Option<ShutdownError>,
}

impl<'a> Waiter<'a> {
    pub(super) fn new(core: &'a Core, timeout: Option<Duration>) -> Self {
        Self {
            core,
            began: Instant::now(),
            timeout,
            signals: 2,
            error: None,
        }
    }

    /// Waits until no call is left, or else cancels the rest. The timeout leaves them `least`.
    pub(super) fn finish_calls(&mut self, least: Duration) {
        let executors = &self.core.executors;
        if executors.has_reached(Stage::Closed) {
            return;
        }
        let describe = || describe(&executors.unfinished());
        let Err(reason) = self.wait(executors.idle(), self.limit(least), describe) else {
            return;
        };
        let seen = executors.unfinished();
        let is_cancelled = self.cancel_calls();
        let settled = block_until(executors.idle(), Some(AFTER_CANCEL)).is_some();
        // Asked again, since workers add the calls that they had in hand.
        let calls = if is_cancelled {
            executors.close()
        } else {
            seen
        };
        // With a timeout of zero, the wait may end on a worker that is merely going idle.
        if !(calls.is_empty() && settled) {
            self.give_up(reason).calls = calls;
        }
    }

    /// Cancelling runs callbacks and failure handlers, which may need a lock that a stuck task holds.
    fn cancel_calls(&mut self) -> bool {
        let executors = Arc::clone(&self.core.executors);
        let closed = aside(move || {
            let _inside = executors.enter_inside();
            executors.close();
        });
        self.need_another_signal();
        let describe = || "the failure handlers of the cancelled calls".into();
        self.wait(closed, Some(GRACE), describe).is_ok()
    }

    /// Runs user code on a thread that can be left behind.
    pub(super) fn finish_step(
        &mut self,
        name: String,
        runtime: Handle,
        step: impl FnOnce() + Send + 'static,
    ) {
        self.need_another_signal();
        let (executors, what) = (Arc::clone(&self.core.executors), name.clone());
        let done = aside(move || {
            let _context = (executors.enter_inside(), runtime.enter());
            contain(&what, step);
        });
        if let Err(reason) = self.wait(done, self.limit(GRACE), || name.clone()) {
            self.give_up(reason).steps.push(name);
        }
    }

    /// How long a runtime may take to stop.
    pub(super) fn grace_for_threads(&self) -> Duration {
        match self.error {
            Some(_) => AFTER_CANCEL,
            None => self.limit(AFTER_CANCEL).map_or(GRACE, |it| it.min(GRACE)),
        }
    }

    pub(super) fn into_result(self) -> Result<(), ShutdownError> {
        self.error.map_or(Ok(()), Err)
    }

    /// The signal that ended one wait must not end the next.
    fn need_another_signal(&mut self) {
        self.signals = self.signals.max(self.core.signals.received() + 1);
    }

    fn limit(&self, least: Duration) -> Option<Duration> {
        let has_given_up = self.error.is_some();
        allowance(self.timeout, self.began.elapsed(), has_given_up, least)
    }

    fn give_up(&mut self, reason: GaveUp) -> &mut ShutdownError {
        self.error.get_or_insert(ShutdownError {
            reason,
            calls: Vec::new(),
            steps: Vec::new(),
        })
    }

    fn wait<T>(
        &self,
        done: impl Future<Output = T>,
        limit: Option<Duration>,
        describe: impl Fn() -> String,
    ) -> Result<T, GaveUp> {
        let (mut done, mut signal) = (pin!(done), pin!(self.core.signals.reach(self.signals)));
        let mut ended = poll_fn(|context| match done.as_mut().poll(context) {
            Poll::Ready(value) => Poll::Ready(Ok(value)),
            Poll::Pending => signal.as_mut().poll(context).map(|()| Err(GaveUp::Signal)),
        });
        let began = Instant::now();
        let (mut reported, mut progressed) = (began, began);
        let mut progress = self.core.executors.progress();
        loop {
            let left = limit.map_or(Duration::MAX, |limit| limit.saturating_sub(began.elapsed()));
            if let Some(result) = block_until(&mut ended, Some(left.min(LOOK_EVERY))) {
                return result;
            }
            if let Some(limit) = limit.filter(|&limit| began.elapsed() >= limit) {
                return Err(GaveUp::Timeout(self.timeout.unwrap_or(limit)));
            }
            let before = std::mem::replace(&mut progress, self.core.executors.progress());
            let is_patient = *self.core.patience.lock() != Some(Patience::WhileProgressing);
            if progress != before || is_patient {
                progressed = Instant::now();
            } else if progressed.elapsed() >= NO_PROGRESS {
                return Err(GaveUp::NoProgress(NO_PROGRESS));
            }
            if reported.elapsed() >= REPORT_EVERY {
                reported = Instant::now();
                log::warn!("shutting down, and still waiting for {}", describe());
            }
        }
    }
}

/// How long the next wait may last. The timeout covers the whole drain, but each wait gets `least`.
fn allowance(
    timeout: Option<Duration>,
    spent: Duration,
    has_given_up: bool,
    least: Duration,
) -> Option<Duration> {
    if has_given_up {
        return Some(least);
    }
    Some(timeout?.saturating_sub(spent).max(least))
}

fn describe(calls: &[Unfinished]) -> String {
    if calls.is_empty() {
        return "a completion callback or failure handler".into();
    }
    Vec::from_iter(calls.iter().map(ToString::to_string)).join("; ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_timeout_covers_the_whole_drain() {
        let secs = Duration::from_secs;
        for (timeout, spent, has_given_up, least, expected) in [
            (None, 99, false, 5, None),
            (None, 1, true, 5, Some(5)),
            (Some(60), 0, false, 0, Some(60)),
            (Some(60), 20, false, 5, Some(40)),
            (Some(60), 58, false, 5, Some(5)),
            (Some(60), 70, false, 0, Some(0)),
            (Some(60), 1, true, 5, Some(5)),
        ] {
            assert_eq!(
                allowance(timeout.map(secs), secs(spent), has_given_up, secs(least)),
                expected.map(secs),
                "{timeout:?} {spent} {has_given_up} {least}"
            );
        }
    }
}
