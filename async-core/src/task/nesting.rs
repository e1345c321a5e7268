//! Runs user code outside an attempt: callbacks and `Drop`s. These may make or cancel calls, whose
//! own callbacks and `Drop`s would then nest without end.

use std::cell::Cell;

use super::call::Host;
use super::wait::waker_fn;
use crate::sync::{self, thread_local};
use crate::unwind::contain;

const DEEPEST: u32 = 16;

thread_local! {
    static DEPTH: Cell<u32> = const { Cell::new(0) };
}

/// One level of user code on this thread's stack.
pub(crate) struct Nested(());

impl Nested {
    /// `None` if the stack is too deep, or the thread is one that runs no user code.
    pub(crate) fn enter() -> Option<Self> {
        let depth = DEPTH.with(Cell::get);
        (depth < DEEPEST && !sync::is_internal_thread()).then(|| {
            DEPTH.with(|it| it.set(depth + 1));
            Self(())
        })
    }
}

impl Drop for Nested {
    fn drop(&mut self) {
        DEPTH.with(|it| it.set(it.get() - 1));
    }
}

/// Runs `code` inside a runtime, here if it may and else on a spare thread. Logs a panic as one in
/// `what`.
pub(super) fn run(host: &dyn Host, what: &'static str, code: impl FnOnce() + Send + 'static) {
    let Some(_nested) = Nested::enter() else {
        return host.offload(waker_fn(move || contain(what, code)));
    };
    let mut code = Some(code);
    host.in_runtime(&mut || code.take().into_iter().for_each(|code| contain(what, code)));
}

/// Drops a user's value.
#[inline]
pub(super) fn discard<T: Send + 'static>(host: &dyn Host, value: T) {
    if std::mem::needs_drop::<T>() {
        // Boxed, so that the rest is compiled once.
        discard_boxed(host, Box::new(value));
    }
}

pub(super) fn discard_boxed(host: &dyn Host, value: Box<dyn Send>) {
    run(host, "the `Drop` of a task's argument or result", || {
        drop(value)
    });
}
