//! What `#[async_task]` declares, and the binding of each function to its executor at start-up.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use crate::task::{Function, Retry};

/// An annotated function.
#[derive(Debug)]
pub struct TaskFn {
    pub(crate) function: Function,
    executor: &'static str,
    file: &'static str,
    line: u32,
    binding: AtomicUsize,
}

/// Makes a function known at start-up.
#[derive(Debug)]
pub struct Registration(pub &'static TaskFn);

inventory::collect!(Registration);

impl TaskFn {
    /// Describes a function without a timeout or retries.
    pub const fn new(
        here: fn() -> &'static str,
        executor: &'static str,
        file: &'static str,
        line: u32,
    ) -> Self {
        Self {
            function: Function::new(here),
            executor,
            file,
            line,
            binding: AtomicUsize::new(usize::MAX),
        }
    }

    /// Adds a timeout.
    #[must_use]
    pub const fn timeout(mut self, timeout: Duration) -> Self {
        self.function.timeout = Some(timeout);
        self
    }

    /// Adds retries.
    #[must_use]
    pub const fn retry(mut self, retry: Retry) -> Self {
        self.function.retry = Some(retry);
        self
    }

    pub(crate) fn all() -> impl Iterator<Item = &'static Self> {
        inventory::iter::<Registration>().map(|registration| registration.0)
    }

    /// `function` or `Type::method`.
    pub(crate) fn name(&self) -> &Arc<str> {
        self.function.name()
    }

    pub(crate) fn path(&self) -> &'static str {
        self.function.path()
    }

    pub(crate) fn executor(&self) -> &'static str {
        self.executor
    }

    pub(crate) fn file(&self) -> &'static str {
        self.file
    }

    pub(crate) fn line(&self) -> u32 {
        self.line
    }

    pub(crate) fn time_limit(&self) -> Option<Duration> {
        self.function.timeout
    }

    pub(crate) fn retry_policy(&self) -> Option<Retry> {
        self.function.retry
    }

    /// The index of this function's executor in every app's table.
    #[inline]
    pub(crate) fn binding(&self) -> usize {
        self.binding.load(Relaxed)
    }
}

/// Binds every function, and gives the executors' names as the attributes write them, by binding.
/// They are the same for every app.
pub(crate) fn bind() -> Vec<&'static str> {
    let names = Vec::from_iter(BTreeSet::from_iter(TaskFn::all().map(TaskFn::executor)));
    for function in TaskFn::all() {
        let index = names.partition_point(|&name| name < function.executor);
        function.binding.store(index, Relaxed);
    }
    names
}
