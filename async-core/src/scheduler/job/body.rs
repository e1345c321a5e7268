//! What a job runs: a function with its parameters bound, and its types erased.

use std::fmt;
use std::sync::Arc;

use crate::executor::NewCall;
use crate::scheduler::tick::Tick;
use crate::task::verdict::Verdict;
use crate::task::{TaskError, TaskHandle};

/// Makes the call of one run, and runs none of the job's code itself.
#[derive(Clone)]
pub struct Body(Arc<dyn MakeCall>);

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
        self.0.make(tick)
    }
}

impl fmt::Debug for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Body")
    }
}

trait MakeCall: Send + Sync {
    fn make(self: Arc<Self>, tick: Tick) -> Result<NewCall, TaskError>;
}

struct Blocking<V, F>(V, F);

impl<V, F, R> MakeCall for Blocking<V, F>
where
    V: Verdict<R>,
    F: Fn(Tick) -> R + Send + Sync + 'static,
    R: Send + 'static,
{
    fn make(self: Arc<Self>, tick: Tick) -> Result<NewCall, TaskError> {
        Ok(NewCall::blocking(self.0, move || (self.1)(tick)))
    }
}

struct Asynchronous<V, F>(V, F);

impl<V, F, Fut> MakeCall for Asynchronous<V, F>
where
    V: Verdict<Fut::Output>,
    F: Fn(Tick) -> Fut + Send + Sync + 'static,
    Fut: Future<Output: Send + 'static> + Send + 'static,
{
    fn make(self: Arc<Self>, tick: Tick) -> Result<NewCall, TaskError> {
        Ok(NewCall::asynchronous(self.0, move || (self.1)(tick)))
    }
}

struct Stacked<F>(F);

impl<R: 'static, F: Fn(Tick) -> TaskHandle<R> + Send + Sync> MakeCall for Stacked<F> {
    fn make(self: Arc<Self>, tick: Tick) -> Result<NewCall, TaskError> {
        NewCall::returned_by(|| (self.0)(tick))
    }
}
