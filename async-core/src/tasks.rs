//! Finds a call by its key, in memory or in the store.

use std::fmt;
use std::sync::Arc;

#[cfg(feature = "durable")]
use crate::durable::{DeadLetters, Engine};
use crate::executor::{Keys, TaskStatus, check_key};
use crate::task::{TaskError, block_on};

/// An app's calls that have keys, and its dead letters, for code that cannot borrow the
/// [`App`](crate::App).
#[derive(Clone)]
pub struct Tasks {
    pub(crate) keys: Keys,
    #[cfg(feature = "durable")]
    pub(crate) durable: Option<Engine>,
}

impl Tasks {
    /// The call that has `key`, now or when it is asked.
    pub fn get(&self, key: impl AsRef<str>) -> Task {
        Task {
            tasks: self.clone(),
            key: key.as_ref().into(),
        }
    }

    /// The durable calls that have failed for good.
    #[cfg(feature = "durable")]
    pub fn dead(&self) -> DeadLetters {
        DeadLetters::new(self.durable.clone(), None)
    }
}

/// The call that has a key, from [`App::task`](crate::App::task). The last 10,000 keys whose calls
/// have ended are remembered.
///
/// ```
/// use async_core::{App, Outcome, Submit, TaskState, async_task};
///
/// #[async_task]
/// fn export() {
///     async_core::progress(3, 3);
/// }
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> anyhow::Result<()> {
/// let app = App::builder().start_test()?;
/// Submit::now().key("export").call(export).await?;
/// let status = app.task("export").status().await?.unwrap();
/// assert_eq!((status.state, status.progress), (TaskState::Ended(Outcome::Succeeded), Some((3, 3))));
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Task {
    tasks: Tasks,
    key: Arc<str>,
}

impl Task {
    /// The key.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The status of the latest call that had the key, or `None` if none is remembered.
    ///
    /// # Errors
    ///
    /// If the key is too long for any call to have, or the store of durable calls cannot be used.
    pub async fn status(&self) -> Result<Option<TaskStatus>, TaskError> {
        check_key(&self.key)?;
        let here = self.tasks.keys.status(&self.key);
        #[cfg(feature = "durable")]
        {
            let is_unfinished = |it: &TaskStatus| !matches!(it.state, crate::TaskState::Ended(_));
            if let Some(store) = self
                .store()
                .filter(|_| !here.as_ref().is_some_and(is_unfinished))
            {
                return match store.status(Arc::clone(&self.key)).await {
                    Ok(Some(stored)) if here.is_none() || is_unfinished(&stored) => {
                        Ok(Some(stored))
                    }
                    Err(error) if here.is_none() => Err(error),
                    _ => Ok(here),
                };
            }
        }
        Ok(here)
    }

    /// As [`status`](Self::status), for code that is not async.
    pub fn status_blocking(&self) -> Result<Option<TaskStatus>, TaskError> {
        block_on(self.status())
    }

    /// Cancels the call as its handle would, and says whether there was an unfinished one.
    ///
    /// # Errors
    ///
    /// As for [`status`](Self::status).
    pub async fn cancel(&self) -> Result<bool, TaskError> {
        check_key(&self.key)?;
        let was_here = self.tasks.keys.cancel(&self.key);
        // An event may have listeners of both kinds.
        #[cfg(feature = "durable")]
        if let Some(store) = self.store() {
            return Ok(store.cancel(Arc::clone(&self.key)).await? || was_here);
        }
        Ok(was_here)
    }

    /// As [`cancel`](Self::cancel), for code that is not async.
    pub fn cancel_blocking(&self) -> Result<bool, TaskError> {
        block_on(self.cancel())
    }

    /// Makes a new call of the dead letter that has the key, and says whether there was one to retry.
    ///
    /// # Errors
    ///
    /// If the store cannot be used.
    #[cfg(feature = "durable")]
    pub async fn retry(&self) -> Result<bool, TaskError> {
        Ok(self.dead().retry_all().await? > 0)
    }

    /// Deletes the dead letters that have the key, and says whether there was any.
    ///
    /// # Errors
    ///
    /// If the store cannot be used.
    #[cfg(feature = "durable")]
    pub async fn delete(&self) -> Result<bool, TaskError> {
        Ok(self.dead().delete_all().await? > 0)
    }

    #[cfg(feature = "durable")]
    fn dead(&self) -> DeadLetters {
        DeadLetters::new(self.tasks.durable.clone(), Some(Arc::clone(&self.key)))
    }

    /// No stored key has a NUL.
    #[cfg(feature = "durable")]
    fn store(&self) -> Option<&Engine> {
        (self.tasks.durable.as_ref()).filter(|_| !self.key.contains('\0'))
    }
}

impl fmt::Debug for Tasks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tasks").finish_non_exhaustive()
    }
}
