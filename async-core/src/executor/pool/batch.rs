//! The front of the queue, which workers go through together without its lock.

use std::sync::Arc;

use crate::sync::atomic::AtomicUsize;
use crate::sync::atomic::Ordering::Relaxed;
use crate::task::{Call, State};

/// Calls stay in a batch while they run, so a worker needs no reference count of its own on each.
pub(in crate::executor) struct Batch {
    calls: Vec<Arc<dyn Call>>,
    /// Only a hint, which saves an atomic step: two workers may pick the same call, but its cell
    /// lets just one start it. Every call before the cursor has been picked.
    cursor: AtomicUsize,
}

impl Batch {
    /// The most calls that leave the queue under one lock. A worker has a bit for each.
    pub(in crate::executor) const FULL: usize = u64::BITS as usize;

    pub(in crate::executor) fn new(calls: Vec<Arc<dyn Call>>) -> Arc<Self> {
        Arc::new(Self {
            calls,
            cursor: AtomicUsize::new(0),
        })
    }

    pub(in crate::executor) fn calls(&self) -> &[Arc<dyn Call>] {
        &self.calls
    }

    pub(in crate::executor) fn unpicked(&self) -> &[Arc<dyn Call>] {
        &self.calls[self.cursor.load(Relaxed)..]
    }

    /// The next call that is still queued, and its index.
    #[inline]
    pub(in crate::executor) fn pick(&self) -> Option<(usize, &Arc<dyn Call>)> {
        loop {
            let index = self.cursor.load(Relaxed);
            let call = self.calls.get(index)?;
            self.cursor.store(index + 1, Relaxed);
            if call.header().state() == State::Queued {
                return Some((index, call));
            }
        }
    }
}
