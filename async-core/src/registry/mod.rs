//! What `#[async_task]` declares, and the binding of each function to its executor at start-up.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use crate::task::{Function, RetryPolicy};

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
    pub const fn retry(mut self, retry: RetryPolicy) -> Self {
        // A `const fn` cannot drop the `None` that this replaces.
        std::mem::forget(self.function.retry.replace(retry));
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

    pub(crate) fn retry_policy(&self) -> Option<&RetryPolicy> {
        self.function.retry.as_ref()
    }

    /// The index of this function in every app's table.
    #[inline]
    pub(crate) fn binding(&self) -> usize {
        self.binding.load(Relaxed)
    }
}

/// How one app runs a function.
#[derive(Clone, Debug, Default)]
pub(crate) struct Binding {
    pub(crate) executor: String,
    /// In place of the attribute's, as is `retry`.
    pub(crate) timeout: Option<Duration>,
    pub(crate) retry: Option<RetryPolicy>,
    /// Why each call resolves to `NotRunning`, if it does.
    pub(crate) refusal: Option<String>,
}

/// Every function, in the order of their bindings, which is the same for every app.
pub(crate) fn in_binding_order() -> impl Iterator<Item = &'static TaskFn> {
    TaskFn::all().enumerate().map(|(index, function)| {
        function.binding.store(index, Relaxed);
        function
    })
}
