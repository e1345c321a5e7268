use std::fmt::Display;
use std::time::Duration;

use async_calendar::job::{Key, Options, RetryKey};
use async_calendar::{MAX_DURATION, Misfire, Overlap, ParseError, display_duration};

use super::setup::Spec;
use crate::scheduler::error::{ScheduleError, ScheduleErrorKind};
use crate::task::RetryPolicy;

/// When and how a job runs: the options of `#[scheduled]`, chosen at run time.
///
/// A bad value is reported by [`App::schedule`](crate::App::schedule) or
/// [`Job::reschedule`](crate::Job::reschedule). A duration is at most 100 years, for which
/// `Duration::MAX` may stand.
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
pub struct Trigger(Result<Spec, ParseError>);

impl Trigger {
    /// Fires on a cron expression, given as text or as a [`Cron`](crate::Cron). The text `"-"`
    /// gives [`Trigger::never`].
    pub fn cron(expression: impl Display) -> Self {
        Self::new().set(Key::Cron, expression)
    }

    /// Fires at once, and then each `period`, from start to start.
    pub fn fixed_rate(period: Duration) -> Self {
        Self::new().span(Key::FixedRate, period)
    }

    /// Fires at once, and then `delay` after the end of each run.
    pub fn fixed_delay(delay: Duration) -> Self {
        Self::new().span(Key::FixedDelay, delay)
    }

    /// Fires one time, after `delay`. The job stays until it is removed, or until 1,000 later
    /// one-shots have finished.
    pub fn once(delay: Duration) -> Self {
        Self::new().initial_delay(delay)
    }

    /// Never fires: the job runs only through [`Job::run_now`](crate::Job::run_now).
    pub fn never() -> Self {
        Self(Ok(Spec::default()))
    }

    /// Fires on `other` too, as a repeated attribute does. Each keeps its own zone, initial delay,
    /// jitter and misfire rule. Where both set another option, `other` wins.
    pub fn and(self, other: Self) -> Self {
        Self(self.0.and_then(|mut spec| {
            let mut other = other.0?;
            other.inherit(&spec);
            spec.schedules.append(&mut other.schedules);
            other.schedules = spec.schedules;
            Ok(other)
        }))
    }

    /// The zone of the cron expression and of [`Tick::local`](crate::Tick::local): an IANA name,
    /// `"UTC"` or an offset such as `"+08:00"`.
    pub fn zone(self, zone: impl Display) -> Self {
        self.set(Key::Zone, zone)
    }

    /// No run starts before this much time has passed.
    pub fn initial_delay(self, delay: Duration) -> Self {
        self.span(Key::InitialDelay, delay)
    }

    /// Delays each run by a random time, up to `limit`.
    pub fn jitter(self, limit: Duration) -> Self {
        self.span(Key::Jitter, limit)
    }

    /// What happens to the ticks that a stall or a clock jump passed over.
    pub fn misfire(self, rule: Misfire) -> Self {
        self.set(Key::Misfire, rule)
    }

    /// What happens when the last run is still going.
    pub fn overlap(self, rule: Overlap) -> Self {
        self.set(Key::Overlap, rule)
    }

    /// Runs each tick once across all the replicas that share the `[cluster]` table's store. The
    /// job's name is its key there.
    pub fn cluster(self) -> Self {
        self.set(Key::Cluster, true)
    }

    /// The executor that runs the job.
    pub fn executor(self, name: impl Into<String>) -> Self {
        self.set(Key::Executor, name.into())
    }

    /// The limit on a run, counted from its start, over all attempts.
    pub fn timeout(self, limit: Duration) -> Self {
        self.span(Key::Timeout, limit)
    }

    /// Tries a run that returns `Err` again after `backoff`. `attempts` includes the first.
    pub fn retry(self, attempts: u32, backoff: Duration) -> Self {
        self.retry_policy(RetryPolicy::new().attempts(attempts))
            .span(Key::Retry(RetryKey::Backoff), backoff)
    }

    /// Tries a run again as `policy` says, with every option of `retry(..)`.
    pub fn retry_policy(self, policy: RetryPolicy) -> Self {
        Self(self.0.and_then(|mut spec| {
            policy.values.check()?;
            (spec.options.retry, spec.when) = (Some(policy.values), policy.when);
            Ok(spec)
        }))
    }

    pub(in crate::scheduler) fn into_spec(self, job: &str) -> Result<Spec, ScheduleError> {
        (self.0).map_err(|error| ScheduleError::new(ScheduleErrorKind::Invalid, job, error))
    }

    /// Has one schedule.
    fn new() -> Self {
        Self(Ok(Spec {
            schedules: vec![Options::default()],
            ..Spec::default()
        }))
    }

    fn span(self, key: Key, span: Duration) -> Self {
        match span {
            Duration::MAX => self.set(key, display_duration(MAX_DURATION)),
            _ => self.set(key, display_duration(span)),
        }
    }

    fn set(self, key: Key, value: impl Display) -> Self {
        Self(self.0.and_then(|mut spec| {
            let text = value.to_string();
            if !key.is_trigger() {
                spec.options.set(key, &text)?;
            }
            for schedule in spec.schedules.iter_mut().filter(|_| key.is_of_schedule()) {
                schedule.set(key, &text)?;
            }
            Ok(spec)
        }))
    }
}
