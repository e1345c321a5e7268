//! What generated code calls. Not public API.

#[path = "private/result.rs"]
mod result;
#[path = "private/send.rs"]
mod send;

pub use inventory;

pub use self::result::{Returned, UnderWay, probe_async, probe_blocking, retried};
pub use self::send::{Crossing, call_async, call_blocking, sendable};
pub use crate::executor::{retry_async, retry_blocking};
pub use crate::inject::{Missing, Values};
pub use crate::scheduler::generated as jobs;
pub use crate::task::verdict::{self, Probe};
pub use crate::task::{Args, Registration, Retry, TaskFn};

/// Adds the fix to the compiler's error, as a warning, since a macro cannot add a note.
#[deprecated = "`#[instrument]` is not imported; add `use tracing::instrument;`"]
pub const fn instrument() {}
