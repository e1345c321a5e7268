//! Calls that wait: for a backoff, a delay, their key's turn or the rate limit.

#[macro_use]
#[path = "../executors/rig.rs"]
#[allow(dead_code, reason = "another suite uses the rest")]
mod rig;
#[path = "../executors/log.rs"]
mod log;
#[macro_use]
mod work;

mod cancel;
mod circles;
mod delays;
mod drain;
mod full;
mod jobs;
mod keys;
mod nesting;
mod order;
mod pace;
mod random;
mod real_clock;
mod retries;
#[cfg(unix)]
mod signals;
mod submit;
