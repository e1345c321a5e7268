//! Tells a job that a deploy left out from one whose replicas were all down.
//!
//! A replica writes the row of each of its jobs as it starts. Once it has had the time to add them
//! all, it notes that start in a row for its program. So a job whose row is older was left out.
//! Another program's starts say nothing, since it has other jobs.

use std::path::Path;
use std::sync::Arc;

use super::ticks::NEVER;
use crate::store::{Answer, Ask, Stored};
use crate::time::Nanos;

pub(super) struct Program {
    pub(super) key: Arc<str>,
    /// Its `tick` is the latest start that has been noted.
    stored: Stored,
    /// This replica's start, which is when the store first answered.
    start: Option<Nanos>,
    /// When there is something to ask, on the monotonic clock.
    pub(super) wake: Nanos,
    pub(super) failures: u32,
}

impl Program {
    pub(super) fn new() -> Self {
        let command = std::env::args_os().next().unwrap_or_default();
        let name = Path::new(&command).file_name().unwrap_or_default();
        Self {
            key: format!("async-core/program/{:.100}", name.to_string_lossy()).into(),
            stored: Stored::default(),
            start: None,
            wake: 0,
            failures: 0,
        }
    }

    /// Whether the row has been read, and the start is yet to be noted.
    pub(super) fn owes_write(&self) -> bool {
        self.start.is_some() && self.wake != NEVER
    }

    pub(super) fn ask(&self) -> Ask {
        let write = self.start.map(|start| {
            let mut write = self.stored.rewrite();
            write.row.tick = start;
            write
        });
        let job = Arc::clone(&self.key);
        Ask { job, write }
    }

    /// `now` is the store's time. After the first read, gives the start before this replica's.
    pub(super) fn hear(&mut self, answer: Answer, now: Nanos, note_at: Nanos) -> Option<Nanos> {
        (self.stored, self.failures) = (answer.stored.unwrap_or_default(), 0);
        let Some(start) = self.start else {
            (self.start, self.wake) = (Some(now), self.wake.max(note_at));
            return Some(self.stored.row.tick);
        };
        if self.stored.row.tick >= start {
            self.wake = NEVER;
        }
        None
    }
}
