//! Binds a job's parameters once, at start-up.

use std::fmt;

use super::tick::Tick;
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
        Ok(Supply(Box::new(|tick| tick)))
    }
}

#[diagnostic::do_not_recommend]
impl<T: ?Sized + Send + Sync + 'static> Parameter for Inject<T> {
    fn bind(values: &Values) -> Result<Supply<Self>, Missing> {
        let value = values.get::<T>()?;
        Ok(Supply(Box::new(move |_| value.clone())))
    }
}

/// Gives a parameter's value for each run.
pub struct Supply<T>(Box<dyn Fn(Tick) -> T + Send + Sync>);

impl<T> Supply<T> {
    /// The value for this run.
    pub fn get(&self, tick: Tick) -> T {
        (self.0)(tick)
    }
}

impl<T> fmt::Debug for Supply<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Supply")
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
