//! What is asked of a job. Its attributes, the configuration and a `Trigger` each give a `Spec`,
//! whose values `async_calendar::job` has checked; the defaults then make that a `Setup`.

mod attribute;
mod setup;
mod trigger;

pub(super) use self::attribute::{Attributes, Reader};
pub(super) use self::setup::{Change, Setup, Spec};
pub use self::trigger::Trigger;
