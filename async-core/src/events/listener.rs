//! What `#[listener]` declares.

use std::any::{Any, TypeId};
use std::fmt;

use crate::inject::{Missing, Need, Values};
use crate::task::{Group, TaskHandle};

/// An annotated function.
#[derive(Debug)]
pub struct Listener {
    /// `function` or `Type::method`.
    pub name: &'static str,
    /// The file and line of its name.
    pub place: (&'static str, u32),
    /// A method's instance. The function's task checks its parameters.
    pub needs: &'static [Need],
    /// Whether its calls are stored.
    pub is_durable: bool,
    /// Gives the way to call it.
    pub bind: fn() -> Delivery,
}

inventory::collect!(Listener);

/// A type that each listener can have its own copy of.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an event",
    label = "not `Clone + Send`",
    note = "each listener gets a clone: add `#[derive(Clone)]` to the type, or use an `Arc` of it"
)]
pub trait Event: Send + 'static {
    /// The copy for one listener.
    fn copy(&self) -> Self;
}

#[diagnostic::do_not_recommend]
impl<E: Clone + Send + 'static> Event for E {
    fn copy(&self) -> Self {
        self.clone()
    }
}

type Call = dyn Fn(&Values, &dyn Any, &mut Group) -> Result<(), Missing> + Send + Sync;

/// Calls a listener, with its types erased.
pub struct Delivery {
    pub(super) event: TypeId,
    pub(super) call: Box<Call>,
}

impl Delivery {
    /// `call` finds a method's instance among the values.
    pub fn new<E: Event, R: 'static>(
        call: impl Fn(&Values, E) -> Result<TaskHandle<R>, Missing> + Send + Sync + 'static,
    ) -> Self {
        Self {
            event: TypeId::of::<E>(),
            call: Box::new(move |values, event, group| {
                let event = event
                    .downcast_ref::<E>()
                    .expect("listeners are filed by their event's type");
                call(values, event.copy()).map(|handle| group.add(handle))
            }),
        }
    }
}

impl fmt::Debug for Delivery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Delivery")
    }
}
