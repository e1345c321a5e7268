//! The calls that wait for a slot, oldest first.

use std::collections::VecDeque;
use std::sync::Arc;

use crossbeam_queue::SegQueue;

use crate::sync::Mutex;
use crate::sync::atomic::Ordering::{Relaxed, SeqCst};
use crate::sync::atomic::{AtomicBool, AtomicUsize};
use crate::task::Call;

/// A lock-free queue cannot remove from its middle. So a call that is cancelled or started out of
/// turn stays as a *stale* entry, and whoever must look inside moves entries to a locked front.
#[derive(Default)]
pub(super) struct Queue {
    main: SegQueue<Arc<dyn Call>>,
    front: Mutex<VecDeque<Arc<dyn Call>>>,
    /// Set before anything moves to `front`.
    has_front: AtomicBool,
    stale: AtomicUsize,
}

fn is_live(call: &Arc<dyn Call>) -> bool {
    call.header().phase().is_queued()
}

impl Queue {
    #[inline]
    pub(super) fn push(&self, call: Arc<dyn Call>) {
        self.main.push(call);
    }

    #[inline]
    pub(super) fn pop(&self) -> Option<Arc<dyn Call>> {
        // The front again, since the last of `main` may have moved there meanwhile.
        let next = || {
            self.pop_front()
                .or_else(|| self.main.pop())
                .or_else(|| self.pop_front())
        };
        std::iter::from_fn(next).find(is_live)
    }

    #[inline]
    fn pop_front(&self) -> Option<Arc<dyn Call>> {
        if !self.has_front.load(SeqCst) {
            return None;
        }
        let mut front = self.front.lock();
        let call = front.pop_front();
        if front.is_empty() {
            self.has_front.store(false, SeqCst);
            front.shrink_to(16);
        }
        call
    }

    /// May be `false` when only stale entries are left.
    pub(super) fn is_empty(&self) -> bool {
        // In this order, an entry that is being moved is seen in one place or the other.
        self.main.is_empty() && !self.has_front.load(SeqCst)
    }

    /// Counts stale entries too.
    pub(super) fn len(&self) -> usize {
        self.front.lock().len() + self.main.len()
    }

    /// The oldest call that `wanted` accepts after the first `skip`. It stays in the queue.
    pub(super) fn oldest(
        &self,
        skip: usize,
        wanted: impl Fn(&dyn Call) -> bool,
    ) -> Option<Arc<dyn Call>> {
        let mut front = self.front.lock();
        self.has_front.store(true, SeqCst);
        let mut index = 0;
        loop {
            if index == front.len() {
                front.push_back(self.main.pop()?);
            }
            if !is_live(&front[index]) {
                front.remove(index);
            } else if index >= skip && wanted(&*front[index]) {
                return Some(Arc::clone(&front[index]));
            } else {
                index += 1;
            }
        }
    }

    /// Notes one more stale entry, and sweeps them out before they outnumber the rest.
    pub(super) fn note_stale(&self) {
        let stale = self.stale.fetch_add(1, Relaxed) + 1;
        if !stale.is_multiple_of(1024) || stale < self.len() / 2 {
            return;
        }
        self.stale.store(0, Relaxed);
        let mut front = self.front.lock();
        self.has_front.store(true, SeqCst);
        front.extend((0..self.main.len()).map_while(|_| self.main.pop()));
        front.retain(is_live);
    }
}
