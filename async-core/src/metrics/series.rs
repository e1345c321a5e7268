//! The name, meaning and value of every series.

use chrono::{DateTime, Utc};
use metrics::{Key, Label, Level, Metadata, Recorder};

use crate::{Executor, FunctionStats, Health, HealthProblemKind, JobStatus, Outcome, Percentiles};

const METADATA: Metadata<'static> = Metadata::new("async_core", Level::INFO, None);

macro_rules! families {
    ($($(#[$only:meta])? $constant:ident = $name:literal, $help:literal;)*) => {
        $($(#[$only])? const $constant: &str = concat!("async_core_", $name);)*
        const FAMILIES: &[(&str, &str)] = &[$($(#[$only])? ($constant, $help)),*];
    };
}

families! {
    PROBLEMS = "health_problems", "Reasons why the app is not ready, by kind.";
    RUNNING = "executor_running_tasks", "Tasks that have started and not ended.";
    QUEUED = "executor_queued_calls", "Calls that were accepted and have not started.";
    PENDING = "executor_pending_calls", "Calls that wait for a time, their turn or the rate limit.";
    THREADS = "executor_threads", "Threads, for plain or for async functions.";
    PEAK = "executor_peak_slots", "The most slots that have been in use at once.";
    CORE = "executor_core_slots", "The setting core_size.";
    MAX = "executor_max_slots", "The setting max_size.";
    CAPACITY = "executor_queue_capacity_calls", "The setting queue_capacity.";
    CALLS = "executor_calls_total", "Calls that have ended, by outcome.";
    RETRIES = "executor_retries_total", "Failed attempts that were followed by another.";
    FULL = "executor_found_full_total", "Calls that found pool and queue full.";
    WAIT = "executor_queue_wait_seconds", "From call to start, over recent calls.";
    RUN = "executor_run_time_seconds", "From start to end, over recent calls.";
    PAUSED = "executor_paused", "1 while the executor is paused.";
    STALLED = "executor_stalled_seconds", "For how long calls have waited while no task has ended.";
    OWN_RUNNING = "function_running_tasks", "The function's tasks that have started and not ended.";
    OWN_QUEUED = "function_queued_calls", "The function's calls that wait for a slot.";
    OWN_PENDING = "function_pending_calls", "The function's calls that wait for a time, their turn or the rate limit.";
    OWN_CALLS = "function_calls_total", "The function's calls that have ended, by outcome.";
    OWN_RETRIES = "function_retries_total", "The function's failed attempts that were followed by another.";
    OWN_WAIT = "function_queue_wait_seconds", "From call to start, over the function's recent calls.";
    OWN_RUN = "function_run_time_seconds", "From start to end, over the function's recent calls.";
    #[cfg(feature = "durable")]
    STORED = "durable_calls", "Calls in the store, by state. Every process counts them all.";
    #[cfg(feature = "durable")]
    OLDEST = "durable_oldest_age_seconds", "The age of the oldest of those, or 0.";
    RUNS = "job_runs_total", "Runs that have started.";
    FAILURES = "job_failures_total", "Runs that failed, timed out or could not start.";
    SKIPS = "job_skips_total", "Runs that the overlap rule dropped.";
    MISSES = "job_misses_total", "Ticks lost to a stall or a clock jump.";
    ACTIVE = "job_active_runs", "Runs that have not ended.";
    WAITING = "job_waiting_runs", "Those that wait for a slot, the lease or their next attempt.";
    JOB_PAUSED = "job_paused", "1 while the job is paused.";
    SCHEDULED = "job_scheduled", "1 unless the job is paused or disabled.";
    LATENESS = "job_last_lateness_seconds", "How late the latest run started.";
    DURATION = "job_last_duration_seconds", "How long the last run took.";
    SUCCESS = "job_last_success_timestamp_seconds", "When a run last succeeded.";
    FAILURE = "job_last_failure_timestamp_seconds", "When the job last had any other outcome.";
}

pub(crate) fn describe(recorder: &dyn Recorder) {
    for &(name, help) in FAMILIES {
        match name.ends_with("_total") {
            true => recorder.describe_counter(name.into(), None, help.into()),
            false => recorder.describe_gauge(name.into(), None, help.into()),
        }
    }
}

/// The series of one subject, such as an executor, a function or a job.
pub(crate) struct Snapshot {
    pub(super) subject: Vec<Label>,
    counters: Vec<(Key, u64)>,
    gauges: Vec<(Key, f64)>,
}

type Detail = Option<(&'static str, &'static str)>;
/// Gives a name as the recorder needs it in a label.
pub(crate) type Spell = fn(&str) -> String;

impl Snapshot {
    fn new(subject: &[(&'static str, &str)], spell: Spell) -> Self {
        let label = |&(key, name): &(&'static str, &str)| Label::new(key, spell(name));
        Self {
            subject: subject.iter().map(label).collect(),
            counters: Vec::new(),
            gauges: Vec::new(),
        }
    }

    fn key(&self, name: &'static str, detail: Detail) -> Key {
        let mut labels = self.subject.clone();
        labels.extend(detail.map(|(key, value)| Label::from_static_parts(key, value)));
        Key::from_parts(name, labels)
    }

    fn count(&mut self, name: &'static str, detail: Detail, value: u64) {
        self.counters.push((self.key(name, detail), value));
    }

    fn gauge(&mut self, name: &'static str, detail: Detail, value: f64) {
        self.gauges.push((self.key(name, detail), value));
    }

    fn outcomes(&mut self, name: &'static str, count: impl Fn(Outcome) -> u64) {
        for outcome in Outcome::ALL {
            self.count(name, Some(("outcome", outcome.as_str())), count(outcome));
        }
    }

    /// Prometheus keeps the label `quantile` for summaries, which have a sum and a count.
    fn percentiles(&mut self, name: &'static str, times: Percentiles) {
        let Percentiles { p50, p90, p99, max } = times;
        for (rank, time) in [("50", p50), ("90", p90), ("99", p99), ("100", max)] {
            self.gauge(name, Some(("percentile", rank)), time.as_secs_f64());
        }
    }

    /// Sets the gauges, and adds what the counters have gained since `recorder` got `before`. So a
    /// counter goes on rising when a later job or app takes over its name.
    pub(crate) fn record(&self, recorder: &dyn Recorder, before: Option<&Self>) {
        for (index, (key, count)) in self.counters.iter().enumerate() {
            let gained = before.and_then(|before| count.checked_sub(before.counters[index].1));
            let counter = recorder.register_counter(key, &METADATA);
            counter.increment(gained.unwrap_or(*count));
        }
        for (key, value) in &self.gauges {
            recorder.register_gauge(key, &METADATA).set(*value);
        }
    }

    /// A recorder cannot be told to drop a series, but no alert fires on NaN.
    pub(super) fn retire(&self, recorder: &dyn Recorder) {
        for (key, _) in &self.gauges {
            recorder.register_gauge(key, &METADATA).set(f64::NAN);
        }
    }
}

pub(crate) fn of_health(health: &Health) -> Snapshot {
    let (mut snapshot, problems) = (Snapshot::new(&[], str::to_owned), health.known_problems());
    for kind in HealthProblemKind::ALL {
        let count = problems.iter().filter(|it| it.kind == kind).count();
        snapshot.gauge(PROBLEMS, Some(("kind", kind.as_str())), count as f64);
    }
    snapshot
}

/// The series of `executor`, and of each of its functions.
pub(crate) fn of_executor(executor: &Executor, spell: Spell) -> Vec<Snapshot> {
    let (stats, settings) = (executor.stats(), executor.settings());
    let mut snapshot = Snapshot::new(&[("executor", executor.name())], spell);
    for (name, detail, value) in [
        (RUNNING, None, stats.running),
        (QUEUED, None, stats.queued),
        (PENDING, None, stats.pending),
        (THREADS, Some(("kind", "blocking")), stats.threads),
        (THREADS, Some(("kind", "async")), stats.async_threads),
        (PEAK, None, stats.peak),
        (PAUSED, None, stats.paused.into()),
        (CORE, None, settings.core_size),
        (MAX, None, settings.max_size),
        (CAPACITY, None, settings.queue_capacity),
    ] {
        snapshot.gauge(name, detail, value as f64);
    }
    snapshot.percentiles(WAIT, stats.queue_wait);
    snapshot.percentiles(RUN, stats.run_time);
    snapshot.count(RETRIES, None, stats.retries);
    snapshot.count(FULL, None, stats.found_full);
    snapshot.gauge(STALLED, None, stats.stalled_for.as_secs_f64());
    snapshot.outcomes(CALLS, |outcome| stats.count(outcome));
    let functions = (stats.functions.iter()).map(|it| of_function(executor.name(), it, spell));
    functions.chain([snapshot]).collect()
}

fn of_function(executor: &str, stats: &FunctionStats, spell: Spell) -> Snapshot {
    let mut snapshot = Snapshot::new(&[("executor", executor), ("function", &stats.name)], spell);
    snapshot.gauge(OWN_RUNNING, None, stats.running as f64);
    snapshot.gauge(OWN_QUEUED, None, stats.queued as f64);
    snapshot.gauge(OWN_PENDING, None, stats.pending as f64);
    snapshot.percentiles(OWN_WAIT, stats.queue_wait);
    snapshot.percentiles(OWN_RUN, stats.run_time);
    snapshot.count(OWN_RETRIES, None, stats.retries);
    snapshot.outcomes(OWN_CALLS, |outcome| stats.count(outcome));
    snapshot
}

/// The series of each function that has, or may have, durable calls.
#[cfg(feature = "durable")]
pub(crate) fn of_durable(survey: &crate::durable::survey::Survey, spell: Spell) -> Vec<Snapshot> {
    let snapshots = survey.functions.iter().map(|(name, counts)| {
        let mut snapshot = Snapshot::new(&[("function", name)], spell);
        for (standing, (count, age)) in counts.iter() {
            let state = Some(("state", standing.as_str()));
            snapshot.gauge(STORED, state, count as f64);
            snapshot.gauge(OLDEST, state, age.as_secs_f64());
        }
        snapshot
    });
    snapshots.collect()
}

pub(crate) fn of_job(job: &JobStatus, spell: Spell) -> Snapshot {
    // Prometheus puts a label `job` of its own on everything that it scrapes.
    let mut snapshot = Snapshot::new(&[("job_name", &job.name)], spell);
    snapshot.count(RUNS, None, job.runs);
    snapshot.count(FAILURES, None, job.failures);
    snapshot.count(SKIPS, None, job.skips);
    snapshot.count(MISSES, None, job.misses);
    snapshot.gauge(ACTIVE, None, job.running as f64);
    snapshot.gauge(WAITING, None, job.waiting as f64);
    snapshot.gauge(JOB_PAUSED, None, f64::from(job.paused));
    snapshot.gauge(SCHEDULED, None, f64::from(job.enabled && !job.paused));
    let unix_time = |at: DateTime<Utc>| at.timestamp_millis() as f64 / 1000.0;
    for (name, value) in [
        (LATENESS, job.last_lateness.map(|time| time.as_secs_f64())),
        (DURATION, job.last_duration.map(|time| time.as_secs_f64())),
        (SUCCESS, job.last_success.map(unix_time)),
        (FAILURE, job.last_failure.map(unix_time)),
    ] {
        if let Some(value) = value {
            snapshot.gauge(name, None, value);
        }
    }
    snapshot
}
