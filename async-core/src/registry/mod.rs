//! What `#[async_task]` declares, and the binding of each function to its executor at start-up.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use async_calendar::job::Options;
use async_calendar::words::fold_name;

use crate::inject::{Missing, Need, Values};
use crate::task::{Function, RetryPolicy};

/// An annotated function.
#[derive(Debug)]
pub struct TaskFn {
    pub(crate) function: Function,
    executor: &'static str,
    file: &'static str,
    line: u32,
    needs: &'static [Need],
    pub(crate) is_ordered: bool,
    pub(crate) is_durable: bool,
    binding: AtomicUsize,
}

/// Tells a function from every other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TaskId(usize);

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
            needs: &[],
            is_ordered: false,
            is_durable: false,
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

    /// Notes that it has an `ordered_by`.
    #[must_use]
    pub const fn ordered(mut self) -> Self {
        self.is_ordered = true;
        self
    }

    /// Notes that its calls are stored: under `name`, if that is given.
    #[must_use]
    pub const fn durable(mut self, name: Option<&'static str>) -> Self {
        (self.is_durable, self.function.given_name) = (true, name);
        self
    }

    /// Adds the checks of its `#[inject]` parameters.
    #[must_use]
    pub const fn needs(mut self, needs: &'static [Need]) -> Self {
        self.needs = needs;
        self
    }

    /// The functions whose name or path this is, in any spelling.
    pub(crate) fn named(name: &str) -> &'static [&'static Self] {
        static BY_NAME: LazyLock<HashMap<String, Vec<&TaskFn>>> = LazyLock::new(|| {
            let mut by_name = HashMap::<_, Vec<_>>::new();
            for task in TaskFn::all() {
                for name in [task.name(), task.path()] {
                    by_name.entry(fold_name(name)).or_default().push(task);
                }
            }
            by_name
        });
        BY_NAME.get(&fold_name(name)).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn id(&self) -> TaskId {
        TaskId(std::ptr::from_ref(self).addr())
    }

    /// The values that it takes and the app lacks.
    pub(crate) fn missing(&self, values: &Values) -> impl Iterator<Item = Missing> {
        self.needs.iter().filter_map(|need| need(values).err())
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

    /// The `timeout` and `retry` of its attribute.
    pub(crate) fn options(&self) -> Options {
        Options {
            timeout: self.function.timeout,
            retry: self.retry_policy().map(|policy| policy.values),
            ..Options::default()
        }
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
