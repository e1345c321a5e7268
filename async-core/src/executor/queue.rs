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
    /// Each chunk becomes a batch as it is, so a long queue is never copied and leaves nothing behind.
    chunks: VecDeque<Chunk>,
    /// The entries in `chunks`.
    waiting: usize,
}

type Chunk = Vec<Arc<dyn Call>>;

impl Line {
    fn front(&self) -> &[Arc<dyn Call>] {
        self.front.as_ref().map_or(&[], |batch| batch.unpicked())
    }

    #[inline]
    fn push(&mut self, call: Arc<dyn Call>) {
        self.waiting += 1;
        match self.chunks.back_mut() {
            Some(last) if last.len() < Batch::FULL => last.push(call),
            _ => self
                .chunks
                .push_back_mut(Vec::with_capacity(Batch::FULL))
                .push(call),
        }
    }

    fn cut(&mut self) -> Option<Chunk> {
        let chunk = match self.chunks.len() {
            // The only chunk stays, or callers that come one by one would each allocate another.
            1 => self.chunks[0].drain(..).collect(),
            _ => self.chunks.pop_front()?,
        };
        self.waiting -= chunk.len();
        (!chunk.is_empty()).then_some(chunk)
    }

    /// Takes out the stale entries, up to the end of the first chunk that has a live one.
    fn sweep_first(&mut self) -> Chunk {
        let mut stale = Chunk::new();
        while let Some(first) = self.chunks.front_mut() {
            stale.extend(first.extract_if(.., |call| !is_live(call)));
            if self.chunks.pop_front_if(|first| first.is_empty()).is_none() {
                break;
            }
        }
        self.waiting -= stale.len();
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
        if self.line.waiting == 0 {
            self.stirred.store(true, Relaxed);
        }
        self.line.push(call);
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
        line.front = line.cut().map(Batch::new);
        if line.waiting == 0 && self.is_stirred() {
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
        line.front().len() + line.waiting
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
        _stale = line.sweep_first();
        let front: Vec<_> = line.front().iter().filter(|call| is_live(call)).collect();
        let count = front.len() + line.waiting;
        let calls = front
            .into_iter()
            .chain(line.chunks.iter().flatten().filter(|call| is_live(call)));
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
            let mut stale = Chunk::new();
            let mut line = self.line.lock();
            line.waiting = 0;
            for call in std::mem::take(&mut line.chunks).into_iter().flatten() {
                if is_live(&call) {
                    line.push(call)
                } else {
                    stale.push(call)
                }
            }
        }
    }
}
