//! Executors and jobs as metrics. All are read from snapshots, so a call does nothing for them.

mod publisher;
mod series;

pub(crate) use publisher::Publisher;
#[cfg(all(feature = "dashboard", feature = "durable"))]
pub(crate) use series::of_durable;
#[cfg(feature = "dashboard")]
pub(crate) use series::{Snapshot, describe, of_executor, of_health, of_job};
