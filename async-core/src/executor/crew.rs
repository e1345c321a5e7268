//! Who holds a slot and who is looking for work, in one word.
//!
//! The invariant that prevents a lost wake-up: while a call is queued and a slot may open, some
//! worker is *searching*. A caller queues first and then looks for a searcher; a searcher gives up
//! its mark first and then looks at the queue. The queue's lock orders the two, so one
//! always sees the other.

use crossbeam_utils::CachePadded;

use crate::sync::atomic::AtomicU64;
use crate::sync::atomic::Ordering::SeqCst;
use crate::task::Lane;

/// The low bits mark each lane's searcher; the rest count the slots that are taken.
#[derive(Default)]
pub(super) struct Crew(CachePadded<AtomicU64>);

const SLOT: u64 = 4;

const fn mark(lane: Lane) -> u64 {
    match lane {
        Lane::Blocking => 1,
        Lane::Async => 2,
    }
}

impl Crew {
    #[inline]
    pub(super) fn slots_taken(&self) -> u64 {
        self.0.load(SeqCst) / SLOT
    }

    /// Whether nobody holds a slot or is about to.
    pub(super) fn is_empty(&self) -> bool {
        self.0.load(SeqCst) == 0
    }

    /// Marks a searcher for `lane`, if it has none and `wanted` agrees, given the slots taken.
    #[inline]
    pub(super) fn begin_search(&self, lane: Lane, wanted: impl Fn(u64) -> bool) -> bool {
        self.update(|word| {
            (word & mark(lane) == 0 && wanted(word / SLOT)).then_some(word | mark(lane))
        })
    }

    pub(super) fn end_search(&self, lane: Lane) {
        self.0.fetch_and(!mark(lane), SeqCst);
    }

    pub(super) fn take_slot(&self, may_open: impl Fn(u64) -> bool) -> bool {
        self.update(|word| may_open(word / SLOT).then_some(word + SLOT))
    }

    /// Gives a slot back if more than `most` are taken.
    #[inline]
    pub(super) fn close_slot_above(&self, most: u64) -> bool {
        self.update(|word| (word / SLOT > most).then(|| word - SLOT))
    }

    #[inline]
    fn update(&self, change: impl Fn(u64) -> Option<u64>) -> bool {
        self.0.fetch_update(SeqCst, SeqCst, change).is_ok()
    }
}
