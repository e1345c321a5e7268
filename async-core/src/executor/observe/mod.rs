//! What an executor records of its calls, and what it warns of.

mod census;
mod counters;
mod functions;
mod sampler;
mod stats;
mod unfinished;
mod warnings;

pub(super) use census::Census;
pub(super) use counters::Counters;
pub use sampler::Percentiles;
pub use stats::{ExecutorStats, FunctionStats};
pub(crate) use unfinished::Unfinished;
pub(super) use warnings::Warnings;
