//! Compiles and runs the Rust samples of the README and the manual, as doctests.
//!
//! A sample that calls `start()` or declares a job needs `standalone_crate` or `test_harness`: the
//! others are merged into one program, where each would see the functions and jobs of all.

#[doc = include_str!("../../README.md")]
mod readme {}

#[doc = include_str!("../../docs/architecture.md")]
mod architecture {}

#[doc = include_str!("../../docs/configuration.md")]
mod configuration {}

#[doc = include_str!("../../docs/durable.md")]
mod durable {}

#[doc = include_str!("../../docs/durable-store.md")]
mod durable_store {}

#[doc = include_str!("../../docs/events.md")]
mod events {}

#[doc = include_str!("../../docs/operations.md")]
mod operations {}

#[doc = include_str!("../../docs/pending.md")]
mod pending {}

#[doc = include_str!("../../docs/performance.md")]
mod performance {}

#[doc = include_str!("../../docs/replicas.md")]
mod replicas {}

#[doc = include_str!("../../docs/scheduling.md")]
mod scheduling {}

#[doc = include_str!("../../docs/shutdown.md")]
mod shutdown {}

#[doc = include_str!("../../docs/spring.md")]
mod spring {}

#[doc = include_str!("../../docs/tasks.md")]
mod tasks {}

#[doc = include_str!("../../docs/testing.md")]
mod testing {}

#[doc = include_str!("../../docs/web.md")]
mod web {}
