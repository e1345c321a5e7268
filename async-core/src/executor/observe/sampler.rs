//! Queue-wait and run-time percentiles, from a sample that thins out as calls get faster.

use std::collections::VecDeque;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

use crate::sync::{MODEL, Mutex};

const KEPT: usize = 1024;
/// At the thinnest, one call in this many is timed.
const SPARSEST: u32 = 1024;
/// Samples are thinned when they come closer together than this, and thickened when far apart.
const CLOSE: Duration = Duration::from_micros(200);
const FAR: Duration = Duration::from_millis(5);

/// Percentiles over the last 1,024 calls that were timed. All zero until one has ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Percentiles {
    /// The median.
    pub p50: Duration,
    /// The 90th percentile.
    pub p90: Duration,
    /// The 99th percentile.
    pub p99: Duration,
    /// The longest.
    pub max: Duration,
}

impl Percentiles {
    fn of(mut times: Vec<Duration>) -> Self {
        times.sort_unstable();
        let rank = |percent: usize| (times.len() * percent).div_ceil(100).checked_sub(1);
        let at = |percent| rank(percent).map_or(Duration::ZERO, |rank| times[rank]);
        Self {
            p50: at(50),
            p90: at(90),
            p99: at(99),
            max: at(100),
        }
    }
}

/// A call is timed if a random number has none of these bits.
pub(super) type Thinning = AtomicU32;

#[derive(Default)]
pub(super) struct Sampler {
    recent: CachePadded<Mutex<Recent>>,
}

#[derive(Default)]
struct Recent {
    samples: VecDeque<(Duration, Duration)>,
    last: Option<Instant>,
}

impl Sampler {
    /// Also sets `thinning` by how soon this follows the last sample.
    pub(super) fn record(&self, queue_wait: Duration, run_time: Duration, thinning: &Thinning) {
        let now = Instant::now();
        let mut recent = self.recent.lock();
        if recent.samples.len() == KEPT {
            recent.samples.pop_front();
        }
        recent.samples.push_back((queue_wait, run_time));
        let gap = recent
            .last
            .replace(now)
            .map_or(Duration::MAX, |last| now.duration_since(last));
        let mask = thinning.load(Relaxed);
        let next = match gap {
            _ if MODEL => mask,
            _ if gap < CLOSE => (mask * 2 + 1).min(SPARSEST - 1),
            _ if gap > FAR => mask / 4,
            _ => mask,
        };
        if next != mask {
            thinning.store(next, Relaxed);
        }
    }

    /// Whether the last sample is at least `span` old.
    pub(super) fn has_rested(&self, span: Duration) -> bool {
        (self.recent.lock().last).is_some_and(|last| last.elapsed() >= span)
    }

    /// Queue wait and run time.
    pub(super) fn percentiles(&self) -> (Percentiles, Percentiles) {
        let (waits, runs) = self.recent.lock().samples.iter().copied().unzip();
        (Percentiles::of(waits), Percentiles::of(runs))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_nearest_ranks() {
        let of = |count| Percentiles::of((1..=count).rev().map(Duration::from_secs).collect());
        let seconds = |it: Percentiles| [it.p50, it.p90, it.p99, it.max].map(|time| time.as_secs());
        assert_eq!(seconds(of(0)), [0, 0, 0, 0]);
        assert_eq!(seconds(of(1)), [1, 1, 1, 1]);
        assert_eq!(seconds(of(200)), [100, 180, 198, 200]);
    }
}
