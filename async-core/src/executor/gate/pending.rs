//! The calls that wait for a time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;
use std::time::Duration;

use slab::Slab;

use crate::task::Call;
use crate::time::Nanos;

/// What a due time is counted on.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Base {
    /// The timer's monotonic time.
    Real,
    /// A virtual clock's monotonic time.
    Virtual,
    /// The app's wall clock, real or virtual.
    Wall,
}

/// A call's key here is in its status, so that a cancel can free it at once.
#[derive(Default)]
pub(super) struct Pending {
    calls: Slab<Entry>,
    /// For each base: a due time, the call's number, which keeps equal ones in order, and its key.
    /// One whose call has gone stays until it is passed, or until such ones are the greater part.
    by_due: [BinaryHeap<Reverse<(u64, u32, u32)>>; 3],
    made: u32,
    late: usize,
    backoffs: usize,
}

struct Entry {
    call: Arc<dyn Call>,
    number: u32,
    is_backoff: bool,
    is_brief: bool,
}

impl Pending {
    pub(super) fn len(&self) -> usize {
        self.calls.len()
    }

    /// How many wait for their next attempt, rather than for their first.
    pub(super) fn backoffs(&self) -> usize {
        self.backoffs
    }

    /// Whether the call waits for a backoff so short that `advance` sits it out.
    pub(super) fn is_brief(&self, key: u64) -> bool {
        self.calls.get(key as usize).is_some_and(|it| it.is_brief)
    }

    pub(super) fn has_timely_calls(&self) -> bool {
        self.len() > self.late
    }

    pub(super) fn calls(&self) -> impl Iterator<Item = &Arc<dyn Call>> {
        self.calls.iter().map(|(_, entry)| &entry.call)
    }

    pub(super) fn next_key(&self) -> u64 {
        self.calls.vacant_key() as u64
    }

    /// The call is due at whichever of the times comes first.
    pub(super) fn insert(
        &mut self,
        call: Arc<dyn Call>,
        backoff: Option<Duration>,
        due: &[(Base, Nanos)],
    ) {
        let is_backoff = backoff.is_some();
        self.made = self.made.wrapping_add(1);
        self.late += usize::from(call.header().status().is_late());
        self.backoffs += usize::from(is_backoff);
        let number = self.made;
        let key = self.calls.insert(Entry {
            call,
            number,
            is_backoff,
            is_brief: backoff.is_some_and(|pause| pause.as_secs() == 0),
        }) as u32;
        for &(base, due) in due {
            let due = due.clamp(0, u64::MAX.into()) as u64;
            self.by_due[base as usize].push(Reverse((due, number, key)));
        }
    }

    pub(super) fn remove(&mut self, key: u64) -> Option<Arc<dyn Call>> {
        let entry = self.calls.try_remove(key as usize)?;
        self.late -= usize::from(entry.call.header().status().is_late());
        self.backoffs -= usize::from(entry.is_backoff);
        if self.calls.is_empty() && self.calls.capacity() > 1024 {
            (self.calls, self.by_due) = Default::default();
        }
        let calls = &self.calls;
        for heap in self
            .by_due
            .iter_mut()
            .filter(|heap| heap.len() > 2 * calls.len() + 64)
        {
            heap.retain(|&Reverse((_, number, key))| find(calls, number, key).is_some());
        }
        Some(entry.call)
    }

    /// None of the calls falls due any more. They stay until they are removed.
    pub(super) fn freeze(&mut self) {
        self.by_due = Default::default();
    }

    pub(super) fn next_due(&mut self, base: Base) -> Option<Nanos> {
        let heap = &mut self.by_due[base as usize];
        while let Some(&Reverse((due, number, key))) = heap.peek() {
            if find(&self.calls, number, key).is_some() {
                return Some(due.into());
            }
            heap.pop();
        }
        None
    }

    /// The call that has been due for longest, and its key. It stays until it is removed.
    pub(super) fn pop_due(&mut self, base: Base, now: Nanos) -> Option<(u64, Arc<dyn Call>)> {
        self.next_due(base).filter(|&due| due <= now)?;
        let Reverse((_, _, key)) = self.by_due[base as usize].pop()?;
        Some((key.into(), Arc::clone(&self.calls[key as usize].call)))
    }

    /// Each call that is due on `base`: when, and whether that ends a backoff.
    pub(super) fn on(&self, base: Base) -> impl Iterator<Item = (&Arc<dyn Call>, Nanos, bool)> {
        self.by_due[base as usize]
            .iter()
            .filter_map(|&Reverse((due, number, key))| {
                find(&self.calls, number, key)
                    .map(|entry| (&entry.call, due.into(), entry.is_backoff))
            })
    }
}

fn find(calls: &Slab<Entry>, number: u32, key: u32) -> Option<&Entry> {
    calls
        .get(key as usize)
        .filter(|entry| entry.number == number)
}
