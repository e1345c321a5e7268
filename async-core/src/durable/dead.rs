//! Dead letters, as the application sees them.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;

use chrono::{DateTime, Utc};

use super::engine::Engine;
use crate::store::calls::{self, Selection};
use crate::task::{Outcome, TaskError};
use crate::time::to_date;

const PAGE: usize = 100;

/// A selection of the dead letters, from [`Tasks::dead`](crate::Tasks::dead). Awaiting it gives a
/// page of them, latest call first.
///
/// ```standalone_crate
/// use async_core::{App, async_task};
///
/// #[async_task(durable, retry(attempts = 1))]
/// fn charge(order: u64) -> Result<(), String> {
///     Err("declined".into())
/// }
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> anyhow::Result<()> {
/// let app = App::builder().start_test()?;
/// assert!(charge(7).await.is_err());
/// let page = app.tasks().dead().function("charge").await?;
/// assert_eq!((&*page[0].arguments, &*page[0].errors[0]), (r#"{"order":7}"#, "declined"));
/// assert!(app.tasks().dead().before(page[0].id).await?.is_empty());
/// assert_eq!(app.tasks().dead().delete_all().await?, 1);
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
#[must_use = "await it, or call `retry_all` or `delete_all`"]
pub struct DeadLetters {
    /// `None` in an app that has no store.
    engine: Option<Engine>,
    selection: Selection,
    limit: usize,
}

impl DeadLetters {
    pub(crate) fn new(engine: Option<Engine>, key: Option<Arc<str>>) -> Self {
        Self {
            engine,
            selection: Selection {
                key,
                ..Selection::default()
            },
            limit: PAGE,
        }
    }

    /// Only the calls that are stored under this name.
    pub fn function(mut self, name: impl Into<String>) -> Self {
        self.selection.function = Some(name.into());
        self
    }

    /// Only those that have `text` in one of their errors. Case does not matter, but SQLite ignores
    /// it only for ASCII letters.
    pub fn error(mut self, text: impl Into<String>) -> Self {
        self.selection.error = Some(text.into());
        self
    }

    /// Only the one with this [id](DeadLetter::id).
    pub fn id(mut self, id: i64) -> Self {
        self.selection.id = Some(id);
        self
    }

    /// Only those with a lower id. Give it the last id of one page for the next.
    pub fn before(mut self, id: i64) -> Self {
        self.selection.before = Some(id);
        self
    }

    /// Only those that had become dead letters by `instant`, on the store's clock. An id cannot say
    /// that, since an early call may fail late.
    pub fn ended_by(mut self, instant: DateTime<Utc>) -> Self {
        self.selection.ended_by = Some(instant.timestamp_micros());
        self
    }

    /// The most in a page. Default: 100.
    pub fn limit(mut self, limit: usize) -> Self {
        self.limit = limit.min(u32::MAX as usize);
        self
    }

    /// Makes a new call of each, with all its attempts, and gives how many. One whose key an
    /// unfinished call has stays a dead letter.
    ///
    /// # Errors
    ///
    /// If the store cannot be used. Some may have been retried by then.
    pub async fn retry_all(self) -> Result<u64, TaskError> {
        self.change(true).await
    }

    /// Deletes them for good, and gives how many.
    ///
    /// # Errors
    ///
    /// If the store cannot be used. Some may have been deleted by then.
    pub async fn delete_all(self) -> Result<u64, TaskError> {
        self.change(false).await
    }

    /// No store holds a NUL, and PostgreSQL would refuse to look for one.
    fn engine(&self) -> Option<&Engine> {
        let texts = [
            self.selection.key.as_deref(),
            self.selection.function.as_deref(),
        ];
        (self.engine.as_ref()).filter(|_| !texts.into_iter().flatten().any(|it| it.contains('\0')))
    }

    async fn change(self, retries: bool) -> Result<u64, TaskError> {
        let (Some(engine), mut rest) = (self.engine(), Some(self.selection.clone())) else {
            return Ok(0);
        };
        let changed = engine.query(|parts| async move {
            let mut count = 0;
            // Listings get a turn between the batches.
            while rest.is_some() {
                count += calls::change_dead(
                    &mut *parts.context.dead_letters.lock().await,
                    &mut rest,
                    retries,
                )
                .await?;
                parts.has_kept_rows.notify_one();
                parts.inbox.note_change();
            }
            Ok(count)
        });
        changed.await
    }

    async fn page(self) -> Result<Vec<DeadLetter>, TaskError> {
        let (Some(engine), selection, limit) = (self.engine(), self.selection.clone(), self.limit)
        else {
            return Ok(Vec::new());
        };
        let page = engine.query(|parts| async move {
            calls::dead_letters(
                &mut *parts.context.dead_letters.lock().await,
                &selection,
                limit,
            )
            .await
        });
        let letters = page.await?.into_iter().map(|it| DeadLetter {
            itself: Self::new(self.engine.clone(), None).id(it.id),
            id: it.id,
            function: it.function,
            key: it.key,
            arguments: it.arguments,
            args: it.summary,
            outcome: it.outcome,
            attempts: it.attempts,
            errors: it.errors.all(),
            ended_at: to_date(i128::from(it.ended_at) * 1000),
            listed_at: to_date(i128::from(it.listed_at) * 1000),
        });
        Ok(letters.collect())
    }
}

impl IntoFuture for DeadLetters {
    type Output = Result<Vec<DeadLetter>, TaskError>;
    type IntoFuture = Pin<Box<dyn Future<Output = Self::Output> + Send>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.page())
    }
}

/// A durable call that has failed for good. It stays until it is retried or deleted.
#[derive(Clone)]
#[non_exhaustive]
pub struct DeadLetter {
    /// Later calls have higher ones.
    pub id: i64,
    /// The name that it is stored under.
    pub function: String,
    /// What [`Submit::key`](crate::Submit::key) gave it.
    pub key: Option<String>,
    /// All of its arguments, as a JSON object. `Debug` leaves them out.
    pub arguments: String,
    /// The arguments chosen with `args(..)`, as in a failure report.
    pub args: String,
    /// `Failed` or `TimedOut`.
    pub outcome: Outcome,
    /// The attempts that were made. A crash spends none.
    pub attempts: u32,
    /// Its last 25 errors, oldest first.
    pub errors: Vec<String>,
    /// When it became a dead letter, on the store's clock.
    pub ended_at: DateTime<Utc>,
    /// When it was read, on the store's clock. Give it to [`DeadLetters::ended_by`] to leave out
    /// those that have come since.
    pub listed_at: DateTime<Utc>,
    itself: DeadLetters,
}

impl DeadLetter {
    /// As [`DeadLetters::retry_all`], for this one. Says whether it was retried.
    ///
    /// # Errors
    ///
    /// If the store cannot be used.
    pub async fn retry(&self) -> Result<bool, TaskError> {
        Ok(self.itself.clone().retry_all().await? > 0)
    }

    /// Deletes it for good, and says whether it was still there.
    ///
    /// # Errors
    ///
    /// If the store cannot be used.
    pub async fn delete(&self) -> Result<bool, TaskError> {
        Ok(self.itself.clone().delete_all().await? > 0)
    }
}

impl fmt::Debug for DeadLetters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("DeadLetters").field(&self.selection).finish()
    }
}

impl fmt::Debug for DeadLetter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DeadLetter")
            .field("id", &self.id)
            .field("function", &self.function)
            .field("key", &self.key)
            .field("args", &self.args)
            .field("attempts", &self.attempts)
            .field("errors", &self.errors)
            .finish_non_exhaustive()
    }
}
