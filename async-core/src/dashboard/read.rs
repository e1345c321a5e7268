//! The JSON routes. Instants are RFC 3339, and spans are seconds.

use std::time::Duration;

use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::response::{IntoResponse, Response};
use chrono::{DateTime, SecondsFormat, Utc};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Refusal, Shared, off_thread};
use crate::app::{RecentFailure, shorten};
use crate::{Executor, FailureKind, Job, JobStatus, Outcome, Percentiles, Zone};

pub(super) async fn process(State(dashboard): Shared) -> Json<Value> {
    Json(json!({
        "name": dashboard.name,
        "host": gethostname::gethostname().to_string_lossy(),
        "pid": std::process::id(),
        "started_at": utc(dashboard.history.started_at),
        "now": utc(Utc::now()),
        "controls": dashboard.controls,
    }))
}

pub(super) async fn executors(State(dashboard): Shared) -> Json<Value> {
    let executors = Value::from_iter(dashboard.executors.iter().map(executor));
    Json(json!({ "executors": executors }))
}

pub(super) async fn failures(State(dashboard): Shared) -> Json<Value> {
    let recent = dashboard.history.failures.lock();
    Json(json!({
        "total": recent.front().map_or(0, |newest| newest.number),
        "failures": Value::from_iter(recent.iter().map(failure)),
    }))
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Selection {
    /// Part of the name, in any case.
    search: String,
    /// Only the jobs whose last run did not succeed.
    failing: bool,
    offset: usize,
    limit: Option<usize>,
}

pub(super) async fn jobs(
    State(dashboard): Shared,
    query: Result<Query<Selection>, QueryRejection>,
) -> Result<Response, Refusal> {
    let Query(selection) = query?;
    let answer = move || Json(selection.of(dashboard.scheduler.jobs())).into_response();
    Ok(off_thread(answer).await)
}

impl Selection {
    fn of(&self, mut jobs: Vec<Job>) -> Value {
        let (total, search) = (jobs.len(), self.search.to_lowercase());
        let has_failed = |job: &Job| {
            (job.status().last_outcome).is_some_and(|outcome| outcome != Outcome::Succeeded)
        };
        jobs.retain(|job| job.name().to_lowercase().contains(&search));
        jobs.retain(|job| !self.failing || has_failed(job));
        let shown = (jobs.iter().skip(self.offset)).take(self.limit.unwrap_or(usize::MAX));
        json!({
            "total": total,
            "matching": jobs.len(),
            "jobs": Value::from_iter(shown.map(|it| job(&it.status()))),
        })
    }
}

fn executor(executor: &Executor) -> Value {
    let (stats, settings) = (executor.stats(), executor.settings());
    let outcomes = Outcome::ALL.map(|it| (it.as_str().to_owned(), stats.count(it).into()));
    json!({
        "name": executor.name(),
        "core_size": settings.core_size,
        "max_size": settings.max_size,
        "queue_capacity": settings.queue_capacity,
        "growth": settings.growth.to_string(),
        "rejection": settings.rejection.to_string(),
        "keep_alive": settings.keep_alive.as_secs_f64(),
        "running": stats.running,
        "queued": stats.queued,
        "pending": stats.pending,
        "retries": stats.retries,
        "threads": stats.threads,
        "async_threads": stats.async_threads,
        "peak": stats.peak,
        "found_full": stats.found_full,
        "outcomes": Map::from_iter(outcomes),
        "queue_wait": percentiles(stats.queue_wait),
        "run_time": percentiles(stats.run_time),
    })
}

fn percentiles(times: Percentiles) -> Value {
    let [p50, p90, p99, max] = [times.p50, times.p90, times.p99, times.max].map(seconds);
    json!({ "p50": p50, "p90": p90, "p99": p99, "max": max })
}

fn job(job: &JobStatus) -> Value {
    let in_zone = |at: &DateTime<Utc>| {
        let local = job.zone.unwrap_or(Zone::UTC).at(*at);
        local.to_rfc3339_opts(SecondsFormat::Millis, true)
    };
    json!({
        "name": job.name,
        "schedule": job.schedule,
        "zone": job.zone.map(|zone| zone.to_string()),
        "executor": job.executor,
        "overlap": job.overlap.to_string(),
        "next_fires": Value::from_iter(job.next_fires.iter().map(in_zone)),
        "enabled": job.enabled,
        "paused": job.paused,
        "running": job.running,
        "queued": job.queued,
        "last_start": job.last_start.map(utc),
        "last_lateness": job.last_lateness.map(seconds),
        "last_duration": job.last_duration.map(seconds),
        "last_outcome": job.last_outcome.map(Outcome::as_str),
        "last_error": job.last_error.as_deref().map(shorten),
        "progress": job.progress,
        "last_success": job.last_success.map(utc),
        "last_replica": job.last_replica,
        "runs": job.runs,
        "failures": job.failures,
        "skips": job.skips,
        "misses": job.misses,
    })
}

fn failure(failure: &RecentFailure) -> Value {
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

fn utc(at: DateTime<Utc>) -> String {
    at.to_rfc3339_opts(SecondsFormat::Millis, true)
}

fn seconds(span: Duration) -> f64 {
    span.as_secs_f64()
}
