//! Where a call begins.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use tracing::Span;

use super::scope::{self, Route};
use crate::registry::TaskFn;
use crate::sync::thread_local;
use crate::task::verdict::Verdict;
use crate::task::{
    self, Args, Body, Call, Context, Function, Header, HostRef, Join, Kind, MaybeOrdered,
    Overrides, RetryPolicy, State, Status, SubmitOptions, TaskError, TaskErrorKind, TaskHandle,
    Unhosted, take_held,
};

/// What a call that is held takes from its caller.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Capture {
    /// The span and what decorators carry, as any call does.
    Context,
    /// The same, for calls that are written in a transaction of the application's.
    Transaction,
    /// A job's run is made on the timer, which runs no user code.
    Nothing,
}

/// A call, its executor, and whether it was refused as it was made.
type Made = (Arc<dyn Call>, HostRef, bool);

thread_local! {
    /// `Some` inside [`hold`].
    static HOLDING: Cell<Option<Capture>> = const { Cell::new(None) };
    static HELD: RefCell<Vec<Made>> = const { RefCell::new(Vec::new()) };
}

/// The calls that were held and may be still, in the order made. They are submitted plainly when
/// this is dropped.
pub(super) struct Held {
    /// Where they begin in `HELD`, as holds may nest.
    from: usize,
    outer: Option<Capture>,
}

/// Runs `make`, and holds back the calls that it makes on this thread, until they are used.
pub(super) fn hold<T>(capture: Capture, make: impl FnOnce() -> T) -> (T, Held) {
    let held = Held {
        from: HELD.with(|held| held.borrow().len()),
        outer: HOLDING.with(|holding| holding.replace(Some(capture))),
    };
    let made = make();
    HOLDING.with(|holding| holding.set(held.outer));
    (made, held)
}

/// `Some` if this thread is inside [`hold`].
pub(crate) fn holding() -> Option<Capture> {
    HOLDING.try_with(Cell::get).unwrap_or_default()
}

impl Held {
    pub(super) fn was_refused(&self, call: &Arc<dyn Call>) -> bool {
        HELD.with(|held| {
            held.borrow()
                .iter()
                .any(|it| it.2 && Arc::ptr_eq(&it.0, call))
        })
    }

    /// Gives each call that is still held to `submit`, in the order made.
    pub(super) fn release(&mut self, mut submit: impl FnMut(Arc<dyn Call>, &HostRef)) {
        // Submitting may run user code, which may hold calls of its own behind these.
        HELD.with(|held| held.borrow_mut().get_mut(self.from..).map(<[_]>::reverse));
        let next = |held: &RefCell<Vec<_>>| {
            let mut held = held.borrow_mut();
            (held.len() > self.from).then(|| held.pop())?
        };
        while let Some((call, host, _)) = HELD.with(next) {
            if take_held(&*call) {
                submit(call, &host);
            }
        }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        HOLDING.with(|holding| holding.set(self.outer));
        self.release(|call, host| host.submit_with(call, SubmitOptions::default()));
    }
}

/// Makes a call of an annotated function. Only this much is compiled for each.
#[inline]
pub(crate) fn call<B: Body<R>, R: Send + 'static, V: Verdict<R>, K: MaybeOrdered>(
    task: &'static TaskFn,
    args: Args,
    body: B,
    key: K,
) -> TaskHandle<R> {
    make::<B, R, V, K>(prepare_task(task, B::KIND, args), body, key)
}

/// Makes a call on an executor that is given.
pub(super) fn call_on<B: Body<R>, R: Send + 'static, V: Verdict<R>>(
    host: &HostRef,
    function: &'static Function,
    retry: Option<RetryPolicy>,
    body: B,
) -> TaskHandle<R> {
    let overrides = retry.map(|retry| Overrides {
        timeout: None,
        refusal: (retry.check(V::error_type()).err())
            .map(|it| TaskError::new(TaskErrorKind::Rejected, it)),
        retry: Some(retry),
    });
    let route = Route {
        host: Arc::clone(host),
        overrides: overrides.map(Arc::new),
    };
    make::<B, R, V, ()>(prepare(route, function, B::KIND, Args::none()), body, ())
}

struct Prepared {
    header: Header,
    host: HostRef,
    refusal: Option<TaskError>,
}

#[inline(always)]
fn make<B: Body<R>, R: Send + 'static, V: Verdict<R>, K: MaybeOrdered>(
    prepared: Prepared,
    body: B,
    key: K,
) -> TaskHandle<R> {
    let Prepared {
        header,
        host,
        refusal,
    } = prepared;
    submit(
        task::Cell::<B, R, V, K>::new(header, body, key),
        host,
        refusal,
    )
}

#[inline]
fn submit<R>(call: Arc<dyn Join<R>>, host: HostRef, refusal: Option<TaskError>) -> TaskHandle<R> {
    let is_held = call.header().status().is_held();
    match refusal {
        None if !is_held => host.submit(call.clone()),
        refusal => keep_back(call.clone(), &host, refusal),
    }
    TaskHandle::new(call, host, is_held)
}

fn prepare_task(task: &'static TaskFn, kind: Kind, args: Args) -> Prepared {
    prepare(route_of(task), &task.function, kind, args)
}

#[inline(always)]
pub(super) fn route_of(task: &'static TaskFn) -> Route {
    let unhosted = || Route {
        host: Unhosted {
            name: task.executor(),
            ..Unhosted::default()
        }
        .into_ref(),
        overrides: None,
    };
    scope::route_of(task.binding()).unwrap_or_else(unhosted)
}

#[inline]
fn prepare(
    Route { host, overrides }: Route,
    function: &'static Function,
    kind: Kind,
    args: Args,
) -> Prepared {
    let holding = HOLDING.try_with(Cell::get).unwrap_or_default();
    let status = match holding {
        None => Status::new(kind).to(State::Queued, host.stamp(function)),
        Some(_) => Status::new(kind).held(),
    };
    let (mut header, mut refusal) = (Header::new(function, status), None);
    let (decoration, span) = match holding {
        Some(Capture::Nothing) => (Ok(None), Span::none()),
        _ => (host.decoration(), Span::current()),
    };
    if !(matches!(decoration, Ok(None)) && span.is_none() && args.is_none() && overrides.is_none())
    {
        refusal = decoration
            .as_ref()
            .err()
            .or(overrides.as_ref().and_then(|it| it.refusal.as_ref()))
            .cloned();
        header = header.with(
            args,
            Context::capture(span, decoration.unwrap_or_default()),
            overrides,
        );
    }
    Prepared {
        header,
        host,
        refusal,
    }
}

/// Has [`hold`] submit the call, if that was made held, which it says.
pub(crate) fn hold_back(call: &Arc<dyn Call>, host: &HostRef, is_refused: bool) -> bool {
    let is_held = call.header().status().is_held();
    if is_held {
        let made = (Arc::clone(call), Arc::clone(host), is_refused);
        HELD.with(|held| held.borrow_mut().push(made));
    }
    is_held
}

/// For a call that is held, or refused as it is made.
fn keep_back(call: Arc<dyn Call>, host: &HostRef, refusal: Option<TaskError>) {
    hold_back(&call, host, refusal.is_some());
    if let Some(error) = refusal {
        call.abort(&***host, error, |_| true);
    }
}

/// A call that resolves to `error`, and is counted and reported by `host`.
pub(super) fn refused<R: Send + 'static>(
    host: &HostRef,
    function: &'static Function,
    error: TaskError,
) -> TaskHandle<R> {
    let prepared = Prepared {
        header: Header::new(function, Status::new(Kind::Blocking)),
        host: Arc::clone(host),
        refusal: Some(error),
    };
    make::<_, R, task::verdict::NeverFails, ()>(prepared, task::NoBody, ())
}
