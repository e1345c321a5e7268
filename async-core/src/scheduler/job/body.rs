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
        Self::new((verdict, call), |it, tick| {
            Ok(NewCall::blocking(it.job.0, move || it.job.1(tick)))
        })
    }

    /// For an `async fn`.
    pub fn asynchronous<Fut>(
        verdict: impl Verdict<Fut::Output>,
        call: impl Fn(Tick) -> Fut + Send + Sync + 'static,
    ) -> Self
    where
        Fut: Future<Output: Send + 'static> + Send + 'static,
    {
        Self::new((verdict, call), |it, tick| {
            Ok(NewCall::asynchronous(it.job.0, move || it.job.1(tick)))
        })
    }

    /// For an `#[async_task]`, which submits itself.
    pub fn stacked<R: 'static>(
        call: impl Fn(Tick) -> TaskHandle<R> + Send + Sync + 'static,
    ) -> Self {
        Self::new(call, |it, tick| NewCall::returned_by(|| (it.job)(tick)))
    }

    fn new<J: Send + Sync + 'static>(job: J, make: fn(Arc<Typed<J>>, Tick) -> Made) -> Self {
        Self(Arc::new(Typed { job, make }))
    }

    pub(super) fn call(self, tick: Tick) -> Made {
        self.0.make(tick)
    }
}

impl fmt::Debug for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Body")
    }
}

type Made = Result<NewCall, TaskError>;

/// The call keeps this same `Arc`, so that a run allocates no closure of its own.
trait MakeCall: Send + Sync {
    fn make(self: Arc<Self>, tick: Tick) -> Made;
}

struct Typed<J> {
    job: J,
    make: fn(Arc<Self>, Tick) -> Made,
}

impl<J: Send + Sync> MakeCall for Typed<J> {
    fn make(self: Arc<Self>, tick: Tick) -> Made {
        (self.make)(self, tick)
    }
}
