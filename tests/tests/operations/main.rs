//! Seeing and changing a running app: reloads, metrics and the dashboard.

mod api;
mod browser;
mod guards;
mod health;
mod metrics;
mod near_misses;
mod other_process;
mod page;
mod page_executors;
mod page_jobs;
mod proxy;
mod reload;
mod rig;
#[cfg(target_os = "linux")]
mod watch;
