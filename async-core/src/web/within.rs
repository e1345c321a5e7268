//! A limit on the whole wait for a call.

use std::time::Duration;

use async_calendar::display_duration;

use super::error::Answer;
use super::{Error, Result};
use crate::{TaskErrorKind, TaskHandle};

/// Waits for `call` for at most `limit`, in the queue and running together. Past that the request
/// gets a 503, and the call is [cancelled](TaskHandle::cancel): if it is still queued, it never starts.
///
/// A task's own `timeout` counts only from its start, so it does not bound a wait behind a full pool.
///
/// ```
/// use std::time::Duration;
/// use async_core::{async_task, web};
/// use axum::{Router, extract::Path, routing::get};
///
/// #[async_task]
/// fn report(Path(year): Path<u16>) -> String {
///     format!("the report for {year}")
/// }
///
/// let handler = |year| web::within(Duration::from_secs(30), report(year));
/// let routes: Router = Router::new().route("/reports/{year}", get(handler));
/// ```
///
/// # Panics
///
/// If it is polled outside a tokio runtime with timers.
pub async fn within<R>(limit: Duration, mut call: TaskHandle<R>) -> Result<R> {
    if let Ok(result) = tokio::time::timeout(limit, &mut call).await {
        return Ok(result?);
    }
    call.cancel();
    // A result that came just before the cancel still counts, since its work has been done.
    call.await.map_err(|error| match error.kind() {
        TaskErrorKind::Cancelled => Error::answered(Answer::TimedOut).caused_by(format!(
            "there was no result within {}, so {error}",
            display_duration(limit)
        )),
        _ => error.into(),
    })
}
