//! What `[executors.NAME]` may say, its defaults, and the rules between its keys.

use std::fmt;
use std::num::NonZero;
use std::str::FromStr;
use std::sync::LazyLock;
use std::time::Duration;

use async_calendar::{ParseError, words};

use super::rate_limit::RateLimit;

/// The executor of a task that names none.
pub(crate) const DEFAULT: &str = "default";
/// The executor of a job that names none.
pub(crate) const SCHEDULER: &str = "scheduler";

const MOST_SLOTS: usize = i32::MAX as usize;
const MOST_ELASTIC_SLOTS: usize = 10_000;
const MOST_ELASTIC_THREADS: usize = 512;
const MOST_ASYNC_THREADS: usize = 1024;
const LEAST_STACK: usize = 64 * 1024;

macro_rules! keywords {
    ($(#[$doc:meta])* $name:ident { $($(#[$meta:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name { $($(#[$meta])* $variant,)* }

        impl FromStr for $name {
            type Err = ParseError;

            fn from_str(text: &str) -> Result<Self, ParseError> {
                words::choose(text, &[$(($word, Self::$variant)),*])
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(match self { $(Self::$variant => $word,)* })
            }
        }
    };
}

keywords! {
    /// When an executor goes past its `core_size`.
    Growth {
        /// Once the queue is full, as in Spring.
        #[default]
        QueueFirst = "queue_first",
        /// Before anything is queued.
        Eager = "eager",
        /// While calls queue behind tasks that are waiting rather than computing.
        Elastic = "elastic",
    }
}

keywords! {
    /// Where an executor's `async fn`s run.
    RuntimeMode {
        /// On a tokio runtime of the executor's own.
        #[default]
        Own = "own",
        /// On the runtime that started the app.
        Shared = "shared",
    }
}

keywords! {
    /// What a call gets when pool and queue are full.
    Rejection {
        /// It waits for room, and is not lost.
        #[default]
        Wait = "wait",
        /// Its handle resolves at once to `Rejected`.
        Abort = "abort",
        /// The caller's thread runs a `fn`. An `async fn` waits.
        CallerRuns = "caller_runs",
        /// It resolves to `Rejected`, which is counted but not reported.
        Discard = "discard",
        /// The oldest queued call is discarded in its place.
        DiscardOldest = "discard_oldest",
    }
}

macro_rules! keys {
    ($($(#[$doc:meta])* $key:ident: $type:ty = $param:ty,)*) => {
        /// The keys of `[executors.NAME]`, for an executor that is defined or changed in code.
        ///
        /// ```
        /// use async_core::{App, ExecutorConfig, Rejection};
        ///
        /// let mail = ExecutorConfig::new().core_size(2).rejection(Rejection::Abort);
        /// let app = App::builder().executor("mail", mail).start_test()?;
        /// assert_eq!(app.executor("mail").settings().max_size, 2);
        /// # Ok::<(), async_core::StartError>(())
        /// ```
        #[derive(Clone, Debug, Default, PartialEq)]
        #[must_use]
        pub struct ExecutorConfig { $(pub(crate) $key: Option<$type>,)* }

        /// An executor's settings, with the defaults filled in.
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub struct ExecutorSettings { $($(#[$doc])* pub $key: $type,)* }

        impl ExecutorConfig {
            /// Sets no key.
            pub fn new() -> Self {
                Self::default()
            }

            $($(#[$doc])*
            pub fn $key(mut self, value: $param) -> Self {
                self.$key = Some(value.into());
                self
            })*

            /// Takes from `base` the keys that are not set here.
            pub(crate) fn over(self, base: &Self) -> Self {
                Self { $($key: self.$key.or_else(|| base.$key.clone()),)* }
            }
        }
    };
}

keys! {
    /// Tasks that run before calls queue. Default: 8.
    core_size: usize = usize,
    /// The most tasks that run at once. Default: `core_size`, or 10,000 under elastic growth.
    max_size: usize = usize,
    /// When `max_size` is reached.
    growth: Growth = Growth,
    /// Calls that may wait for a slot; 0 is a direct hand-off. Default: 100,000.
    queue_capacity: usize = usize,
    /// How long an idle thread lives. Default: 60 s.
    keep_alive: Duration = Duration,
    /// Whether the first `core_size` threads end when idle too. Default: `true`.
    allow_core_thread_timeout: bool = bool,
    /// Threads are named this and a number. Default: `NAME-`.
    thread_name_prefix: String = impl Into<String>,
    /// Bytes of stack for each thread. In the settings, 0 stands for Rust's default.
    stack_size: usize = usize,
    /// Threads of the executor's runtime. Default: the lesser of `max_size` and the cores.
    async_threads: usize = usize,
    /// Where `async fn`s run.
    runtime: RuntimeMode = RuntimeMode,
    /// What a call gets when pool and queue are full.
    rejection: Rejection = Rejection,
    /// The most attempts that start in any window of a length. Default: no limit.
    rate_limit: Option<RateLimit> = RateLimit,
    /// A call that has been queued this long resolves to `TimedOut`. Default: no limit.
    queue_timeout: Option<Duration> = Duration,
    /// `false` cancels what is still queued at shutdown. Default: `true`.
    wait_for_tasks_on_shutdown: bool = bool,
}

/// A key whose value cannot work, with the fix.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SettingError {
    pub(crate) key: &'static str,
    pub(crate) message: String,
}

impl ExecutorSettings {
    pub(super) fn is_paced(&self) -> bool {
        self.rate_limit.is_some() || self.queue_timeout.is_some()
    }

    /// The most threads that have a slot of their own.
    pub(super) fn most_threads(&self) -> usize {
        match self.growth {
            Growth::Elastic => MOST_ELASTIC_THREADS.max(self.core_size),
            _ => usize::MAX,
        }
    }
}

impl ExecutorConfig {
    /// Fills in the defaults of the executor called `name`, and checks the result.
    pub(crate) fn resolve(&self, name: &str) -> Result<ExecutorSettings, Vec<SettingError>> {
        static CORES: LazyLock<usize> =
            LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZero::get));

        let is_sized = self.core_size.is_some() || self.max_size.is_some();
        let growth = self.growth.unwrap_or(match name {
            // No job may wait for another, and no task for a slot that only waiting tasks hold.
            SCHEDULER => Growth::Eager,
            DEFAULT if !is_sized => Growth::Elastic,
            _ => Growth::QueueFirst,
        });
        let core_size = (self.core_size).unwrap_or(self.max_size.map_or(8, |max| max.min(8)));
        let max_size = self.max_size.unwrap_or(match growth {
            Growth::Elastic => MOST_ELASTIC_SLOTS.max(core_size),
            _ if name == SCHEDULER && !is_sized => MOST_SLOTS,
            _ => core_size,
        });
        let usual_size = if growth == Growth::Elastic {
            core_size.max(1)
        } else {
            max_size
        };
        let settings = ExecutorSettings {
            core_size,
            max_size,
            growth,
            queue_capacity: self.queue_capacity.unwrap_or(100_000),
            keep_alive: self.keep_alive.unwrap_or(Duration::from_secs(60)),
            allow_core_thread_timeout: self.allow_core_thread_timeout.unwrap_or(true),
            thread_name_prefix: self
                .thread_name_prefix
                .clone()
                .unwrap_or_else(|| format!("{name}-")),
            stack_size: self.stack_size.unwrap_or(0),
            async_threads: self.async_threads.unwrap_or_else(|| usual_size.min(*CORES)),
            runtime: self.runtime.unwrap_or_default(),
            rejection: self.rejection.unwrap_or_default(),
            rate_limit: self.rate_limit.flatten(),
            queue_timeout: self.queue_timeout.flatten(),
            wait_for_tasks_on_shutdown: self.wait_for_tasks_on_shutdown.unwrap_or(true),
        };
        let errors = self.errors(&settings);
        if errors.is_empty() {
            Ok(settings)
        } else {
            Err(errors)
        }
    }

    fn errors(&self, settings: &ExecutorSettings) -> Vec<SettingError> {
        let (core, max) = (settings.core_size, settings.max_size);
        let mut errors = Vec::new();
        let mut refuse = |key, message: String| errors.push(SettingError { key, message });
        if max == 0 {
            let key = if self.max_size.is_some() {
                "max_size"
            } else {
                "core_size"
            };
            refuse(
                key,
                format!("`{key}` is 0, so nothing could run; make it at least 1"),
            );
        } else if max < core {
            let fix = "raise `max_size` or lower `core_size`";
            refuse(
                "max_size",
                format!("`max_size` ({max}) is below `core_size` ({core}); {fix}"),
            );
        } else if max > core.max(1)
            && settings.growth == Growth::QueueFirst
            && self.queue_capacity.is_none()
            && self.growth.is_none()
        {
            let message = format!(
                "`max_size` ({max}) would never take effect: the pool grows past `core_size` \
                 ({core}) only once its queue is full; set a small `queue_capacity`, or set \
                 `growth = \"eager\"`"
            );
            refuse("max_size", message);
        }
        if let Some(count) = self
            .async_threads
            .filter(|n| !(1..=MOST_ASYNC_THREADS).contains(n))
        {
            let range = format!("from 1 to {MOST_ASYNC_THREADS}");
            refuse(
                "async_threads",
                format!("`async_threads` is {count}; it must be {range}"),
            );
        }
        if let Some(bytes) = self.stack_size.filter(|&bytes| bytes < LEAST_STACK) {
            let fix = "the least is 64 KiB, and a size has a unit, as in \"8MB\"";
            refuse(
                "stack_size",
                format!("`stack_size` is {bytes} bytes; {fix}"),
            );
        }
        if settings.queue_timeout == Some(Duration::ZERO) {
            let fix = "leave it out for no limit, or set `queue_capacity = 0` for no queue";
            refuse(
                "queue_timeout",
                format!("`queue_timeout` is 0, so nothing could start; {fix}"),
            );
        }
        if settings.thread_name_prefix.contains('\0') {
            let message =
                "`thread_name_prefix` has a NUL character, which no thread's name may have";
            refuse("thread_name_prefix", message.into());
        }
        errors
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_default_from_each_other() {
        let new = ExecutorConfig::new;
        for (name, config, sizes) in [
            ("mail", new(), (8, 8)),
            ("mail", new().core_size(0).max_size(1), (0, 1)),
            (DEFAULT, new(), (8, 10_000)),
            (DEFAULT, new().core_size(8), (8, 8)),
            (DEFAULT, new().max_size(4), (4, 4)),
            ("mail", new().core_size(20), (20, 20)),
            ("mail", new().max_size(4), (4, 4)),
            (
                "mail",
                new().core_size(0).max_size(4).queue_capacity(0),
                (0, 4),
            ),
            (SCHEDULER, new(), (8, MOST_SLOTS)),
            (SCHEDULER, new().core_size(1), (1, 1)),
            (SCHEDULER, new().max_size(50), (8, 50)),
        ] {
            let settings = config.resolve(name).unwrap();
            assert_eq!(
                (settings.core_size, settings.max_size),
                sizes,
                "{name} {config:?}"
            );
        }
    }

    #[test]
    fn a_value_that_cannot_work_names_its_key() {
        let new = ExecutorConfig::new;
        for (config, key) in [
            (new().core_size(0), "core_size"),
            (new().max_size(0), "max_size"),
            (new().core_size(4).max_size(2), "max_size"),
            (new().core_size(4).max_size(9), "max_size"),
            (new().async_threads(0), "async_threads"),
            (new().stack_size(8), "stack_size"),
            (new().thread_name_prefix("a\0"), "thread_name_prefix"),
        ] {
            let keys: Vec<_> = config
                .resolve("mail")
                .unwrap_err()
                .iter()
                .map(|e| e.key)
                .collect();
            assert_eq!(keys, [key], "{config:?}");
        }
    }
}
