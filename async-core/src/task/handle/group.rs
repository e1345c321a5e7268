//! One handle for several calls, whose results nobody receives.

use std::sync::Arc;
use std::task::{Wake, Waker};

use super::{Promise, TaskHandle};
use crate::sync::Mutex;
use crate::task::call::{Call, Host, HostRef, Join, Unhosted, Wait};
use crate::task::error::TaskError;
use crate::task::failure::Failure;
use crate::task::state::State;
use crate::time::Timer;

#[derive(Default)]
pub(crate) struct Group {
    calls: Vec<(Arc<dyn Call>, HostRef)>,
    /// Each begins to watch one call.
    watchers: Vec<Box<dyn FnOnce(Arc<Unfinished>)>>,
}

impl Group {
    pub(crate) fn add<R: 'static>(&mut self, mut handle: TaskHandle<R>) {
        handle.submit_if_held();
        let Some(call) = handle.call.take() else {
            return;
        };
        let host = Arc::clone(&handle.host);
        self.calls.push((call.clone(), Arc::clone(&host)));
        self.watchers.push(Box::new(|group| {
            let (watched, group) = (Arc::clone(&call), Mutex::new(Some(group)));
            let waker = Waker::from(Arc::new(Watcher { call, host, group }));
            if !watched.wake_on_resolve(&waker) {
                waker.wake();
            }
        }));
    }

    /// It resolves when every call has, and each failure has been reported.
    pub(crate) fn into_handle(self, timer: Arc<Timer>) -> TaskHandle<()> {
        let members = Members {
            calls: self.calls,
            own: Unhosted {
                name: "",
                timer: Some(timer),
            },
        };
        // As long as it is queued, each poll of its handle offers the waiting task's slot again.
        let (promise, handle) = Promise::queued(Arc::new(Arc::new(members)));
        let group = Arc::new(Unfinished(promise));
        self.watchers
            .into_iter()
            .for_each(|watch| watch(Arc::clone(&group)));
        handle
    }
}

/// Held for each call that has not resolved.
struct Unfinished(Promise<()>);

impl Drop for Unfinished {
    fn drop(&mut self) {
        self.0.settle(Ok(()));
    }
}

struct Watcher<R> {
    call: Arc<dyn Join<R>>,
    host: HostRef,
    group: Mutex<Option<Arc<Unfinished>>>,
}

impl<R> Wake for Watcher<R> {
    fn wake(self: Arc<Self>) {
        if self.call.header().state().is_resolved() {
            let _group = self.group.lock().take();
            self.call.detach(&**self.host);
        } else {
            // It has been queued, and may need a loan.
            let group = self.group.lock().clone();
            group.inspect(|group| group.0.wake_waiter());
        }
    }
}

/// The host of the group's handle. It passes a wait or a cancel on to the executor of each call.
struct Members {
    calls: Vec<(Arc<dyn Call>, HostRef)>,
    own: Unhosted,
}

impl Members {
    /// For what concerns the thread, which any executor knows.
    fn any(&self) -> &dyn Host {
        self.calls.first().map_or(&self.own, |(_, host)| &***host)
    }

    fn unresolved(&self) -> impl Iterator<Item = &(Arc<dyn Call>, HostRef)> {
        self.calls
            .iter()
            .filter(|(call, _)| !call.header().state().is_resolved())
    }
}

impl Host for Members {
    fn name(&self) -> &str {
        self.own.name()
    }

    fn timer(&self) -> Option<&Arc<Timer>> {
        self.own.timer()
    }

    fn submit(&self, call: Arc<dyn Call>) {
        self.own.submit(call);
    }

    fn abort(&self, group: &dyn Call, error: TaskError, wanted: fn(State) -> bool) -> bool {
        let is_aborted = self.own.abort(group, error.clone().expected(), wanted);
        // Last first, so that a slot which one frees starts no other.
        for (call, host) in self.calls.iter().rev().filter(|_| is_aborted) {
            host.cancel(&**call, error.clone());
        }
        is_aborted
    }

    fn report(&self, failure: Failure) {
        self.any().report(failure);
    }

    fn awaited(&self, _group: &dyn Fn() -> Arc<dyn Call>) -> Option<Wait> {
        let waits = self
            .unresolved()
            .filter_map(|(call, host)| host.awaited(&|| Arc::clone(call)));
        Some(Box::new(Vec::from_iter(waits)))
    }

    fn block(&self, wait: &mut dyn FnMut()) {
        self.any().block(wait);
    }

    fn in_runtime(&self, code: &mut dyn FnMut()) {
        self.any().in_runtime(code);
    }

    fn offload(&self, work: Waker) {
        self.any().offload(work);
    }
}
