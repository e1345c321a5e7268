//! The endpoints: a task as a handler, a `Deferred`, and one layer for their errors.

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_core::async_task;
use async_core::dashboard::Dashboard;
use async_core::web::{self, Deferred, ErrorLayer, OrPublic, Success};
use axum::extract::{Path, Query, Request, State};
use axum::http::{StatusCode, header::HOST};
use axum::middleware::{self, Next};
use axum::{Router, response::Response, routing::get};
use serde::{Deserialize, Serialize};

use super::feed::Reply;
use crate::files;
use crate::state::Watcher;

const DIGEST_LIMIT: Duration = Duration::from_secs(60);

pub(super) fn all(watcher: Arc<Watcher>, dashboard: Dashboard) -> Router {
    let errors = ErrorLayer::new().filter_map(|error: &io::Error| {
        let denied = error.kind() == ErrorKind::PermissionDenied;
        denied.then_some((StatusCode::FORBIDDEN, "The watcher may not read this file."))
    });
    Router::new()
        .route("/", get(index))
        // Nobody needs the digest once the client has gone.
        .route(
            "/digest/{*path}",
            get(|watcher, path| web::within(DIGEST_LIMIT, digest(watcher, path).cancel_on_drop())),
        )
        .route("/changes/next", get(next_change))
        .merge(dashboard.at("/dashboard"))
        .fallback(async || web::Error::public(StatusCode::NOT_FOUND, "There is no such page."))
        .layer(middleware::from_fn(local_names_only))
        .layer(errors)
        .with_state(watcher)
}

async fn index(State(watcher): State<Arc<Watcher>>) -> String {
    format!(
        "{}; {} requests wait for a change\n\n\
         GET /digest/PATH     the SHA-256 of a watched file\n\
         GET /changes/next    waits for the next change; takes ?after=NUMBER and ?seconds=30\n\
         GET /dashboard       pools, jobs and failures; the log has a link with its token\n",
        watcher.summary(),
        watcher.feed().waiting(),
    )
}

#[derive(Serialize)]
struct Digest {
    path: PathBuf,
    sha256: String,
}

/// Blocks on the pool `web`, which answers 503 when it is full.
#[async_task(executor = "web")]
fn digest(
    State(watcher): State<Arc<Watcher>>,
    Path(path): Path<PathBuf>,
) -> web::Result<Success<Digest>> {
    let path = files::find(watcher.folder(), &path).or_public(
        StatusCode::NOT_FOUND,
        format!("No watched file is called {path:?}."),
    )?;
    let hashed = files::sha256(&watcher.folder().join(&path))?.or_public(
        StatusCode::SERVICE_UNAVAILABLE,
        "The file changed or the watcher stopped meanwhile.",
    )?;
    let sha256 = hashed.digest;
    Ok(Success::new(Digest { path, sha256 }))
}

#[derive(Deserialize)]
struct Wait {
    /// The number of the last change that the client has seen, so that it misses none.
    after: Option<u64>,
    seconds: Option<u16>,
}

/// A long poll. It holds no thread while it waits.
async fn next_change(
    State(watcher): State<Arc<Watcher>>,
    Query(wait): Query<Wait>,
) -> web::Result<Reply> {
    let seconds = wait.seconds.unwrap_or(30);
    if !(1..=300).contains(&seconds) {
        let message = "`seconds` must be from 1 to 300.";
        return Err(web::Error::public(StatusCode::BAD_REQUEST, message));
    }
    let (deferred, completer) = Deferred::new(Duration::from_secs(seconds.into()));
    watcher
        .feed()
        .subscribe(wait.after.unwrap_or(u64::MAX), completer);
    deferred
        .fallback(|| Success::new(None).msg("no change"))
        .on_completion(move |_| watcher.feed().weed())
        .await
}

/// A web site could point a name of its own at 127.0.0.1, and then read the answers in a browser.
async fn local_names_only(request: Request, next: Next) -> web::Result<Response> {
    let host = request
        .headers()
        .get(HOST)
        .and_then(|host| host.to_str().ok());
    host.and_then(|host| host.split(':').next())
        .filter(|name| matches!(*name, "127.0.0.1" | "localhost"))
        .or_public(
            StatusCode::FORBIDDEN,
            "Call this server 127.0.0.1 or localhost.",
        )?;
    Ok(next.run(request).await)
}
