//! What is gathered for the dashboard from the start, since one may be built at any time.

use std::collections::VecDeque;
use std::sync::Arc;

use chrono::{DateTime, Utc};

use crate::executor::Hooks;
use crate::sync::Mutex;
use crate::{Failure, FailureKind, log};

const KEPT: usize = 50;
/// The most bytes that are kept of any one text.
const LONGEST: usize = 2000;

pub(crate) struct History {
    pub(crate) started_at: DateTime<Utc>,
    /// The newest first.
    pub(crate) failures: Mutex<VecDeque<RecentFailure>>,
}

pub(crate) struct RecentFailure {
    /// Counts the app's failures from 1.
    pub(crate) number: u64,
    pub(crate) at: DateTime<Utc>,
    pub(crate) task: String,
    pub(crate) executor: String,
    pub(crate) args: String,
    pub(crate) kind: FailureKind,
    pub(crate) cause: String,
}

impl History {
    pub(super) fn begin(hooks: &mut Hooks) -> Arc<Self> {
        let history = Arc::new(Self {
            started_at: Utc::now(),
            failures: Mutex::default(),
        });
        let witness = Arc::clone(&history);
        hooks.witness = Some(Box::new(move |failure| witness.record(failure)));
        history
    }

    fn record(&self, failure: &Failure) {
        let mut entry = RecentFailure {
            number: 1,
            at: Utc::now(),
            task: shorten(failure.task()),
            executor: shorten(failure.executor()),
            args: shorten(failure.args()),
            kind: failure.kind(),
            cause: shorten(failure.cause()),
        };
        let mut recent = self.failures.lock();
        entry.number += recent.front().map_or(0, |last| last.number);
        recent.truncate(KEPT - 1);
        recent.push_front(entry);
    }
}

pub(crate) fn shorten(text: &str) -> String {
    log::shorten(text, LONGEST)
}
