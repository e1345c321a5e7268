//! Calls that are kept in a database until they have run. A call goes through the `outbox` into the
//! store. A `consumer`, in any process, claims it and makes one attempt at it as an ordinary run.
//! Imports point down this list:
//!
//! | Module | Job |
//! |---|---|
//! | `call`, `transaction`, `dead` | Making a call, in our transaction or the application's; dead letters |
//! | `submitted`, `engine` | A call as its handle sees it; an app's parts |
//! | `survey` | Counts, for operators |
//! | `outbox` | Group commit |
//! | `consumer/` | Claims, leases and acknowledgements |
//! | `results`, `receipt` | Resolving handles |
//! | `context`, `plan` | What the parts share; the checks at start-up |
//! | `invoke`, `json`, `lossless` | Calling a function from its stored arguments |

mod call;
mod consumer;
mod context;
mod dead;
mod engine;
mod invoke;
mod json;
mod lossless;
mod outbox;
mod plan;
mod receipt;
mod results;
mod submitted;
#[cfg(feature = "metrics")]
pub(crate) mod survey;
mod transaction;

pub use self::dead::{DeadLetter, DeadLetters};
pub(crate) use self::engine::Engine;
pub(crate) use self::plan::Plan;
pub(crate) use self::transaction::Diverted;

/// What `#[async_task(durable)]` generates code for.
pub mod generated {
    pub use super::call::Call;
    pub use super::invoke::Invoker;
    pub use super::json::{Arguments, Coded, Parameter, Storable};
}
