//! The calls that wait for a slot, oldest first.
//!
//! Callers take the lock once for each call, to be admitted and queued in one step. Workers take it
//! once for each [`Batch`]. That makes fewer atomic steps for a call than a lock-free queue needs.

use std::collections::VecDeque;
use std::sync::Arc;

use crossbeam_utils::CachePadded;

use super::batch::Batch;
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::atomic::{AtomicBool, AtomicUsize};
use crate::sync::{Mutex, MutexGuard};
use crate::task::Call;

/// A call that is cancelled or started out of turn stays as a *stale* entry, until a worker passes
/// it or a sweep takes it out.
#[derive(Default)]
pub(super) struct Queue {
    line: CachePadded<Mutex<Line>>,
    /// Whether `waiting` has entries, for a spinning worker to read without the lock.
    stirred: CachePadded<AtomicBool>,
    stale: AtomicUsize,
}

#[derive(Default)]
struct Line {
    front: Option<Arc<Batch>>,
    /// A ring, so that callers write to lines that no worker has read lately.
    waiting: VecDeque<Arc<dyn Call>>,
}

impl Line {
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
pub(super) struct Entrance<'a> {
    line: MutexGuard<'a, Line>,
    stirred: &'a AtomicBool,
}

impl Entrance<'_> {
    #[inline]
    pub(super) fn push(mut self, call: Arc<dyn Call>) {
        if self.line.waiting.is_empty() {
            self.stirred.store(true, Relaxed);
        }
        self.line.waiting.push_back(call);
    }
}

/// Where a worker's batch came from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    /// It cut the batch from the queue.
    Cut,
    /// Another worker did, and has not finished it.
    Joined,
}

fn is_live(call: &Arc<dyn Call>) -> bool {
    call.header().phase().is_queued()
}

// The last reference to a call may own a job's closure, so none is dropped under the lock.
impl Queue {
    #[inline]
    pub(super) fn entrance(&self) -> Entrance<'_> {
        Entrance {
            line: self.line.lock(),
            stirred: &self.stirred,
        }
    }

    /// Whether a call has come since the queue was last empty. It may lag.
    #[inline]
    pub(super) fn is_stirred(&self) -> bool {
        self.stirred.load(Relaxed)
    }

    /// The oldest calls that nobody has picked.
    pub(super) fn front(&self) -> Option<(Arc<Batch>, Origin)> {
        let _spent;
        let mut line = self.line.lock();
        if !line.front().is_empty() {
            return line.front.clone().map(|batch| (batch, Origin::Joined));
        }
        _spent = line.front.take();
        let count = line.waiting.len().min(Batch::FULL);
        line.front = (count > 0).then(|| Batch::new(line.waiting.drain(..count).collect()));
        if line.waiting.is_empty() && self.is_stirred() {
            self.stirred.store(false, Relaxed);
        }
        line.front.clone().map(|batch| (batch, Origin::Cut))
    }

    pub(super) fn pop(&self) -> Option<Arc<dyn Call>> {
        std::iter::from_fn(|| self.front()).find_map(|(batch, _)| Some(Arc::clone(batch.pick()?.1)))
    }

    /// Counts stale entries too.
    fn len(&self) -> usize {
        let line = self.line.lock();
        line.front().len() + line.waiting.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The oldest call that `wanted` accepts, given how many are before it and behind it. It stays in
    /// the queue.
    pub(super) fn oldest(
        &self,
        wanted: impl Fn(&dyn Call, usize, usize) -> bool,
    ) -> Option<Arc<dyn Call>> {
        let _stale;
        let mut line = self.line.lock();
        // What is taken out of turn is mostly near the front, so this keeps the counts true.
        _stale = line.sweep_head(Batch::FULL);
        let front: Vec<_> = line.front().iter().filter(|call| is_live(call)).collect();
        let count = front.len() + line.waiting.len();
        let calls = front
            .into_iter()
            .chain(line.waiting.iter().filter(|call| is_live(call)));
        let mut calls = calls.enumerate();
        calls
            .find(|(before, call)| wanted(&***call, *before, count - before - 1))
            .map(|(_, call)| Arc::clone(call))
    }

    /// Notes one more stale entry, and sweeps them out before they outnumber the rest.
    pub(super) fn note_stale(&self) {
        let count = self.stale.fetch_add(1, Relaxed) + 1;
        if count.is_multiple_of(1024) && count >= self.len() / 2 {
            self.stale.store(0, Relaxed);
            let _stale: VecDeque<_>;
            let waiting = &mut self.line.lock().waiting;
            (*waiting, _stale) = waiting.drain(..).partition(is_live);
        }
    }

    /// Gives back the memory of a burst that is over.
    pub(super) fn trim(&self) {
        let waiting = &mut self.line.lock().waiting;
        if waiting.capacity() / 4 > waiting.len().max(1024) {
            waiting.shrink_to_fit();
        }
    }
}
