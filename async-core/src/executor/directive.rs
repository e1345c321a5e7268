//! Lets the scheduler steer a call that generated code makes.

use std::cell::Cell;
use std::sync::Arc;

use super::Executor;
use crate::sync::thread_local;
use crate::task::{Call, Steering, TaskError, TaskErrorKind};

thread_local! {
    static PENDING: Cell<Option<Directive>> = const { Cell::new(None) };
    static MADE: Cell<Option<Canceller>> = const { Cell::new(None) };
}

/// How a job's run differs from a plain call.
pub(crate) struct Directive {
    pub(crate) executor: Executor,
    /// Whether a full executor resolves the call to `Rejected`, unreported, rather than taking it.
    pub(crate) bounded: bool,
    pub(crate) steering: Box<Steering>,
}

/// Applies `directive` to the first annotated call that `code` makes on this thread. That call never
/// blocks, and runs no decorator here. Its handle is only to be dropped, and the observer
/// may be told of its end before this returns.
pub(crate) fn direct<T>(directive: Directive, code: impl FnOnce() -> T) -> (T, Option<Canceller>) {
    /// A panic in `code` must not leave the directive for some later call.
    struct Withdraw;

    impl Drop for Withdraw {
        fn drop(&mut self) {
            drop((take(), MADE.with(Cell::take)));
        }
    }

    PENDING.with(|pending| pending.set(Some(directive)));
    let _withdraw = Withdraw;
    (code(), MADE.with(Cell::take))
}

#[inline]
pub(super) fn take() -> Option<Directive> {
    PENDING.try_with(Cell::take).ok().flatten()
}

pub(super) fn record(executor: &Executor, call: &Arc<dyn Call>) {
    MADE.with(|made| {
        made.set(Some(Canceller {
            executor: executor.clone(),
            call: Arc::clone(call),
        }))
    });
}

/// Cancels a directed call, as its handle would.
#[derive(Clone)]
pub(crate) struct Canceller {
    executor: Executor,
    call: Arc<dyn Call>,
}

impl Canceller {
    pub(crate) fn cancel(&self) {
        self.executor.pool.abort(
            &*self.call,
            TaskError::from(TaskErrorKind::Cancelled).expected(),
        );
    }
}
