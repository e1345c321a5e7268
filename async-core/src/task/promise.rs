//! A handle that is resolved by hand rather than by a body.

use std::sync::Arc;

use super::call::Phase;
use super::verdict::{NeverFails, Verdict};
use super::{
    Body, Call, Cell, Header, Host, Lane, TaskError, TaskErrorKind, TaskFn, TaskHandle, Unhosted,
    Venue, waker_fn,
};

static PROMISED: TaskFn = TaskFn::new(|| "promise", "", file!(), line!());

/// Resolves a [`TaskHandle`], to `Cancelled` if it is dropped. Nothing is counted or reported.
pub(crate) struct Promise<R: Send + 'static> {
    cell: Arc<Cell<NoBody, R, NeverFails>>,
    host: Arc<Unhosted>,
}

impl<R: Send + 'static> Promise<R> {
    pub(crate) fn new(timer: Option<Arc<crate::time::Timer>>) -> (Self, TaskHandle<R>) {
        let cell = Cell::new(Header::new(&PROMISED, Lane::Blocking, None, None), NoBody);
        cell.start();
        let host = Arc::new(Unhosted { name: "", timer });
        let handle = TaskHandle::new(cell.clone(), host.clone());
        (Self { cell, host }, handle)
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

    fn settle(&self, result: Result<R, TaskError>) {
        self.cell.resolve(
            &*self.host,
            result.map_err(TaskError::expected),
            Phase::ENDED,
            0,
        );
    }
}

impl<R: Send + 'static> Drop for Promise<R> {
    fn drop(&mut self) {
        if !self.cell.header().phase().is_resolved() {
            self.settle(Err(TaskErrorKind::Cancelled.into()));
        }
    }
}

struct NoBody;

impl<R> Body<R> for NoBody {
    const LANE: Lane = Lane::Blocking;

    fn run<'a, V: Verdict<R>>(
        _: &'a Cell<Self, R, V>,
        _: &'a Arc<dyn Call>,
        _: &'a dyn Host,
        _: Venue<'a, '_>,
    ) {
        unreachable!("a promise is never queued");
    }
}
