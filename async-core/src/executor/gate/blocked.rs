//! Callers that wait for a full pool to have room.

use std::time::{Duration, Instant};

use crate::sync::Mutex;

#[derive(Default)]
pub(super) struct Blocked {
    /// They line up here, so that a free place wakes one of them rather than all.
    pub(super) line: tokio::sync::Mutex<()>,
    /// When a caller first found the pool full at this count of ended calls.
    stall: Mutex<Option<(u64, Instant)>>,
}

impl Blocked {
    pub(super) fn forget_stall(&self) {
        *self.stall.lock() = None;
    }

    /// How long the pool has been seen full with `ended` calls ended. Callers share this, so that a
    /// deadlock costs one wait, and not one for each call.
    pub(super) fn stalled_for(&self, ended: u64) -> Duration {
        let mut stall = self.stall.lock();
        stall.take_if(|(seen, _)| *seen != ended);
        stall
            .get_or_insert_with(|| (ended, Instant::now()))
            .1
            .elapsed()
    }
}
