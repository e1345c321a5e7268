//! Names the calls that an executor has not finished.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::sync::Arc;

use crate::task::{Call, State};

/// The calls that one executor has not finished.
#[derive(Clone, Debug, Default)]
pub(crate) struct Unfinished {
    executor: String,
    running: BTreeMap<Arc<str>, usize>,
    queued: BTreeMap<Arc<str>, usize>,
    pending: BTreeMap<Arc<str>, usize>,
    /// By address, since a closing app and its workers may both find a call.
    added: HashSet<usize>,
    /// Calls that are still in the queue, where their names cannot be read.
    unnamed: usize,
}

impl Unfinished {
    /// The `started` calls, with `unnamed` ones behind them.
    pub(in crate::executor) fn new(
        executor: &str,
        started: &[Arc<dyn Call>],
        unnamed: usize,
    ) -> Self {
        let mut unfinished = Self {
            executor: executor.into(),
            unnamed,
            ..Self::default()
        };
        started.iter().for_each(|call| _ = unfinished.add(&**call));
        unfinished
    }

    /// Gives `false` if the call is done, or has been added already.
    pub(in crate::executor) fn add(&mut self, call: &dyn Call) -> bool {
        let state = call.header().state();
        if state == State::Done || !self.added.insert(std::ptr::from_ref(call).addr()) {
            return false;
        }
        let counts = match state {
            State::Running | State::Stopping => &mut self.running,
            State::Pending => &mut self.pending,
            _ => &mut self.queued,
        };
        *counts.entry(Arc::clone(call.header().name())).or_default() += 1;
        true
    }

    pub(in crate::executor) fn is_any(&self) -> bool {
        self.unnamed > 0 || self.tasks().next().is_some()
    }

    /// The name of each task, once for each of its calls.
    pub(crate) fn tasks(&self) -> impl Iterator<Item = &str> {
        let counts = self.running.iter().chain(&self.queued).chain(&self.pending);
        counts.flat_map(|(name, &count)| std::iter::repeat_n(&**name, count))
    }
}

impl fmt::Display for Unfinished {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let states = [
            ("running", &self.running),
            ("queued", &self.queued),
            ("pending", &self.pending),
        ];
        let named = states.iter().flat_map(|(state, counts)| {
            (counts.iter()).map(move |(name, count)| format!("{count} {state} `{name}`"))
        });
        let unnamed = (self.unnamed > 0).then(|| format!("{} queued", self.unnamed));
        let parts: Vec<_> = named.chain(unnamed).collect();
        write!(f, "executor `{}`: {}", self.executor, parts.join(", "))
    }
}
