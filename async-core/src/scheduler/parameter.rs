//! Checks a job's parameters at start-up, and gives them to each run.

use super::tick::Tick;
use crate::executor::injected;
use crate::inject::{Inject, Missing, Values};

/// A type that the scheduler can give to a job.
#[diagnostic::on_unimplemented(
    message = "a job cannot take `{Self}`, because the scheduler has none to give",
    label = "neither `Inject<T>` nor `Tick`",
    note = "give the app the value with `.manage(value)`, and take it as `Inject<T>`"
)]
pub trait Parameter: Sized {
    /// Finds the source of the value.
    fn bind(values: &Values) -> Result<Supply<Self>, Missing>;
}

#[diagnostic::do_not_recommend]
impl Parameter for Tick {
    fn bind(_: &Values) -> Result<Supply<Self>, Missing> {
        Ok(Supply(|tick| tick))
    }
}

#[diagnostic::do_not_recommend]
impl<T: ?Sized + Send + Sync + 'static> Parameter for Inject<T> {
    fn bind(values: &Values) -> Result<Supply<Self>, Missing> {
        values.check::<T>().map(|()| Supply(|_| injected()))
    }
}

/// Gives a parameter's value for each run.
#[derive(Debug)]
pub struct Supply<T>(fn(Tick) -> T);

impl<T> Supply<T> {
    /// The value for this run.
    pub fn get(&self, tick: Tick) -> T {
        (self.0)(tick)
    }
}

/// Binds the parameters of one job, and notes each value that is missing.
#[derive(Debug)]
pub struct Binder<'a> {
    pub(super) values: &'a Values,
    pub(super) stacked: bool,
    pub(super) missing: Vec<Missing>,
}

impl Binder<'_> {
    /// The source of one parameter.
    pub fn parameter<T: Parameter>(&mut self) -> Option<Supply<T>> {
        T::bind(self.values)
            .map_err(|missing| self.missing.push(missing))
            .ok()
    }

    /// Whether the function is an `#[async_task]`.
    pub fn is_stacked(&self) -> bool {
        self.stacked
    }
}
