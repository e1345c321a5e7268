//! The last few failures, for the dashboard.

use std::collections::VecDeque;

use chrono::{DateTime, Utc};

use crate::sync::Mutex;
use crate::{Failure, FailureKind};

const KEPT: usize = 50;
/// The most bytes that are kept of any one text.
const LONGEST: usize = 2000;

#[derive(Default)]
pub(crate) struct RecentFailures(Mutex<VecDeque<RecentFailure>>);

#[derive(Clone)]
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

impl RecentFailures {
    pub(super) fn record(&self, failure: &Failure) {
        let mut entry = RecentFailure {
            number: 1,
            at: Utc::now(),
            task: shorten(failure.task()),
            executor: shorten(failure.executor()),
            args: shorten(failure.args()),
            kind: failure.kind(),
            cause: shorten(failure.cause()),
        };
        let mut recent = self.0.lock();
        entry.number += recent.front().map_or(0, |last| last.number);
        recent.truncate(KEPT - 1);
        recent.push_front(entry);
    }

    pub(crate) fn newest_first(&self) -> Vec<RecentFailure> {
        self.0.lock().iter().cloned().collect()
    }
}

pub(crate) fn shorten(text: &str) -> String {
    match text.len() {
        ..=LONGEST => text.to_owned(),
        _ => format!("{}…", &text[..text.floor_char_boundary(LONGEST)]),
    }
}
