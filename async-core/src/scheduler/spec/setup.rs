//! A job's options, before and after `[scheduler]` and the built-in defaults fill in the rest.

use std::any::TypeId;
use std::time::Duration;

use async_calendar::job::{Options, Retry, Switch};
use async_calendar::{Overlap, ParseError, Zone};
use chrono::{DateTime, TimeDelta, Utc};

use crate::config::JobSettings;
use crate::executor::SCHEDULER;
use crate::scheduler::rules::{Cadence, Schedule};
use crate::task::{RetryPolicy, When};

#[derive(Clone, Debug, Default, PartialEq)]
pub(in crate::scheduler) struct Spec {
    /// The options of each schedule. One with no trigger is a one-shot.
    pub(in crate::scheduler) schedules: Vec<Options>,
    /// What the schedules share, and the zone of a job that has none.
    pub(in crate::scheduler) options: Options,
    /// That of a trigger's `retry`. An attribute's is in the job's body.
    pub(in crate::scheduler) when: Option<When>,
}

/// A job's settings, with every default filled in.
#[derive(Clone, Debug, PartialEq)]
pub(in crate::scheduler) struct Setup {
    /// Empty for a disabled job.
    pub(in crate::scheduler) schedules: Vec<Schedule>,
    /// The shortest of their fixed delays. Like the next, it spares each run a look at them.
    pub(in crate::scheduler) fixed_delay: Option<Duration>,
    pub(in crate::scheduler) is_one_shot: bool,
    /// For a run that no schedule asked for: that of the first cron schedule, or else of the first.
    pub(in crate::scheduler) zone: Zone,
    pub(in crate::scheduler) executor: String,
    /// These two include what a stacked `#[async_task]` declares.
    pub(in crate::scheduler) timeout: Option<Duration>,
    pub(in crate::scheduler) retry: Option<RetryPolicy>,
    pub(in crate::scheduler) overlap: Overlap,
    pub(in crate::scheduler) cluster: bool,
    /// `false` if `[scheduler]` switches off every job of this process.
    pub(in crate::scheduler) is_scheduler_on: bool,
}

/// Why a job's settings are replaced.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::scheduler) enum Change {
    /// New initial delays count from now, and so does a one-shot.
    Rescheduled,
    /// They count from the job's start.
    Reloaded,
}

impl Spec {
    /// Takes the options that it leaves out from `base`.
    pub(in crate::scheduler) fn inherit(&mut self, base: &Self) {
        if self.options.retry.is_none() {
            self.when = base.when.clone();
        }
        self.options = std::mem::take(&mut self.options).over(&base.options);
    }

    /// Whether its `when` fits a job whose error has this type.
    pub(in crate::scheduler) fn check_when(
        &self,
        error_type: Option<TypeId>,
    ) -> Result<(), String> {
        let policy = self
            .policy(self.options.retry)
            .filter(|policy| policy.when.is_some());
        policy.map_or(Ok(()), |policy| policy.check(error_type))
    }

    fn policy(&self, values: Option<Retry>) -> Option<RetryPolicy> {
        let when = self.when.clone();
        values.map(|values| RetryPolicy { values, when })
    }

    pub(in crate::scheduler) fn setup(&self, defaults: &JobSettings) -> Setup {
        let is_scheduler_on = defaults.enabled != Some(false);
        let defaults = &defaults.options;
        let zone_of = |options: &Options| options.zone.or(defaults.zone).unwrap_or(Zone::Local);
        let schedule = |options: &Options| {
            let (cadence, zone) = (cadence(options)?, zone_of(options));
            let is_cron = matches!(cadence, Cadence::Cron(_));
            Some(Schedule {
                cadence,
                zone: (is_cron.then(|| zone.resolve().ok()).flatten()).unwrap_or(zone),
                initial_delay: (options.initial_delay).map_or(Some(Duration::ZERO), Switch::on)?,
                jitter: options.jitter.or(defaults.jitter).unwrap_or_default(),
                misfire: options.misfire.or(defaults.misfire).unwrap_or_default(),
            })
        };
        let mut schedules = Vec::from_iter(self.schedules.iter().filter_map(schedule));
        let main = (schedules.iter().find(|it| it.follows_wall_clock())).or(schedules.first());
        let zone = main.map_or(zone_of(&self.options), |schedule| schedule.zone);
        schedules.retain(|_| is_scheduler_on);
        schedules.shrink_to_fit();
        let options = self.options.clone().over(defaults);
        let gap = |schedule: &Schedule| match schedule.cadence {
            Cadence::Delay(gap) => Some(gap),
            _ => None,
        };
        Setup {
            fixed_delay: schedules.iter().filter_map(gap).min(),
            is_one_shot: !schedules.is_empty() && schedules.iter().all(Schedule::is_one_shot),
            schedules,
            zone,
            executor: options.executor.unwrap_or_else(|| SCHEDULER.to_owned()),
            timeout: options.timeout,
            retry: self.policy(options.retry),
            overlap: options.overlap.unwrap_or_default(),
            cluster: options.cluster == Some(true),
            is_scheduler_on,
        }
    }
}

/// `None` if the schedule is switched off.
fn cadence(options: &Options) -> Option<Cadence> {
    let triggers = [
        (options.cron.clone()).map(|cron| cron.on().map(Cadence::Cron)),
        (options.fixed_rate).map(|period| period.on().map(Cadence::Rate)),
        (options.fixed_delay).map(|gap| gap.on().map(Cadence::Delay)),
    ];
    if triggers.iter().all(Option::is_none) {
        return Some(Cadence::Once);
    }
    triggers.into_iter().flatten().flatten().next()
}

impl Setup {
    /// The schedules that the timer fires. A cluster job's ticks come from the store.
    pub(in crate::scheduler) fn local_schedules(&self) -> &[Schedule] {
        if self.cluster { &[] } else { &self.schedules }
    }

    /// Why the zone of a cron schedule is unknown, if one is.
    pub(in crate::scheduler) fn zone_fault(&self) -> Option<ParseError> {
        let mut crons = self.schedules.iter().filter(|it| it.follows_wall_clock());
        crons.find_map(|schedule| schedule.zone.resolve().err())
    }

    /// The zone of the schedule that has a tick at `instant`.
    pub(in crate::scheduler) fn zone_at(&self, instant: DateTime<Utc>) -> Zone {
        let before = instant - TimeDelta::nanoseconds(1);
        let has_tick = |schedule: &&Schedule| match &schedule.cadence {
            Cadence::Cron(cron) => cron.next_in(schedule.zone, before) == Some(instant),
            _ => false,
        };
        let all = || self.schedules.iter().filter(|_| self.schedules.len() > 1);
        let found = (all().find(has_tick)).or_else(|| all().find(|it| !it.follows_wall_clock()));
        found.map_or(self.zone, |schedule| schedule.zone)
    }
}
