//! Where callers wait for a full pool to have room.

use std::time::{Duration, Instant};

use tokio::sync::Notify;
use tokio::sync::futures::Notified;

use crate::sync::Mutex;
use crate::sync::atomic::Ordering::SeqCst;
use crate::sync::atomic::{AtomicBool, AtomicU64};

#[derive(Default)]
pub(super) struct Room {
    /// Spares workers the lock in `freed` while nobody waits.
    wanted: AtomicBool,
    freed: Notify,
    /// Blocked callers line up here, so that a free place wakes one of them rather than all.
    pub(super) turnstile: tokio::sync::Mutex<()>,
    /// When a caller first found the pool full at this count of ended calls.
    stall: Mutex<Option<(u64, Instant)>>,
    lenders: AtomicU64,
}

/// Counts a task that lends its slot while it waits for room.
pub(super) struct Lender<'a>(&'a AtomicU64);

impl Drop for Lender<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}

impl Room {
    /// Resolves at the next [`announce`](Self::announce). Look for room after calling this.
    pub(super) fn watch(&self) -> Notified<'_> {
        let freed = self.freed.notified();
        self.wanted.store(true, SeqCst);
        freed
    }

    #[inline]
    pub(super) fn announce(&self) {
        if self.wanted.load(SeqCst) && self.wanted.swap(false, SeqCst) {
            self.freed.notify_waiters();
        }
    }

    /// `None` if there are `most` already.
    pub(super) fn lender(&self, most: u64) -> Option<Lender<'_>> {
        let before = self.lenders.fetch_add(1, SeqCst);
        let lender = Lender(&self.lenders);
        (before < most).then_some(lender)
    }

    /// How long the pool has been seen full with `released` calls ended.
    pub(super) fn stalled_for(&self, released: u64) -> Duration {
        let mut stall = self.stall.lock();
        stall.take_if(|(seen, _)| *seen != released);
        stall
            .get_or_insert_with(|| (released, Instant::now()))
            .1
            .elapsed()
    }
}
