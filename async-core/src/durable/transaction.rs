//! Writes durable calls in a transaction of the application's.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use super::context::{patiently, unavailable};
use super::engine::Engine;
use super::receipt::Receipt;
use crate::executor::{TaskState, current_values};
use crate::store::calls::{self, Connection, NewCall};
use crate::task::{Storing, TaskError, TaskErrorKind};

/// Calls that keep their rows when they are submitted, rather than give them to the outbox.
pub(crate) struct Diverted {
    receipts: Vec<Arc<Receipt>>,
    engine: Option<Engine>,
}

impl Diverted {
    pub(crate) fn new(calls: Vec<Arc<dyn Storing>>) -> Self {
        let receipts = calls
            .into_iter()
            .filter_map(|it| (it as Arc<dyn Any + Send + Sync>).downcast().ok());
        let receipts = Vec::<Arc<Receipt>>::from_iter(receipts);
        receipts
            .iter()
            .for_each(|it| it.is_diverted.store(true, SeqCst));
        let engine = current_values().as_deref().and_then(Engine::among);
        Self { receipts, engine }
    }

    /// Writes all of the calls, or none but for duplicates.
    pub(crate) async fn write(self, connection: &mut impl Connection) -> Result<(), TaskError> {
        let refusals = Vec::from_iter(self.receipts.iter().filter_map(|it| it.take_refusal()));
        refusals.into_iter().next().map_or(Ok(()), Err)?;
        let rows = Vec::from_iter(self.receipts.iter().filter_map(|it| it.row.lock().take()));
        let (Some(engine), Some(first)) = (&self.engine, self.receipts.first()) else {
            return Ok(());
        };
        let key = rows.first().and_then(|row| row.key.clone());
        let made = match engine.0.context.is_test() {
            true => self.keep_for_test(engine, connection, rows).await,
            false => insert(engine, connection, &rows).await,
        };
        let made = made.and_then(|made| match key.filter(|_| made == 0) {
            Some(key) => Err(TaskError::duplicate(&key)),
            None => Ok(()),
        });
        made.map_err(|error| error.of(first.task.name()))
    }

    /// A test app's store is in no database of the application's.
    async fn keep_for_test(
        &self,
        engine: &Engine,
        connection: &mut impl Connection,
        rows: Vec<NewCall>,
    ) -> Result<usize, TaskError> {
        let ending = connection.borrowed().ending(&engine.0.commits).await;
        let ending = ending.map_err(|fault| unavailable(&fault))?;
        if let Some(key) = rows.first().and_then(|row| row.key.clone()) {
            let is_kept = (engine.0.uncommitted.lock().iter()).any(|(_, row, ending)| {
                row.key.as_ref() == Some(&key) && ending.get() != Some(&false)
            });
            let state = engine.stored_status(key).await?.map(|it| it.state);
            if is_kept || !matches!(state, None | Some(TaskState::Ended(_))) {
                return Ok(0);
            }
        }
        let calls = self.receipts.iter().cloned().zip(rows);
        (engine.0.uncommitted.lock())
            .extend(calls.map(|(receipt, row)| (receipt, row, ending.clone())));
        Ok(self.receipts.len())
    }
}

async fn insert(
    engine: &Engine,
    connection: &mut impl Connection,
    rows: &[NewCall],
) -> Result<usize, TaskError> {
    let context = &engine.0.context;
    if !context.database.has_connected() {
        // That makes the tables, and tells which database is ours.
        let connected = engine.query(|parts| async move {
            patiently(|| async { parts.context.queries.lock().await.sql().await.map(drop) }).await
        });
        connected.await?;
    }
    let rows = Vec::from_iter(rows);
    let made = calls::insert_in(&context.database, connection.borrowed(), &rows).await;
    // SQLite tells nobody of the commit, so the consumer looks out for it.
    engine.0.inbox.note_change();
    match made {
        Ok(Some(made)) => Ok(made),
        Ok(None) => {
            let reason = "the connection is to another database than `url` in [durable]";
            Err(TaskError::new(TaskErrorKind::Rejected, reason))
        }
        Err(fault) => Err(unavailable(&fault)),
    }
}
