//! The one allocation of a call: its body, then its result, and who waits for it.
//!
//! The rules are on [`State`]. User code, `Drop` and wakers included, never runs under the lock.

use std::marker::PhantomData;
use std::mem;
use std::sync::Arc;
use std::task::Waker;

use super::attempt::{Attempt, Retried};
use super::call::{Call, Host, Join, RunOn};
use super::error::{Outcome, TaskError};
use super::failure::{Cause, Failure, FailureKind};
use super::header::Header;
use super::nesting::discard;
use super::observer::{Ending, Observed};
use super::order::{MaybeOrdered, OrderKey};
use super::retry::Retry;
use super::state::{Kind, State, Status};
use super::verdict::{self, Verdict};
use crate::sync::Mutex;
use crate::unwind::contain;

/// What a call runs.
pub(crate) trait Body<R>: Sized + Send + 'static {
    const KIND: Kind;

    /// What the attribute's `when` says of an `Err`.
    fn when(&self, _value: &R) -> Retry {
        Retry::Backoff
    }

    fn run<'a, V: Verdict<R>, K: MaybeOrdered>(
        cell: &'a Cell<Self, R, V, K>,
        this: &'a Arc<dyn Call>,
        host: &'a dyn Host,
        on: RunOn<'a, '_>,
    );
}

pub(crate) struct Cell<B, R, V, K = ()> {
    pub(super) header: Header,
    inner: Mutex<Inner<B, R>>,
    key: K,
    verdict: PhantomData<V>,
}

struct Inner<B, R> {
    contents: Contents<B, R>,
    waiter: Option<Waker>,
}

enum Contents<B, R> {
    Body(B),
    /// An attempt has the body. This wakes it, if it can be interrupted.
    Running(Option<Waker>),
    Result(Result<R, TaskError>),
    Empty,
}

impl<B: Body<R>, R: Send + 'static, V: Verdict<R>, K: MaybeOrdered> Cell<B, R, V, K> {
    #[inline]
    pub(crate) fn new(header: Header, body: B, key: K) -> Arc<Self> {
        let inner = Mutex::new(Inner {
            contents: Contents::Body(body),
            waiter: None,
        });
        Arc::new(Self {
            header,
            inner,
            key,
            verdict: PhantomData,
        })
    }

    /// Takes the body, if the call is queued. Gives its status in the queue too.
    pub(super) fn start(&self) -> Option<(B, Status)> {
        let mut inner = self.inner.lock();
        let status = self.header.status();
        // One that `Submit` has made is still new if its caller runs it.
        if !matches!(status.state(), State::Queued | State::New) {
            return None;
        }
        self.header.set_status(status.to(State::Running, 0));
        match mem::replace(&mut inner.contents, Contents::Running(None)) {
            Contents::Body(body) => Some((body, status)),
            _ => unreachable!("a queued call has its body"),
        }
    }

    /// Ends an attempt with the value that the body returned, or else with the attempt's error.
    /// `body` is there if it can be run again, and comes back if that is to be done at once.
    pub(super) fn finish(
        &self,
        attempt: &mut Attempt<'_>,
        mut value: Option<R>,
        mut body: Option<B>,
    ) -> Option<B> {
        if let Some(again) = &body {
            let has_expired = attempt.has_expired();
            let next = match &value {
                _ if has_expired => attempt
                    .pause(None, &|| Retry::Backoff)
                    .zip(attempt.error_text()),
                Some(value) if V::is_err(value) => (attempt
                    .pause(V::error(value), &|| again.when(value)))
                .and_then(|after| Some((after, V::text(value)?))),
                _ => None,
            };
            let suspend = &mut |key| self.suspend(&mut body, key);
            match next.map_or(Retried::No, |(after, error)| {
                attempt.retry(after, error, suspend)
            }) {
                Retried::No => drop_here((body, value.take_if(|_| has_expired))),
                Retried::Here | Retried::Later => {
                    drop_here(value);
                    return body;
                }
            }
        }
        let failed = value.as_ref().is_none_or(V::is_err);
        attempt.end();
        if self.key.key().is_some() {
            attempt.host.end_turn(self);
        }
        let result = value.ok_or_else(|| attempt.take_error());
        let _span = failed.then(|| attempt.enter_span());
        self.resolve(attempt.host, result, None);
        self.header.observed().inspect(|observed| observed.ended());
        None
    }

    /// Gives a running call its body back, and makes it pending.
    fn suspend(&self, body: &mut Option<B>, key: u64) -> bool {
        let mut inner = self.inner.lock();
        let status = self.header.status();
        let body = body.take_if(|_| status.state() == State::Running);
        body.is_some_and(|body| {
            self.header.set_status(status.to(State::Pending, key));
            let _runner = mem::replace(&mut inner.contents, Contents::Body(body));
            drop(inner);
            true
        })
    }

    /// Fixes the outcome: at the end of the last attempt, or else from outside, in a state that
    /// `abort` accepts. Gives the status before, or `None` if the outcome is another.
    pub(super) fn resolve(
        &self,
        host: &dyn Host,
        result: Result<R, TaskError>,
        abort: Option<fn(State) -> bool>,
    ) -> Option<Status> {
        let mut observed = self
            .header
            .observed()
            .map(|it| (it, ending::<R, V>(&result)));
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
        host.count(&self.header, outcome::<R, V>(&result));
        let (contents, unreceived) = match status.is_detached() {
            true => (Contents::Empty, Some(result)),
            false => (Contents::Result(result), None),
        };
        let before = mem::replace(&mut inner.contents, contents);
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
        let tell = |observed: Option<(&Observed, Ending)>| {
            if let Some((observed, ending)) = observed {
                observed.resolved(&ending);
                if state != State::Running {
                    observed.ended();
                }
            }
        };
        tell(observed.take_if(|(it, _)| it.run.is_none()));

        match before {
            Contents::Running(runner) => wake(runner.filter(|_| runs_on)),
            Contents::Body(body) => {
                discard(host, body);
                discard_carried(&self.header, host);
            }
            Contents::Result(_) | Contents::Empty => {}
        }
        wake(waiter);
        match unreceived {
            Some(Ok(value)) if !V::is_err(&value) => drop_here(value),
            Some(result) => report::<R, V>(&self.header, host, result),
            None => {}
        }
        tell(observed);
        Some(status)
    }
}

impl<B: Body<R>, R: Send + 'static, V: Verdict<R>, K: MaybeOrdered> Call for Cell<B, R, V, K> {
    fn header(&self) -> &Header {
        &self.header
    }

    fn order_key(&self) -> Option<&dyn OrderKey> {
        self.key.key()
    }

    fn run<'a>(&'a self, this: &'a Arc<dyn Call>, host: &'a dyn Host, on: RunOn<'a, '_>) {
        B::run(self, this, host, on);
    }

    fn update(&self, change: &dyn Fn(Status) -> Option<Status>) -> bool {
        let _inner = self.inner.lock();
        let changed = change(self.header.status());
        changed
            .map(|status| self.header.set_status(status))
            .is_some()
    }

    fn abort(
        &self,
        host: &dyn Host,
        error: TaskError,
        wanted: fn(State) -> bool,
    ) -> Option<Status> {
        let error = error.of(self.header.name()).after(self.header.last_error());
        self.resolve(host, Err(error), Some(wanted))
    }

    fn interrupt(&self, earlier: u32) {
        let mut inner = self.inner.lock();
        let status = self.header.status();
        if let Contents::Running(runner) = &mut inner.contents
            && status.data() == u64::from(earlier)
        {
            self.header.set_status(status.interrupted());
            let runner = runner.take();
            drop(inner);
            wake(runner);
        }
    }

    fn wake_on_abort(&self, waker: &Waker) -> bool {
        match &mut self.inner.lock().contents {
            Contents::Running(runner) if !self.header.status().is_interrupted() => {
                *runner = Some(waker.clone());
                true
            }
            _ => false,
        }
    }

    fn wake_waiter(&self) {
        let waiter = self.inner.lock().waiter.clone();
        wake(waiter);
    }
}

impl<B: Body<R>, R: Send + 'static, V: Verdict<R>, K: MaybeOrdered> Join<R> for Cell<B, R, V, K> {
    fn take(&self) -> Option<Result<R, TaskError>> {
        let result = self.inner.lock().take_result()?;
        if result.as_ref().map_or(true, V::is_err) {
            verdict::note_received::<R, V>();
        }
        Some(result)
    }

    fn wake_on_resolve(&self, waker: &Waker) -> bool {
        let mut waiter = Some(waker.clone());
        let mut inner = self.inner.lock();
        let unresolved = !self.header.state().is_resolved();
        if unresolved {
            mem::swap(&mut inner.waiter, &mut waiter);
        }
        drop((inner, waiter));
        unresolved
    }

    fn detach(&self, host: &dyn Host) {
        let mut inner = self.inner.lock();
        self.header.set_status(self.header.status().detached());
        let (result, waiter) = (inner.take_result(), inner.waiter.take());
        drop((inner, waiter));
        if let Some(result) = result {
            report::<R, V>(&self.header, host, result);
        }
    }
}

impl<B, R> Inner<B, R> {
    fn take_result(&mut self) -> Option<Result<R, TaskError>> {
        if !matches!(self.contents, Contents::Result(_)) {
            return None;
        }
        match mem::replace(&mut self.contents, Contents::Empty) {
            Contents::Result(result) => Some(result),
            _ => None,
        }
    }
}

// The functions below do not depend on the body's type, so tasks share their code.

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
