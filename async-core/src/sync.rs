//! The primitives that the pool's protocol runs on: std's, or the model checker's under `--cfg model`.

use std::sync::PoisonError;

use tokio::runtime::Handle;

#[cfg(all(test, model))]
pub(crate) use shuttle::{sync as primitives, thread, thread_local};
#[cfg(not(all(test, model)))]
pub(crate) use std::{sync as primitives, thread, thread_local};

pub(crate) use primitives::{Condvar, MutexGuard, atomic};

/// Whether this is the model checker's build, which has no clock and runs all threads on one.
pub(crate) const MODEL: bool = cfg!(all(test, model));

/// Spawns a detached task.
pub(crate) fn spawn(_runtime: &Handle, task: impl Future<Output = ()> + Send + 'static) {
    #[cfg(all(test, model))]
    shuttle::future::spawn(task);
    #[cfg(not(all(test, model)))]
    _runtime.spawn(task);
}

/// A mutex without poisoning: no user code runs under our locks, so their data is always whole.
#[derive(Debug, Default)]
pub(crate) struct Mutex<T>(primitives::Mutex<T>);

impl<T> Mutex<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self(primitives::Mutex::new(value))
    }

    #[inline]
    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
