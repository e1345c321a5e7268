//! How a task gets its `#[inject]` parameters.

use crate::executor::injected;
use crate::inject::{Inject, Missing, Values};

/// A type that the app can give to a task.
#[diagnostic::on_unimplemented(
    message = "the app cannot fill in a `{Self}`",
    label = "not an `Inject<T>` of a value that is `Send + Sync`",
    note = "give the app the value with `.manage(value)`, and take it as `Inject<T>`",
    note = "a listener has one event; put several values in one struct"
)]
pub trait Injected {
    /// Whether the app has the value.
    fn check(values: &Values) -> Result<(), Missing>;

    /// The value, on a worker.
    fn get() -> Self;
}

#[diagnostic::do_not_recommend]
impl<T: ?Sized + Send + Sync + 'static> Injected for Inject<T> {
    fn check(values: &Values) -> Result<(), Missing> {
        values.check::<T>()
    }

    #[track_caller]
    fn get() -> Self {
        injected()
    }
}
