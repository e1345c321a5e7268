//! The public face of a pool.

use std::fmt;
use std::sync::Arc;

use super::entry::call;
use super::pool::Pool;
use crate::task::verdict::{ByDisplay, NeverFails};
use crate::task::{Args, Async, Blocking, Host, Promise, TaskFn, TaskHandle, block_on};

static SPAWN: TaskFn = TaskFn::new(|| "Executor::spawn::", "", file!(), line!());
static SPAWN_BLOCKING: TaskFn = TaskFn::new(|| "Executor::spawn_blocking::", "", file!(), line!());

/// A named pool, from [`App::executor`](crate::App::executor). Cheap to clone.
///
/// What is spawned here is treated as a call of an annotated function is.
///
/// ```
/// let app = async_core::App::builder().start_test()?;
/// let executor = app.executor("default");
/// assert_eq!(executor.spawn_blocking(|| 6 * 7).wait()?, 42);
/// assert_eq!(executor.stats().succeeded, 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Executor {
    pub(super) pool: Arc<Pool>,
}

impl Executor {
    pub(super) fn new(pool: &Arc<Pool>) -> Self {
        Self {
            pool: Arc::clone(pool),
        }
    }

    /// The name that attributes and `app.toml` know it by.
    pub fn name(&self) -> &str {
        &self.pool.name
    }

    /// Runs a future on the executor's runtime. For one that gives a `Result`, use
    /// [`try_spawn`](Self::try_spawn): this cannot tell an `Err` from any other value.
    pub fn spawn<F>(&self, future: F) -> TaskHandle<F::Output>
    where
        F: Future<Output: Send + 'static> + Send + 'static,
    {
        call::<_, _, NeverFails>(&SPAWN, Some(self), Args::none(), Async(move || future))
    }

    /// Runs a closure on a pool thread. For one that returns a `Result`, use
    /// [`try_spawn_blocking`](Self::try_spawn_blocking).
    pub fn spawn_blocking<R: Send + 'static>(
        &self,
        work: impl FnOnce() -> R + Send + 'static,
    ) -> TaskHandle<R> {
        call::<_, _, NeverFails>(&SPAWN_BLOCKING, Some(self), Args::none(), Blocking(work))
    }

    /// As [`spawn`](Self::spawn), and an `Err` counts as a failure.
    pub fn try_spawn<T, E>(
        &self,
        future: impl Future<Output = Result<T, E>> + Send + 'static,
    ) -> TaskHandle<Result<T, E>>
    where
        T: Send + 'static,
        E: fmt::Display + Send + 'static,
    {
        call::<_, _, ByDisplay>(&SPAWN, Some(self), Args::none(), Async(move || future))
    }

    /// As [`spawn_blocking`](Self::spawn_blocking), and an `Err` counts as a failure.
    pub fn try_spawn_blocking<T, E>(
        &self,
        work: impl FnOnce() -> Result<T, E> + Send + 'static,
    ) -> TaskHandle<Result<T, E>>
    where
        T: Send + 'static,
        E: fmt::Display + Send + 'static,
    {
        call::<_, _, ByDisplay>(&SPAWN_BLOCKING, Some(self), Args::none(), Blocking(work))
    }

    /// Resolves when a call would find room. It reserves nothing, so another caller may come first.
    ///
    /// A task of this executor lends its slot to the queue meanwhile, so it cannot wait for itself.
    /// It goes on once it has the slot back.
    pub async fn ready(&self) {
        self.pool.ready().await;
    }

    /// Blocks this thread until [`ready`](Self::ready) would resolve.
    pub fn ready_blocking(&self) {
        if self.pool.is_full() {
            self.block(&mut || block_on(self.ready()));
        }
    }

    /// A handle that is resolved by hand.
    pub(crate) fn promise<R: Send + 'static>(&self) -> (Promise<R>, TaskHandle<R>) {
        Promise::new(Some(self.pool.shared.timer.clone()))
    }
}

impl fmt::Debug for Executor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Executor").field(&self.name()).finish()
    }
}
