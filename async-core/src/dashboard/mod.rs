//! A page, a JSON API and Prometheus text about the app's executors and jobs, as an axum router.
//!
//! ```
//! use async_core::{App, dashboard::Dashboard};
//!
//! let app = App::builder().start_test()?;
//! let dashboard = Dashboard::with_token(&app, "a-long-random-secret")?;
//! let routes: axum::Router = axum::Router::new().merge(dashboard.controls(true).at("/ops"));
//! // Serve `routes`, and open /ops#token=a-long-random-secret
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod controls;
#[cfg(feature = "durable")]
mod durable;
mod guard;
mod jobs;
mod page;
mod prometheus;
mod read;
mod views;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::rejection::{JsonRejection, QueryRejection};
use axum::http::StatusCode;
use axum::middleware::{from_fn_with_state, map_response};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::json;
use tokio::task::JoinError;

use self::guard::Token;
pub use self::guard::TokenError;
use crate::app::History;
use crate::log::one_line;
use crate::{App, Executor, Health, Job, Scheduler};

/// Describes the dashboard's router. It cannot be made without saying who may use it.
#[must_use = "a dashboard serves nothing until its router is mounted"]
pub struct Dashboard {
    // Not the `App`, which a dashboard must not keep running.
    executors: Vec<Executor>,
    scheduler: Scheduler,
    health: Health,
    #[cfg(feature = "durable")]
    tasks: crate::Tasks,
    history: Arc<History>,
    /// `None` if the application guards the router.
    token: Option<Token>,
    controls: bool,
    name: String,
}

type Shared = axum::extract::State<Arc<Dashboard>>;
type Body<T> = Result<Json<T>, JsonRejection>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Named {
    name: String,
}

impl Dashboard {
    /// A dashboard whose data is given only for the header `Authorization: Bearer TOKEN`. The page
    /// takes the token from a link that ends in `#token=TOKEN`, or asks for it.
    ///
    /// # Errors
    ///
    /// If the token is shorter than 16 characters, or has any but visible ASCII ones.
    pub fn with_token(app: &App, token: impl Into<String>) -> Result<Self, TokenError> {
        Ok(Self {
            token: Some(Token::new(token.into())?),
            ..Self::guarded_by_application(app)
        })
    }

    /// A dashboard that answers every request that reaches it. The application must put its own
    /// authentication in front.
    pub fn guarded_by_application(app: &App) -> Self {
        let program = std::env::current_exe().unwrap_or_default();
        let program = program.file_stem().unwrap_or_default();
        Self {
            executors: app.executors(),
            scheduler: app.scheduler(),
            health: app.health(),
            #[cfg(feature = "durable")]
            tasks: app.tasks(),
            history: app.history(),
            token: None,
            controls: false,
            name: program.display().to_string(),
        }
    }

    /// Whether it may change anything: jobs, executors and dead letters. Default: `false`.
    pub fn controls(mut self, on: bool) -> Self {
        self.controls = on;
        self
    }

    /// What the page calls this service. Default: the name of its executable.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = name.into();
        self
    }

    /// When the route `health` takes a pool for stuck: see [`Health::stuck_after`].
    pub fn stuck_after(mut self, span: Duration) -> Self {
        self.health = self.health.stuck_after(span);
        self
    }

    /// A router to `merge` into the application's, with the page at both `/path` and `/path/`.
    ///
    /// # Panics
    ///
    /// If axum refuses `path` as a prefix, as it does one with a wildcard.
    #[track_caller]
    pub fn at<S: Clone + Send + Sync + 'static>(self, path: &str) -> Router<S> {
        match path.trim_matches('/') {
            "" => self.router(),
            path => Router::new().nest_service(&format!("/{path}"), self.router::<()>()),
        }
    }

    /// A router with the page at `/`, to serve by itself or to nest.
    pub fn router<S: Clone + Send + Sync + 'static>(self) -> Router<S> {
        let this = Arc::new(self);
        let (changes, reads) = (Router::new(), Router::new());
        #[cfg(feature = "durable")]
        let (changes, reads) = (
            changes
                .route("/api/dead/retry", post(durable::retry))
                .route("/api/dead/delete", post(durable::delete)),
            reads
                .route("/api/durable", get(durable::overview))
                .route("/api/dead", get(durable::dead)),
        );
        changes
            .route("/api/jobs/run", post(controls::run))
            .route("/api/jobs/pause", post(controls::pause))
            .route("/api/jobs/resume", post(controls::resume))
            .route("/api/executors/resize", post(controls::resize))
            .route("/api/executors/pause", post(controls::pause_executor))
            .route("/api/executors/resume", post(controls::resume_executor))
            .route_layer(from_fn_with_state(Arc::clone(&this), guard::controls))
            .merge(reads)
            .route("/api/process", get(read::process))
            .route("/api/executors", get(read::executors))
            .route("/api/jobs", get(jobs::list))
            .route("/api/job", get(jobs::one))
            .route("/api/failures", get(read::failures))
            .route("/metrics", get(prometheus::metrics))
            .route_layer(from_fn_with_state(Arc::clone(&this), guard::token))
            .route("/health", get(read::health))
            .route("/", get(page::file))
            .route_layer(map_response(page::with_safe_headers))
            .with_state(this)
    }

    fn has_durable_calls(&self) -> bool {
        #[cfg(feature = "durable")]
        return self.tasks.durable.is_some();
        #[cfg(not(feature = "durable"))]
        false
    }

    /// Differs between replicas, and after a restart.
    fn process_id(&self) -> String {
        let (host, pid) = (gethostname::gethostname(), std::process::id());
        let start = self.history.started_at.timestamp_micros();
        format!("{}:{pid}:{start}", host.display())
    }

    fn job(&self, name: &str) -> Result<Job, Refusal> {
        (self.scheduler.try_job(name)).ok_or_else(|| Refusal::missing("job", name))
    }
}

impl fmt::Debug for Dashboard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dashboard")
            .field("has_token", &self.token.is_some())
            .field("controls", &self.controls)
            .finish_non_exhaustive()
    }
}

/// The answer `{"error": "…"}`.
struct Refusal(StatusCode, String);

impl Refusal {
    fn missing(kind: &str, name: &str) -> Self {
        Self(
            StatusCode::NOT_FOUND,
            format!("there is no {kind} `{name}`"),
        )
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, Json(json!({ "error": self.1 }))).into_response()
    }
}

impl From<JsonRejection> for Refusal {
    fn from(rejection: JsonRejection) -> Self {
        Self(rejection.status(), rejection.body_text())
    }
}

impl From<QueryRejection> for Refusal {
    fn from(rejection: QueryRejection) -> Self {
        Self(rejection.status(), rejection.body_text())
    }
}

fn log_control(does: &str, name: &str) {
    tracing::info!(target: "async_core", "the dashboard {does} `{}`", one_line(&name));
}

/// Keeps work on thousands of jobs or calls off the server's async threads.
async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work)
        .await
        .map_err(JoinError::try_into_panic)
    {
        Ok(done) => done,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is stopping, and drops this request with it.
        Err(Err(_)) => std::future::pending().await,
    }
}
