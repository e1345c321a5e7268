//! Tells a test app how the application's own transactions end.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use sqlx::{Executor, SqliteConnection};

use crate::sync::Mutex;

/// Set when a transaction ends, to whether it committed.
pub(crate) type Ending = Arc<OnceLock<bool>>;

/// The latest transaction of each connection, by the connection's address.
#[derive(Default)]
pub(crate) struct Commits(Mutex<HashMap<usize, Ending>>);

impl Commits {
    /// This takes the connection's commit and rollback hooks.
    pub(in crate::store) async fn watch(
        &self,
        connection: &mut SqliteConnection,
    ) -> sqlx::Result<Ending> {
        let mut handle = connection.lock_handle().await?;
        let ending = {
            let mut latest = self.0.lock();
            latest.retain(|_, ending| ending.get().is_none());
            Arc::clone(
                latest
                    .entry(handle.as_raw_handle().addr().get())
                    .or_default(),
            )
        };
        let (committed, rolled_back) = (Arc::clone(&ending), Arc::clone(&ending));
        handle.set_commit_hook(move || {
            _ = committed.set(true);
            true
        });
        handle.set_rollback_hook(move || _ = rolled_back.set(false));
        drop(handle);
        // A transaction that has written nothing calls no hook. Outside one, this commits at once.
        connection.execute("PRAGMA temp.user_version = 0").await?;
        Ok(ending)
    }
}
