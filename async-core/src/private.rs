//! What generated code calls. Not public API.

#[path = "private/inject.rs"]
mod inject;
#[path = "private/order.rs"]
mod order;
#[path = "private/place.rs"]
mod place;
#[path = "private/result.rs"]
mod result;
#[path = "private/send.rs"]
mod send;
#[path = "private/when.rs"]
mod when;

pub use inventory;

pub use self::inject::Injected;
pub use self::order::Keyed;
pub use self::place::stands_alone;
pub use self::result::{Returned, UnderWay, probe_async, probe_blocking, retried};
pub use self::send::{Crossing, call_async, call_blocking, retry_async, retry_blocking, sendable};
pub use self::when::{Judged, judge};
pub use crate::events::{Delivery, Listener};
pub use crate::inject::{Missing, Need, Values};
pub use crate::registry::{Registration, TaskFn};
pub use crate::scheduler::generated as jobs;
pub use crate::task::verdict::{self, Probe};
pub use crate::task::{Args, always};

/// Adds the fix to the compiler's error, as a warning, since a macro cannot add a note.
#[deprecated = "`#[instrument]` is not imported; add `use tracing::instrument;`"]
pub const fn instrument() {}

#[cfg(feature = "durable")]
pub use crate::durable::generated as durable;

/// Gives the code of a durable function, which needs the feature.
#[cfg(feature = "durable")]
#[doc(hidden)]
#[macro_export]
macro_rules! __if_durable {
    ({ $($code:tt)* } else { $($instead:tt)* }) => { $($code)* };
}

/// Without the feature, gives what stands in for the code of a durable function.
#[cfg(not(feature = "durable"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __if_durable {
    ({ $($code:tt)* } else { $($instead:tt)* }) => { $($instead)* };
}

pub use __if_durable as if_durable;
