//! The routes about durable calls. Of a call's arguments they give only those named in `args(..)`.

use std::time::Duration;

use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use chrono::{DateTime, SecondsFormat, Utc};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{Body, Dashboard, Refusal, Shared, log_control, views};
use crate::app::shorten;
use crate::durable::Engine;
use crate::durable::survey::Counts;
use crate::metrics::{Snapshot, of_durable};
use crate::store::calls::survey::Leased;
use crate::{DeadLetter, DeadLetters, TaskError};

/// How long the page, and a scrape, wait for a new count before they get the last.
const COUNTED_WITHIN: Duration = Duration::from_millis(300);
const COUNTED_FOR_SCRAPE_WITHIN: Duration = Duration::from_secs(2);
/// For any other query. The page gives up after 5 s.
const ANSWERED_WITHIN: Duration = Duration::from_secs(4);
const MOST_RUNNING: usize = 20;
const MOST_LETTERS: usize = 100;

/// The dead letters that meet all of these.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Selection {
    id: Option<i64>,
    function: Option<String>,
    error: Option<String>,
    before: Option<i64>,
    #[serde(deserialize_with = "instant")]
    ended_by: Option<DateTime<Utc>>,
    /// For a page.
    limit: Option<usize>,
    /// A change must say that it means more than one, so that a lost `id` cannot delete them all.
    all: bool,
}

/// It refuses `null`, so that a lost bound cannot delete them all.
fn instant<'de, D: Deserializer<'de>>(given: D) -> Result<Option<DateTime<Utc>>, D::Error> {
    let instant = String::deserialize(given)?.parse().map(Some);
    instant.map_err(|_| serde::de::Error::custom("expected an RFC 3339 instant"))
}

impl Selection {
    fn of(&self, dashboard: &Dashboard) -> DeadLetters {
        let letters = dashboard.tasks.dead();
        let letters = self.id.into_iter().fold(letters, DeadLetters::id);
        let letters = self.before.into_iter().fold(letters, DeadLetters::before);
        let letters = self
            .ended_by
            .into_iter()
            .fold(letters, DeadLetters::ended_by);
        let letters = self.function.iter().fold(letters, DeadLetters::function);
        self.error.iter().fold(letters, DeadLetters::error)
    }
}

pub(super) async fn overview(State(dashboard): Shared) -> Result<Json<Value>, Refusal> {
    let engine = engine(&dashboard)?;
    let survey = engine.surveyor().fresh(COUNTED_WITHIN).await;
    let running = answer_to(engine.leased(MOST_RUNNING)).await?;
    let functions = survey.iter().flat_map(|it| &it.functions);
    Ok(Json(json!({
        "counted_at": survey.as_ref().map(|it| views::utc(it.at)),
        "functions": Value::from_iter(functions.map(|(name, counts)| function(name, counts))),
        "running": Value::from_iter(running.iter().map(call)),
    })))
}

pub(super) async fn series(dashboard: &Dashboard, spell: fn(&str) -> String) -> Vec<Snapshot> {
    let Some(engine) = &dashboard.tasks.durable else {
        return Vec::new();
    };
    let survey = engine.surveyor().fresh(COUNTED_FOR_SCRAPE_WITHIN).await;
    survey.map_or_else(Vec::new, |survey| of_durable(&survey, spell))
}

pub(super) async fn dead(
    State(dashboard): Shared,
    query: Result<Query<Selection>, QueryRejection>,
) -> Result<Json<Value>, Refusal> {
    let (Query(selection), _) = (query?, engine(&dashboard)?);
    let limit = selection.limit.unwrap_or(MOST_LETTERS).min(MOST_LETTERS);
    let page = answer_to(selection.of(&dashboard).limit(limit + 1).into_future()).await?;
    Ok(Json(json!({
        "letters": Value::from_iter(page.iter().take(limit).map(letter)),
        "listed_at": page.first().map(|it| it.listed_at.to_rfc3339_opts(SecondsFormat::Micros, true)),
        "more": page.len() > limit,
    })))
}

pub(super) async fn retry(
    State(dashboard): Shared,
    body: Body<Selection>,
) -> Result<Response, Refusal> {
    change(&dashboard, body, "retries", DeadLetters::retry_all).await
}

pub(super) async fn delete(
    State(dashboard): Shared,
    body: Body<Selection>,
) -> Result<Response, Refusal> {
    change(&dashboard, body, "deletes", DeadLetters::delete_all).await
}

/// Gives how many were changed, or 202 if that takes long. It then goes on.
async fn change(
    dashboard: &Dashboard,
    body: Body<Selection>,
    does: &str,
    act: impl AsyncFnOnce(DeadLetters) -> Result<u64, TaskError>,
) -> Result<Response, Refusal> {
    let (Json(selection), engine) = (body?, engine(dashboard)?);
    if selection.id.is_some() == selection.all || selection.limit.is_some() {
        let reason = "give one letter's `id`, or else `\"all\": true` with any of `function`, `error`, `before` and `ended_by`";
        return Err(Refusal(StatusCode::UNPROCESSABLE_ENTITY, reason.into()));
    }
    log_control(
        &format!("{does} the dead letters of"),
        &format!("{selection:?}"),
    );
    let changed = timeout(ANSWERED_WITHIN, act(selection.of(dashboard))).await;
    engine.surveyor().hurry();
    Ok(match changed {
        Ok(count) => Json(json!({ "count": count.map_err(unavailable)? })).into_response(),
        Err(_) => (StatusCode::ACCEPTED, Json(json!({ "count": null }))).into_response(),
    })
}

/// Refuses during an outage, when queries would only pile up.
fn engine(dashboard: &Dashboard) -> Result<&Engine, Refusal> {
    let none = || {
        Refusal(
            StatusCode::NOT_FOUND,
            "this app has no durable calls".into(),
        )
    };
    let engine = dashboard.tasks.durable.as_ref().ok_or_else(none)?;
    engine
        .outage()
        .map_or(Ok(engine), |why| Err(unavailable(why)))
}

async fn answer_to<T>(query: impl Future<Output = Result<T, TaskError>>) -> Result<T, Refusal> {
    let answer = timeout(ANSWERED_WITHIN, query).await;
    (answer.map_err(|_| unavailable("it has not answered"))?).map_err(unavailable)
}

fn unavailable(why: impl std::fmt::Display) -> Refusal {
    let reason = format!("the store of durable calls cannot be used: {why}");
    Refusal(StatusCode::SERVICE_UNAVAILABLE, reason)
}

fn function(name: &str, counts: &Counts) -> Value {
    let mut function = json!({ "name": name, "known": counts.is_known });
    for (standing, (count, age)) in counts.iter() {
        function[standing.as_str()] = json!({ "count": count, "oldest_age": views::seconds(age) });
    }
    function
}

fn call(call: &Leased) -> Value {
    json!({
        "id": call.id,
        "function": call.function,
        "key": call.key,
        "args": shorten(&call.summary),
        "attempt": call.attempt,
        "progress": call.progress,
    })
}

fn letter(letter: &DeadLetter) -> Value {
    json!({
        "id": letter.id,
        "function": letter.function,
        "key": letter.key,
        "args": shorten(&letter.args),
        "outcome": letter.outcome.as_str(),
        "attempts": letter.attempts,
        "errors": Value::from_iter(letter.errors.iter().map(|it| shorten(it))),
        "ended_at": views::utc(letter.ended_at),
    })
}
