//! A job's run often only waits for a task. So when a run is cancelled or times out, the call that
//! it is waiting for is cancelled too, and the run lasts until that call has really ended.

use std::cell::RefCell;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use crate::task::call::{Call, HostRef};
use crate::task::error::{TaskError, TaskErrorKind};
use crate::task::state::{Kind, State};
use crate::task::wait::{block_on, waker_fn};

thread_local! {
    /// `Some` while the future of an aborted run is being dropped.
    static ABANDONED: RefCell<Option<Vec<Arc<dyn Call>>>> = const { RefCell::new(None) };
}

/// Runs `drop`, which drops the future of an aborted run, and waits for the calls that it awaited.
pub(in crate::task) async fn abandon(drop: impl FnOnce()) {
    let outer = ABANDONED.replace(Some(Vec::new()));
    drop();
    for call in ABANDONED.replace(outer).into_iter().flatten() {
        end_of(&*call).await;
    }
}

/// The handle of `call` is dropped in the middle of an `.await`.
pub(super) fn dropped(call: Arc<dyn Call>, host: &HostRef) {
    let is_abandoned = ABANDONED.try_with(|calls| calls.borrow().is_some()) == Ok(true);
    // A promise has no executor, and may be waiting for this very run.
    if is_abandoned && host.current_call().is_some() {
        cancel(&*call, host);
        ABANDONED.with_borrow_mut(|calls| calls.as_mut().map(|calls| calls.push(call)));
    }
}

/// Runs `wait`, which blocks until `call` resolves.
pub(super) fn block(call: Arc<dyn Call>, host: &HostRef, wait: &mut dyn FnMut()) {
    let is_fn_run = |it: &Arc<dyn Call>| {
        it.header().run().is_some() && it.header().status().kind() == Kind::Blocking
    };
    let Some(run) = host.current_call().filter(is_fn_run) else {
        return host.block(wait);
    };
    let (unwanted, its_host) = (Arc::downgrade(&call), Arc::clone(host));
    let on_abort = move || {
        unwanted
            .upgrade()
            .iter()
            .for_each(|it| cancel(&**it, &its_host))
    };
    // What a run calls after its abort is its clean-up, and is left alone.
    let is_linked = run.wake_on_abort(&waker_fn(on_abort));
    host.block(wait);
    if is_linked && run.header().state() == State::Stopping {
        block_on(end_of(&*call));
    }
}

fn cancel(call: &dyn Call, host: &HostRef) {
    host.cancel(call, TaskError::from(TaskErrorKind::Cancelled).expected());
}

fn end_of(call: &dyn Call) -> impl Future<Output = ()> {
    poll_fn(|context| match call.wake_on_end(context.waker()) {
        true => Poll::Pending,
        false => Poll::Ready(()),
    })
}
