//! Keeps a further worker out while calls end faster than two cores can pass them to each other.
//!
//! The searcher that stands by keeps its mark, so callers wake nobody. It looks again after each
//! `PAUSE`, so a call that takes long costs those behind it two pauses at most.

use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

use crate::executor::pool::Pool;
use crate::sync::atomic::AtomicBool;
use crate::sync::atomic::Ordering::SeqCst;
use crate::sync::{MODEL, Mutex};
use crate::task::Kind;

const PAUSE: Duration = Duration::from_micros(100);
/// An async worker's pause wakes the timer's thread too, but any await ends it.
const ASYNC_PAUSE: Duration = Duration::from_millis(1);
/// A searcher stands by while each worker ends a call at least this often.
pub(super) const TINY: Duration = Duration::from_nanos(600);
/// To tell a rate from.
const TOO_SHORT: Duration = Duration::from_micros(5);

#[derive(Default)]
pub(super) struct Standby {
    /// The count of ended calls at the last look.
    last: CachePadded<Mutex<Option<(u64, Instant)>>>,
    is_on: AtomicBool,
}

impl Standby {
    /// How long a searcher should wait, unless the last worker leaves, and then ask again.
    pub(super) fn pause(&self, pool: &Pool, kind: Kind) -> Option<Duration> {
        let slots = u128::from(pool.slots.taken());
        let is_wanted = slots > 0 && !MODEL && {
            let (ended, now) = (pool.in_flight.released(), Instant::now());
            let mut last = self.last.lock();
            match last.map(|(before, at)| (ended.saturating_sub(before), now - at)) {
                Some((_, span)) if span < TOO_SHORT => self.is_on(),
                since => {
                    *last = Some((ended, now));
                    since.is_some_and(|(calls, span)| {
                        u128::from(calls) * TINY.as_nanos() > span.as_nanos() * slots
                    })
                }
            }
        };
        if is_wanted != self.is_on() {
            self.is_on.store(is_wanted, SeqCst);
        }
        is_wanted.then_some(if kind == Kind::Async {
            ASYNC_PAUSE
        } else {
            PAUSE
        })
    }

    /// Gives whether a searcher stood by.
    #[inline]
    pub(super) fn end(&self) -> bool {
        self.is_on() && {
            *self.last.lock() = None;
            self.is_on.swap(false, SeqCst)
        }
    }

    #[inline]
    pub(super) fn is_on(&self) -> bool {
        self.is_on.load(SeqCst)
    }
}
