//! One call: its cell, its handle and its outcome. Knows nothing of pools but the [`Host`] trait.

mod body;
mod call;
mod cell;
mod context;
mod error;
mod failure;
mod function;
mod handle;
mod host;
mod or_timeout;
mod promise;
mod run;
pub mod verdict;
mod waiting;

pub(crate) use body::{Async, Blocking, Body, Venue};
pub(crate) use call::{Call, Header, Lane, Phase, Stamp};
pub(crate) use cell::{Cell, Join};
pub use context::Args;
pub(crate) use context::{Decoration, Ending, Extras, Observer, Steering};
pub use error::{Outcome, TaskError, TaskErrorKind};
pub use failure::{Failure, FailureKind};
pub use function::{Registration, Retry, TaskFn};
pub use handle::TaskHandle;
pub(crate) use host::{Host, Unhosted};
pub use or_timeout::OrTimeout;
pub(crate) use promise::Promise;
pub(crate) use waiting::{Pace, block_on, block_until, waker_fn};
