//! One call: its state, its attempts, its handle and its outcome. It knows its executor only as a
//! [`Host`]. The rules are on [`State`].

mod attempt;
mod body;
mod call;
pub(crate) mod causes;
mod cell;
mod context;
mod core;
mod drive;
mod error;
mod failure;
mod failure_log;
mod function;
mod handle;
mod header;
mod nesting;
mod observer;
mod order;
mod retry;
mod state;
pub mod verdict;
mod wait;

pub use body::always;
pub(crate) use body::{Async, Blocking, LARGEST_INLINE, NoBody, Once, Repeated};
pub(crate) use call::{
    Call, Expiry, Host, HostRef, Join, RunOn, SubmitOptions, Unhosted, Wait, take_held,
};
pub(crate) use cell::{Body, Cell};
pub use context::Args;
pub(crate) use context::{Context, Decoration};
pub use error::{Outcome, TaskError, TaskErrorKind};
pub use failure::{Failure, FailureKind};
pub(crate) use failure_log::FailureLog;
pub(crate) use function::{Function, Overrides};
pub(crate) use handle::{Group, Promise};
pub use handle::{OrTimeout, TaskHandle};
pub(crate) use header::Header;
pub(crate) use nesting::Nested;
pub(crate) use observer::{Ending, Observed, Observer, Run};
pub(crate) use order::{MaybeOrdered, OrderKey, Ordered};
pub(crate) use retry::When;
pub use retry::{Retry, RetryPolicy};
pub(crate) use state::{Kind, State, Status};
pub(crate) use wait::{Spin, block_on, block_until, waker_fn};
#[cfg(feature = "durable")]
pub(crate) use {
    call::{Gathered, NO_APP, Storing, StoringEnds},
    function::short_name,
};
