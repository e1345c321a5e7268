use std::fmt::Display;
use std::time::Duration;

use async_calendar::{Misfire, Overlap, ParseError};

use super::rules::Cadence;
use super::wanted::{Draft, Wanted};
use super::{ScheduleError, ScheduleErrorKind};
use crate::task::Retry;

/// When and how a job runs: the options of `#[scheduled]`, chosen at run time.
///
/// A bad value is reported by [`App::schedule`](crate::App::schedule) or
/// [`Job::reschedule`](crate::Job::reschedule).
///
/// ```
/// use std::time::Duration;
/// use async_core::{App, Overlap, Trigger};
///
/// let app = App::builder().start_test()?;
/// let trigger = Trigger::cron("0 0 9 * * MON-FRI")
///     .zone("Asia/Shanghai")
///     .overlap(Overlap::Skip)
///     .timeout(Duration::from_secs(600));
/// app.schedule("report", trigger, || println!("reporting"))?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Trigger(Result<Wanted, ParseError>);

impl Trigger {
    /// Fires on a cron expression, given as text or as a [`Cron`](crate::Cron). The text `"-"`
    /// gives [`Trigger::never`].
    pub fn cron(expression: impl Display) -> Self {
        match expression.to_string().trim() {
            async_calendar::DISABLED => Self::never(),
            text => text.parse().map_or_else(
                |error| Self(Err(error)),
                |cron| Self::new(Cadence::Cron(cron)),
            ),
        }
    }

    /// Fires at once, and then each `period`, from start to start.
    pub fn fixed_rate(period: Duration) -> Self {
        Self::new(Cadence::Rate(period))
    }

    /// Fires at once, and then `delay` after the end of each run.
    pub fn fixed_delay(delay: Duration) -> Self {
        Self::new(Cadence::Delay(delay))
    }

    /// Fires one time, after `delay`. The job stays until it is removed.
    pub fn once(delay: Duration) -> Self {
        Self::new(Cadence::Once).initial_delay(delay)
    }

    /// Never fires: the job runs only through [`Job::run_now`](crate::Job::run_now).
    pub fn never() -> Self {
        Self(Ok(Wanted::default()))
    }

    /// Fires on `other` too, as a repeated attribute does. Each keeps its own zone, initial delay,
    /// jitter and misfire rule. Where both set another option, `other` wins.
    pub fn and(self, other: Self) -> Self {
        Self(self.0.and_then(|mut wanted| {
            let other = other.0?;
            wanted.drafts.extend(other.drafts);
            wanted.options = other.options.over(&wanted.options);
            Ok(wanted)
        }))
    }

    /// The zone of the cron expression: an IANA name, `"UTC"` or an offset such as `"+08:00"`.
    pub fn zone(self, zone: impl Display) -> Self {
        match zone.to_string().parse() {
            Ok(zone) => self.each(|draft| draft.zone = Some(zone)),
            Err(error) => Self(self.0.and(Err(error))),
        }
    }

    /// No run starts before this much time has passed.
    pub fn initial_delay(self, delay: Duration) -> Self {
        self.each(|draft| draft.initial_delay = Some(delay))
    }

    /// Delays each run by a random time, up to `limit`.
    pub fn jitter(self, limit: Duration) -> Self {
        self.each(|draft| draft.jitter = Some(limit))
    }

    /// What happens to the ticks that a stall or a clock jump passed over.
    pub fn misfire(self, rule: Misfire) -> Self {
        self.each(|draft| draft.misfire = Some(rule))
    }

    /// What happens when the last run is still going.
    pub fn overlap(self, rule: Overlap) -> Self {
        self.with(|wanted| wanted.options.overlap = Some(rule))
    }

    /// Runs each tick once across all the replicas that share the `[cluster]` table's store. The
    /// job's name is its key there.
    pub fn cluster(self) -> Self {
        self.with(|wanted| wanted.options.cluster = true)
    }

    /// The executor that runs the job.
    pub fn executor(self, name: impl Into<String>) -> Self {
        self.with(|wanted| wanted.options.executor = Some(name.into()))
    }

    /// The limit on a run, counted from its start, over all attempts.
    pub fn timeout(self, limit: Duration) -> Self {
        self.with(|wanted| wanted.options.timeout = Some(limit))
    }

    /// Tries a run that returns `Err` again after `backoff`. `attempts` includes the first.
    pub fn retry(self, attempts: u32, backoff: Duration) -> Self {
        self.with(|wanted| wanted.options.retry = Some(Retry::new(attempts, backoff)))
    }

    pub(super) fn into_wanted(self, job: &str) -> Result<Wanted, ScheduleError> {
        let invalid =
            |reason: &dyn Display| ScheduleError::new(ScheduleErrorKind::Invalid, job, reason);
        let wanted = self.0.map_err(|error| invalid(&error))?;
        wanted
            .fault()
            .map_or(Ok(wanted), |fault| Err(invalid(&fault)))
    }

    fn new(cadence: Cadence) -> Self {
        Self::never().with(|wanted| wanted.drafts.push(Draft::new(cadence)))
    }

    fn each(self, change: impl FnMut(&mut Draft)) -> Self {
        self.with(|wanted| wanted.drafts.iter_mut().for_each(change))
    }

    fn with(mut self, change: impl FnOnce(&mut Wanted)) -> Self {
        if let Ok(wanted) = &mut self.0 {
            change(wanted);
        }
        self
    }
}
