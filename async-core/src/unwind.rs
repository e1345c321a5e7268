//! Keeps a panic in user code from spreading to the thread that happened to run it.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Runs `code`, and turns a panic into its message.
#[inline]
pub(crate) fn catch<T>(code: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(code)).map_err(message)
}

/// Runs `code`, and logs a panic as one in `what`.
#[inline]
pub(crate) fn contain(what: &str, code: impl FnOnce()) {
    if let Err(message) = catch(code) {
        crate::log::error!("{what} panicked: {message}");
    }
}

#[cold]
pub(crate) fn message(payload: Box<dyn Any + Send>) -> String {
    let text = payload
        .downcast_ref::<&str>()
        .copied()
        .or_else(|| payload.downcast_ref::<String>().map(String::as_str))
        .unwrap_or("a panic without a message")
        .to_owned();
    // The payload is a user's value too, and its `Drop` may panic in turn.
    if let Err(again) = catch_unwind(AssertUnwindSafe(|| drop(payload))) {
        std::mem::forget(again);
    }
    text
}
