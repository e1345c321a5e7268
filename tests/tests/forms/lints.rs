//! Generated code passes the strictest lints.

#![deny(
    warnings,
    rust_2018_idioms,
    let_underscore_drop,
    single_use_lifetimes,
    trivial_casts,
    unused_results,
    unused_qualifications
)]
#![deny(
    clippy::pedantic,
    clippy::nursery,
    clippy::shadow_same,
    clippy::shadow_reuse,
    clippy::let_underscore_untyped,
    clippy::absolute_paths
)]
#![forbid(
    unsafe_code,
    unreachable_code,
    unused_braces,
    unused_imports,
    unused_mut,
    unused_variables
)]

use std::fmt::Debug;
use std::sync::Arc;

use async_core::{Inject, Tick, async_task, component, listener, scheduled};
use tokio::task::yield_now;

/// A function of one expression, on one line.
#[async_task]
#[rustfmt::skip]
pub fn sum((a, b): (u8, u8), _unused: u8) -> u8 { a + b }

/// An empty function.
#[async_task]
pub fn nothing() {}

/// An empty `async fn`.
#[async_task]
pub async fn nothing_async() {}

/// Has an argument that only a failure report reads.
#[async_task(args(order))]
pub fn reported(order: u8) {}

/// A generic function with every option.
///
/// # Errors
/// Never.
#[async_task(executor = "mail", timeout = "1m", retry, args(value))]
pub async fn echo<T: Clone + Debug>(value: T) -> Result<T, u8> {
    yield_now().await;
    Ok(value)
}

/// An `async fn` whose arguments are a pattern, unused, and configured away.
#[async_task]
pub async fn product((a, b): (u8, u8), _unused: u8, #[cfg(any())] absent: Absent) -> u8 {
    yield_now().await;
    a * b
}

/// A job.
#[scheduled(cron = "@daily")]
pub async fn r#yield(_tick: Tick) {
    yield_now().await;
}

/// Has methods.
#[derive(Debug)]
pub struct Service(u8);

#[async_task]
impl Service {
    /// Shares the receiver, and hides the result.
    pub fn shared(&self) -> impl Debug {
        self.0
    }

    /// Owns the receiver.
    pub async fn owned(self) -> u8 {
        sum((self.0, 1), 0).await.unwrap_or(0)
    }
}

#[test]
fn linted_tasks_run() {
    let _app = crate::start();
    for handle in [nothing(), nothing_async(), reported(1)] {
        handle.wait().unwrap();
    }
    assert_eq!(product((2, 3), 0).wait().unwrap(), 6);
    assert_eq!(echo(1).wait().unwrap(), Ok(1));
    assert_eq!(Service(1).owned().wait().unwrap(), 2);
    assert_eq!(
        format!("{:?}", Arc::new(Service(1)).shared().wait().unwrap()),
        "1"
    );
}

/// Has a pattern and an argument that only its key reads, a `when`, and injected values.
///
/// # Errors
/// Never.
#[async_task(ordered_by = (account, region), retry(multiplier = 1.5, when = |code| *code > 0))]
pub async fn post(
    (account, cents): (String, u8),
    region: u8,
    #[inject] rate: Inject<u8>,
    #[inject] _unused: Inject<u16>,
) -> Result<u8, u8> {
    yield_now().await;
    Ok(cents * **rate)
}

/// A listener.
#[listener]
pub async fn heard(_event: u8, _rate: Inject<u8>) {
    yield_now().await;
}

#[component]
impl Service {
    /// A method that listens.
    #[listener(ordered_by = self.0)]
    pub fn hears(&self, event: u8) -> u8 {
        self.0 + event
    }
}
