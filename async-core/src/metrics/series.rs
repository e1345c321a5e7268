//! The name, meaning and value of every series.

use chrono::{DateTime, Utc};
use metrics::{Key, Label, Level, Metadata, Recorder};

use crate::{Executor, JobStatus, Outcome, Percentiles};

const METADATA: Metadata<'static> = Metadata::new("async_core", Level::INFO, None);

macro_rules! families {
    ($($constant:ident = $name:literal, $help:literal;)*) => {
        $(const $constant: &str = concat!("async_core_", $name);)*
        const FAMILIES: &[(&str, &str)] = &[$(($constant, $help)),*];
    };
}

families! {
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
    RUNS = "job_runs_total", "Runs that have started.";
    FAILURES = "job_failures_total", "Runs that failed, timed out or could not start.";
    SKIPS = "job_skips_total", "Runs that the overlap rule dropped.";
    MISSES = "job_misses_total", "Ticks lost to a stall or a clock jump.";
    ACTIVE = "job_active_runs", "Runs that have not ended.";
    SCHEDULED = "job_scheduled", "1 unless the job is paused or disabled.";
    LATENESS = "job_last_lateness_seconds", "How late the latest run started.";
    DURATION = "job_last_duration_seconds", "How long the last run took.";
    SUCCESS = "job_last_success_timestamp_seconds", "When a run last succeeded.";
}

pub(crate) fn describe(recorder: &dyn Recorder) {
    for &(name, help) in FAMILIES {
        match name.ends_with("_total") {
            true => recorder.describe_counter(name.into(), None, help.into()),
            false => recorder.describe_gauge(name.into(), None, help.into()),
        }
    }
}

/// The series of one executor or job.
pub(crate) struct Snapshot {
    subject: Label,
    counters: Vec<(Key, u64)>,
    gauges: Vec<(Key, f64)>,
}

type Detail = Option<(&'static str, &'static str)>;

impl Snapshot {
    fn new(label: &'static str, name: &str) -> Self {
        Self {
            subject: Label::new(label, name.to_owned()),
            counters: Vec::new(),
            gauges: Vec::new(),
        }
    }

    fn key(&self, name: &'static str, detail: Detail) -> Key {
        let mut labels = vec![self.subject.clone()];
        labels.extend(detail.map(|(key, value)| Label::from_static_parts(key, value)));
        Key::from_parts(name, labels)
    }

    fn count(&mut self, name: &'static str, detail: Detail, value: u64) {
        self.counters.push((self.key(name, detail), value));
    }

    fn gauge(&mut self, name: &'static str, detail: Detail, value: f64) {
        self.gauges.push((self.key(name, detail), value));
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

/// The series of `executor`, labelled `name`.
pub(crate) fn of_executor(name: &str, executor: &Executor) -> Snapshot {
    let (stats, settings) = (executor.stats(), executor.settings());
    let mut snapshot = Snapshot::new("executor", name);
    for (name, detail, value) in [
        (RUNNING, None, stats.running),
        (QUEUED, None, stats.queued),
        (PENDING, None, stats.pending),
        (THREADS, Some(("kind", "blocking")), stats.threads),
        (THREADS, Some(("kind", "async")), stats.async_threads),
        (PEAK, None, stats.peak),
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
    for outcome in Outcome::ALL {
        let detail = Some(("outcome", outcome.as_str()));
        snapshot.count(CALLS, detail, stats.count(outcome));
    }
    snapshot
}

/// The series of `job`, labelled `name`.
pub(crate) fn of_job(name: &str, job: &JobStatus) -> Snapshot {
    // Prometheus puts a label `job` of its own on everything that it scrapes.
    let mut snapshot = Snapshot::new("job_name", name);
    snapshot.count(RUNS, None, job.runs);
    snapshot.count(FAILURES, None, job.failures);
    snapshot.count(SKIPS, None, job.skips);
    snapshot.count(MISSES, None, job.misses);
    snapshot.gauge(ACTIVE, None, job.running as f64);
    snapshot.gauge(SCHEDULED, None, f64::from(job.enabled && !job.paused));
    let unix_time = |at: DateTime<Utc>| at.timestamp_millis() as f64 / 1000.0;
    for (name, value) in [
        (LATENESS, job.last_lateness.map(|time| time.as_secs_f64())),
        (DURATION, job.last_duration.map(|time| time.as_secs_f64())),
        (SUCCESS, job.last_success.map(unix_time)),
    ] {
        if let Some(value) = value {
            snapshot.gauge(name, None, value);
        }
    }
    snapshot
}
