//! Our tables, typed.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use async_calendar::{Cron, Misfire, Overlap, Zone};

use super::tree::same_name;
use crate::executor::ExecutorConfig;
use crate::task::Retry;

/// Executors and jobs are filed under their names as first written.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Settings {
    pub(crate) executors: BTreeMap<String, ExecutorConfig>,
    pub(crate) jobs: BTreeMap<String, JobSettings>,
    pub(crate) scheduler: SchedulerSettings,
    pub(crate) shutdown: ShutdownSettings,
    pub(crate) reload: ReloadSettings,
    pub(crate) cluster: Option<ClusterSettings>,
}

impl Settings {
    /// `[jobs.NAME]`, in any spelling of the name.
    pub(crate) fn job(&self, name: &str) -> Option<&JobSettings> {
        let respelled = || self.jobs.keys().find(|written| same_name(written, name));
        self.jobs.get(name).or_else(|| self.jobs.get(respelled()?))
    }
}

/// A trigger, or the `"-"` that disables it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Switch<T> {
    Off,
    On(T),
}

/// `[jobs.NAME]`: what overrides one job's attribute.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct JobSettings {
    /// The keys that `[scheduler]` has too.
    pub(crate) common: SchedulerSettings,
    pub(crate) cron: Option<Switch<Cron>>,
    pub(crate) fixed_rate: Option<Switch<Duration>>,
    pub(crate) fixed_delay: Option<Switch<Duration>>,
    pub(crate) initial_delay: Option<Duration>,
    pub(crate) cluster: Option<bool>,
}

/// `[scheduler]`: the defaults of every job.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct SchedulerSettings {
    pub(crate) enabled: Option<bool>,
    pub(crate) zone: Option<Zone>,
    pub(crate) executor: Option<String>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) retry: Option<Retry>,
    pub(crate) overlap: Option<Overlap>,
    pub(crate) misfire: Option<Misfire>,
    pub(crate) jitter: Option<Duration>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ShutdownSettings {
    pub(crate) timeout: Option<Duration>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ReloadSettings {
    pub(crate) watch: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ClusterSettings {
    pub(crate) url: Secret,
    pub(crate) namespace: String,
    pub(crate) lease: Duration,
}

/// Text that cannot be printed by accident.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Secret(pub(super) String);

impl Secret {
    pub(crate) fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}
