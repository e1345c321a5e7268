//! What generated code calls. Not public API.

#[path = "private/result.rs"]
mod result;
#[path = "private/send.rs"]
mod send;

pub use inventory;

pub use self::result::{Returned, UnderWay, probe_async, probe_blocking, retried};
pub use self::send::{Crossing, call_async, call_blocking, retry_async, retry_blocking, sendable};
pub use crate::inject::{Missing, Values};
pub use crate::registry::{Registration, TaskFn};
pub use crate::scheduler::generated as jobs;
pub use crate::task::verdict::{self, Probe};
pub use crate::task::{Args, MaybeOrdered, Ordered, always};

/// Adds the fix to the compiler's error, as a warning, since a macro cannot add a note.
#[deprecated = "`#[instrument]` is not imported; add `use tracing::instrument;`"]
pub const fn instrument() {}
