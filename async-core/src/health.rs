//! Whether an app can take work, for a readiness probe.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_calendar::display_duration;

use crate::executor::{Executors, Stage};
use crate::{Scheduler, Tasks};

/// Long enough that a pool of slow tasks does not pass for a stuck one.
const STUCK_AFTER: Duration = Duration::from_secs(30);

/// Tells whether an app can take work. From [`App::health`](crate::App::health), and cheap to clone.
///
/// ```
/// use async_core::{App, HealthProblemKind};
///
/// let app = App::builder().start_test()?;
/// let health = app.health();
/// assert!(health.is_ready());
/// app.shutdown_blocking()?;
/// assert_eq!(health.problems()[0].kind, HealthProblemKind::Draining);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Health {
    executors: Arc<Executors>,
    scheduler: Scheduler,
    #[cfg_attr(not(feature = "durable"), expect(dead_code))]
    tasks: Tasks,
    stuck_after: Duration,
}

/// One reason why an app is not ready.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HealthProblem {
    /// What is wrong.
    pub kind: HealthProblemKind,
    /// Where, and why.
    pub message: String,
}

/// What keeps an app from being ready.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum HealthProblemKind {
    /// A signal has come, or the shutdown has begun.
    Draining,
    /// The store of the cluster, or of the durable calls, cannot be used.
    Store,
    /// An executor has calls waiting, and none of its tasks ends.
    Stuck,
}

impl HealthProblemKind {
    /// Every kind.
    pub const ALL: [Self; 3] = [Self::Draining, Self::Store, Self::Stuck];

    /// The name in snake case, as metrics label it.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Draining => "draining",
            Self::Store => "store",
            Self::Stuck => "stuck",
        }
    }
}

impl Health {
    pub(crate) fn new(executors: Arc<Executors>, scheduler: Scheduler, tasks: Tasks) -> Self {
        Self {
            executors,
            scheduler,
            tasks,
            stuck_after: STUCK_AFTER,
        }
    }

    /// How long an executor may have calls waiting while none of its tasks ends. Default: 30 s.
    #[must_use]
    pub fn stuck_after(self, stuck_after: Duration) -> Self {
        Self {
            stuck_after,
            ..self
        }
    }

    /// Whether there is no [problem](Self::problems).
    pub fn is_ready(&self) -> bool {
        self.problems().is_empty()
    }

    /// What is wrong now. It never waits: it has an idle store asked, for the next check to tell of.
    pub fn problems(&self) -> Vec<HealthProblem> {
        self.scheduler.probe_store();
        self.known_problems()
    }

    /// As `problems`, at no cost to a store.
    pub(crate) fn known_problems(&self) -> Vec<HealthProblem> {
        let mut problems = Vec::new();
        let mut add = |kind, message| problems.push(HealthProblem { kind, message });
        if self.executors.has_reached(Stage::Stopping) {
            let message = "the app is shutting down, or has shut down";
            add(HealthProblemKind::Draining, message.to_owned());
        }
        if let Some(why) = self.scheduler.outage() {
            let message = format!("the cluster's store cannot be used: {why}");
            add(HealthProblemKind::Store, message);
        }
        #[cfg(feature = "durable")]
        if let Some(why) = self.tasks.durable.as_ref().and_then(|it| it.outage()) {
            let message = format!("the store of durable calls cannot be used: {why}");
            add(HealthProblemKind::Store, message);
        }
        for executor in self.executors.iter() {
            let (name, stalled) = (executor.name(), executor.stalled_for());
            if !stalled.is_zero() && stalled >= self.stuck_after {
                let span = display_duration(stalled);
                let message = format!(
                    "executor `{name}` has calls waiting, and no task has ended for {span}"
                );
                add(HealthProblemKind::Stuck, message);
            }
        }
        problems
    }
}

impl fmt::Debug for Health {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Health")
            .field(&self.known_problems())
            .finish()
    }
}

impl fmt::Display for HealthProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
