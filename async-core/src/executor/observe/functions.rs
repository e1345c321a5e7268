//! The tally of each function on one executor, and how a call finds its own with no lock.

use std::collections::BTreeMap;
use std::sync::Arc;

use crossbeam_utils::CachePadded;
use once_cell::race::OnceBox;

use super::sampler::Sampler;
use super::stats::FunctionStats;
use crate::registry::TaskFn;
use crate::sync::Mutex;
use crate::sync::atomic::AtomicU64;
use crate::sync::atomic::Ordering::Relaxed;
use crate::task::{Function, Header, Outcome};

const BUCKETS: usize = 64;
/// A program has only so many functions, but may make up names for jobs without end.
const MOST_JOBS: usize = 100;
const OTHER_JOBS: &str = "(other jobs)";

pub(super) struct Functions {
    by_address: [OnceBox<Link>; BUCKETS],
    named: CachePadded<Mutex<Named>>,
}

/// An entry of a bucket, which only ever grows.
struct Link {
    function: &'static Function,
    tally: Arc<Tally>,
    next: OnceBox<Link>,
}

#[derive(Default)]
struct Named {
    tallies: BTreeMap<Arc<str>, Arc<Tally>>,
    jobs: usize,
}

/// What the calls of one name have come to.
#[derive(Default)]
pub(super) struct Tally {
    /// Counts an executor's tallies from 0.
    pub(super) index: usize,
    outcomes: CachePadded<[AtomicU64; Outcome::ALL.len()]>,
    retries: AtomicU64,
    pub(super) sampler: Sampler,
}

impl Default for Functions {
    fn default() -> Self {
        Self {
            by_address: [const { OnceBox::new() }; BUCKETS],
            named: CachePadded::default(),
        }
    }
}

impl Functions {
    #[inline]
    pub(super) fn with<T>(&self, call: &Header, act: impl FnOnce(&Tally) -> T) -> T {
        if let Some(run) = call.run() {
            return act(&self.of_job(&run.name));
        }
        let function = call.function();
        let bucket =
            std::ptr::from_ref(function).addr() / size_of::<Function>().next_power_of_two();
        let mut place = &self.by_address[bucket % BUCKETS];
        loop {
            match place.get() {
                Some(link) if std::ptr::eq(link.function, function) => return act(&link.tally),
                Some(link) => place = &link.next,
                None => self.link(place, function),
            }
        }
    }

    /// Another function may take `place` first.
    #[cold]
    fn link(&self, place: &OnceBox<Link>, function: &'static Function) {
        _ = place.set(Box::new(Link {
            function,
            tally: self.named.lock().tally(function.name()),
            next: OnceBox::new(),
        }));
    }

    #[inline(never)]
    fn of_job(&self, name: &str) -> Arc<Tally> {
        let mut named = self.named.lock();
        match named.tallies.get(name) {
            Some(tally) => Arc::clone(tally),
            // A durable function's calls are runs too.
            None if TaskFn::named(name).iter().any(|it| it.is_durable) => named.tally(name),
            None if named.jobs == MOST_JOBS => named.tally(OTHER_JOBS),
            None => {
                named.jobs += 1;
                named.tally(name)
            }
        }
    }

    /// In order of name.
    pub(super) fn all(&self) -> BTreeMap<Arc<str>, Arc<Tally>> {
        self.named.lock().tallies.clone()
    }
}

impl Named {
    fn tally(&mut self, name: &str) -> Arc<Tally> {
        if let Some(tally) = self.tallies.get(name) {
            return Arc::clone(tally);
        }
        let tally = Arc::new(Tally {
            index: self.tallies.len(),
            ..Tally::default()
        });
        self.tallies.insert(name.into(), Arc::clone(&tally));
        tally
    }
}

impl Tally {
    #[inline]
    pub(super) fn count(&self, outcome: Outcome) {
        self.outcomes[outcome as usize].fetch_add(1, Relaxed);
    }

    pub(super) fn count_retry(&self) {
        self.retries.fetch_add(1, Relaxed);
    }

    /// The figures that are recorded, without those of the moment.
    pub(super) fn stats(&self, name: &str) -> FunctionStats {
        let (queue_wait, run_time) = self.sampler.percentiles();
        FunctionStats {
            name: name.into(),
            retries: self.retries.load(Relaxed),
            queue_wait,
            run_time,
            ..FunctionStats::of_outcomes(|outcome| self.outcomes[outcome as usize].load(Relaxed))
        }
    }
}
