//! How the routes spell what they give. Instants are RFC 3339, and spans are seconds.

use std::time::Duration;

use chrono::{DateTime, SecondsFormat, Utc};
use serde_json::{Map, Value, json};

use crate::app::{RecentFailure, shorten};
use crate::{
    Executor, FailureKind, FunctionStats, HealthProblem, JobRun, JobStatus, Outcome, Percentiles,
    ScheduleStatus, Zone,
};

pub(super) fn executor(executor: &Executor) -> Value {
    let (stats, settings) = (executor.stats(), executor.settings());
    json!({
        "name": executor.name(),
        "core_size": settings.core_size,
        "max_size": settings.max_size,
        "queue_capacity": settings.queue_capacity,
        "growth": settings.growth.to_string(),
        "rejection": settings.rejection.to_string(),
        "keep_alive": settings.keep_alive.as_secs_f64(),
        "paused": stats.paused,
        "stalled_for": seconds(stats.stalled_for),
        "running": stats.running,
        "queued": stats.queued,
        "pending": stats.pending,
        "retries": stats.retries,
        "threads": stats.threads,
        "async_threads": stats.async_threads,
        "peak": stats.peak,
        "found_full": stats.found_full,
        "outcomes": outcomes(|outcome| stats.count(outcome)),
        "queue_wait": percentiles(stats.queue_wait),
        "run_time": percentiles(stats.run_time),
        "functions": Value::from_iter(stats.functions.iter().map(function)),
    })
}

fn function(stats: &FunctionStats) -> Value {
    json!({
        "name": stats.name,
        "running": stats.running,
        "queued": stats.queued,
        "pending": stats.pending,
        "retries": stats.retries,
        "outcomes": outcomes(|outcome| stats.count(outcome)),
        "queue_wait": percentiles(stats.queue_wait),
        "run_time": percentiles(stats.run_time),
    })
}

fn outcomes(count: impl Fn(Outcome) -> u64) -> Map<String, Value> {
    Map::from_iter(Outcome::ALL.map(|it| (it.as_str().to_owned(), count(it).into())))
}

fn percentiles(times: Percentiles) -> Value {
    let [p50, p90, p99, max] = [times.p50, times.p90, times.p99, times.max].map(seconds);
    json!({ "p50": p50, "p90": p90, "p99": p99, "max": max })
}

pub(super) fn job(job: &JobStatus) -> Value {
    let in_zone = |at: &DateTime<Utc>| {
        let local = job.zone.unwrap_or(Zone::UTC).at(*at);
        local.to_rfc3339_opts(SecondsFormat::Millis, true)
    };
    json!({
        "name": job.name,
        "schedule": job.schedule,
        "schedules": Value::from_iter(job.schedules.iter().map(schedule)),
        "zone": job.zone.map(|zone| zone.to_string()),
        "cluster": job.cluster,
        "executor": job.executor,
        "overlap": job.overlap.to_string(),
        "next_fires": Value::from_iter(job.next_fires.iter().map(in_zone)),
        "enabled": job.enabled,
        "paused": job.paused,
        "running": job.running,
        "waiting": job.waiting,
        "queued": job.queued,
        "current_run": job.current_run.as_ref().map(run),
        "last_run": job.last_run.as_ref().map(run),
        "last_start": job.last_start.map(utc),
        "last_lateness": job.last_lateness.map(seconds),
        "last_duration": job.last_duration.map(seconds),
        "last_outcome": job.last_outcome.map(Outcome::as_str),
        "last_error": job.last_error.as_deref().map(shorten),
        "progress": job.progress,
        "last_success": job.last_success.map(utc),
        "last_failure": job.last_failure.map(utc),
        "last_replica": job.last_replica,
        "runs": job.runs,
        "failures": job.failures,
        "skips": job.skips,
        "misses": job.misses,
    })
}

fn schedule(schedule: &ScheduleStatus) -> Value {
    json!({ "schedule": schedule.text, "zone": schedule.zone.map(|zone| zone.to_string()) })
}

pub(super) fn run(run: &JobRun) -> Value {
    json!({
        "tick": utc(run.tick),
        "started_at": run.started_at.map(utc),
        "lateness": run.lateness.map(seconds),
        "duration": run.duration.map(seconds),
        "attempt": run.attempt,
        "outcome": run.outcome.map(Outcome::as_str),
        "error": run.error,
        "replica": run.replica,
    })
}

pub(super) fn failure(failure: &RecentFailure) -> Value {
    let kind = match failure.kind {
        FailureKind::Error => "error",
        FailureKind::Panicked => "panicked",
        FailureKind::Rejected => "rejected",
        FailureKind::Cancelled => "cancelled",
        FailureKind::TimedOut => "timed_out",
        FailureKind::NotRunning => "not_running",
    };
    json!({
        "number": failure.number,
        "at": utc(failure.at),
        "task": failure.task,
        "executor": failure.executor,
        "args": failure.args,
        "kind": kind,
        "cause": failure.cause,
    })
}

pub(super) fn problem(problem: &HealthProblem) -> Value {
    json!({ "kind": problem.kind.as_str(), "message": problem.message })
}

pub(super) fn utc(at: DateTime<Utc>) -> String {
    at.to_rfc3339_opts(SecondsFormat::Millis, true)
}

pub(super) fn seconds(span: Duration) -> f64 {
    span.as_secs_f64()
}
