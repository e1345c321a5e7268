//! Named pools. A call comes through `entry` to its executor's `gate`, waits in the `pool`, and is
//! run by a `worker`. Imports point down this list:
//!
//! | Module | Job |
//! |---|---|
//! | `executors`, `monitor` | An app's executors; watching a busy one |
//! | `placement`, `handle`, `submit`, `run`, `entry`, `current` | The ways to make a call, and what its task may ask |
//! | `gate/` | Whether and when a call is queued |
//! | `worker/` | Threads and async workers |
//! | `pool/` | The queue and the slots |
//! | `observe/` | Statistics and warnings |
//! | `shared`, `scope`, `keys`, `hooks`, `settings`, `rate_limit`, `service` | What an app's executors have in common |

mod current;
mod entry;
mod executors;
mod gate;
mod handle;
mod hooks;
mod keys;
#[cfg(all(test, model))]
pub(crate) mod model;
mod monitor;
mod observe;
#[cfg(feature = "durable")]
mod placement;
mod pool;
mod rate_limit;
mod run;
mod scope;
mod service;
mod settings;
mod shared;
mod submit;
mod worker;

pub use current::{attempt, is_cancelled, progress};
pub(crate) use entry::{Capture, call, hold_back, holding};
pub(crate) use executors::Executors;
pub(crate) use gate::WhenFull;
pub use handle::{Executor, ReconfigureError};
pub(crate) use hooks::Hooks;
pub use hooks::RejectedCall;
pub(crate) use keys::{Keys, check_key};
pub use keys::{TaskState, TaskStatus};
pub(crate) use observe::Unfinished;
pub use observe::{ExecutorStats, FunctionStats, Percentiles};
pub use rate_limit::RateLimit;
pub(crate) use run::{CallRef, NewCall, RunOptions};
pub use scope::is_shutting_down;
pub(crate) use scope::{Scope, current_values, injected};
pub(crate) use service::Service;
pub(crate) use settings::{DEFAULT, SCHEDULER, SettingError};
pub use settings::{ExecutorConfig, ExecutorSettings, Growth, Rejection, RuntimeMode};
pub(crate) use shared::Stage;
pub(crate) use submit::Made;
#[cfg(feature = "durable")]
pub(crate) use {
    keys::ENDED_KEPT,
    placement::{Placement, Slots, host_of, is_in_task},
    shared::Busy,
};
