//! What durable calls ask of the executors, which know them only as runs.

use std::time::Duration;

use super::entry::route_of;
use super::handle::Executor;
use super::settings::Growth;
use super::worker::Worker;
use crate::registry::TaskFn;
use crate::task::{Failure, Host, HostRef, RetryPolicy, TaskError};

/// Where and how an app runs a function.
pub(crate) struct Placement {
    pub(crate) executor: Executor,
    /// The executor's place among the app's.
    pub(crate) index: usize,
    pub(crate) timeout: Option<Duration>,
    pub(crate) retry: Option<RetryPolicy>,
}

#[derive(Clone, Copy)]
pub(crate) struct Slots {
    /// How many calls the executor would start now, if it were idle.
    pub(crate) open: usize,
    /// How far it grows for calls that are queued, short of a full queue.
    pub(crate) most: usize,
}

impl Placement {
    pub(crate) fn slots(&self) -> Slots {
        let pool = self.executor.gate.pool();
        let (limits, settings) = (pool.limits(), pool.settings.get());
        let open = if self.executor.is_paused() {
            0
        } else {
            limits.core as usize
        };
        let most = if settings.growth == Growth::Elastic {
            settings.max_size
        } else {
            open
        };
        Slots { open, most }
    }

    /// With every slot taken: a number that changes when any call of the executor ends.
    pub(crate) fn busy_mark(&self) -> Option<u64> {
        let pool = self.executor.gate.pool();
        (pool.slots.taken() >= pool.limits().core).then(|| pool.in_flight.released())
    }

    /// Whether the task that is running here is one of the executor's.
    pub(crate) fn is_current(&self) -> bool {
        Worker::current_in(&self.executor.gate.workers).is_some()
    }

    pub(crate) fn report(&self, failure: Failure) {
        self.executor.gate.report(failure);
    }
}

/// The function's executor in the current app, and why it refuses the function's calls, if it does.
pub(crate) fn host_of(task: &'static TaskFn) -> (HostRef, Option<TaskError>) {
    let route = route_of(task);
    (
        route.host,
        route.overrides.and_then(|it| it.refusal.clone()),
    )
}

pub(crate) fn is_in_task() -> bool {
    Worker::current().is_some()
}
