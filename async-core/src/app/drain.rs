//! The steps of a shutdown, in order, on a thread of their own.

use std::pin::pin;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::oneshot;

use super::error::GaveUp;
use super::hook::Hook;
use super::{Core, ShutdownError};
use crate::executor::{Service, Stage};
use crate::task::{block_until, waker_fn};
use crate::unwind::{catch, contain};
use crate::{Failure, FailureKind, log};

const REPORT_EVERY: Duration = Duration::from_secs(3);
const NO_PROGRESS: Duration = Duration::from_secs(10);
/// For cancelled tasks to let go of what they hold, before the hooks close it.
const AFTER_CANCEL: Duration = Duration::from_millis(250);
/// The least that a hook gets, and the most that a runtime's stray blocking work gets.
const GRACE: Duration = Duration::from_secs(5);

pub(super) struct Drain {
    pub(super) core: Arc<Core>,
    pub(super) service: Service,
    pub(super) hooks: Vec<Hook>,
    pub(super) timeout: Option<Duration>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Patience {
    Full,
    /// The tasks may be waiting for the very thread that waits for them.
    WhileProgressing,
}

impl Patience {
    /// For a drain that blocks the current thread.
    pub(super) fn of_blocked_thread() -> Self {
        let stalls_runtime = Handle::try_current().is_ok_and(|runtime| {
            let in_task = tokio::task::try_id().is_some();
            if in_task {
                // Wakes another worker, to take over this one's tasks and sockets.
                [(); 2]
                    .into_iter()
                    .for_each(|()| drop(runtime.spawn(async {})));
            }
            runtime.runtime_flavor() == RuntimeFlavor::CurrentThread
                || (in_task && runtime.metrics().num_workers() == 1)
        });
        if stalls_runtime || thread::panicking() {
            Self::WhileProgressing
        } else {
            Self::Full
        }
    }
}

impl Drain {
    /// Gives the drain's end, or `None` to one of the app's own tasks, which it waits for.
    pub(super) fn begin(
        self,
        patience: Patience,
    ) -> Option<impl Future<Output = Result<(), ShutdownError>>> {
        self.core.begin_stopping();
        self.core.executors.advance(Stage::Draining);
        if !self.core.executors.is_own_thread() {
            return Some(aside(move || self.run(patience)));
        }
        drop(aside(move || {
            self.run(Patience::Full)
                .unwrap_or_else(|error| log::error!("{error}"))
        }));
        None
    }

    fn run(self, patience: Patience) -> Result<(), ShutdownError> {
        let Self {
            core,
            service,
            hooks,
            timeout,
        } = self;
        // Without a thread of its own, the drain may be inside what it waits for.
        let on_runtime = Handle::try_current().is_ok();
        let patience = if on_runtime {
            Patience::WhileProgressing
        } else {
            patience
        };
        let _inside = core.executors.enter_inside();
        let mut waiter = Waiter {
            core: &core,
            timeout,
            patience,
            signals: 2,
            error: None,
        };

        core.executors.cancel_unwanted();
        waiter.finish_calls();
        for Hook { name, action } in hooks {
            let (core, task) = (Arc::clone(&core), name.clone());
            waiter.finish_step(name, move || {
                let (kind, cause) = match catch(action) {
                    Ok(Ok(())) => return,
                    Ok(Err(error)) => (FailureKind::Error, error),
                    Err(panic) => (
                        FailureKind::Panicked,
                        format!("it panicked: {panic}").into(),
                    ),
                };
                core.executors
                    .report(Failure::new(&task, "shutdown", kind, cause));
            });
        }
        // Hooks may have made calls, and those may make more.
        waiter.finish_calls();
        core.executors.advance(Stage::Sealed);
        waiter.finish_calls();
        core.executors.close();
        while let Some(value) = core.values.pop() {
            let name = format!("the `Drop` of `{}`", value.type_name);
            waiter.finish_step(name.clone(), move || contain(&name, || drop(value)));
        }

        let grace = match waiter.error {
            _ if on_runtime => Duration::ZERO,
            Some(_) => AFTER_CANCEL,
            None => GRACE,
        };
        core.executors.stop(grace);
        service.stop(grace);
        waiter.error.map_or(Ok(()), Err)
    }
}

/// Waits for each step within the drain's limits, and keeps the list of what it gave up on.
struct Waiter<'a> {
    core: &'a Arc<Core>,
    timeout: Option<Duration>,
    patience: Patience,
    /// The count of signals that ends the current wait.
    signals: u32,
    error: Option<ShutdownError>,
}

impl Waiter<'_> {
    fn finish_calls(&mut self) {
        let executors = &self.core.executors;
        if executors.has_closed() {
            return;
        }
        let describe =
            || Vec::from_iter(executors.unfinished().iter().map(ToString::to_string)).join("; ");
        if let Err(reason) = self.wait(executors.idle(), self.timeout, describe) {
            let calls = executors.close();
            let settled = block_until(executors.idle(), Some(AFTER_CANCEL)).is_some();
            // With a timeout of zero, the wait may end on a worker that is merely going idle.
            if !(calls.is_empty() && settled) {
                self.give_up(reason).calls = calls;
            }
        }
    }

    /// Runs user code on a thread that can be left behind.
    fn finish_step(&mut self, name: String, step: impl FnOnce() + Send + 'static) {
        let executors = Arc::clone(&self.core.executors);
        let done = aside(move || {
            let _context = (executors.enter_inside(), executors.service().enter());
            step();
        });
        self.signals = self.signals.max(self.core.signals.received() + 1);
        let limit = self
            .timeout
            .or(self.error.as_ref().map(|_| GRACE))
            .map(|limit| limit.max(GRACE));
        if let Err(reason) = self.wait(done, limit, || name.clone()) {
            self.give_up(reason).steps.push(name);
        }
    }

    fn give_up(&mut self, reason: GaveUp) -> &mut ShutdownError {
        self.error.get_or_insert(ShutdownError {
            reason,
            calls: Vec::new(),
            steps: Vec::new(),
        })
    }

    fn wait(
        &self,
        done: impl Future<Output = ()>,
        limit: Option<Duration>,
        describe: impl Fn() -> String,
    ) -> Result<(), GaveUp> {
        let mut ended = pin!(async {
            tokio::select! {
                biased;
                () = done => Ok(()),
                () = self.core.signals.reach(self.signals) => Err(GaveUp::Signal),
            }
        });
        let began = Instant::now();
        let mut reported = began;
        let mut progress = (self.core.executors.progress(), began);
        loop {
            let left = limit.map_or(Duration::MAX, |limit| limit.saturating_sub(began.elapsed()));
            if let Some(result) =
                block_until(ended.as_mut(), Some(left.min(Duration::from_millis(250))))
            {
                return result;
            }
            if let Some(limit) = limit.filter(|&limit| began.elapsed() >= limit) {
                return Err(GaveUp::Timeout(limit));
            }
            if self.core.executors.progress() != progress.0 {
                progress = (self.core.executors.progress(), Instant::now());
            } else if self.patience == Patience::WhileProgressing
                && progress.1.elapsed() >= NO_PROGRESS
            {
                return Err(GaveUp::NoProgress(NO_PROGRESS));
            }
            if reported.elapsed() >= REPORT_EVERY {
                reported = Instant::now();
                log::warn!("shutting down, and still waiting for {}", describe());
            }
        }
    }
}

/// Starts `work` on a new thread, or does it here if the system refuses one.
fn aside<T, F>(work: F) -> impl Future<Output = T>
where
    T: Send + 'static,
    F: FnOnce() -> T + Send + 'static,
{
    let (sender, result) = oneshot::channel();
    let once = waker_fn(move || _ = sender.send(work()));
    let moved = once.clone();
    let thread = thread::Builder::new()
        .name("async-core-stop".into())
        .spawn(|| moved.wake());
    let thread = thread.map_err(|_| once.wake()).ok();
    async {
        let value = result
            .await
            .expect("the steps of a drain contain every panic");
        // It is about to end, and no thread may outlive the shutdown.
        thread.into_iter().for_each(|thread| _ = thread.join());
        value
    }
}
