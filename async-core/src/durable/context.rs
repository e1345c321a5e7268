//! What the parts of an app's durable calls share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::executor::Executors;
use crate::log::{self, Throttle};
use crate::store::Fault;
use crate::store::calls::{Database, Link};
use crate::store::sql::Listener;
use crate::sync::Mutex;
use crate::task::{TaskError, TaskErrorKind, causes};

/// How often a process with nothing to do asks the store. It leaves room for the odd other query
/// within one a second.
pub(super) const POLL: Duration = Duration::from_millis(1100);
/// How long a call waits for a store that fails. A restart or a failover is usually over by then.
pub(super) const PATIENCE: Duration = Duration::from_secs(10);
/// For a server's answer, connecting included.
pub(super) const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// A query of the application's may go through millions of rows.
const QUERY_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Context {
    pub(super) executors: Arc<Executors>,
    pub(super) database: Arc<Database>,
    pub(super) lease: Duration,
    /// For what neither stores nor consumes, so that it holds up neither.
    pub(super) queries: tokio::sync::Mutex<Link>,
    /// A search of their errors may read every one, and must not hold up `queries`.
    pub(super) dead_letters: tokio::sync::Mutex<Link>,
    outage: Mutex<Option<String>>,
    outage_warnings: Throttle,
    /// While the outbox is trying calls again, only it can end an outage. A full disk still takes
    /// the consumer's writes that change nothing.
    pub(super) is_storing_again: AtomicBool,
}

impl Context {
    pub(super) fn new(executors: Arc<Executors>, database: Database, lease: Duration) -> Self {
        let database = Arc::new(database);
        Self {
            queries: Link::new(&database, executors.timer(), QUERY_TIMEOUT, None).into(),
            dead_letters: Link::new(&database, executors.timer(), QUERY_TIMEOUT, None).into(),
            executors,
            database,
            lease,
            outage: Mutex::default(),
            outage_warnings: Throttle::default(),
            is_storing_again: AtomicBool::new(false),
        }
    }

    pub(super) fn link(&self, listener: Option<Listener>) -> Link {
        Link::new(
            &self.database,
            self.executors.timer(),
            REQUEST_TIMEOUT,
            listener,
        )
    }

    /// As `queries`, for what would hold those up.
    #[cfg(feature = "metrics")]
    pub(super) fn query_link(&self) -> Link {
        Link::new(&self.database, self.executors.timer(), QUERY_TIMEOUT, None)
    }

    pub(super) fn is_test(&self) -> bool {
        self.executors.timer().clock().is_virtual()
    }

    /// Why the store last failed the consumer or the outbox, unless it has taken a write since.
    pub(super) fn outage(&self) -> Option<String> {
        self.outage.lock().clone()
    }

    pub(super) fn note_answer(&self) {
        if !self.is_storing_again.load(Relaxed) && self.outage.lock().take().is_some() {
            tracing::info!(target: "async_core", "the store of durable calls answers again");
        }
    }

    pub(super) fn note_failure(&self, fault: &Fault) {
        let reason = describe(fault);
        if self.outage_warnings.allows() {
            log::warn!("the store of durable calls cannot be used, and is tried again: {reason}");
        }
        *self.outage.lock() = Some(reason);
    }

    /// Runs `work` on the app's own thread, to its end, whoever awaits it and for however long.
    pub(super) fn spawn<T: Send + 'static, F>(
        &self,
        work: F,
    ) -> impl Future<Output = Result<T, TaskError>> + use<T, F>
    where
        F: Future<Output = Result<T, Fault>> + Send + 'static,
    {
        let spawned = self.executors.service().spawn(work);
        async {
            spawned
                .await
                .map_err(|_| shut_down())?
                .map_err(|fault| unavailable(&fault))
        }
    }
}

fn describe(fault: &Fault) -> String {
    log::one_line(&causes::text(&**fault))
}

pub(super) fn unavailable(fault: &Fault) -> TaskError {
    TaskError::new(TaskErrorKind::Unavailable, describe(fault))
}

pub(super) fn shut_down() -> TaskError {
    TaskError::new(
        TaskErrorKind::NotRunning,
        "the app is shutting down, or has shut down",
    )
}

/// The pause before the store is tried again, after so many failures in a row.
pub(super) fn pause_after(failures: u32, longest: Duration) -> Duration {
    (Duration::from_millis(10) * (1 << failures.min(10))).min(longest)
}

/// Makes `request` until it succeeds, or has failed for [`PATIENCE`].
pub(super) async fn patiently<T, F>(request: impl Fn() -> F) -> Result<T, Fault>
where
    F: Future<Output = Result<T, Fault>>,
{
    let (began, mut failures) = (Instant::now(), 0);
    loop {
        match request().await {
            Err(_) if began.elapsed() < PATIENCE => failures += 1,
            answer => return answer,
        }
        tokio::time::sleep(pause_after(failures, PATIENCE / 10)).await;
    }
}
