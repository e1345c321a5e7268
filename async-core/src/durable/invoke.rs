//! Runs a durable function's body from stored arguments.
//!
//! The body is a closure inside the function, since only there can it name `self`. So a worker calls
//! the function as any caller would, and a thread-local tells it to hand over its body this once.

use std::any::Any;
use std::cell::Cell;

use futures_util::future::BoxFuture;

use super::json::{Arguments, Codec};
use crate::executor::current_values;
use crate::inject::{Need, Values};
use crate::registry::TaskFn;
use crate::task::verdict::Verdict;
use crate::task::{Retry, TaskError, TaskErrorKind};
use crate::unwind::contain;

/// The way to call a durable function. It stands beside the function, or beside its `impl` block.
#[derive(Debug)]
pub struct Invoker {
    /// As in the attribute.
    pub name: Option<&'static str>,
    /// Gives the type of the `impl` block.
    pub owner: Option<fn() -> &'static str>,
    /// The function's own name.
    pub function: &'static str,
    /// The names that its calls have been stored under before.
    pub aliases: &'static [&'static str],
    /// Whether it is an `async fn`.
    pub is_async: bool,
    /// A method's instance. The function's task checks its parameters.
    pub needs: &'static [Need],
    /// Calls it.
    pub call: fn(&Values, &Arguments<'_>) -> Result<(), String>,
}

inventory::collect!(Invoker);

/// A success gives its result as JSON, or else why that cannot be stored.
pub(super) type Returned = Result<Result<Option<String>, String>, Failed>;

pub(super) struct Failed {
    text: String,
    /// What the attribute's `when` says.
    retry: Retry,
    error: Box<dyn Any + Send>,
}

impl Failed {
    /// Another attempt would find the same.
    fn to_start(reason: String) -> Self {
        Self {
            error: Box::new(TaskError::new(TaskErrorKind::Failed, reason.clone())),
            text: reason,
            retry: Retry::No,
        }
    }

    pub(super) fn retry(attempted: &Result<(), Self>) -> Retry {
        attempted.as_ref().err().map_or(Retry::No, |it| it.retry)
    }
}

/// The verdict on an attempt, whose function's own types are out of sight by then.
#[derive(Clone, Copy)]
pub(super) struct Erased;

impl Verdict<Result<(), Failed>> for Erased {
    fn is_err(value: &Result<(), Failed>) -> bool {
        value.is_err()
    }

    fn text(value: &Result<(), Failed>) -> Option<String> {
        Some(value.as_ref().err()?.text.clone())
    }

    fn into_error(value: Result<(), Failed>) -> Box<dyn Any + Send> {
        value.map_or_else(|failed| failed.error, |()| Box::new(()))
    }
}

pub(super) fn erase<R, V: Verdict<R>>(
    value: R,
    when: impl Fn(&R) -> Retry,
    codec: &Codec<R>,
) -> Returned {
    let Some(text) = V::text(&value) else {
        // The work is done, and must not fail for this.
        let written = crate::unwind::catch(|| (codec.write)(&value));
        return Ok(written.flatten());
    };
    let mut retry = Retry::No;
    contain("the `when` of a retry", || retry = when(&value));
    let error = V::into_error(value);
    Err(Failed { text, retry, error })
}

pub(super) enum Attempt {
    /// A `fn` runs where it is called.
    Over(Returned),
    Future(BoxFuture<'static, Returned>),
}

thread_local! {
    static ASKED: Cell<Option<&'static TaskFn>> = const { Cell::new(None) };
    static HANDED_OVER: Cell<Option<Attempt>> = const { Cell::new(None) };
}

/// Whether this call of `task` is the worker's. The calls that its body makes are not.
pub(super) fn is_asked(task: &'static TaskFn) -> bool {
    let is_asked = ASKED.get().is_some_and(|asked| asked.id() == task.id());
    is_asked && ASKED.take().is_some()
}

pub(super) fn hand_over(attempt: Attempt) {
    HANDED_OVER.set(Some(attempt));
}

/// On a worker.
pub(super) fn invoke(task: &'static TaskFn, invoker: &Invoker, arguments: &str) -> Attempt {
    struct Asking;

    impl Drop for Asking {
        fn drop(&mut self) {
            ASKED.set(None);
        }
    }

    let call = || {
        let (arguments, _asking) = (Arguments::parse(arguments)?, Asking);
        let values = current_values().ok_or("the app has shut down")?;
        ASKED.set(Some(task));
        (invoker.call)(&values, &arguments)?;
        HANDED_OVER
            .take()
            .ok_or("its function is not durable".into())
    };
    call().unwrap_or_else(|reason| Attempt::Over(Err(Failed::to_start(reason))))
}
