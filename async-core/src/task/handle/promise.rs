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
    host: HostRef,
}

impl<R: Send + 'static> Promise<R> {
    pub(crate) fn new(timer: Option<Arc<Timer>>) -> (Self, TaskHandle<R>) {
        let (promise, handle) = Self::queued(Unhosted { name: "", timer }.into_ref());
        promise.cell.start(&mut None);
        (promise, handle)
    }

    pub(super) fn queued(host: HostRef) -> (Self, TaskHandle<R>) {
        let status = Status::new(Kind::Blocking).to(State::Queued, 0);
        let header = Header::new(&PROMISED, status);
        let cell = Cell::new(header, NoBody, ());
        let handle = TaskHandle::new(cell.clone(), host.clone(), false);
        (Self { cell, host }, handle)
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
        (self.cell.core()).resolve(&**self.host, result.map_err(TaskError::expected), None);
    }
}

impl<R: Send + 'static> Drop for Promise<R> {
    fn drop(&mut self) {
        if !self.cell.header().state().is_resolved() {
            self.settle(Err(TaskErrorKind::Cancelled.into()));
        }
    }
}
