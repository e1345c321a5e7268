//! What `#[async_task]` records about a function.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// How often a task that returns `Err` is tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Retry {
    pub(crate) attempts: u32,
    pub(crate) backoff: Duration,
}

impl Retry {
    /// `attempts` includes the first; `backoff` is the pause between two.
    pub const fn new(attempts: u32, backoff: Duration) -> Self {
        Self { attempts, backoff }
    }
}

/// An annotated function.
#[derive(Debug)]
pub struct TaskFn {
    /// Gives the path of an item declared inside the function, since a macro cannot see `Self`.
    here: fn() -> &'static str,
    executor: &'static str,
    file: &'static str,
    line: u32,
    timeout: Option<Duration>,
    retry: Option<Retry>,
    name: OnceLock<Arc<str>>,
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
            here,
            executor,
            file,
            line,
            timeout: None,
            retry: None,
            name: OnceLock::new(),
            binding: AtomicUsize::new(usize::MAX),
        }
    }

    /// Adds a timeout.
    #[must_use]
    pub const fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    /// Adds retries.
    #[must_use]
    pub const fn retry(mut self, retry: Retry) -> Self {
        self.retry = Some(retry);
        self
    }

    pub(crate) fn all() -> impl Iterator<Item = &'static Self> {
        inventory::iter::<Registration>().map(|registration| registration.0)
    }

    /// `function` or `Type::method`.
    pub(crate) fn name(&self) -> &Arc<str> {
        self.name.get_or_init(|| short_name(self.path()).into())
    }

    pub(crate) fn path(&self) -> &'static str {
        let here = (self.here)();
        here.rsplit_once("::")
            .map_or(here, |(function, _)| function)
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
        self.timeout
    }

    pub(crate) fn retry_policy(&self) -> Option<Retry> {
        self.retry
    }

    /// The index of this function's executor in every app's table.
    #[inline]
    pub(crate) fn binding(&self) -> usize {
        self.binding.load(Relaxed)
    }

    pub(crate) fn bind(&self, index: usize) {
        self.binding.store(index, Relaxed);
    }
}

/// Shortens a function's path, as `type_name` gives it, to `function` or `Type::method`.
fn short_name(path: &str) -> String {
    let Some((owner, function)) = path.rsplit_once("::") else {
        return path.to_owned();
    };
    // The owner is `a::Type<T>`, `<a::Type as a::Trait>`, `a::<impl a::Trait for a::Type>` or a module.
    let owner = match (owner.strip_prefix('<'), owner.split_once("<impl ")) {
        (_, Some((_, header))) => header
            .split_once(" for ")
            .map_or(header, |(_, owner)| owner),
        (Some(qualified), _) => qualified.split(" as ").next().unwrap_or(qualified),
        _ => owner,
    };
    let owner = owner.split(['<', '>']).next().unwrap_or(owner);
    let owner = owner.rsplit("::").next().unwrap_or(owner);
    if owner.starts_with(char::is_uppercase) {
        format!("{owner}::{function}")
    } else {
        function.to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::short_name;

    #[test]
    fn names_keep_the_type_and_drop_the_modules() {
        for (path, name) in [
            ("shop::mail::send", "send"),
            ("shop::main::{{closure}}::send", "send"),
            ("shop::Mailer::send", "Mailer::send"),
            ("shop::Mailer<shop::Smtp>::send", "Mailer::send"),
            ("<shop::Mailer as shop::Notify>::send", "Mailer::send"),
            (
                "<shop::Mailer<_> as shop::Notify<u8>>::send",
                "Mailer::send",
            ),
            ("shop::mail::<impl shop::Mailer>::send", "Mailer::send"),
            (
                "shop::mail::<impl shop::Notify for shop::Mailer<T>>::send",
                "Mailer::send",
            ),
        ] {
            assert_eq!(short_name(path), name, "{path}");
        }
    }
}
