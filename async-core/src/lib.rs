//! Spring's `@Async` and `@Scheduled`, for Rust.

mod executor;
mod inject;
mod log;
mod sync;
mod task;
mod unwind;

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;

pub use executor::{
    Executor, ExecutorConfig, ExecutorSettings, ExecutorStats, Growth, Percentiles,
    ReconfigureError, RejectedCall, Rejection, RuntimeMode, is_cancelled, is_shutting_down,
};
pub use inject::Inject;
pub use task::{Failure, FailureKind, OrTimeout, Outcome, TaskError, TaskErrorKind, TaskHandle};
