//! Turns the `when` of a `retry`, which looks at an error, into a judge of whole results.
//!
//! As in `send`, the comment on a bound is the user's advice.

use std::marker::PhantomData;
use std::ops::Deref;

use crate::Retry;
use crate::task::verdict::Probe;

/// For an `R` that is no `Result`, method lookup falls through to `NoError`.
#[derive(Debug)]
pub struct Judged<R>(NoError<R>);

/// A result that has no error to look at, as some methods under a block's `retry` may.
#[derive(Debug)]
pub struct NoError<R>(PhantomData<R>);

impl<R> Judged<R> {
    /// The result that `_probe` stands for.
    pub fn of(_probe: &Probe<R>) -> Self {
        Self(NoError(PhantomData))
    }
}

/// A `when`, and the way to ask it. With no bound here, a wrong signature gives only one error.
type Asked<F, R> = (F, fn(&F, &R) -> Retry);

impl<T, E> Judged<Result<T, E>> {
    /// Checks the signature of `when`.
    pub fn when<F, D>(&self, when: F) -> Asked<F, Result<T, E>>
    where
        F: Fn(&E) -> D, // `when` borrows the function's error: write `fn(&E) -> bool`
        D: Decision,
    {
        (when, |when, result| {
            result
                .as_ref()
                .err()
                .map_or(Retry::Backoff, |error| when(error).into_retry())
        })
    }
}

impl<R> NoError<R> {
    /// Has nothing to ask.
    pub fn when<F>(&self, _when: F) -> Asked<(), R> {
        ((), |(), _| Retry::Backoff)
    }
}

/// The judge that the runtime calls.
pub fn judge<F, R>((when, ask): Asked<F, R>) -> impl Fn(&R) -> Retry {
    move |result| ask(&when, result)
}

impl<R> Deref for Judged<R> {
    type Target = NoError<R>;

    fn deref(&self) -> &NoError<R> {
        &self.0
    }
}

#[diagnostic::on_unimplemented(
    message = "`when` gives `{Self}`, which does not say whether to retry",
    label = "return a `bool` or an `async_core::Retry`, from a function that is not `async`"
)]
pub trait Decision {
    fn into_retry(self) -> Retry;
}

#[diagnostic::do_not_recommend]
impl<D: Into<Retry>> Decision for D {
    fn into_retry(self) -> Retry {
        self.into()
    }
}
