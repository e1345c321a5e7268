//! The calls that wait for a slot, oldest first.
//!
//! Callers take the lock once for each call, to be admitted and queued in one step. Workers take it
//! once for each [`Batch`]. That makes fewer atomic steps for a call than a lock-free queue needs.

use std::collections::VecDeque;
use std::sync::Arc;

use crossbeam_utils::CachePadded;

use super::batch::Batch;
use crate::executor::observe::Census;
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::atomic::{AtomicBool, AtomicUsize};
use crate::sync::{Mutex, MutexGuard};
use crate::task::{Call, State};

/// A call that is cancelled or started out of turn stays as a *stale* entry, until a worker passes
/// it or a sweep takes it out.
#[derive(Default)]
pub(in crate::executor) struct Queue {
    entries: CachePadded<Mutex<Entries>>,
    /// Whether `waiting` has entries, for a spinning worker to read without the lock.
    has_news: CachePadded<AtomicBool>,
    stale: AtomicUsize,
}

#[derive(Default)]
struct Entries {
    front: Option<Arc<Batch>>,
    /// A ring, so that callers write to lines that no worker has read lately.
    waiting: VecDeque<Arc<dyn Call>>,
    /// How many of the calls in flight are late.
    late: u64,
}

impl Entries {
    fn front(&self) -> &[Arc<dyn Call>] {
        self.front.as_ref().map_or(&[], |batch| batch.unpicked())
    }

    /// Takes out the stale entries that come before the first `live` others.
    fn sweep_head(&mut self, live: usize) -> Vec<Arc<dyn Call>> {
        let (mut index, mut stale) = (0, Vec::new());
        while let Some(call) = self.waiting.get(index).filter(|_| index < live) {
            match is_live(call) {
                true => index += 1,
                false => stale.extend(self.waiting.remove(index)),
            }
        }
        stale
    }
}

/// The right to add a call. While one exists, no other call is admitted.
pub(in crate::executor) struct Locked<'a> {
    entries: MutexGuard<'a, Entries>,
    has_news: &'a AtomicBool,
}

impl Locked<'_> {
    pub(super) fn late(&mut self) -> &mut u64 {
        &mut self.entries.late
    }

    #[inline]
    pub(in crate::executor) fn push(mut self, call: Arc<dyn Call>) {
        if self.entries.waiting.is_empty() {
            self.has_news.store(true, Relaxed);
        }
        self.entries.waiting.push_back(call);
    }
}

fn is_live(call: &Arc<dyn Call>) -> bool {
    call.header().state() == State::Queued
}

// The last reference to a call may own a job's closure, so none is dropped under the lock.
impl Queue {
    #[inline]
    pub(in crate::executor) fn lock(&self) -> Locked<'_> {
        Locked {
            entries: self.entries.lock(),
            has_news: &self.has_news,
        }
    }

    /// Whether a call has come since the queue was last empty. It may lag.
    #[inline]
    pub(in crate::executor) fn has_news(&self) -> bool {
        self.has_news.load(Relaxed)
    }

    /// The oldest calls that nobody has picked.
    pub(in crate::executor) fn front(&self) -> Option<Arc<Batch>> {
        let _spent;
        let mut entries = self.entries.lock();
        if !entries.front().is_empty() {
            return entries.front.clone();
        }
        _spent = entries.front.take();
        let count = entries.waiting.len().min(Batch::FULL);
        entries.front = (count > 0).then(|| Batch::new(entries.waiting.drain(..count).collect()));
        if entries.waiting.is_empty() && self.has_news() {
            self.has_news.store(false, Relaxed);
        }
        entries.front.clone()
    }

    pub(in crate::executor) fn pop(&self) -> Option<Arc<dyn Call>> {
        std::iter::from_fn(|| self.front()).find_map(|batch| Some(Arc::clone(batch.pick()?.1)))
    }

    /// The oldest calls, as far as `wanted` accepts them. They stay in the queue.
    pub(in crate::executor) fn oldest_while(
        &self,
        mut wanted: impl FnMut(&dyn Call) -> bool,
    ) -> Vec<Arc<dyn Call>> {
        let entries = self.entries.lock();
        let calls = entries
            .front()
            .iter()
            .chain(&entries.waiting)
            .filter(|call| is_live(call));
        calls.take_while(|call| wanted(&***call)).cloned().collect()
    }

    /// Empties the queue in one step. Workers may still pick from the first few calls.
    pub(in crate::executor) fn take_all(&self) -> Vec<Arc<dyn Call>> {
        let mut entries = self.entries.lock();
        let mut calls = entries.front().to_vec();
        calls.extend(entries.waiting.drain(..));
        calls.retain(is_live);
        calls
    }

    pub(in crate::executor) fn add_to(&self, census: &mut Census<'_>) {
        let entries = self.entries.lock();
        let calls = entries.front().iter().chain(&entries.waiting);
        census.add(State::Queued, entries.waiting.len(), calls);
    }

    /// Counts stale entries too.
    fn len(&self) -> usize {
        let entries = self.entries.lock();
        entries.front().len() + entries.waiting.len()
    }

    pub(in crate::executor) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The oldest call that `wanted` accepts, given how many are before it and behind it. It stays in
    /// the queue.
    pub(in crate::executor) fn oldest(
        &self,
        wanted: impl Fn(&dyn Call, usize, usize) -> bool,
    ) -> Option<Arc<dyn Call>> {
        let _stale;
        let mut entries = self.entries.lock();
        // What is taken out of turn is mostly near the front, so this keeps the counts true.
        _stale = entries.sweep_head(Batch::FULL);
        let front: Vec<_> = entries
            .front()
            .iter()
            .filter(|call| is_live(call))
            .collect();
        let count = front.len() + entries.waiting.len();
        let calls = front
            .into_iter()
            .chain(entries.waiting.iter().filter(|call| is_live(call)));
        let mut calls = calls.enumerate();
        calls
            .find(|(before, call)| wanted(&***call, *before, count - before - 1))
            .map(|(_, call)| Arc::clone(call))
    }

    /// Notes one more stale entry, and sweeps them out before they outnumber the rest.
    pub(in crate::executor) fn note_stale(&self) {
        let count = self.stale.fetch_add(1, Relaxed) + 1;
        if count.is_multiple_of(1024) && count >= self.len() / 2 {
            self.stale.store(0, Relaxed);
            let _stale: VecDeque<_>;
            let waiting = &mut self.entries.lock().waiting;
            (*waiting, _stale) = waiting.drain(..).partition(is_live);
        }
    }

    /// Gives back the memory of a burst that is over.
    pub(in crate::executor) fn trim(&self) {
        let waiting = &mut self.entries.lock().waiting;
        if waiting.capacity() / 4 > waiting.len().max(1024) {
            waiting.shrink_to_fit();
        }
    }
}
