//! A cell with its body's type erased, so that all functions with one result type share this code.
//!
//! The rules are on [`State`]. User code, `Drop` and wakers included, never runs under the lock.

use std::marker::PhantomData;
use std::mem;
use std::task::Waker;

use super::call::Host;
use super::error::{Outcome, TaskError};
use super::failure::{Cause, Failure, FailureKind};
use super::header::Header;
use super::nesting::{discard, discard_boxed};
use super::observer::Ending;
use super::state::{State, Status};
use super::verdict::{self, Verdict};
use crate::sync::BriefLock;
use crate::unwind::contain;

pub(super) struct Core<V, C: ?Sized> {
    pub(super) header: Header,
    pub(super) verdict: PhantomData<V>,
    pub(super) inner: BriefLock<Inner<C>>,
}

pub(super) type Erased<R, V> = Core<V, dyn Holds<R>>;

pub(super) struct Inner<C: ?Sized> {
    pub(super) waiter: Option<Waker>,
    pub(super) contents: C,
}

/// What a cell holds in place of its body.
pub(super) enum Stage<R> {
    /// An attempt has the body. This wakes it, if it can be interrupted.
    Running(Option<Waker>),
    Result(Result<R, TaskError>),
    Empty,
}

/// A body, or else a [`Stage`].
pub(super) trait Holds<R>: Send {
    /// `None` while it holds the body.
    fn stage(&mut self) -> Option<&mut Stage<R>>;

    /// As `stage`, once a body has made way for one. That goes to `body`, if it needs to be dropped.
    fn vacate(&mut self, body: &mut Option<Box<dyn Send>>) -> &mut Stage<R>;
}

impl<R: Send + 'static, V: Verdict<R>> Erased<R, V> {
    /// Fixes the outcome: at the end of the last attempt, or else from outside, in a state that
    /// `abort` accepts. Gives the status before, or `None` if the outcome is another.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn resolve(
        &self,
        host: &dyn Host,
        result: Result<R, TaskError>,
        abort: Option<fn(State) -> bool>,
    ) -> Option<Status> {
        let observed = self.header.observed();
        let ending = observed.map(|_| ending::<R, V>(&result));
        let mut inner = self.inner.lock();
        let status = self.header.status();
        let state = status.state();
        if state.is_resolved() || abort.is_some_and(|wanted| !wanted(state)) {
            if abort.is_none() {
                self.header.set_status(status.to(State::Done, 0));
            }
            drop(inner);
            drop_here(result);
            return None;
        }
        if result.as_ref().err().is_none_or(TaskError::is_outcome) {
            host.count(&self.header, outcome::<R, V>(&result));
        }
        let mut body = None;
        let stage = inner.contents.vacate(&mut body);
        let runner = match stage {
            Stage::Running(runner) => runner.take(),
            _ => None,
        };
        let mut unreceived = None;
        match status.is_detached() {
            true => (*stage, unreceived) = (Stage::Empty, Some(result)),
            false => *stage = Stage::Result(result),
        }
        let waiter = inner.waiter.take();
        let runs_on = abort.is_some() && state == State::Running;
        let next = if runs_on {
            State::Stopping
        } else {
            State::Done
        };
        self.header.set_status(status.to(next, status.data()));
        drop(inner);

        // Whoever has seen the handle resolve must find its key's status ended. A run's observer
        // may launch the next run, so it comes after the report.
        let tell = |is_run: bool| {
            if let (Some(observed), Some(ending)) = (observed, &ending)
                && observed.run.is_some() == is_run
            {
                observed.resolved(ending);
                if state != State::Running {
                    observed.ended();
                }
            }
        };
        tell(false);

        wake(runner.filter(|_| runs_on));
        if state != State::Running {
            body.into_iter().for_each(|body| discard_boxed(host, body));
            discard_carried(&self.header, host);
        }
        wake(waiter);
        match unreceived {
            Some(Ok(value)) if !V::is_err(&value) => drop_here(value),
            Some(result) => report::<R, V>(&self.header, host, result),
            None => {}
        }
        tell(true);
        Some(status)
    }

    pub(super) fn update(&self, change: &dyn Fn(Status) -> Option<Status>) -> bool {
        let _inner = self.inner.lock();
        let changed = change(self.header.status());
        changed
            .map(|status| self.header.set_status(status))
            .is_some()
    }

    #[inline(never)]
    pub(super) fn abort(
        &self,
        host: &dyn Host,
        error: TaskError,
        wanted: fn(State) -> bool,
    ) -> Option<Status> {
        let error = error.of(self.header.name()).after(self.header.last_error());
        let goes_on = (self.header.observed()).is_some_and(|it| it.observer.outlasts(&error));
        let error = if goes_on { error.handed_back() } else { error };
        self.resolve(host, Err(error), Some(wanted))
    }

    pub(super) fn interrupt(&self, earlier: u32) {
        let mut inner = self.inner.lock();
        let status = self.header.status();
        if let Some(Stage::Running(runner)) = inner.contents.stage()
            && status.data() == u64::from(earlier)
        {
            self.header.set_status(status.interrupted());
            let runner = runner.take();
            drop(inner);
            wake(runner);
        }
    }

    pub(super) fn wake_on_abort(&self, waker: &Waker) -> bool {
        match self.inner.lock().contents.stage() {
            Some(Stage::Running(runner)) if !self.header.status().is_interrupted() => {
                *runner = Some(waker.clone());
                true
            }
            _ => false,
        }
    }

    pub(super) fn wake_waiter(&self) {
        let waiter = self.inner.lock().waiter.clone();
        wake(waiter);
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn take(&self) -> Option<Result<R, TaskError>> {
        let result = self.inner.lock().contents.stage()?.take_result()?;
        if result.as_ref().map_or(true, V::is_err) {
            verdict::note_received::<R, V>();
        }
        Some(result)
    }

    pub(super) fn wake_on_resolve(&self, waker: &Waker) -> bool {
        let mut waiter = Some(waker.clone());
        let mut inner = self.inner.lock();
        let unresolved = !self.header.state().is_resolved();
        if unresolved {
            mem::swap(&mut inner.waiter, &mut waiter);
        }
        drop((inner, waiter));
        unresolved
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn detach(&self, host: &dyn Host) {
        let mut inner = self.inner.lock();
        self.header.set_status(self.header.status().detached());
        let result = inner.contents.stage().and_then(Stage::take_result);
        let waiter = inner.waiter.take();
        drop((inner, waiter));
        if let Some(result) = result {
            report::<R, V>(&self.header, host, result);
        }
    }
}

impl<R> Stage<R> {
    #[inline]
    fn take_result(&mut self) -> Option<Result<R, TaskError>> {
        if !matches!(self, Self::Result(_)) {
            return None;
        }
        match mem::replace(self, Self::Empty) {
            Self::Result(result) => Some(result),
            _ => None,
        }
    }
}

fn outcome<R, V: Verdict<R>>(result: &Result<R, TaskError>) -> Outcome {
    match result {
        Ok(value) if V::is_err(value) => Outcome::Failed,
        Ok(_) => Outcome::Succeeded,
        Err(error) => error.kind().into(),
    }
}

fn ending<R, V: Verdict<R>>(result: &Result<R, TaskError>) -> Ending {
    match result {
        Ok(value) => V::text(value).map_or(Ending::Succeeded, Ending::Failed),
        Err(error) => Ending::NoValue(error.clone()),
    }
}

/// Disposes of a result that nobody will receive.
fn report<R: Send + 'static, V: Verdict<R>>(
    header: &Header,
    host: &dyn Host,
    result: Result<R, TaskError>,
) {
    let (kind, text, error) = match result {
        Ok(value) => match V::text(&value) {
            None => return discard(host, value),
            Some(text) => (FailureKind::Error, text, V::into_error(value)),
        },
        Err(error) if error.is_expected() => return,
        Err(error) => (error.kind().into(), error.cause(), Box::new(error) as _),
    };
    host.report(Failure::of_call(
        header,
        host.name(),
        kind,
        Cause { text, error },
    ));
}

fn discard_carried(header: &Header, host: &dyn Host) {
    let carried = header.carried(|it| (it.context.take(), it.watches.take()));
    if let Some((Some(context), ..)) = carried {
        discard(host, context);
    }
}

/// For a worker, which is inside a runtime already.
pub(super) fn drop_here<T>(value: T) {
    contain("the `Drop` of a task's argument or result", || drop(value));
}

#[inline]
fn wake(waker: Option<Waker>) {
    if let Some(waker) = waker {
        contain("a waker", || waker.wake());
    }
}
