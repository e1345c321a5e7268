//! What a task's result must be, beyond `Send`. An alias can hide that from the macro.

use std::marker::PhantomData;
use std::ops::Deref;

use crate::task::verdict::Probe;
use crate::{OrTimeout, TaskHandle};

/// Stands for what the body of a `fn` gives, which may be an `impl Trait`.
pub fn probe_blocking<R>(_body: &impl FnOnce() -> R) -> Probe<R> {
    Probe::new()
}

/// The same for an `async fn`.
pub fn probe_async<Fut: Future>(_body: &impl FnOnce() -> Fut) -> Probe<Fut::Output> {
    Probe::new()
}

/// Compiles only for a `Result`.
pub fn retried<R: Fallible>(_probe: &Probe<R>) {}

#[diagnostic::on_unimplemented(
    message = "only a returned `Err` is retried, and `{Self}` is not a `Result`",
    label = "return a `Result`, or remove `retry`"
)]
pub trait Fallible {}

#[diagnostic::do_not_recommend]
impl<T, E> Fallible for Result<T, E> {}

/// Refuses a future as a result, since nothing would poll it once the handle is dropped.
///
/// For any other `R`, method lookup falls through to `Wrapped`, and then to `NoFuture`. So does a
/// future that is not `Send`, which has an error already.
#[derive(Debug)]
pub struct Returned<R>(Wrapped<R>);

#[derive(Debug)]
pub struct Wrapped<R>(PhantomData<R>);

#[derive(Debug)]
pub struct NoFuture;

impl<R> Returned<R> {
    /// The result that `_probe` stands for.
    pub fn of(_probe: &Probe<R>) -> Self {
        Self(Wrapped(PhantomData))
    }
}

macro_rules! refuse {
    ($holder:ty $(, $error:ident)?) => {
        impl<F: Future + Send $(, $error)?> $holder {
            /// Compiles only for the handle of work that goes on by itself.
            pub fn check(&self) where F: UnderWay {}
        }
    };
}

refuse!(Returned<F>);
refuse!(Wrapped<Option<F>>);
refuse!(Wrapped<Result<F, E>>, E);

impl NoFuture {
    /// Always compiles.
    pub fn check(&self) {}
}

impl<R> Deref for Returned<R> {
    type Target = Wrapped<R>;

    fn deref(&self) -> &Wrapped<R> {
        &self.0
    }
}

impl<R> Deref for Wrapped<R> {
    type Target = NoFuture;

    fn deref(&self) -> &NoFuture {
        &NoFuture
    }
}

#[diagnostic::on_unimplemented(
    message = "this function returns a future, and nothing would run it",
    label = "write `async fn`, `.await` the future in the body, and return its output",
    note = "to hand a future to a task's caller on purpose, put it in a struct or a tuple"
)]
pub trait UnderWay {}

#[diagnostic::do_not_recommend]
impl<R> UnderWay for TaskHandle<R> {}
#[diagnostic::do_not_recommend]
impl<R> UnderWay for OrTimeout<R> {}
#[diagnostic::do_not_recommend]
impl<R> UnderWay for tokio::task::JoinHandle<R> {}
#[diagnostic::do_not_recommend]
impl<R> UnderWay for tokio::sync::oneshot::Receiver<R> {}
