//! Who holds a slot and who is looking for work, in one word.
//!
//! The invariant that prevents a lost wake-up: while a call is queued and a slot may open, some
//! worker is *searching*. A caller queues first and then looks for a searcher; a searcher gives up
//! its mark first and then looks at the queue. The queue's lock orders the two, so one
//! always sees the other.

use crossbeam_utils::CachePadded;

use crate::sync::atomic::AtomicU64;
use crate::sync::atomic::Ordering::SeqCst;
use crate::task::Kind;

/// The low bits mark each kind's searcher; the rest count the slots that are taken.
#[derive(Default)]
pub(in crate::executor) struct Slots(CachePadded<AtomicU64>);

const SLOT: u64 = 4;

const fn mark(kind: Kind) -> u64 {
    match kind {
        Kind::Blocking => 1,
        Kind::Async => 2,
    }
}

impl Slots {
    #[inline]
    pub(in crate::executor) fn taken(&self) -> u64 {
        self.0.load(SeqCst) / SLOT
    }

    /// Whether nobody holds a slot or is about to.
    pub(in crate::executor) fn is_empty(&self) -> bool {
        self.0.load(SeqCst) == 0
    }

    /// Marks a searcher for `kind`, if it has none and `wanted` agrees, given the slots taken.
    #[inline]
    pub(in crate::executor) fn begin_search(
        &self,
        kind: Kind,
        wanted: impl Fn(u64) -> bool,
    ) -> bool {
        self.update(|word| {
            (word & mark(kind) == 0 && wanted(word / SLOT)).then_some(word | mark(kind))
        })
    }

    pub(in crate::executor) fn end_search(&self, kind: Kind) {
        self.0.fetch_and(!mark(kind), SeqCst);
    }

    pub(in crate::executor) fn take(&self, may_open: impl Fn(u64) -> bool) -> bool {
        self.update(|word| may_open(word / SLOT).then_some(word + SLOT))
    }

    /// Gives a slot back if more than `most` are taken.
    #[inline]
    pub(in crate::executor) fn close_above(&self, most: u64) -> bool {
        self.update(|word| (word / SLOT > most).then(|| word - SLOT))
    }

    #[inline]
    fn update(&self, change: impl Fn(u64) -> Option<u64>) -> bool {
        self.0.fetch_update(SeqCst, SeqCst, change).is_ok()
    }
}
