//! Spring's `@Async` and `@Scheduled`, for Rust.

mod app;
mod config;
mod executor;
mod inject;
mod log;
mod sync;
mod task;
mod unwind;
#[cfg(feature = "web")]
pub mod web;

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;

pub use app::{App, AppBuilder, Entered, ShutdownError, ShutdownHook, TestApp};
pub use async_calendar::{Cron, Misfire, Overlap, ParseError, Zone};
/// Makes a function run on a named pool. A call submits at once and gives a [`TaskHandle`].
///
/// ```
/// use async_core::{App, async_task};
///
/// #[async_task(executor = "mail", timeout = "5s", retry(attempts = 3, backoff = "1s"))]
/// async fn send_welcome(address: String) -> std::io::Result<usize> {
///     Ok(address.len())
/// }
///
/// let app = App::builder().config_str("[executors.mail]\ncore_size = 4").start()?;
/// let sent = send_welcome("ada@example.com".into()); // already running
/// assert_eq!(sent.wait()??, 15);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// | Option | Meaning |
/// |---|---|
/// | `executor = "name"` | Defaults to `default`. |
/// | `timeout = "5s"` | Counted from the task's start; covers all attempts. |
/// | `retry(attempts = 3, backoff = "1s")` | Tries again after a returned `Err`. Arguments must be `Clone`. |
/// | `args(a, b)` | Puts these arguments' `Debug` text in failure reports. |
/// | `skip` | Exempts one method from the attribute on its `impl` block. |
/// | `crate = "…"` | For a renamed dependency. |
///
/// It goes on a `fn` or an `async fn`, on a method, or on an inherent `impl` block, where it applies
/// to each method that has a receiver and is not private. `&self` is read as `self: &Arc<Self>`.
pub use async_macros::*;
pub use config::{Config, ConfigError, Problem, StartError};
pub use executor::{
    Executor, ExecutorConfig, ExecutorSettings, ExecutorStats, Growth, Percentiles,
    ReconfigureError, RejectedCall, Rejection, RuntimeMode, is_cancelled, is_shutting_down,
};
pub use inject::Inject;
pub use task::{Failure, FailureKind, OrTimeout, Outcome, TaskError, TaskErrorKind, TaskHandle};
