//! Enters pools in a race.

use std::sync::Arc;

use anyhow::Result;
use async_core::TaskHandle;

use crate::jobs::Job;
use crate::jvm;
use crate::pools::{self, Ours, Pool, Spinning};
use crate::races::Race;
use crate::workload::{Contestant, OURS};

/// The size of an executor that nobody has configured.
pub(crate) const DEFAULT_SLOTS: usize = 8;

/// A race, and the size of the pools that run it. Each trial has a fresh pool.
#[derive(Clone, Copy)]
pub(crate) struct Entry<R> {
    pub(crate) race: R,
    pub(crate) slots: usize,
}

impl<R: Race> Entry<R> {
    pub(crate) fn new(race: R) -> Self {
        Self {
            race,
            slots: DEFAULT_SLOTS,
        }
    }

    pub(crate) fn pool<P: Pool>(
        self,
        name: &str,
        start: impl Fn(usize) -> Result<P> + 'static,
    ) -> Contestant {
        Contestant::new(name, move || self.race.run(&Arc::new(start(self.slots)?)))
    }

    pub(crate) fn ours(
        self,
        function: impl Fn(Job) -> TaskHandle<u64> + Copy + Send + Sync + 'static,
    ) -> Contestant {
        self.pool(OURS, move |slots| {
            Ok(Ours {
                function,
                _app: pools::start_app(slots)?,
                runtime: None,
            })
        })
    }

    pub(crate) fn spawn_blocking(self) -> Contestant {
        self.pool("spawn_blocking", pools::spawn_blocking)
    }

    pub(crate) fn spinning_spawn_blocking(self) -> Contestant {
        self.pool("spinning on spawn_blocking", |slots| {
            pools::spawn_blocking(slots).map(Spinning)
        })
    }

    pub(crate) fn limited_spawn(self) -> Contestant {
        self.pool("spawn + Semaphore + TaskTracker", pools::limited_spawn)
    }

    pub(crate) fn bare_spawn(self) -> Contestant {
        self.pool("bare spawn", pools::bare_spawn)
    }

    pub(crate) fn rayon(self) -> Contestant {
        self.pool("rayon", pools::rayon)
    }

    pub(crate) fn threadpool(self) -> Contestant {
        self.pool("threadpool", pools::threadpool)
    }

    /// Spring and the JDK's pool, in the race that `Peers.java` calls `twin`.
    pub(crate) fn java(self, twin: &str, numbers: &[usize]) -> [Contestant; 2] {
        let numbers: Vec<_> = numbers.iter().map(usize::to_string).collect();
        [(jvm::SPRING, "spring"), (jvm::JDK, "jdk")].map(|(name, word)| {
            jvm::contestant(
                name,
                format!("{twin} {word} {} {}", self.slots, numbers.join(" ")),
            )
        })
    }
}
