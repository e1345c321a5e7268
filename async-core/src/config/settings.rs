//! Our tables, typed.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use async_calendar::job::Options;

use crate::executor::ExecutorConfig;
use crate::registry::TaskId;

/// Executors and jobs are filed under their names as first written.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Settings {
    pub(crate) executors: BTreeMap<String, ExecutorConfig>,
    pub(crate) tasks: BTreeMap<TaskId, TaskSettings>,
    pub(crate) jobs: BTreeMap<String, JobSettings>,
    pub(crate) scheduler: JobSettings,
    pub(crate) shutdown_timeout: Option<Duration>,
    /// `watch` in `[reload]`.
    pub(crate) watch: bool,
    pub(crate) cluster: Option<ClusterSettings>,
    #[cfg(feature = "durable")]
    pub(crate) durable: Option<DurableSettings>,
}

/// `[tasks.NAME]`, which overrides one task's attribute.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct TaskSettings {
    /// As the table writes it.
    pub(crate) name: String,
    pub(crate) options: Options,
}

/// `[jobs.NAME]`, which overrides one job's attribute, or `[scheduler]`, the defaults of every job.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct JobSettings {
    pub(crate) enabled: Option<bool>,
    pub(crate) options: Options,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ClusterSettings {
    pub(crate) url: Secret,
    pub(crate) namespace: String,
    pub(crate) lease: Duration,
}

#[cfg(feature = "durable")]
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct DurableSettings {
    pub(crate) url: Secret,
    pub(crate) namespace: String,
    pub(crate) lease: Duration,
    pub(crate) consume: Consume,
}

/// The executors whose durable calls this process runs.
#[cfg(feature = "durable")]
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Consume {
    All,
    Only(Vec<String>),
}

#[cfg(feature = "durable")]
impl Consume {
    pub(crate) fn includes(&self, executor: &str) -> bool {
        match self {
            Self::All => true,
            Self::Only(names) => names.iter().any(|it| super::tree::same_name(it, executor)),
        }
    }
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
