//! The one allocation of a call: its body, then its result, and who waits for it.
//!
//! The rules are on [`Phase`]. User code, `Drop` and wakers included, never runs under the lock.

use std::marker::PhantomData;
use std::mem;
use std::sync::Arc;
use std::task::Waker;

use super::call::Phase;
use super::run::Run;
use super::verdict::{Cause, Verdict};
use super::{Body, Call, Ending, Failure, Header, Host, Outcome, TaskError, Venue};
use crate::sync::Mutex;
use crate::unwind::contain;

/// A call as its handle sees it.
pub(crate) trait Join<R>: Call {
    /// Takes the result, if there is one.
    fn take(&self) -> Option<Result<R, TaskError>>;

    /// Has `waker` woken when the call resolves. Gives `false` if it has already.
    fn wake_on_resolve(&self, waker: &Waker) -> bool;

    /// Says that nobody will take the result.
    fn detach(&self, host: &dyn Host);
}

pub(crate) struct Cell<B, R, V> {
    header: Header,
    state: Mutex<State<B, R>>,
    verdict: PhantomData<V>,
}

struct State<B, R> {
    stage: Stage<B, R>,
    waiter: Option<Waker>,
}

enum Stage<B, R> {
    Queued(B),
    /// Holds the waker of a body that can be interrupted.
    Running(Option<Waker>),
    Done(Result<R, TaskError>),
    Taken,
}

impl<B, R, V: Verdict<R>> Cell<B, R, V> {
    #[inline]
    pub(crate) fn new(header: Header, body: B) -> Arc<Self> {
        let state = Mutex::new(State {
            stage: Stage::Queued(body),
            waiter: None,
        });
        Arc::new(Self {
            header,
            state,
            verdict: PhantomData,
        })
    }

    /// Takes the body, if the call is still queued.
    pub(super) fn start(&self) -> Option<B> {
        let mut state = self.state.lock();
        let phase = self.header.phase();
        if !phase.is_queued() {
            return None;
        }
        self.header.advance(phase, Phase::STARTED);
        match mem::replace(&mut state.stage, Stage::Running(None)) {
            Stage::Queued(body) => Some(body),
            _ => unreachable!("a queued call has its body"),
        }
    }

    /// Ends a run with the value that the body returned, or else with the run's error.
    pub(super) fn finish(&self, run: &mut Run<'_>, value: Option<R>) {
        run.end();
        let result = value.ok_or_else(|| run.take_error());
        let failed = outcome::<R, V>(&result) != Outcome::Succeeded;
        let _span = failed.then(|| run.enter_span());
        self.resolve(run.host, result, Phase::ENDED, 0);
        self.header.note_step();
    }

    /// Fixes the outcome, unless the call has resolved or has one of the bits in `unless`.
    /// Gives the phase before.
    pub(super) fn resolve(
        &self,
        host: &dyn Host,
        result: Result<R, TaskError>,
        bits: u8,
        unless: u8,
    ) -> Phase {
        let ending = (self.header.steering()).map(|it| (it, ending::<R, V>(&result)));
        let mut state = self.state.lock();
        let phase = self.header.phase();
        if phase.has(Phase::RESOLVED | unless) {
            self.header.advance(phase, bits & Phase::ENDED);
            drop(state);
            discard(result);
            return phase;
        }
        host.count(outcome::<R, V>(&result));
        let (stage, unreceived) = match phase.has(Phase::DETACHED) {
            true => (Stage::Taken, Some(result)),
            false => (Stage::Done(result), None),
        };
        let before = mem::replace(&mut state.stage, stage);
        let waiter = state.waiter.take();
        self.header.advance(phase, bits | Phase::RESOLVED);
        drop(state);

        match before {
            Stage::Running(runner) => wake(runner.filter(|_| bits & Phase::ABORTED != 0)),
            unstarted => discard((unstarted, self.header.take_ambient())),
        }
        wake(waiter);
        if let Some(result) = unreceived {
            report::<R, V>(&self.header, host, result);
        }
        if let Some((steering, ending)) = ending {
            steering.observer.resolved(&ending);
            self.header.note_step();
            if phase.is_queued() {
                self.header.note_step();
            }
        }
        phase
    }
}

impl<B: Body<R>, R: Send + 'static, V: Verdict<R>> Call for Cell<B, R, V> {
    fn header(&self) -> &Header {
        &self.header
    }

    fn run<'a>(&'a self, shared: &'a Arc<dyn Call>, host: &'a dyn Host, venue: Venue<'a, '_>) {
        B::run(self, shared, host, venue);
    }

    fn abort(&self, host: &dyn Host, error: TaskError, only_queued: bool) -> Option<Phase> {
        abort(&self.header, error, only_queued, &|error, bits, unless| {
            self.resolve(host, Err(error), bits, unless)
        })
    }

    fn wake_on_abort(&self, waker: &Waker) -> bool {
        match &mut self.state.lock().stage {
            Stage::Running(runner) => {
                *runner = Some(waker.clone());
                true
            }
            _ => false,
        }
    }
}

impl<B: Body<R>, R: Send + 'static, V: Verdict<R>> Join<R> for Cell<B, R, V> {
    fn take(&self) -> Option<Result<R, TaskError>> {
        self.state.lock().take_result()
    }

    fn wake_on_resolve(&self, waker: &Waker) -> bool {
        let mut waiter = Some(waker.clone());
        let mut state = self.state.lock();
        let pending = !self.header.phase().is_resolved();
        if pending {
            mem::swap(&mut state.waiter, &mut waiter);
        }
        drop((state, waiter));
        pending
    }

    fn detach(&self, host: &dyn Host) {
        let mut state = self.state.lock();
        self.header.advance(self.header.phase(), Phase::DETACHED);
        let (result, waiter) = (state.take_result(), state.waiter.take());
        drop((state, waiter));
        if let Some(result) = result {
            report::<R, V>(&self.header, host, result);
        }
    }
}

impl<B, R> State<B, R> {
    fn take_result(&mut self) -> Option<Result<R, TaskError>> {
        if !matches!(self.stage, Stage::Done(_)) {
            return None;
        }
        match mem::replace(&mut self.stage, Stage::Taken) {
            Stage::Done(result) => Some(result),
            _ => None,
        }
    }
}

// The functions below do not depend on the body's type, so each is compiled once, not per task.

fn abort(
    header: &Header,
    error: TaskError,
    only_queued: bool,
    resolve: &dyn Fn(TaskError, u8, u8) -> Phase,
) -> Option<Phase> {
    let error = error.of(header.name());
    let unless = if only_queued { Phase::STARTED } else { 0 };
    let before = resolve(error, Phase::ABORTED, unless);
    (!before.has(Phase::RESOLVED | unless)).then_some(before)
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
fn report<R, V: Verdict<R>>(header: &Header, host: &dyn Host, result: Result<R, TaskError>) {
    match result {
        Ok(value) => match V::text(&value) {
            None => discard(value),
            Some(text) => {
                if let Some(error) = V::into_error(value) {
                    host.report(Failure::returned(
                        header,
                        host.name(),
                        Cause { text, error },
                    ));
                }
            }
        },
        Err(error) if error.is_expected() => {}
        Err(error) => host.report(Failure::without_value(header, host.name(), error)),
    }
}

fn discard<T>(value: T) {
    contain("the `Drop` of a task's argument or result", || drop(value));
}

#[inline]
fn wake(waker: Option<Waker>) {
    if let Some(waker) = waker {
        contain("a completion callback", || waker.wake());
    }
}
