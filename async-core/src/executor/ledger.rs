//! Counts calls in and out.

use crossbeam_utils::CachePadded;

use super::queue::Entrance;
use crate::sync::atomic::AtomicU64;
use crate::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use crate::task::Outcome;

/// Callers write one cache line and workers another. Callers look at the workers' line only when
/// their last sight of it says that the pool may be full.
#[derive(Default)]
pub(super) struct Ledger {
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
    outcomes: [AtomicU64; Outcome::ALL.len()],
}

impl Ledger {
    /// Counts one more in flight, if there are fewer than `bound`. Callers take turns at the queue's
    /// entrance, so this needs no atomic step of its own.
    #[inline]
    pub(super) fn admit(&self, bound: u64, _turn: &Entrance<'_>) -> bool {
        let admitted = self.admitted();
        let has_room = !self.reaches(admitted, bound);
        if has_room {
            self.callers.admitted.store(admitted + 1, Release);
        }
        has_room
    }

    #[inline]
    pub(super) fn release(&self) {
        self.workers.released.fetch_add(1, SeqCst);
    }

    pub(super) fn in_flight_above(&self, count: u64) -> bool {
        self.reaches(self.admitted(), count.saturating_add(1))
    }

    #[inline]
    fn reaches(&self, admitted: u64, count: u64) -> bool {
        if admitted.saturating_sub(self.callers.released_seen.load(Relaxed)) < count {
            return false;
        }
        let released = self.released();
        self.callers.released_seen.store(released, Relaxed);
        admitted.saturating_sub(released) >= count
    }

    pub(super) fn in_flight(&self) -> u64 {
        // In this order, 0 means that nothing was in flight between the two reads.
        let released = self.released();
        self.admitted() - released
    }

    pub(super) fn admitted(&self) -> u64 {
        self.callers.admitted.load(SeqCst)
    }

    pub(super) fn released(&self) -> u64 {
        self.workers.released.load(SeqCst)
    }

    #[inline]
    pub(super) fn count(&self, outcome: Outcome) {
        self.workers.outcomes[outcome as usize].fetch_add(1, Relaxed);
    }

    pub(super) fn counted(&self, outcome: Outcome) -> u64 {
        self.workers.outcomes[outcome as usize].load(Relaxed)
    }
}
