//! The work inside a call. Every contestant runs these same functions.

use std::hint::black_box;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{LazyLock, RwLock};
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

/// Returns 1, so that results add up to the number of calls.
pub(crate) type Job = fn() -> u64;

pub(crate) fn tiny() -> u64 {
    black_box(1)
}

/// Computes for about `MICROS` microseconds.
pub(crate) fn busy<const MICROS: u64>() -> u64 {
    static STEPS_A_MICROSECOND: LazyLock<u64> = LazyLock::new(|| {
        let time = |_| {
            let began = Instant::now();
            compute(100_000);
            began.elapsed().as_nanos() as u64
        };
        100_000 * 1000 / (0..20).map(time).fold(u64::MAX, u64::min)
    });
    compute(MICROS * *STEPS_A_MICROSECOND);
    1
}

fn compute(steps: u64) {
    black_box((0..steps).fold(black_box(1_u64), |x, _| {
        (x ^ (x >> 7)).wrapping_mul(0x9E37_79B9)
    }));
}

/// One counter for each thread, near enough, so that counting adds no contention.
static ENDED: [CachePadded<AtomicU64>; 64] = [const { CachePadded::new(AtomicU64::new(0)) }; 64];

/// A tiny job whose end shows in [`ended`], for calls that nobody waits on.
pub(crate) fn counted() -> u64 {
    static THREADS: AtomicUsize = AtomicUsize::new(0);
    thread_local!(static MINE: usize = THREADS.fetch_add(1, Relaxed) % ENDED.len());
    ENDED[MINE.with(|mine| *mine)].fetch_add(1, Relaxed);
    1
}

/// How many [`counted`] jobs have run in this process.
pub(crate) fn ended() -> u64 {
    ENDED.iter().map(|count| count.load(Relaxed)).sum()
}

/// Blocks until [`ended`] reaches `count`.
pub(crate) fn await_ended(count: u64) {
    while ended() < count {
        std::thread::sleep(Duration::from_micros(100));
    }
}

static GATE: RwLock<()> = RwLock::new(());

/// A [`counted`] job that then blocks until [`with_gate_shut`] returns.
pub(crate) fn gated() -> u64 {
    counted();
    drop(GATE.read());
    1
}

pub(crate) fn with_gate_shut<R>(work: impl FnOnce() -> R) -> R {
    let _shut = GATE.write();
    work()
}
