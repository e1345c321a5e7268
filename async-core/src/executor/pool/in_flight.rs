//! Counts calls in and out.

use crossbeam_utils::CachePadded;

use super::queue::Locked;
use crate::sync::atomic::AtomicU64;
use crate::sync::atomic::Ordering::{Relaxed, Release, SeqCst};

/// Callers write one cache line and workers another. Callers look at the workers' line only when
/// their last sight of it says that the pool may be full.
#[derive(Default)]
pub(in crate::executor) struct InFlight {
    callers: CachePadded<Callers>,
    workers: CachePadded<Workers>,
}

#[derive(Default)]
struct Callers {
    admitted: AtomicU64,
    /// Never above `released`, so it can only overstate what is in flight.
    released_seen: AtomicU64,
}

#[derive(Default)]
struct Workers {
    released: AtomicU64,
}

impl InFlight {
    /// Counts one more in flight, if there are fewer than `bound`. Callers hold the queue's
    /// lock, so this needs no atomic step of its own.
    #[inline]
    pub(in crate::executor) fn admit(&self, bound: u64, _queue: &Locked<'_>) -> bool {
        let admitted = self.admitted();
        let has_room = !self.reaches(bound);
        if has_room {
            self.callers.admitted.store(admitted + 1, Release);
        }
        has_room
    }

    #[inline]
    pub(in crate::executor) fn release(&self) {
        self.workers.released.fetch_add(1, SeqCst);
    }

    pub(in crate::executor) fn is_above(&self, count: u64) -> bool {
        self.reaches(count.saturating_add(1))
    }

    #[inline]
    pub(in crate::executor) fn reaches(&self, count: u64) -> bool {
        let admitted = self.admitted();
        if admitted.saturating_sub(self.callers.released_seen.load(Relaxed)) < count {
            return false;
        }
        let released = self.released();
        self.callers.released_seen.store(released, Relaxed);
        admitted.saturating_sub(released) >= count
    }

    pub(in crate::executor) fn count(&self) -> u64 {
        // In this order, 0 means that nothing was in flight between the two reads.
        let released = self.released();
        self.admitted() - released
    }

    pub(in crate::executor) fn admitted(&self) -> u64 {
        self.callers.admitted.load(SeqCst)
    }

    pub(in crate::executor) fn released(&self) -> u64 {
        self.workers.released.load(SeqCst)
    }
}
