//! An app for one test.

use std::future::poll_fn;
use std::marker::PhantomData;
use std::ops::Deref;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};

use super::{App, ShutdownError};
use crate::executor::Scope;

/// An [`App`] that serves only the thread that started it and its own executors' threads, so that
/// tests which run in parallel do not meet.
///
/// It reads no file or variable unless told to, and gives the default settings to any executor that
/// is not configured.
///
/// ```
/// use std::sync::atomic::{AtomicU32, Ordering};
/// use async_core::{App, async_task};
///
/// static SENT: AtomicU32 = AtomicU32::new(0);
///
/// #[async_task(executor = "mail")]
/// async fn send() {
///     SENT.fetch_add(1, Ordering::Relaxed);
/// }
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> anyhow::Result<()> {
/// let app = App::builder().start_test()?;
/// send();
/// app.idle().await;
/// assert_eq!(SENT.load(Ordering::Relaxed), 1);
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
#[must_use = "dropping the `TestApp` shuts it down; keep it in a variable, as in `let app = …`"]
pub struct TestApp {
    app: App,
    _scope: Scope,
}

/// Sends the current thread's calls to a [`TestApp`] until it is dropped.
#[derive(Debug)]
#[must_use = "the thread leaves the app again when this is dropped"]
pub struct Entered {
    _scope: Scope,
    _this_thread: PhantomData<*const ()>,
}

impl TestApp {
    pub(super) fn new(app: App) -> Self {
        Self {
            _scope: app.core.executors.enter(),
            app,
        }
    }

    /// Serves the current thread too.
    pub fn enter(&self) -> Entered {
        Entered {
            _scope: self.core.executors.enter(),
            _this_thread: PhantomData,
        }
    }

    /// Serves `future` too, on whichever thread it is polled.
    pub fn scope<F: Future>(&self, future: F) -> impl Future<Output = F::Output> + use<F> {
        let executors = Arc::clone(&self.core.executors);
        async move {
            let mut future = pin!(future);
            poll_fn(|context| {
                let _scope = executors.enter();
                future.as_mut().poll(context)
            })
            .await
        }
    }

    /// Waits until no call is unfinished but those that wait for a delay, and every failure so far has
    /// been reported.
    pub async fn idle(&self) {
        #[cfg(feature = "durable")]
        self.core
            .tasks
            .durable
            .iter()
            .for_each(|it| it.commit_for_test());
        self.core.executors.idle_but_for_delays().await;
    }

    /// As [`idle`](Self::idle), blocking this thread.
    pub fn idle_blocking(&self) {
        crate::task::block_on(self.idle());
    }

    /// Moves the virtual clock on by `span`, and fires what falls due up to and including the end:
    /// in order, one run at a time, waiting for each to end. Runs take no virtual time, and
    /// timeouts and backoff stay in real time.
    ///
    /// ```standalone_crate
    /// use std::time::Duration;
    /// use async_core::{App, scheduled};
    ///
    /// #[scheduled(cron = "0 0 9 * * MON-FRI")]
    /// fn report() {}
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> anyhow::Result<()> {
    /// let app = App::builder().only_jobs(["report"]).start_test()?;
    /// app.advance(Duration::from_secs(7 * 24 * 3600)).await;
    /// assert_eq!(app.job("report").status().runs, 5);
    /// # Ok(())
    /// # }
    /// ```
    pub async fn advance(&self, span: Duration) {
        #[cfg(feature = "durable")]
        if let Some(mut calls) = self.core.tasks.durable.as_ref().map(|it| it.follow()) {
            return self.core.scheduler.advance(span, &mut calls).await;
        }
        self.core.scheduler.advance(span, &mut ()).await;
    }

    /// As [`advance`](Self::advance), blocking this thread.
    pub fn advance_blocking(&self, span: Duration) {
        crate::task::block_on(self.advance(span));
    }

    /// The time on the virtual clock.
    pub fn now(&self) -> DateTime<Utc> {
        self.core.scheduler.now()
    }

    /// Makes the virtual wall clock jump, as after a suspend or a correction. Cron jobs notice at the
    /// next [`advance`](Self::advance); rates and delays do not follow the wall clock.
    pub fn set_wall_clock(&self, to: DateTime<Utc>) {
        self.core.scheduler.set_wall_clock(to);
    }

    /// See [`App::shutdown`].
    pub async fn shutdown(self) -> Result<(), ShutdownError> {
        self.app.shutdown().await
    }

    /// See [`App::shutdown_blocking`].
    pub fn shutdown_blocking(self) -> Result<(), ShutdownError> {
        self.app.shutdown_blocking()
    }
}

impl Deref for TestApp {
    type Target = App;

    fn deref(&self) -> &App {
        &self.app
    }
}
