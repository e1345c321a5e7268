//! The routes about the process as a whole.

use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use chrono::Utc;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Refusal, Shared, guard, off_thread, views};
use crate::{HealthProblem, HealthProblemKind};

pub(super) async fn process(State(dashboard): Shared) -> Json<Value> {
    Json(json!({
        "id": dashboard.process_id(),
        "name": dashboard.name,
        "host": gethostname::gethostname().to_string_lossy(),
        "pid": std::process::id(),
        "started_at": views::utc(dashboard.history.started_at),
        "now": views::utc(Utc::now()),
        "controls": dashboard.controls,
        "durable": dashboard.has_durable_calls(),
        "problems": Value::from_iter(dashboard.health.problems().iter().map(views::problem)),
    }))
}

pub(super) async fn failures(State(dashboard): Shared) -> Json<Value> {
    let recent = dashboard.history.failures.lock();
    Json(json!({
        "total": recent.front().map_or(0, |newest| newest.number),
        "failures": Value::from_iter(recent.iter().map(views::failure)),
    }))
}

pub(super) async fn executors(State(dashboard): Shared) -> Response {
    off_thread(move || {
        let executors = Value::from_iter(dashboard.executors.iter().map(views::executor));
        Json(json!({ "executors": executors })).into_response()
    })
    .await
}

#[derive(Deserialize)]
pub(super) struct Probe {
    /// The kinds of problem that leave the app ready, with commas between them.
    #[serde(default)]
    ignore: String,
}

/// A probe has no token, so it gets the kinds, and no name or cause.
pub(super) async fn health(
    State(dashboard): Shared,
    headers: HeaderMap,
    query: Result<Query<Probe>, QueryRejection>,
) -> Result<Response, Refusal> {
    let Query(Probe { ignore }) = query?;
    let kinds = HealthProblemKind::ALL.map(|kind| (kind.as_str(), kind));
    let ignored = (ignore.split_terminator(','))
        .map(|word| async_calendar::words::choose(word, &kinds))
        .collect::<Result<Vec<_>, _>>()
        .map_err(|error| Refusal(StatusCode::BAD_REQUEST, format!("`ignore`: {error}")))?;
    let problems = dashboard.health.problems();
    let is_ready = problems.iter().all(|it| ignored.contains(&it.kind));
    let told = problems
        .iter()
        .map(match guard::may_read(&dashboard, &headers) {
            true => views::problem,
            false => |problem: &HealthProblem| json!({ "kind": problem.kind.as_str() }),
        });
    let status = match is_ready {
        true => StatusCode::OK,
        false => StatusCode::SERVICE_UNAVAILABLE,
    };
    let body = json!({ "ready": is_ready, "problems": Value::from_iter(told) });
    Ok((status, Json(body)).into_response())
}
