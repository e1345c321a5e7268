//! The web examples and the watcher's endpoints, run as programs.

#[cfg(unix)]
mod endpoints;
mod scenarios;
