//! Streams of calls so short that a second worker would only get in the first one's way.
//!
//! While a pool *streams*, one worker runs its calls. The lane's searcher stands by: it keeps its
//! mark, so that callers wake nobody, and naps for as long as calls keep ending quickly. So the
//! first call that takes long costs those behind it two naps at most.

use std::time::{Duration, Instant};

use tokio::sync::Notify;

use super::batch::Batch;
use super::pool::Pool;
use super::queue::Origin;
use crate::sync::MODEL;
use crate::sync::atomic::AtomicBool;
use crate::sync::atomic::Ordering::SeqCst;

/// An async worker's nap is rounded up to its timer's millisecond, but any await ends it.
pub(super) const NAP: Duration = Duration::from_micros(100);

/// A call this short is over sooner than two cores can pass it between them.
const TINY: Duration = Duration::from_nanos(300);
/// What a tiny call takes when workers compete for it.
const TINY_CONTENDED: Duration = Duration::from_micros(1);
/// The searcher stands by while a call ends at least this often.
const FLOWING: Duration = Duration::from_micros(2);
/// Fewer calls than this say too little to start a stream on.
const TELLING: usize = 8;
/// How long a worker lets calls gather, rather than fight their caller for the queue's lock.
const GATHER: Duration = Duration::from_micros(2);

/// One worker's way through one batch.
#[derive(Clone, Copy, Debug)]
pub(super) struct Lap {
    pub(super) size: usize,
    pub(super) joined: bool,
    pub(super) ran: usize,
    pub(super) took: Duration,
}

/// What the worker does next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Advice {
    CarryOn,
    /// Other workers are welcome.
    Share,
    /// Let a few calls gather first.
    Gather,
    /// As `Gather` unless there is a backlog, and have other workers stand by.
    Stream {
        backlog: bool,
    },
    /// Leave the calls to the worker that cut the batch.
    StandDown,
}

impl Lap {
    pub(super) fn advice(self) -> Advice {
        let each_within = |limit: Duration| self.took < limit * self.ran as u32;
        let (telling, backlog) = (self.size >= TELLING, self.size == Batch::FULL);
        // Without a backlog, one worker is keeping up, even with calls that are less than tiny.
        let (tiny, tiny_contended) = if backlog {
            (TINY, TINY_CONTENDED)
        } else {
            (FLOWING, FLOWING)
        };
        match (self.ran < self.size, self.joined) {
            (true, true) if telling && each_within(tiny_contended) => Advice::StandDown,
            (true, _) if self.ran == 0 || each_within(tiny_contended) => Advice::CarryOn,
            (false, _) if telling && each_within(tiny) => Advice::Stream { backlog },
            (false, _) if each_within(tiny) => Advice::Gather,
            _ => Advice::Share,
        }
    }
}

/// Times a [`Lap`].
pub(super) struct Stopwatch {
    size: usize,
    origin: Origin,
    began: Instant,
}

impl Stopwatch {
    /// A lone call tells nothing, and its caller may be waiting: it is spared the clock.
    pub(super) fn start(batch: &Batch, origin: Origin) -> Option<Self> {
        let size = batch.calls().len();
        (size > 1 && !MODEL).then(|| Self {
            size,
            origin,
            began: Instant::now(),
        })
    }

    pub(super) fn stop(self, ran: usize) -> Lap {
        Lap {
            size: self.size,
            joined: self.origin == Origin::Joined,
            ran,
            took: self.began.elapsed(),
        }
    }
}

pub(super) fn gather() {
    let began = Instant::now();
    while began.elapsed() < GATHER {
        std::hint::spin_loop();
    }
}

#[derive(Default)]
pub(super) struct Stream {
    on: AtomicBool,
    over: Notify,
}

impl Stream {
    #[inline]
    pub(super) fn is_on(&self) -> bool {
        self.on.load(SeqCst)
    }

    pub(super) fn begin(&self) {
        if !self.is_on() {
            self.on.store(true, SeqCst);
        }
    }

    /// Calls in whoever stands by.
    #[inline]
    pub(super) fn end(&self) {
        if self.is_on() && self.on.swap(false, SeqCst) {
            self.over.notify_waiters();
        }
    }

    pub(super) async fn ended(&self) {
        let over = self.over.notified();
        if self.is_on() {
            over.await;
        }
    }
}

/// A searcher's view of a stream, from one nap to the next.
#[derive(Default)]
pub(super) struct Standby(Option<(u64, Instant)>);

impl Standby {
    pub(super) fn should_nap(&mut self, pool: &Pool) -> bool {
        if !pool.stream.is_on() {
            return false;
        }
        let released = pool.ledger.released();
        let flows = self
            .0
            .replace((released, Instant::now()))
            .is_none_or(|(before, at)| {
                u128::from(released - before) * FLOWING.as_nanos() >= at.elapsed().as_nanos()
            });
        let naps = flows && pool.crew.slots_taken() > 0;
        if !naps {
            pool.stream.end();
        }
        naps
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_tiny_calls_are_left_to_one_worker() {
        for (size, joined, ran, nanos, advice) in [
            (64, false, 64, 4_000, Advice::Stream { backlog: true }),
            (20, false, 20, 1_000, Advice::Stream { backlog: false }),
            (3, false, 3, 200, Advice::Gather),
            (64, false, 64, 64_000, Advice::Share),
            (64, true, 30, 12_000, Advice::StandDown),
            (64, false, 34, 12_000, Advice::CarryOn),
            (64, true, 4, 20_000, Advice::Share),
            (64, true, 0, 100, Advice::CarryOn),
        ] {
            let lap = Lap {
                size,
                joined,
                ran,
                took: Duration::from_nanos(nanos),
            };
            assert_eq!(lap.advice(), advice, "{lap:?}");
        }
    }
}
