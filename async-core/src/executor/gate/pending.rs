//! The calls that wait for a time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;
use std::time::Duration;

use slab::Slab;

use crate::task::Call;
use crate::time::Alarm;

/// A call's key here is in its status, so that a cancel can free it at once.
#[derive(Default)]
pub(super) struct Pending {
    /// Each with the number of its entry in `by_due`.
    calls: Slab<(u32, Arc<dyn Call>)>,
    /// A due time in nanoseconds, a number that keeps equal ones in order, and a key. An entry whose
    /// call has gone stays until it is passed, or until such entries are the greater part.
    by_due: BinaryHeap<Reverse<(u64, u32, u32)>>,
    made: u32,
    /// How many of the calls are late.
    late: usize,
    /// With the time that it rings at.
    pub(super) alarm: Option<(Duration, Alarm)>,
}

impl Pending {
    pub(super) fn len(&self) -> usize {
        self.calls.len()
    }

    pub(super) fn has_timely_calls(&self) -> bool {
        self.len() > self.late
    }

    pub(super) fn calls(&self) -> Vec<Arc<dyn Call>> {
        self.calls
            .iter()
            .map(|(_, (_, call))| Arc::clone(call))
            .collect()
    }

    pub(super) fn next_key(&self) -> u64 {
        self.calls.vacant_key() as u64
    }

    /// With no `due` time, the call stays until it is removed.
    pub(super) fn insert(&mut self, call: Arc<dyn Call>, due: Option<Duration>) {
        self.made = self.made.wrapping_add(1);
        self.late += usize::from(call.header().status().is_late());
        let key = self.calls.insert((self.made, call)) as u32;
        let due = due.map(|due| u64::try_from(due.as_nanos()).unwrap_or(u64::MAX));
        self.by_due
            .extend(due.map(|due| Reverse((due, self.made, key))));
    }

    pub(super) fn remove(&mut self, key: u64) -> Option<Arc<dyn Call>> {
        let (_, call) = self.calls.try_remove(key as usize)?;
        self.late -= usize::from(call.header().status().is_late());
        if self.calls.is_empty() && self.calls.capacity() > 1024 {
            (self.calls, self.by_due) = Default::default();
        } else if self.by_due.len() > 2 * self.calls.len() + 64 {
            let calls = &self.calls;
            self.by_due
                .retain(|&Reverse((_, number, key))| is_live(calls, number, key));
        }
        Some(call)
    }

    pub(super) fn next_due(&mut self) -> Option<Duration> {
        while let Some(&Reverse((due, number, key))) = self.by_due.peek() {
            if is_live(&self.calls, number, key) {
                return Some(Duration::from_nanos(due));
            }
            self.by_due.pop();
        }
        None
    }

    /// The call that has been due for longest, and its key. It stays until it is removed.
    pub(super) fn pop_due(&mut self, now: Duration) -> Option<(u64, Arc<dyn Call>)> {
        self.next_due().filter(|&due| due <= now)?;
        let Reverse((_, _, key)) = self.by_due.pop()?;
        Some((key.into(), Arc::clone(&self.calls[key as usize].1)))
    }
}

fn is_live(calls: &Slab<(u32, Arc<dyn Call>)>, number: u32, key: u32) -> bool {
    calls
        .get(key as usize)
        .is_some_and(|&(found, _)| found == number)
}
