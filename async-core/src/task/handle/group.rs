//! One handle for several calls, whose results nobody receives.

use std::sync::Arc;
use std::task::{Wake, Waker};

use super::{Promise, TaskHandle};
use crate::sync::Mutex;
use crate::task::call::{
    Call, Host, HostRef, Join, Storing, SubmitOptions, Unhosted, Wait, take_held,
};
use crate::task::error::TaskError;
use crate::task::failure::Failure;
use crate::task::function::Function;
use crate::task::state::State;
use crate::time::Timer;

static GROUP: Function = Function::new(|| "publish(..)::here");

type Member = (Arc<dyn Call>, HostRef);

#[derive(Default)]
pub(crate) struct Group {
    calls: Vec<Member>,
    /// Each begins to watch one call.
    watchers: Vec<Box<dyn FnOnce(Arc<Unfinished>)>>,
    /// `Some` if the group is held back for [`Submit`](crate::Submit): the calls that wait with it.
    held: Option<Vec<Member>>,
}

impl Group {
    /// A group whose calls all get the options that its own handle is submitted with.
    pub(crate) fn held() -> Self {
        let held = Some(Vec::new());
        Self {
            held,
            ..Self::default()
        }
    }

    pub(crate) fn add<R: 'static>(&mut self, mut handle: TaskHandle<R>) {
        if self.held.is_none() {
            handle.submit_if_held();
        }
        let Some(call) = handle.call.take() else {
            return;
        };
        let member = (call.clone() as Arc<dyn Call>, Arc::clone(&handle.host));
        if let Some(held) = self.held.as_mut().filter(|_| take_held(&*call)) {
            held.push(member.clone());
        }
        self.calls.push(member);
        // A durable call is asked after only while its host lives, which the group's handle decides.
        let host = match handle.host.storing() {
            Some(_) => Unhosted::default().into_ref(),
            None => Arc::clone(&handle.host),
        };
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
        let promise = Promise::named(&GROUP, self.held.is_some());
        let (handle, group) = (promise.handle_later(), Arc::new(Unfinished(promise)));
        let members = Members {
            calls: self.calls,
            held: Mutex::new(self.held.map(|held| (held, Arc::clone(&group)))),
            own: Unhosted {
                timer: Some(timer),
                ..Unhosted::default()
            },
        };
        self.watchers
            .into_iter()
            .for_each(|watch| watch(Arc::clone(&group)));
        handle(Arc::new(Arc::new(members)))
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
    calls: Vec<Member>,
    /// Until the group is submitted, before which it does not resolve.
    held: Mutex<Option<(Vec<Member>, Arc<Unfinished>)>>,
    own: Unhosted,
}

impl Members {
    /// For what concerns the thread, which any executor knows.
    fn any(&self) -> &dyn Host {
        self.calls.first().map_or(&self.own, |(_, host)| &***host)
    }

    fn unresolved(&self) -> impl Iterator<Item = &Member> {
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
        self.submit_with(call, SubmitOptions::default());
    }

    fn submit_with(&self, _group: Arc<dyn Call>, options: SubmitOptions) {
        let held = self.held.lock().take();
        let options = SubmitOptions {
            group: Some(Arc::default()),
            ..options
        };
        for (part, (call, host)) in (0..).zip(held.iter().flat_map(|held| &held.0)) {
            host.submit_with(
                Arc::clone(call),
                SubmitOptions {
                    part,
                    ..options.clone()
                },
            );
        }
    }

    fn storing(&self) -> Option<Vec<Arc<dyn Storing>>> {
        let durable = self.calls.iter().filter_map(|(_, host)| host.storing());
        let durable = Vec::from_iter(durable.flatten());
        (self.calls.is_empty() || !durable.is_empty()).then_some(durable)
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
