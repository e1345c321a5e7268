//! An executor's current settings, and changing them while it runs.

use std::fmt;
use std::sync::Arc;

use super::admission::Limits;
use super::{Executor, ExecutorConfig, ExecutorSettings, SettingError};
use crate::sync::Mutex;
use crate::sync::atomic::AtomicU64;
use crate::sync::atomic::Ordering::SeqCst;

pub(super) struct Tuning {
    current: Mutex<Change>,
    // A copy of the limits that calls can read without a lock. A mix of old and new does no harm.
    core: AtomicU64,
    max: AtomicU64,
    capacity: AtomicU64,
}

/// Settings that have been checked.
pub(crate) struct Change {
    config: ExecutorConfig,
    settings: Arc<ExecutorSettings>,
}

impl Tuning {
    pub(super) fn new(config: ExecutorConfig, settings: ExecutorSettings) -> Self {
        let Limits {
            core,
            max,
            capacity,
        } = Limits::of(&settings);
        Self {
            current: Mutex::new(Change {
                config,
                settings: Arc::new(settings),
            }),
            core: AtomicU64::new(core),
            max: AtomicU64::new(max),
            capacity: AtomicU64::new(capacity),
        }
    }

    #[inline]
    pub(super) fn limits(&self) -> Limits {
        Limits {
            core: self.core.load(SeqCst),
            max: self.max.load(SeqCst),
            capacity: self.capacity.load(SeqCst),
        }
    }

    pub(super) fn settings(&self) -> Arc<ExecutorSettings> {
        Arc::clone(&self.current.lock().settings)
    }
}

impl Change {
    /// The change from this to `config`.
    fn to(&self, name: &str, config: ExecutorConfig) -> Result<Self, Vec<SettingError>> {
        let mut settings = config.resolve(name)?;
        let old = &self.settings;
        if config.async_threads.is_none() && self.config.async_threads.is_none() {
            // Its default follows `max_size`, which may change while this may not.
            settings.async_threads = old.async_threads;
        }
        let fixed = [
            (
                "thread_name_prefix",
                settings.thread_name_prefix != old.thread_name_prefix,
            ),
            ("stack_size", settings.stack_size != old.stack_size),
            ("async_threads", settings.async_threads != old.async_threads),
            ("runtime", settings.runtime != old.runtime),
        ];
        let errors: Vec<_> = fixed
            .into_iter()
            .filter(|&(_, changed)| changed)
            .map(|(key, _)| SettingError {
                key,
                message: format!("changing `{key}` needs a restart"),
            })
            .collect();
        if errors.is_empty() {
            Ok(Self {
                config,
                settings: Arc::new(settings),
            })
        } else {
            Err(errors)
        }
    }
}

impl Executor {
    /// The settings that are in force.
    pub fn settings(&self) -> ExecutorSettings {
        ExecutorSettings::clone(&self.pool.settings())
    }

    /// Changes the keys that `changes` sets, all or none. Shrinking drops no call that was accepted.
    ///
    /// ```
    /// use async_core::{App, ExecutorConfig};
    ///
    /// let app = App::builder().start_test()?;
    /// let executor = app.executor("default");
    /// executor.reconfigure(ExecutorConfig::new().core_size(32))?;
    /// assert_eq!(executor.settings().max_size, 32);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn reconfigure(&self, changes: ExecutorConfig) -> Result<(), ReconfigureError> {
        let changed = self.change(|current| current.to(self.name(), changes.over(&current.config)));
        changed.map_err(|errors| ReconfigureError {
            executor: self.name().into(),
            errors,
        })
    }

    /// Checks `config` as a replacement for all of this executor's keys.
    pub(crate) fn check(&self, config: ExecutorConfig) -> Result<Change, Vec<SettingError>> {
        self.pool.tuning.current.lock().to(self.name(), config)
    }

    pub(crate) fn apply(&self, change: Change) {
        let Ok(()) = self.change(|_| Ok::<_, std::convert::Infallible>(change));
    }

    fn change<E>(&self, decide: impl FnOnce(&Change) -> Result<Change, E>) -> Result<(), E> {
        let pool = &self.pool;
        let mut current = pool.tuning.current.lock();
        *current = decide(&current)?;
        let Limits {
            core,
            max,
            capacity,
        } = Limits::of(&current.settings);
        pool.tuning.max.store(max, SeqCst);
        pool.tuning.core.store(core, SeqCst);
        pool.tuning.capacity.store(capacity, SeqCst);
        drop(current);
        pool.summon_for_backlog();
        pool.room.announce();
        pool.threads.reconsider();
        Ok(())
    }
}

/// A change that [`Executor::reconfigure`] refused.
#[derive(Clone, Debug)]
pub struct ReconfigureError {
    executor: String,
    errors: Vec<SettingError>,
}

impl fmt::Display for ReconfigureError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "executor `{}` was not changed", self.executor)?;
        self.errors
            .iter()
            .try_for_each(|error| write!(f, ": {}", error.message))
    }
}

impl std::error::Error for ReconfigureError {}
