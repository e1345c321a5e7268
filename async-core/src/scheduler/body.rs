//! What a job runs: a function with its parameters bound, and its types erased.

use std::any::Any;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::Tick;
use crate::executor::NewCall;
use crate::task::verdict::{Probe, Verdict};
use crate::task::{TaskError, TaskHandle};

/// Makes the call of one run, and runs none of the job's code itself.
#[derive(Clone)]
pub struct Body(Arc<dyn Submit>);

impl Body {
    /// For a plain function.
    pub fn blocking<R: Send + 'static>(
        verdict: impl Verdict<R>,
        call: impl Fn(Tick) -> R + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(Blocking(verdict, call)))
    }

    /// For an `async fn`.
    pub fn asynchronous<Fut>(
        verdict: impl Verdict<Fut::Output>,
        call: impl Fn(Tick) -> Fut + Send + Sync + 'static,
    ) -> Self
    where
        Fut: Future<Output: Send + 'static> + Send + 'static,
    {
        Self(Arc::new(Asynchronous(verdict, call)))
    }

    /// For an `#[async_task]`, which submits itself.
    pub fn stacked<R: 'static>(
        call: impl Fn(Tick) -> TaskHandle<R> + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(Stacked(call)))
    }

    pub(super) fn call(self, tick: Tick) -> Result<NewCall, TaskError> {
        self.0.submit(tick)
    }
}

impl fmt::Debug for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Body")
    }
}

trait Submit: Send + Sync {
    fn submit(self: Arc<Self>, tick: Tick) -> Result<NewCall, TaskError>;
}

struct Blocking<V, F>(V, F);

impl<V, F, R> Submit for Blocking<V, F>
where
    V: Verdict<R>,
    F: Fn(Tick) -> R + Send + Sync + 'static,
    R: Send + 'static,
{
    fn submit(self: Arc<Self>, tick: Tick) -> Result<NewCall, TaskError> {
        Ok(NewCall::blocking(self.0, move || (self.1)(tick)))
    }
}

struct Asynchronous<V, F>(V, F);

impl<V, F, Fut> Submit for Asynchronous<V, F>
where
    V: Verdict<Fut::Output>,
    F: Fn(Tick) -> Fut + Send + Sync + 'static,
    Fut: Future<Output: Send + 'static> + Send + 'static,
{
    fn submit(self: Arc<Self>, tick: Tick) -> Result<NewCall, TaskError> {
        Ok(NewCall::asynchronous(self.0, move || (self.1)(tick)))
    }
}

struct Stacked<F>(F);

impl<R: 'static, F: Fn(Tick) -> TaskHandle<R> + Send + Sync> Submit for Stacked<F> {
    fn submit(self: Arc<Self>, tick: Tick) -> Result<NewCall, TaskError> {
        NewCall::returned_by(|| (self.0)(tick))
    }
}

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
    ) -> Body {
        Body::blocking(verdict, call)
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
    ) -> Body {
        Body::blocking(Awaited(verdict), move |tick| call(tick).wait())
    }
}

/// The verdict on what a handle gave.
#[derive(Clone, Copy)]
struct Awaited<V>(V);

impl<R, V: Verdict<R>> Verdict<Result<R, TaskError>> for Awaited<V> {
    fn is_err(value: &Result<R, TaskError>) -> bool {
        value.as_ref().map_or(true, V::is_err)
    }

    fn text(value: &Result<R, TaskError>) -> Option<String> {
        (value.as_ref()).map_or_else(|error| Some(error.to_string()), V::text)
    }

    fn into_error(value: Result<R, TaskError>) -> Option<Box<dyn Any + Send>> {
        value.map_or_else(|error| Some(Box::new(error) as _), V::into_error)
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
