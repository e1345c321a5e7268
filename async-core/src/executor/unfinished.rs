//! Names the calls that an executor has not finished.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::pool::Pool;
use crate::task::Call;

/// The calls that one executor has not finished.
#[derive(Clone, Debug, Default)]
pub(crate) struct Unfinished {
    executor: String,
    running: BTreeMap<Arc<str>, usize>,
    queued: BTreeMap<Arc<str>, usize>,
    /// Calls that are still in the queue, where their names cannot be read.
    unnamed: usize,
}

impl Unfinished {
    pub(super) fn none(executor: &str) -> Self {
        Self {
            executor: executor.into(),
            ..Self::default()
        }
    }

    /// What `pool` is running now, with `queued` calls behind it.
    pub(super) fn of(pool: &Pool, queued: usize) -> Self {
        let mut unfinished = Self {
            unnamed: queued,
            ..Self::none(&pool.name)
        };
        pool.running()
            .iter()
            .for_each(|call| unfinished.add(&**call, true));
        unfinished
    }

    pub(super) fn add(&mut self, call: &dyn Call, started: bool) {
        let counts = if started {
            &mut self.running
        } else {
            &mut self.queued
        };
        *counts.entry(Arc::clone(call.header().name())).or_default() += 1;
    }

    pub(super) fn is_any(&self) -> bool {
        self.unnamed > 0 || self.tasks().next().is_some()
    }

    /// The name of each task, once for each of its calls.
    pub(crate) fn tasks(&self) -> impl Iterator<Item = &str> {
        let counts = self.running.iter().chain(&self.queued);
        counts.flat_map(|(name, &count)| std::iter::repeat_n(&**name, count))
    }
}

impl fmt::Display for Unfinished {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let running = self
            .running
            .iter()
            .map(|(name, count)| format!("{count} running `{name}`"));
        let queued = self
            .queued
            .iter()
            .map(|(name, count)| format!("{count} queued `{name}`"));
        let unnamed = (self.unnamed > 0).then(|| format!("{} queued", self.unnamed));
        let parts: Vec<_> = running.chain(queued).chain(unnamed).collect();
        write!(f, "executor `{}`: {}", self.executor, parts.join(", "))
    }
}
