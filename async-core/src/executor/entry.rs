//! Where a call begins.

use std::sync::Arc;

use super::directive::{self, Directive};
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
    Job {
        executor: Arc<Executor>,
        bounded: bool,
    },
    Fail(Arc<dyn Host>, TaskError),
}

fn prepare(
    function: &'static TaskFn,
    executor: Option<&Executor>,
    lane: Lane,
    args: Args,
) -> (Header, Route) {
    let (executor, job) = match executor.map_or_else(directive::take, |_| None) {
        Some(Directive {
            executor,
            bounded,
            steering,
        }) => (Some(Arc::new(executor)), Some((bounded, steering))),
        None => (
            executor
                .cloned()
                .map(Arc::new)
                .or_else(|| scope::executor_of(function)),
            None,
        ),
    };
    let sampled = executor
        .as_ref()
        .and_then(|executor| executor.pool.sampler.pick());
    let mut decoration = None;
    let route = match (executor, &job) {
        (None, _) => {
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
        (Some(executor), &Some((bounded, _))) => Route::Job { executor, bounded },
        (Some(executor), None) => match executor.decoration() {
            Ok(made) => {
                decoration = made;
                Route::Call(executor)
            }
            Err(error) => Route::Fail(executor, error),
        },
    };
    let extras = Extras::capture(args, decoration, job.map(|(_, steering)| steering));
    (Header::new(function, lane, extras, sampled), route)
}

impl Route {
    fn send(self, call: Arc<dyn Call>) -> Arc<dyn Host> {
        match self {
            Self::Call(executor) => {
                executor.submit(call);
                executor
            }
            Self::Job { executor, bounded } => {
                directive::record(&executor, &call);
                let bound = if bounded {
                    executor.pool.limits().bound()
                } else {
                    u64::MAX
                };
                if let Some(call) = executor.try_submit(call, bound) {
                    executor.refuse(&*call, executor.full().expected());
                }
                executor
            }
            Self::Fail(host, error) => {
                call.abort(&*host, error, true);
                host
            }
        }
    }
}
