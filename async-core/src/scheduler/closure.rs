//! The closures that can be scheduled at run time.

use std::fmt::Display;
use std::ops::Deref;
use std::thread;

use super::body::Body;
use super::{Tick, timer};
use crate::never::Never;
use crate::task::verdict::{ByDisplay, NeverFails, Verdict};

/// What a scheduled closure returns: `()`, or a `Result` whose `Err` is reported as a failure.
pub trait JobOutput: Sized + Send + 'static {
    #[doc(hidden)]
    fn verdict() -> impl Verdict<Self>;
}

impl JobOutput for () {
    fn verdict() -> impl Verdict<Self> {
        NeverFails
    }
}

#[doc(hidden)]
impl JobOutput for Never {
    fn verdict() -> impl Verdict<Self> {
        NeverFails
    }
}

impl<T, E> JobOutput for Result<T, E>
where
    T: Send + 'static,
    E: Display + Send + 'static,
{
    fn verdict() -> impl Verdict<Self> {
        ByDisplay
    }
}

/// A closure for [`App::schedule`](crate::App::schedule): plain or async, with no parameter or
/// with a [`Tick`], and returning a [`JobOutput`].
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
        impl<F, R> JobFn<fn($($type)?)> for F
        where
            F: Fn($($type)?) -> R + Send + Sync + 'static,
            R: JobOutput,
        {
            fn into_body(self) -> Body {
                let call = OffTimer(Some(self));
                Body::blocking(R::verdict(), move |$pattern| (*call)($($tick)?))
            }
        }

        // Only a consumed closure gives a future that can be shown to be `Send`. `AsyncFn` keeps
        // out those that would change their clone's state, and lose the change.
        impl<F, Fut> JobFn<(Fut, fn($($type)?))> for F
        where
            F: FnOnce($($type)?) -> Fut + AsyncFn($($type)?) -> Fut::Output,
            F: Clone + Send + Sync + 'static,
            Fut: Future<Output: JobOutput> + Send + 'static,
        {
            fn into_body(self) -> Body {
                fn consume<Fut>(call: impl FnOnce($($type)?) -> Fut, $pattern: Tick) -> Fut {
                    call($($tick)?)
                }
                let call = OffTimer(Some(self));
                Body::asynchronous(Fut::Output::verdict(), move |tick| consume(F::clone(&call), tick))
            }
        }
    };
}

job_fn!(_ =>);
job_fn!(tick => tick: Tick);

/// A user's closure. If its job is removed just as a full executor refuses a run, the timer is
/// its last owner, and must not run its `Drop`.
struct OffTimer<F: Send + 'static>(Option<F>);

impl<F: Send + 'static> Deref for OffTimer<F> {
    type Target = F;

    fn deref(&self) -> &F {
        self.0.as_ref().expect("only `drop` takes the closure")
    }
}

impl<F: Send + 'static> Drop for OffTimer<F> {
    fn drop(&mut self) {
        if timer::is_this_thread() {
            let closure = self.0.take();
            // Without a thread it drops here after all, which beats a leak.
            let _ = thread::Builder::new().spawn(move || drop(closure));
        }
    }
}
