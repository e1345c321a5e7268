//! The routes that change something. Names come in the body, since a job's may be `..` or `a/b`.

use axum::Json;
use axum::extract::State;
use axum::extract::rejection::JsonRejection;
use axum::http::StatusCode;
use serde::Deserialize;

use super::{Dashboard, Refusal, Shared};
use crate::app::log_executor;
use crate::log::one_line;
use crate::{ExecutorConfig, Job, TaskErrorKind};

type Body<T> = Result<Json<T>, JsonRejection>;
type Answer = Result<StatusCode, Refusal>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Named {
    name: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Sizes {
    name: String,
    core_size: Option<usize>,
    max_size: Option<usize>,
    queue_capacity: Option<usize>,
}

/// Does not wait for the run, but tells of one that was refused at once.
pub(super) async fn run(State(dashboard): Shared, body: Body<Named>) -> Answer {
    let run = job(&dashboard, body, "runs")?.run_now();
    if run.is_done()
        && let Err(error) = run.await
        && let TaskErrorKind::Rejected | TaskErrorKind::NotRunning = error.kind()
    {
        return Err(Refusal(StatusCode::CONFLICT, error.to_string()));
    }
    Ok(StatusCode::ACCEPTED)
}

pub(super) async fn pause(State(dashboard): Shared, body: Body<Named>) -> Answer {
    job(&dashboard, body, "pauses")?.pause();
    Ok(StatusCode::NO_CONTENT)
}

pub(super) async fn resume(State(dashboard): Shared, body: Body<Named>) -> Answer {
    job(&dashboard, body, "resumes")?.resume();
    Ok(StatusCode::NO_CONTENT)
}

pub(super) async fn resize(State(dashboard): Shared, body: Body<Sizes>) -> Answer {
    let Json(sizes) = body?;
    let executor = (dashboard.executors.iter())
        .find(|executor| executor.name() == sizes.name)
        .ok_or_else(|| missing("executor", &sizes.name))?;
    let changes = ExecutorConfig {
        core_size: sizes.core_size,
        max_size: sizes.max_size,
        queue_capacity: sizes.queue_capacity,
        ..ExecutorConfig::new()
    };
    (executor.reconfigure(changes))
        .map_err(|error| Refusal(StatusCode::UNPROCESSABLE_ENTITY, error.to_string()))?;
    log_executor("the dashboard resizes executor", executor);
    Ok(StatusCode::NO_CONTENT)
}

/// Finds the job, and logs what the dashboard `does` to it.
fn job(dashboard: &Dashboard, body: Body<Named>, does: &str) -> Result<Job, Refusal> {
    let Json(Named { name }) = body?;
    let job = (dashboard.scheduler.try_job(&name)).ok_or_else(|| missing("job", &name))?;
    tracing::info!(target: "async_core", "the dashboard {does} job `{}`", one_line(&name));
    Ok(job)
}

fn missing(kind: &str, name: &str) -> Refusal {
    let reason = format!("there is no {kind} `{name}`");
    Refusal(StatusCode::NOT_FOUND, reason)
}
