//! An executor's current settings, and the limits that follow from them.
//!
//! Every admitted call goes through the one queue, and is *in flight* until its attempt ends. So
//! admission is a bound on one number, and does not depend on how quickly a worker wakes.

use std::sync::Arc;

use crossbeam_utils::CachePadded;

use crate::executor::settings::{ExecutorConfig, ExecutorSettings, Growth, SettingError};
use crate::sync::atomic::Ordering::SeqCst;
use crate::sync::atomic::{AtomicBool, AtomicU64};
use crate::sync::{Event, Mutex};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::executor) struct Limits {
    /// Slots that open whenever a call is waiting.
    pub(in crate::executor) core: u64,
    pub(in crate::executor) max: u64,
    pub(in crate::executor) capacity: u64,
    /// Pending calls past their own limit, which take places from new calls.
    overflow: u64,
}

impl Limits {
    fn of(settings: &ExecutorSettings) -> Self {
        let (least, most) = (settings.core_size.max(1) as u64, settings.max_size as u64);
        let (core, max) = match settings.growth {
            Growth::QueueFirst => (least, most),
            Growth::Eager => (most, most),
            Growth::Elastic => (least, least),
        };
        Self {
            core,
            max,
            capacity: settings.queue_capacity as u64,
            overflow: 0,
        }
    }

    /// A call is admitted while fewer than this are in flight.
    #[inline]
    pub(in crate::executor) fn bound(self) -> u64 {
        self.bound_past(0)
    }

    /// The bound with `extra` places past the capacity.
    #[inline]
    pub(in crate::executor) fn bound_past(self, extra: u64) -> u64 {
        let places = self.max.saturating_add(self.capacity).saturating_add(extra);
        places.saturating_sub(self.overflow)
    }

    /// Whether one more slot may open beside the `taken` ones. The count in flight costs a cache
    /// miss, so it is only asked for between `core` and `max`.
    #[inline]
    pub(super) fn may_open(self, taken: u64, in_flight_above: impl FnOnce(u64) -> bool) -> bool {
        taken < self.core
            || (taken < self.max && in_flight_above(taken.saturating_add(self.capacity)))
    }
}

pub(in crate::executor) struct LiveSettings {
    current: CachePadded<Mutex<Change>>,
    // A copy of the limits that calls can read without a lock. A mix of old and new does no harm.
    core: AtomicU64,
    max: AtomicU64,
    capacity: AtomicU64,
    overflow: AtomicU64,
    is_paced: AtomicBool,
    is_paused: AtomicBool,
    pub(in crate::executor) changed: Event,
}

/// Settings that have been checked.
pub(crate) struct Change {
    config: ExecutorConfig,
    settings: Arc<ExecutorSettings>,
}

impl LiveSettings {
    pub(in crate::executor) fn new(config: ExecutorConfig, settings: ExecutorSettings) -> Self {
        let (limits, settings) = (Limits::of(&settings), Arc::new(settings));
        Self {
            is_paced: AtomicBool::new(settings.is_paced()),
            is_paused: AtomicBool::new(false),
            current: Mutex::new(Change { config, settings }).into(),
            core: AtomicU64::new(limits.core),
            max: AtomicU64::new(limits.max),
            capacity: AtomicU64::new(limits.capacity),
            overflow: AtomicU64::new(0),
            changed: Event::default(),
        }
    }

    #[inline]
    pub(super) fn limits(&self) -> Limits {
        Limits {
            core: self.core.load(SeqCst),
            max: self.max.load(SeqCst),
            capacity: self.capacity.load(SeqCst),
            overflow: self.overflow.load(SeqCst),
        }
    }

    /// Whether there is a `rate_limit`, a `queue_timeout` or a pause.
    #[inline]
    pub(in crate::executor) fn is_paced(&self) -> bool {
        self.is_paced.load(SeqCst)
    }

    pub(in crate::executor) fn is_paused(&self) -> bool {
        self.is_paused.load(SeqCst)
    }

    /// `paused` is asked under the lock, so that the last to be asked stands.
    pub(in crate::executor) fn set_paused(&self, paused: impl FnOnce() -> bool) {
        let current = self.current.lock();
        self.is_paused.store(paused(), SeqCst);
        self.note_pace(&current.settings);
    }

    fn note_pace(&self, settings: &ExecutorSettings) {
        (self.is_paced).store(settings.is_paced() || self.is_paused(), SeqCst);
    }

    pub(in crate::executor) fn get(&self) -> Arc<ExecutorSettings> {
        Arc::clone(&self.current.lock().settings)
    }

    pub(in crate::executor) fn set_overflow(&self, pending: u64) {
        if self.overflow.load(SeqCst) != pending {
            self.overflow.store(pending, SeqCst);
        }
    }

    /// Gives an elastic pool `slots`, within its sizes. Gives whether that is more than its core.
    pub(in crate::executor) fn stretch(&self, slots: u64) -> bool {
        let settings = &self.current.lock().settings;
        let least = Limits::of(settings).core;
        let slots = slots.clamp(least, settings.max_size as u64);
        let is_elastic = settings.growth == Growth::Elastic;
        if is_elastic {
            self.max.store(slots, SeqCst);
            self.core.store(slots, SeqCst);
        }
        is_elastic && slots > least
    }

    /// Checks `config` as a replacement for all the keys.
    pub(in crate::executor) fn check(
        &self,
        name: &str,
        config: ExecutorConfig,
    ) -> Result<Change, Vec<SettingError>> {
        self.current.lock().to(name, config)
    }

    pub(in crate::executor) fn change<E>(
        &self,
        decide: impl FnOnce(&Change) -> Result<Change, E>,
    ) -> Result<(), E> {
        let mut current = self.current.lock();
        *current = decide(&current)?;
        let limits = Limits::of(&current.settings);
        self.max.store(limits.max, SeqCst);
        self.core.store(limits.core, SeqCst);
        self.capacity.store(limits.capacity, SeqCst);
        self.note_pace(&current.settings);
        Ok(())
    }
}

impl Change {
    /// The change from this that sets the keys in `changes`.
    pub(in crate::executor) fn with(
        &self,
        name: &str,
        changes: ExecutorConfig,
    ) -> Result<Self, Vec<SettingError>> {
        self.to(name, changes.over(&self.config))
    }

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

#[cfg(test)]
mod tests {
    use super::*;

    fn limits(config: ExecutorConfig) -> Limits {
        Limits::of(&config.resolve("pool").unwrap())
    }

    /// How many of `calls` held tasks run.
    fn running(limits: Limits, calls: u64) -> u64 {
        (0..calls)
            .take_while(|&taken| limits.may_open(taken, |count| calls > count))
            .count() as u64
    }

    #[test]
    fn a_pool_fills_its_core_then_its_queue_then_grows() {
        let limits = limits(
            ExecutorConfig::new()
                .core_size(5)
                .max_size(10)
                .queue_capacity(25),
        );
        for (calls, expected) in [(1, 1), (5, 5), (6, 5), (30, 5), (31, 6), (35, 10), (99, 10)] {
            assert_eq!(running(limits, calls), expected, "{calls} calls");
        }
        assert_eq!(limits.bound(), 35);
    }

    #[test]
    fn an_eager_pool_grows_before_it_queues() {
        let limits = limits(
            ExecutorConfig::new()
                .core_size(2)
                .max_size(4)
                .growth(Growth::Eager),
        );
        assert_eq!([3, 4, 5].map(|calls| running(limits, calls)), [3, 4, 4]);
    }

    #[test]
    fn a_pool_without_a_core_still_runs_its_queue() {
        let limits = limits(
            ExecutorConfig::new()
                .core_size(0)
                .max_size(4)
                .queue_capacity(9),
        );
        assert_eq!(running(limits, 1), 1);
    }
}
