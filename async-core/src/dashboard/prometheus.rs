//! The route `metrics`.

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use metrics_exporter_prometheus::PrometheusBuilder;

use super::{Dashboard, Shared, off_thread};
use crate::metrics::{Snapshot, describe, of_executor, of_health, of_job};

const TEXT: &str = "text/plain; version=0.0.4; charset=utf-8";

pub(super) async fn metrics(State(dashboard): Shared) -> Response {
    #[cfg(feature = "durable")]
    let more = super::durable::series(&dashboard, label).await;
    #[cfg(not(feature = "durable"))]
    let more = Vec::new();
    off_thread(move || ([(CONTENT_TYPE, TEXT)], render(&dashboard, more)).into_response()).await
}

/// Each scrape has a recorder of its own, so a removed job leaves nothing behind.
fn render(dashboard: &Dashboard, more: Vec<Snapshot>) -> String {
    let recorder = PrometheusBuilder::new().build_recorder();
    describe(&recorder);
    of_health(&dashboard.health).record(&recorder, None);
    for snapshot in (dashboard.executors.iter())
        .flat_map(|it| of_executor(it, label))
        .chain(more)
    {
        snapshot.record(&recorder, None);
    }
    for job in dashboard.scheduler.jobs() {
        of_job(&job.status(), label).record(&recorder, None);
    }
    recorder.handle().render()
}

/// The exporter escapes quotes and newlines, but takes a backslash for an escape that is already
/// there, and would give `a\"` and `a"` one series.
fn label(name: &str) -> String {
    name.replace('\\', r"\\")
}
