//! What a job runs: a function with its parameters bound, and its types erased.

use std::any::TypeId;
use std::fmt;
use std::sync::Arc;

use crate::executor::NewCall;
use crate::scheduler::tick::Tick;
use crate::task::verdict::Verdict;
use crate::task::{Retry, TaskError, TaskHandle};

/// Makes the call of one run, and runs none of the job's code itself.
#[derive(Clone)]
pub struct Body(Arc<dyn MakeCall>);

impl Body {
    /// For a plain function.
    pub fn blocking<R: Send + 'static, V: Verdict<R>>(
        verdict: V,
        call: impl Fn(Tick) -> R + Send + Sync + 'static,
        when: impl Fn(&R) -> Retry + Send + Sync + 'static,
    ) -> Self {
        Self::new((verdict, call, when), V::error_type, |it, tick| {
            let judge = Arc::clone(&it);
            Ok(NewCall::blocking(
                it.job.0,
                move || it.job.1(tick),
                move |result| judge.job.2(result),
            ))
        })
    }

    /// For an `async fn`.
    pub fn asynchronous<Fut, V: Verdict<Fut::Output>>(
        verdict: V,
        call: impl Fn(Tick) -> Fut + Send + Sync + 'static,
        when: impl Fn(&Fut::Output) -> Retry + Send + Sync + 'static,
    ) -> Self
    where
        Fut: Future<Output: Send + 'static> + Send + 'static,
    {
        Self::new((verdict, call, when), V::error_type, |it, tick| {
            let judge = Arc::clone(&it);
            Ok(NewCall::asynchronous(
                it.job.0,
                move || it.job.1(tick),
                move |result| judge.job.2(result),
            ))
        })
    }

    /// For an `#[async_task]`, which submits itself.
    pub fn stacked<R: 'static>(
        call: impl Fn(Tick) -> TaskHandle<R> + Send + Sync + 'static,
    ) -> Self {
        Self::new(
            call,
            || None,
            |it, tick| NewCall::returned_by(|| (it.job)(tick)),
        )
    }

    fn new<J: Send + Sync + 'static>(
        job: J,
        error_type: fn() -> Option<TypeId>,
        make: fn(Arc<Typed<J>>, Tick) -> Made,
    ) -> Self {
        Self(Arc::new(Typed {
            job,
            error_type,
            make,
        }))
    }

    /// The type of the error that it returns, where that is known.
    pub(in crate::scheduler) fn error_type(&self) -> Option<TypeId> {
        self.0.error_type()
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

    fn error_type(&self) -> Option<TypeId>;
}

struct Typed<J> {
    job: J,
    error_type: fn() -> Option<TypeId>,
    make: fn(Arc<Self>, Tick) -> Made,
}

impl<J: Send + Sync> MakeCall for Typed<J> {
    fn make(self: Arc<Self>, tick: Tick) -> Made {
        (self.make)(self, tick)
    }

    fn error_type(&self) -> Option<TypeId> {
        (self.error_type)()
    }
}
