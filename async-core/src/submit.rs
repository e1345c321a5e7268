//! Calls that are delayed or have a key.

use std::time::Duration;

use chrono::{DateTime, Utc};

use crate::executor::{Capture, Made};
use crate::task::{SubmitOptions, TaskHandle};
use crate::time::Due;

/// Options for one call: when it starts, and the key that names it.
///
/// ```
/// use std::time::Duration;
/// use async_core::{App, Submit, async_task};
///
/// #[async_task]
/// fn expire(order: u64) {}
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> anyhow::Result<()> {
/// let app = App::builder().start_test()?;
/// Submit::after(Duration::from_secs(1800)).key("expire-8").call(|| expire(8));
/// assert!(app.task("expire-8").cancel().await?); // it was paid in time
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
#[must_use = "the options do nothing until `call`"]
pub struct Submit(SubmitOptions);

impl Submit {
    /// The call is queued at once.
    pub fn now() -> Self {
        Self(SubmitOptions::default())
    }

    /// The call is queued `delay` after [`call`](Self::call), and never sooner.
    pub fn after(delay: Duration) -> Self {
        Self::due(Due::After(delay))
    }

    /// The call is queued once the wall clock shows `instant`, or at once if that has passed.
    pub fn at(instant: DateTime<Utc>) -> Self {
        Self::due(Due::At(instant))
    }

    fn due(due: Due) -> Self {
        let due = Some(due);
        Self(SubmitOptions {
            due,
            ..SubmitOptions::default()
        })
    }

    /// Names the call for [`App::task`](crate::App::task), in at most 512 bytes. While it is
    /// unfinished, another call with the key resolves to [`Duplicate`](crate::TaskErrorKind::Duplicate).
    pub fn key(mut self, key: impl AsRef<str>) -> Self {
        self.0.key = Some(key.as_ref().into());
        self
    }

    /// Applies the options to the call whose handle `make` returns.
    ///
    /// Any other call that `make` makes is submitted plainly, once it is waited on or dropped, or
    /// `make` ends. If the handle is of a call that has been submitted already, that call goes on,
    /// and this gives a handle that resolves to `Rejected`.
    pub fn call<R: Send + 'static>(self, make: impl FnOnce() -> TaskHandle<R>) -> TaskHandle<R> {
        Made::by(Capture::Context, make).submit(self.0)
    }

    /// As [`call`](Self::call), but writes a durable call in the application's own `sqlx` transaction,
    /// so that it exists if, and only if, that commits. For [`publish`](crate::publish), it writes the
    /// call of each durable listener, and any other listener is called at once.
    ///
    /// ```standalone_crate
    /// use async_core::{App, Submit, async_task};
    /// use sqlx::SqlitePool;
    ///
    /// #[async_task(durable)]
    /// async fn send_receipt(order: u64) {}
    ///
    /// # #[tokio::main]
    /// # async fn main() -> anyhow::Result<()> {
    /// # let folder = tempfile::tempdir()?;
    /// # let url = format!("sqlite:{}", folder.path().join("shop.db").display());
    /// let app = App::builder().config_str(format!("[durable]\nurl = '{url}'")).start()?;
    /// let pool = SqlitePool::connect(&url).await?;
    /// let mut tx = pool.begin().await?;
    /// Submit::now().call_in(&mut tx, || send_receipt(8)).await?;
    /// tx.commit().await?;
    /// # Ok(app.shutdown().await?)
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`TaskHandle::stored`], and `Rejected` if the connection is to another database than the
    /// app's store. A call that is not durable does not run. After `Duplicate` the transaction can go on.
    #[cfg(feature = "durable")]
    pub fn call_in<'a, C: crate::Connection, R: Send + 'static, F: FnOnce() -> TaskHandle<R>>(
        self,
        connection: &'a mut C,
        make: F,
    ) -> impl Future<Output = Result<(), crate::TaskError>> + Send + use<'a, C, R, F> {
        let made = Made::by(Capture::Transaction, make);
        let diverted = made.storing().map(crate::durable::Diverted::new);
        if diverted.is_ok() {
            made.submit(self.0);
        }
        async move { diverted?.write(connection).await }
    }
}
