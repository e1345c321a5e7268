//! Named pools: admission, the queue, the workers, and the table that binds functions to them.
//!
//! A call goes `entry` → `submit` → `queue`, and a worker takes it from there in a `shift`.

mod admission;
mod api;
mod batch;
mod crew;
mod entry;
mod hooks;
mod host;
mod ledger;
mod loan;
#[cfg(all(test, model))]
mod model;
mod monitor;
mod names;
mod pool;
mod queue;
mod ready;
mod reconfigure;
mod retry;
mod room;
mod run;
mod runtime;
mod sampler;
mod scope;
mod seat;
mod service;
mod settings;
mod shared;
mod shift;
mod stats;
mod stream;
mod submit;
mod table;
mod threads;
mod unfinished;

pub use api::Executor;
pub(crate) use entry::{call_async, call_blocking};
pub(crate) use hooks::Hooks;
pub use hooks::RejectedCall;
pub use reconfigure::ReconfigureError;
pub use retry::{retry_async, retry_blocking};
pub(crate) use run::{CallRef, NewCall, RunOptions, WhenFull};
pub use sampler::Percentiles;
pub(crate) use scope::Scope;
pub use scope::is_shutting_down;
pub use seat::is_cancelled;
pub(crate) use service::Service;
pub(crate) use settings::{DEFAULT, SCHEDULER, SettingError};
pub use settings::{ExecutorConfig, ExecutorSettings, Growth, Rejection, RuntimeMode};
pub(crate) use shared::Stage;
pub use stats::ExecutorStats;
pub(crate) use table::Executors;
pub(crate) use unfinished::Unfinished;
