//! The steps of a shutdown, in order, on a thread of their own.

mod aside;
mod patience;
mod waiter;

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::oneshot;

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
    service: Service,
    hooks: Vec<Hook>,
    begun: oneshot::Sender<UnderWay>,
}

type UnderWay = Pin<Box<dyn Future<Output = Ending> + Send>>;

/// The end of a drain, whether a signal or the app's owner begins it.
pub(super) struct Drained(oneshot::Receiver<UnderWay>);

impl Drained {
    pub(super) async fn wait(self) -> Result<(), ShutdownError> {
        let under_way = self.0.await.expect("only `begin` consumes a drain");
        under_way.await.0.take().map_or(Ok(()), Err)
    }
}

impl Drain {
    pub(super) fn new(service: Service, hooks: Vec<Hook>) -> (Self, Drained) {
        let (begun, drained) = oneshot::channel();
        let drain = Self {
            service,
            hooks,
            begun,
        };
        (drain, Drained(drained))
    }

    pub(super) fn begin(self, core: Arc<Core>) {
        core.begin_stopping();
        core.advance(Stage::Draining);
        let ending = aside(move || {
            let error = Self::run(&core, self.service, self.hooks).err();
            let is_awaited = core.patience.lock().is_some();
            core.signals.finish(error.as_ref(), is_awaited);
            Ending(error)
        });
        _ = self.begun.send(Box::pin(ending));
    }

    fn run(core: &Core, service: Service, hooks: Vec<Hook>) -> Result<(), ShutdownError> {
        // Without a thread of its own, the drain may be inside what it waits for.
        let on_runtime = Handle::try_current().is_ok();
        if on_runtime {
            *core.patience.lock() = Some(Patience::WhileProgressing);
        }
        let executors = &core.executors;
        let mut waiter = Waiter::new(core, core.reloader.shutdown_timeout());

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
        #[cfg(feature = "durable")]
        core.tasks.durable.iter().for_each(|it| it.finish());
        core.scheduler.leave_cluster();
        service.stop(grace);
        waiter.into_result()
    }
}

/// The runtime of hooks and of managed values' `Drop`. The executors' runtimes may be stuck, and
/// what a hook spawns must not hold up the service thread.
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
