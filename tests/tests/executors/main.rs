//! What executors and handles promise, for `fn`s, `async fn`s and both on one pool.

#[macro_use]
mod rig;

mod by_function;
mod cancel;
mod causes;
mod context;
mod drops;
mod elastic;
mod failures;
mod handles;
mod helper_threads;
mod log;
mod nesting;
mod pause;
mod policies;
mod reconfigure;
mod retry;
mod runtimes;
mod sizing;
mod stack;
mod stats;
mod test_apps;
mod threads;
mod timeout;
mod waiting;
mod warnings;
