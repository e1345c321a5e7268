//! What is asked of a job, before `[scheduler]` and the built-in defaults fill in the rest.

use std::time::Duration;

use async_calendar::{Misfire, Overlap, Zone};

use super::rules::{Cadence, Schedule};
use crate::config::SchedulerSettings;
use crate::executor::SCHEDULER;
use crate::task::Retry;

/// One schedule, as far as it is given.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Draft {
    pub(super) cadence: Cadence,
    pub(super) zone: Option<Zone>,
    pub(super) initial_delay: Option<Duration>,
    pub(super) jitter: Option<Duration>,
    pub(super) misfire: Option<Misfire>,
}

impl Draft {
    pub(super) fn new(cadence: Cadence) -> Self {
        Self {
            cadence,
            zone: None,
            initial_delay: None,
            jitter: None,
            misfire: None,
        }
    }
}

/// What all the schedules of a job share.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Options {
    pub(super) executor: Option<String>,
    pub(super) timeout: Option<Duration>,
    pub(super) retry: Option<Retry>,
    pub(super) overlap: Option<Overlap>,
    pub(super) cluster: bool,
}

impl Options {
    pub(super) fn over(self, base: &Self) -> Self {
        Self {
            executor: self.executor.or_else(|| base.executor.clone()),
            timeout: self.timeout.or(base.timeout),
            retry: self.retry.or(base.retry),
            overlap: self.overlap.or(base.overlap),
            cluster: self.cluster || base.cluster,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Wanted {
    /// Empty for a disabled job.
    pub(super) drafts: Vec<Draft>,
    pub(super) options: Options,
}

/// A job's settings, with every default filled in.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Setup {
    pub(super) schedules: Vec<Schedule>,
    pub(super) executor: String,
    pub(super) timeout: Option<Duration>,
    pub(super) retry: Option<Retry>,
    pub(super) overlap: Overlap,
    pub(super) cluster: bool,
}

impl Setup {
    /// The schedules that the timer fires. A cluster job's ticks come from the store.
    pub(super) fn local_schedules(&self) -> Vec<Schedule> {
        match self.cluster {
            true => Vec::new(),
            false => self.schedules.clone(),
        }
    }
}

impl Wanted {
    /// The first value that no job can have, with the fix.
    pub(super) fn fault(&self) -> Option<&'static str> {
        let has = |cadence| self.drafts.iter().any(|draft| draft.cadence == cadence);
        if has(Cadence::Rate(Duration::ZERO)) {
            Some("`fixed_rate` must be longer than zero")
        } else if has(Cadence::Delay(Duration::ZERO)) {
            Some("`fixed_delay` must be longer than zero")
        } else if self.options.timeout == Some(Duration::ZERO) {
            Some("`timeout` must be longer than zero; leave it out for no limit")
        } else if self.options.retry.is_some_and(|retry| retry.attempts == 0) {
            Some("`attempts` includes the first, so it must be at least 1")
        } else {
            None
        }
    }

    pub(super) fn setup(&self, defaults: &SchedulerSettings) -> Setup {
        let schedule = |draft: &Draft| Schedule {
            cadence: draft.cadence.clone(),
            zone: draft.zone.or(defaults.zone).unwrap_or(Zone::Local),
            initial_delay: draft.initial_delay.unwrap_or_default(),
            jitter: draft.jitter.or(defaults.jitter).unwrap_or_default(),
            misfire: draft.misfire.or(defaults.misfire).unwrap_or_default(),
        };
        let enabled = defaults.enabled.unwrap_or(true);
        let options = &self.options;
        let executor = options.executor.as_deref().or(defaults.executor.as_deref());
        Setup {
            schedules: self
                .drafts
                .iter()
                .filter(|_| enabled)
                .map(schedule)
                .collect(),
            executor: executor.unwrap_or(SCHEDULER).to_owned(),
            timeout: options.timeout.or(defaults.timeout),
            retry: options.retry.or(defaults.retry),
            overlap: options.overlap.or(defaults.overlap).unwrap_or_default(),
            cluster: options.cluster,
        }
    }
}
