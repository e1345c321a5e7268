//! What `#[scheduled]` records about a function.
//!
//! Options stay text, since any of them may hold a placeholder. The attribute has checked what it
//! could with the parsers that read them here.

use super::job::Body;
use super::parameter::Binder;
use super::spec::Attributes;
use crate::config::Place;

/// An annotated function.
#[derive(Debug)]
pub struct Declared {
    /// `function` or `Type::method`.
    pub function: &'static str,
    /// Gives the function's full path, which tells whether it is an `#[async_task]` too.
    pub path: fn() -> &'static str,
    /// The file and line of its name.
    pub place: (&'static str, u32),
    /// The options of each of its attributes.
    pub attributes: Attributes,
    /// Finds the function's parameters. `None` if one is missing.
    pub bind: fn(&mut Binder<'_>) -> Option<Body>,
}

inventory::collect!(Declared);

impl Declared {
    pub(super) fn all() -> impl Iterator<Item = &'static Self> {
        inventory::iter::<Self>()
    }

    pub(super) fn place(&self) -> Place {
        Place::function(self.function, self.place.0, self.place.1)
    }
}
