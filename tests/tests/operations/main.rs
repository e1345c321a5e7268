//! Seeing and changing a running app: reloads, metrics and the dashboard.

mod api;
mod browser;
mod guards;
mod metrics;
mod near_misses;
mod page;
mod reload;
mod rig;
#[cfg(target_os = "linux")]
mod watch;
