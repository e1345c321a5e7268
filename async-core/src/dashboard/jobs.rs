//! The routes that read jobs.

use std::time::Duration;

use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Dashboard, Named, Refusal, Shared, off_thread, views};
use crate::Job;

/// How long a reader waits for the cluster's store, before it gets what was last heard.
const FRESH_WITHIN: Duration = Duration::from_millis(500);
/// How old the status of a cluster job may be if it is shown, and if it is only counted.
const SHOWN_AGE: Duration = Duration::from_millis(500);
const COUNTED_AGE: Duration = Duration::from_secs(5);
/// The store is asked that often about this many of the jobs in an answer.
const MOST_FRESHENED: usize = 100;
const MOST_PAUSES_NAMED: usize = 20;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Selection {
    /// Part of the name, in any case.
    search: String,
    /// Only the jobs whose last run did not succeed.
    failing: bool,
    paused: bool,
    order: Order,
    offset: usize,
    limit: Option<usize>,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Order {
    #[default]
    Name,
    /// The failing jobs, then the paused ones, then the rest.
    Trouble,
}

pub(super) async fn list(
    State(dashboard): Shared,
    query: Result<Query<Selection>, QueryRejection>,
) -> Result<Response, Refusal> {
    let Query(selection) = query?;
    let scheduler = dashboard.scheduler.clone();
    let jobs = off_thread(move || scheduler.jobs()).await;
    freshen(&dashboard, &jobs, COUNTED_AGE).await;
    let (mut answer, shown) = off_thread(move || selection.of(jobs)).await;
    freshen(
        &dashboard,
        &shown[..shown.len().min(MOST_FRESHENED)],
        SHOWN_AGE,
    )
    .await;
    let respond = move || {
        answer["jobs"] = shown.iter().map(|job| views::job(&job.status())).collect();
        Json(answer).into_response()
    };
    Ok(off_thread(respond).await)
}

pub(super) async fn one(
    State(dashboard): Shared,
    query: Result<Query<Named>, QueryRejection>,
) -> Result<Json<Value>, Refusal> {
    let job = dashboard.job(&query?.name)?;
    freshen(&dashboard, std::slice::from_ref(&job), SHOWN_AGE).await;
    let mut answer = views::job(&job.status());
    answer["history"] = job.history().iter().map(views::run).collect();
    Ok(Json(answer))
}

/// An outage is told of by `api/process`.
async fn freshen(dashboard: &Dashboard, jobs: &[Job], age: Duration) {
    _ = tokio::time::timeout(FRESH_WITHIN, dashboard.scheduler.synchronise(jobs, age)).await;
}

impl Selection {
    /// The counts, and the jobs to show.
    fn of(&self, mut jobs: Vec<Job>) -> (Value, Vec<Job>) {
        let paused = Vec::from_iter(jobs.iter().filter(|job| job.is_paused()));
        let paused_here = paused.iter().filter(|job| !job.is_cluster());
        let mut counts = json!({
            "total": jobs.len(),
            "failing": jobs.iter().filter(|job| job.is_failing()).count(),
            "paused": paused.len(),
            "paused_here": Value::from_iter(paused_here.take(MOST_PAUSES_NAMED).map(|job| job.name())),
        });
        let search = self.search.to_lowercase();
        jobs.retain(|job| job.name().to_lowercase().contains(&search));
        jobs.retain(|job| (!self.failing || job.is_failing()) && (!self.paused || job.is_paused()));
        if self.order == Order::Trouble {
            // Cached, since a job may change meanwhile, and a sort must not see that.
            jobs.sort_by_cached_key(|job| (!job.is_failing(), !job.is_paused()));
        }
        counts["matching"] = jobs.len().into();
        let shown = (jobs.into_iter().skip(self.offset)).take(self.limit.unwrap_or(usize::MAX));
        (counts, shown.collect())
    }
}
