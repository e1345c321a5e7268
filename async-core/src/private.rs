//! What generated code calls. Not public API.

pub use inventory;

pub use crate::executor::{call_async, call_blocking, retry_async, retry_blocking};
pub use crate::inject::{Missing, Values};
pub use crate::scheduler::generated as jobs;
pub use crate::task::verdict::{self, Probe};
pub use crate::task::{Args, Registration, Retry, TaskFn};
