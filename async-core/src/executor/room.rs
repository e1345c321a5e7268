//! Where callers wait for a full pool to have room.

use std::time::{Duration, Instant};

use tokio::sync::Notify;
use tokio::sync::futures::Notified;

use crate::sync::Mutex;
use crate::sync::atomic::AtomicBool;
use crate::sync::atomic::Ordering::SeqCst;

#[derive(Default)]
pub(super) struct Room {
    /// Spares workers the lock in `freed` while nobody waits.
    wanted: AtomicBool,
    freed: Notify,
    /// Blocked callers line up here, so that a free place wakes one of them rather than all.
    pub(super) turnstile: tokio::sync::Mutex<()>,
    /// When a caller first found the pool full at this count of ended calls.
    stall: Mutex<Option<(u64, Instant)>>,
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
