//! Tells, from the type that an annotated function returns, how to run it.
//!
//! As for a verdict, generated code calls a method on a borrowed `Probe`, and method lookup finds
//! the most specific impl.

use std::marker::PhantomData;

use super::body::Body;
use crate::scheduler::tick::Tick;
use crate::task::verdict::{Probe, Received, Verdict};
use crate::task::{Retry, TaskHandle, always};

/// The probe for what `call` returns.
pub fn returned_by<R>(_call: &impl Fn(Tick) -> R) -> Probe<R> {
    Probe::new()
}

/// The probe for what the future that `call` returns gives.
pub fn awaited_from<Fut: Future>(_call: &impl Fn(Tick) -> Fut) -> Probe<Fut::Output> {
    Probe::new()
}

/// The probe for a value's type.
pub fn type_of<R>(_value: &R) -> Probe<R> {
    Probe::new()
}

/// A function that returns a `TaskHandle<R>`, as `(&probe).shape()` finds.
#[derive(Debug)]
pub struct Handle<R>(PhantomData<R>);

/// A function that returns any other `R`.
#[derive(Debug)]
pub struct Value<R>(PhantomData<R>);

/// Chosen for a `TaskHandle`, under any alias.
pub trait ViaHandle<R> {
    /// The shape.
    fn shape(&self) -> Handle<R> {
        Handle(PhantomData)
    }
}

impl<R> ViaHandle<R> for Probe<TaskHandle<R>> {}

/// Chosen for any other type.
pub trait ViaValue<R> {
    /// The shape.
    fn shape(&self) -> Value<R> {
        Value(PhantomData)
    }
}

impl<R> ViaValue<R> for &Probe<R> {}

impl<R> Value<R> {
    /// Only lets the branch for a stacked function compile.
    pub fn handle(&self, _value: R) -> TaskHandle<()> {
        TaskHandle::ready(())
    }
}

impl<R> Handle<R> {
    /// The handle itself.
    pub fn handle(&self, handle: TaskHandle<R>) -> TaskHandle<R> {
        handle
    }
}

impl<R: Send + 'static> Value<R> {
    /// The probe for the value that decides the outcome.
    pub fn probe(&self) -> Probe<R> {
        Probe::new()
    }

    /// The body that calls the function.
    pub fn body(
        self,
        verdict: impl Verdict<R>,
        call: impl Fn(Tick) -> R + Send + Sync + 'static,
        when: impl Fn(&R) -> Retry + Send + Sync + 'static,
    ) -> Body {
        Body::blocking(verdict, call, when)
    }

    /// The body that awaits the function.
    pub fn async_body<Fut: Future<Output = R> + Send + 'static>(
        self,
        verdict: impl Verdict<R>,
        call: impl Fn(Tick) -> Fut + Send + Sync + 'static,
        when: impl Fn(&R) -> Retry + Send + Sync + 'static,
    ) -> Body {
        Body::asynchronous(verdict, call, when)
    }
}

impl<R: Send + 'static> Handle<R> {
    /// The probe for the value that decides the outcome.
    pub fn probe(&self) -> Probe<R> {
        Probe::new()
    }

    /// The body for a hand-written function: it is called on a pool thread, like any other user
    /// code, and the run lasts until its handle resolves.
    pub fn body(
        self,
        verdict: impl Verdict<R>,
        call: impl Fn(Tick) -> TaskHandle<R> + Send + Sync + 'static,
        _when: impl Fn(&R) -> Retry,
    ) -> Body {
        Body::blocking(Received(verdict), move |tick| call(tick).wait(), always)
    }

    /// The same for an `async fn`.
    pub fn async_body<Fut: Future<Output = TaskHandle<R>> + Send + 'static>(
        self,
        verdict: impl Verdict<R>,
        call: impl Fn(Tick) -> Fut + Send + Sync + 'static,
        _when: impl Fn(&R) -> Retry,
    ) -> Body {
        let run = move |tick| {
            let handle = call(tick);
            async { handle.await.await }
        };
        Body::asynchronous(Received(verdict), run, always)
    }
}

/// The shape of a function whose `#[scheduled]` may say how it runs.
#[diagnostic::on_unimplemented(
    message = "this function returns a `TaskHandle`, so its task decides how it runs",
    label = "move this option to `#[async_task(..)]`"
)]
pub trait RunsItself {}

#[diagnostic::do_not_recommend]
impl<R> RunsItself for Value<R> {}

/// Refuses `executor`, `timeout` and `retry` on a stacked function.
pub fn runs_itself(_shape: impl RunsItself) {}
