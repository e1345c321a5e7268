//! The routes that change a job or an executor. Names come in the body, since a job's may be `..` or `a/b`.

use std::ops::RangeInclusive;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::Value;

use super::{Body, Dashboard, Refusal, Shared, log_control};
use crate::app::log_executor;
use crate::{Executor, ExecutorConfig, Growth, Job, TaskErrorKind};

/// How long a pause or a resume waits for the cluster's store.
const STORED_WITHIN: Duration = Duration::from_secs(3);
/// Larger sizes are slips of the hand. The page's fields have the same limits.
const MOST_SLOTS: usize = 1_000_000;
const MOST_QUEUED: usize = 1_000_000_000;

type Answer = Result<StatusCode, Refusal>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Target {
    name: String,
    /// The id of the only process that may act.
    process: Option<String>,
}

/// The sizes may be anything, so that a refusal can name the key and its range.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Sizes {
    name: String,
    process: Option<String>,
    core_size: Option<Value>,
    max_size: Option<Value>,
    queue_capacity: Option<Value>,
    growth: Option<String>,
}

/// Does not wait for the run, but tells of one that was refused at once.
pub(super) async fn run(State(dashboard): Shared, body: Body<Target>) -> Answer {
    let run = job(&dashboard, body, "runs")?.run_now();
    if run.is_done()
        && let Err(error) = run.await
        && let TaskErrorKind::Rejected | TaskErrorKind::NotRunning = error.kind()
    {
        return Err(Refusal(StatusCode::CONFLICT, error.to_string()));
    }
    Ok(StatusCode::ACCEPTED)
}

pub(super) async fn pause(State(dashboard): Shared, body: Body<Target>) -> Answer {
    let job = job(&dashboard, body, "pauses")?;
    job.pause();
    stored(&dashboard, job).await
}

pub(super) async fn resume(State(dashboard): Shared, body: Body<Target>) -> Answer {
    let job = job(&dashboard, body, "resumes")?;
    job.resume();
    stored(&dashboard, job).await
}

/// Succeeds once a cluster job's pause, or its end, holds for every replica.
async fn stored(dashboard: &Dashboard, job: Job) -> Answer {
    let jobs = [job];
    let stored = dashboard.scheduler.synchronise(&jobs, Duration::ZERO);
    let stored = tokio::time::timeout(STORED_WITHIN, stored).await;
    let Err(why) = stored.unwrap_or_else(|_| Err("it has not answered".into())) else {
        return Ok(StatusCode::NO_CONTENT);
    };
    let reason = format!(
        "it holds only here: the other replicas follow once this one reaches the cluster's store, \
         and it is lost if this one stops first: {why}"
    );
    Err(Refusal(StatusCode::SERVICE_UNAVAILABLE, reason))
}

pub(super) async fn pause_executor(State(dashboard): Shared, body: Body<Target>) -> Answer {
    let Json(Target { name, process }) = body?;
    let executor = executor(&dashboard, &name, process)?;
    executor.pause();
    if !executor.is_paused() {
        let reason = "the app is shutting down, and must finish its calls";
        return Err(Refusal(StatusCode::CONFLICT, reason.into()));
    }
    log_control("pauses executor", executor.name());
    Ok(StatusCode::NO_CONTENT)
}

pub(super) async fn resume_executor(State(dashboard): Shared, body: Body<Target>) -> Answer {
    let Json(Target { name, process }) = body?;
    let executor = executor(&dashboard, &name, process)?;
    executor.resume();
    log_control("resumes executor", executor.name());
    Ok(StatusCode::NO_CONTENT)
}

pub(super) async fn resize(State(dashboard): Shared, body: Body<Sizes>) -> Answer {
    let Json(sizes) = body?;
    let executor = executor(&dashboard, &sizes.name, sizes.process)?;
    let growth = sizes.growth.map(|word| word.parse()).transpose();
    let mut changes = ExecutorConfig {
        core_size: size("core_size", sizes.core_size, 0..=MOST_SLOTS)?,
        max_size: size("max_size", sizes.max_size, 1..=MOST_SLOTS)?,
        queue_capacity: size("queue_capacity", sizes.queue_capacity, 0..=MOST_QUEUED)?,
        growth: growth.map_err(|error| unfit(format!("`growth`: {error}")))?,
        ..ExecutorConfig::new()
    };
    // `default` and `scheduler` grow only until they are given a size. Here, what is not sent stays.
    let before = executor.settings();
    if before.growth != Growth::QueueFirst && before.max_size > before.core_size {
        changes.growth.get_or_insert(before.growth);
        changes.max_size.get_or_insert(before.max_size);
    }
    (executor.reconfigure(changes)).map_err(|error| unfit(error.to_string()))?;
    log_executor("the dashboard resizes executor", executor);
    Ok(StatusCode::NO_CONTENT)
}

fn size(
    key: &str,
    given: Option<Value>,
    range: RangeInclusive<usize>,
) -> Result<Option<usize>, Refusal> {
    let read = |given: Value| {
        let size = given.as_u64().and_then(|size| size.try_into().ok());
        size.filter(|size| range.contains(size)).ok_or_else(|| {
            let (least, most) = (range.start(), range.end());
            unfit(format!(
                "`{key}` must be a whole number from {least} to {most}"
            ))
        })
    };
    given.map(read).transpose()
}

fn unfit(reason: String) -> Refusal {
    Refusal(StatusCode::UNPROCESSABLE_ENTITY, reason)
}

/// Finds the job, and logs what the dashboard `does` to it.
fn job(dashboard: &Dashboard, body: Body<Target>, does: &str) -> Result<Job, Refusal> {
    let Json(Target { name, process }) = body?;
    check_process(dashboard, process)?;
    let job = dashboard.job(&name)?;
    log_control(&format!("{does} job"), job.name());
    Ok(job)
}

fn executor<'a>(
    dashboard: &'a Dashboard,
    name: &str,
    process: Option<String>,
) -> Result<&'a Executor, Refusal> {
    check_process(dashboard, process)?;
    let found = dashboard.executors.iter().find(|it| it.name() == name);
    found.ok_or_else(|| Refusal::missing("executor", name))
}

/// Behind a load balancer, a request may reach another process than the one that its sender saw.
fn check_process(dashboard: &Dashboard, meant: Option<String>) -> Result<(), Refusal> {
    if meant.is_none_or(|id| id == dashboard.process_id()) {
        return Ok(());
    }
    let reason = "another process got the request, and did nothing: the service has restarted, \
                  or this address leads to several replicas";
    Err(Refusal(StatusCode::CONFLICT, reason.into()))
}
