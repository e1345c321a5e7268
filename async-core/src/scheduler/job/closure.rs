//! The closures that can be scheduled at run time.

use std::fmt::Display;

use super::body::Body;
use crate::never::Never;
use crate::scheduler::tick::Tick;
use crate::task::always;
use crate::task::verdict::{ByDisplay, NeverFails, Verdict};

/// What a scheduled closure returns: `()`, or a `Result` whose `Err` is reported as a failure.
pub trait JobOutput: Sized + Send + 'static {
    #[doc(hidden)]
    type Value;

    #[doc(hidden)]
    fn verdict() -> impl Verdict<Self>;
}

impl JobOutput for () {
    type Value = ();

    fn verdict() -> impl Verdict<Self> {
        NeverFails
    }
}

#[doc(hidden)]
impl JobOutput for Never {
    type Value = ();

    fn verdict() -> impl Verdict<Self> {
        NeverFails
    }
}

impl<T, E> JobOutput for Result<T, E>
where
    T: Send + 'static,
    E: Display + Send + 'static,
{
    type Value = T;

    fn verdict() -> impl Verdict<Self> {
        ByDisplay
    }
}

/// A closure for [`App::schedule`](crate::App::schedule): plain or async, with no parameter or
/// with a [`Tick`], and returning a [`JobOutput`]. One that returns a future or a
/// [`TaskHandle`](crate::TaskHandle) counts as async, and its run lasts until that has ended.
///
/// An async closure is cloned for each run, so what it captures must be `Clone`. The compiler
/// infers `Shape`.
#[diagnostic::on_unimplemented(
    message = "this closure cannot be scheduled",
    note = "it takes nothing or `tick: Tick`, and returns `()` or a `Result` whose error is `Display`",
    note = "what it captures is `Send + Sync + 'static`, and `Clone` too if it is async"
)]
pub trait JobFn<Shape>: Send + Sync + 'static {
    #[doc(hidden)]
    fn into_body(self) -> Body;
}

macro_rules! job_fn {
    ($pattern:pat => $($tick:ident: $type:ty)?) => {
        impl<F, R, AwaitTheFutureInTheJob> JobFn<(fn($($type)?), AwaitTheFutureInTheJob)> for F
        where
            F: Fn($($type)?) -> R + Send + Sync + 'static,
            R: JobOutput<Value: NoFuture<AwaitTheFutureInTheJob>>,
        {
            fn into_body(self) -> Body {
                Body::blocking(R::verdict(), move |$pattern| self($($tick)?), always)
            }
        }

        // Only a consumed closure gives a future that can be shown to be `Send`. `AsyncFn` keeps
        // out those that would change their clone's state, and lose the change.
        impl<F, Fut, AwaitTheFutureInTheJob> JobFn<(Fut, fn($($type)?), AwaitTheFutureInTheJob)> for F
        where
            F: FnOnce($($type)?) -> Fut + AsyncFn($($type)?) -> Fut::Output,
            F: Clone + Send + Sync + 'static,
            Fut: Future<Output: JobOutput<Value: NoFuture<AwaitTheFutureInTheJob>>>,
            Fut: Send + 'static,
        {
            fn into_body(self) -> Body {
                fn consume<Fut>(call: impl FnOnce($($type)?) -> Fut, $pattern: Tick) -> Fut {
                    call($($tick)?)
                }
                Body::asynchronous(Fut::Output::verdict(), move |tick| consume(self.clone(), tick), always)
            }
        }
    };
}

job_fn!(_ =>);
job_fn!(tick => tick: Tick);

/// Every type has this once, and a future has it twice. So a closure whose `Ok` holds a future,
/// which nothing would await, does not compile: the compiler names the ambiguous parameter.
pub trait NoFuture<AwaitTheFutureInTheJob> {}

impl<T> NoFuture<()> for T {}

impl<T: IntoFuture> NoFuture<u8> for T {}
