//! Where a call begins.

use std::sync::Arc;

use super::{Executor, scope};
use crate::task::verdict::Verdict;
use crate::task::{
    Args, Async, Blocking, Body, Call, Cell, Extras, Header, Host, Lane, TaskError, TaskErrorKind,
    TaskFn, TaskHandle, Unhosted,
};

/// Submits the body of an annotated `fn`.
#[inline]
pub(crate) fn call_blocking<R, V, F>(
    function: &'static TaskFn,
    _: V,
    args: Args,
    body: F,
) -> TaskHandle<R>
where
    R: Send + 'static,
    V: Verdict<R>,
    F: FnOnce() -> R + Send + 'static,
{
    call::<_, R, V>(function, None, args, Blocking(body))
}

/// Submits the body of an annotated `async fn`.
#[inline]
pub(crate) fn call_async<R, V, F, Fut>(
    function: &'static TaskFn,
    _: V,
    args: Args,
    body: F,
) -> TaskHandle<R>
where
    R: Send + 'static,
    V: Verdict<R>,
    F: FnOnce() -> Fut + Send + 'static,
    Fut: Future<Output = R> + Send + 'static,
{
    call::<_, R, V>(function, None, args, Async(body))
}

/// Only this much is compiled for each function.
#[inline]
pub(super) fn call<B: Body<R>, R: Send + 'static, V: Verdict<R>>(
    function: &'static TaskFn,
    executor: Option<&Executor>,
    args: Args,
    body: B,
) -> TaskHandle<R> {
    let (header, route) = prepare(function, executor, B::LANE, args);
    let cell = Cell::<B, R, V>::new(header, body);
    TaskHandle::new(cell.clone(), route.send(cell))
}

enum Route {
    Call(Arc<Executor>),
    Captured,
    Fail(Arc<dyn Host>, TaskError),
}

fn prepare(
    function: &'static TaskFn,
    executor: Option<&Executor>,
    lane: Lane,
    args: Args,
) -> (Header, Route) {
    if executor.is_none() && super::run::is_captured() {
        let extras = Extras::capture(args, None, true);
        return (Header::new(function, lane, extras, None), Route::Captured);
    }
    let executor = (executor.cloned().map(Arc::new)).or_else(|| scope::executor_of(function));
    let sampled = executor
        .as_ref()
        .and_then(|executor| executor.pool.sampler.pick());
    let mut decoration = None;
    let route = match executor {
        None => {
            let reason = "no app is running; call `App::builder().start()` first and keep the \
                          `App` (in a test, `start_test()`, and `enter` or `scope` on other threads)";
            let host = Unhosted {
                name: function.executor(),
                timer: None,
            };
            Route::Fail(
                Arc::new(host),
                TaskError::new(TaskErrorKind::NotRunning, reason),
            )
        }
        Some(executor) => match executor.decoration() {
            Ok(made) => {
                decoration = made;
                Route::Call(executor)
            }
            Err(error) => Route::Fail(executor, error),
        },
    };
    let extras = Extras::capture(args, decoration, false);
    (Header::new(function, lane, extras, sampled), route)
}

impl Route {
    fn send(self, call: Arc<dyn Call>) -> Arc<dyn Host> {
        match self {
            Self::Call(executor) => {
                executor.submit(call);
                executor
            }
            Self::Captured => Arc::new(Unhosted {
                name: "",
                timer: None,
            }),
            Self::Fail(host, error) => {
                call.abort(&*host, error, true);
                host
            }
        }
    }
}
