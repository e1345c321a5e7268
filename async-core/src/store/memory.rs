//! The store of one app, and the plainest statement of what the servers do.

use std::collections::HashMap;
use std::sync::Arc;

use super::format::{Answer, Ask, Lease, Reply, Row, Stored, Write};
use crate::time::Nanos;

#[derive(Default)]
pub(crate) struct Memory(HashMap<Arc<str>, Stored>);

impl Memory {
    pub(crate) fn exchange(&mut self, asks: &[Ask], now: Nanos) -> Reply {
        let answers = asks.iter().map(|ask| self.answer(ask, now)).collect();
        Reply { now, answers }
    }

    /// Drops the job's row if it has those schedules.
    pub(crate) fn forget_if(&mut self, job: &str, schedules: &str) {
        let found = self.0.get(job).map(|it| &it.row.in_force);
        if found.is_some_and(|it| it.schedules.as_deref() == Some(schedules)) {
            self.0.remove(job);
        }
    }

    fn answer(&mut self, ask: &Ask, now: Nanos) -> Answer {
        let applied = (ask.write.as_ref()).and_then(|it| apply(it, self.0.get(&ask.job), now));
        let written = applied.is_some();
        self.0.extend(applied.map(|it| (ask.job.clone(), it)));
        Answer {
            written,
            stored: self.0.get(&ask.job).cloned(),
        }
    }
}

/// What `write` makes of a job's row, unless it is refused.
pub(super) fn apply(write: &Write, stored: Option<&Stored>, now: Nanos) -> Option<Stored> {
    let revision = stored.map_or(0, |stored| stored.revision);
    (write.revision == revision && write.not_before <= now).then(|| Stored {
        revision: (revision + 1).max((now / 1000) as i64),
        lease_until: match write.lease {
            Lease::For(span) => now + span,
            Lease::Until(end) => end,
        },
        forgotten: write.forgotten,
        row: Row {
            // The servers round it up to a microsecond.
            tick: write.row.tick + (-write.row.tick).rem_euclid(1000),
            ..write.row.clone()
        },
    })
}
