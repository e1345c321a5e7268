//! A handle that is resolved by hand rather than by a body.

use std::sync::Arc;

use super::TaskHandle;
use crate::task::body::NoBody;
use crate::task::call::{Call, HostRef, Unhosted};
use crate::task::cell::Cell;
use crate::task::error::{TaskError, TaskErrorKind};
use crate::task::function::Function;
use crate::task::header::Header;
use crate::task::state::{Kind, State, Status};
use crate::task::verdict::NeverFails;
use crate::task::wait::waker_fn;
use crate::time::Timer;

static PROMISED: Function = Function::new(|| "promise");

/// Resolves a [`TaskHandle`], to `Cancelled` if it is dropped. Nothing is counted or reported.
pub(crate) struct Promise<R: Send + 'static> {
    cell: Arc<Cell<NoBody, R, NeverFails>>,
}

impl<R: Send + 'static> Promise<R> {
    pub(crate) fn new(timer: Option<Arc<Timer>>) -> (Self, TaskHandle<R>) {
        let host = Unhosted {
            timer,
            ..Unhosted::default()
        };
        let promise = Self::named(&PROMISED, false);
        promise.cell.start(&mut None);
        let handle = promise.handle_later()(host.into_ref());
        (promise, handle)
    }

    /// It may begin held back for [`Submit`](crate::Submit).
    pub(crate) fn named(function: &'static Function, is_held: bool) -> Self {
        let status = Status::new(Kind::Blocking);
        let status = if is_held {
            status.held()
        } else {
            status.to(State::Queued, 0)
        };
        let cell = Cell::new(Header::new(function, status), NoBody, ());
        Self { cell }
    }

    #[cfg(feature = "durable")]
    pub(crate) fn call(&self) -> Arc<dyn Call> {
        self.cell.clone()
    }

    /// Makes its handle, for a host that may own the promise.
    pub(crate) fn handle_later(&self) -> impl FnOnce(HostRef) -> TaskHandle<R> + use<R> {
        let (cell, is_held) = (self.cell.clone(), self.cell.header().status().is_held());
        move |host| TaskHandle::new(cell, host, is_held)
    }

    pub(super) fn wake_waiter(&self) {
        self.cell.wake_waiter();
    }

    pub(crate) fn resolve(self, result: Result<R, TaskError>) {
        self.settle(result);
    }

    /// Runs `action` when the handle is cancelled, or now if it has been.
    pub(crate) fn on_cancel(&self, action: impl FnOnce() + Send + 'static) {
        let waker = waker_fn(action);
        if !self.cell.wake_on_abort(&waker) {
            waker.wake();
        }
    }

    pub(super) fn settle(&self, result: Result<R, TaskError>) {
        (self.cell.core()).resolve(
            &Unhosted::default(),
            result.map_err(TaskError::expected),
            None,
        );
    }
}

impl<R: Send + 'static> Drop for Promise<R> {
    fn drop(&mut self) {
        if !self.cell.header().state().is_resolved() {
            self.settle(Err(TaskErrorKind::Cancelled.into()));
        }
    }
}
