//! The steps of a shutdown, in order, on a thread of their own.

mod aside;
mod patience;
mod waiter;

use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::{Builder, Handle, Runtime};

pub(super) use patience::Patience;

use super::hook::Hook;
use super::{Core, ShutdownError};
use crate::executor::{Executors, Service, Stage};
use crate::log;
use crate::unwind::catch;
use aside::aside;
use waiter::{GRACE, Waiter};

const THREAD_NAME: &str = "async-core-stop";

pub(super) struct Drain {
    pub(super) core: Arc<Core>,
    pub(super) service: Service,
    pub(super) hooks: Vec<Hook>,
    pub(super) timeout: Option<Duration>,
}

impl Drain {
    /// Gives the drain's end, or `None` to one of the app's own tasks, which it waits for.
    pub(super) fn begin(
        self,
        patience: Patience,
    ) -> Option<impl Future<Output = Result<(), ShutdownError>>> {
        self.core.begin_stopping();
        self.core.executors.advance(Stage::Draining);
        let is_awaited = !self.core.executors.is_own_thread();
        let patience = if is_awaited { patience } else { Patience::Full };
        let ending = aside(move || Ending(self.run(patience).err()));
        is_awaited.then_some(async { ending.await.0.take().map_or(Ok(()), Err) })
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
        let executors = &core.executors;
        let mut waiter = Waiter::new(&core, timeout, patience);

        // Cancelling runs callbacks and failure handlers, which may be stuck.
        if executors
            .iter()
            .any(|executor| !executor.settings().wait_for_tasks_on_shutdown)
        {
            let unwanted = Arc::clone(executors);
            executors.offload(move || unwanted.cancel_unwanted());
        }
        waiter.finish_calls(Duration::ZERO);

        let mut steps = Steps {
            executors,
            runtime: None,
        };
        for hook in hooks {
            let executors = Arc::clone(executors);
            waiter.finish_step(hook.name.clone(), steps.runtime(), move || {
                hook.run(&executors);
            });
        }
        // Hooks may have made calls, and those may make more.
        waiter.finish_calls(GRACE);
        executors.advance(Stage::Sealed);
        waiter.finish_calls(GRACE);
        executors.close();
        while let Some(value) = core.values.pop() {
            let name = format!("the `Drop` of `{}`", value.type_name);
            waiter.finish_step(name, steps.runtime(), move || drop(value));
        }

        let grace = if on_runtime {
            Duration::ZERO
        } else {
            waiter.grace_for_threads()
        };
        executors.stop(grace);
        if let Some(runtime) = steps.runtime {
            runtime.shutdown_timeout(grace);
        }
        core.scheduler.leave_cluster();
        service.stop(grace);
        waiter.into_result()
    }
}

/// The runtime of hooks and of managed values' `Drop`. The executors' runtimes may be stuck, and
/// what a hook spawns must not hold up the service thread, which receives the signals.
struct Steps<'a> {
    executors: &'a Arc<Executors>,
    runtime: Option<Runtime>,
}

impl Steps<'_> {
    fn runtime(&mut self) -> Handle {
        if self.runtime.is_none() {
            let executors = Arc::clone(self.executors);
            let mut builder = Builder::new_multi_thread();
            builder
                .enable_all()
                .worker_threads(1)
                .thread_name(THREAD_NAME)
                .on_thread_start(move || std::mem::forget(executors.enter_inside()));
            // Tokio panics when the system refuses a thread, and the hooks must run even then.
            self.runtime = catch(|| builder.build().ok()).ok().flatten();
        }
        let own = self.runtime.as_ref().map(Runtime::handle);
        own.unwrap_or(self.executors.service()).clone()
    }
}

/// Logs the drain's error if nobody takes it.
struct Ending(Option<ShutdownError>);

impl Drop for Ending {
    fn drop(&mut self) {
        if let Some(error) = &self.0 {
            log::error!("{error}");
        }
    }
}
