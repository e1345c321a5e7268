//! What an executor records of its calls, and what it warns of.

mod sampler;
mod stats;
mod unfinished;
mod warnings;

pub use sampler::Percentiles;
pub(super) use sampler::Sampler;
pub(super) use stats::Counters;
pub use stats::ExecutorStats;
pub(crate) use unfinished::Unfinished;
pub(super) use warnings::Warnings;
