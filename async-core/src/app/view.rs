//! What the dashboard may see of an app. It does not keep the app running.

use std::sync::Arc;

use chrono::{DateTime, Utc};

use super::App;
use super::failures::RecentFailures;
use crate::executor::Hooks;
use crate::{Executor, Scheduler};

pub(crate) struct View {
    pub(crate) executors: Vec<Executor>,
    pub(crate) scheduler: Scheduler,
    pub(crate) history: History,
}

/// What is gathered from the start, since a dashboard may be built at any time.
#[derive(Clone)]
pub(crate) struct History {
    pub(crate) started_at: DateTime<Utc>,
    pub(crate) failures: Arc<RecentFailures>,
}

impl History {
    pub(super) fn begin(hooks: &mut Hooks) -> Self {
        let failures = Arc::<RecentFailures>::default();
        let list = Arc::clone(&failures);
        hooks.witness = Some(Box::new(move |failure| list.record(failure)));
        Self {
            started_at: Utc::now(),
            failures,
        }
    }
}

impl App {
    pub(crate) fn view(&self) -> View {
        View {
            executors: self.executors(),
            scheduler: self.scheduler(),
            history: self.core.history.clone(),
        }
    }
}
