//! Counts the unfinished calls by function when a snapshot is asked for, so that no call pays for it.

use std::sync::Arc;

use super::functions::Functions;
use super::stats::FunctionStats;
use crate::task::{Call, State};

/// Of a longer list only about this many calls are read, since its lock is held meanwhile. It is
/// above the default `queue_capacity`.
const MOST_READ: usize = 128 * 1024;

pub(in crate::executor) struct Census<'a> {
    functions: &'a Functions,
    /// By a tally's index.
    loads: Vec<Load>,
}

#[derive(Clone, Copy, Default)]
struct Load {
    running: usize,
    queued: usize,
    pending: usize,
}

impl<'a> Census<'a> {
    pub(super) fn new(functions: &'a Functions) -> Self {
        let loads = Vec::new();
        Self { functions, loads }
    }

    /// Counts those of about `count` calls that are in `state`. `Running` stands for any that holds a slot.
    pub(in crate::executor) fn add<'c>(
        &mut self,
        state: State,
        count: usize,
        mut calls: impl Iterator<Item = &'c Arc<dyn Call>>,
    ) {
        // Steps of random length, so that calls that come in a pattern are not missed.
        let longest_step = 2 * count.div_ceil(MOST_READ).max(1) - 1;
        while let step = fastrand::usize(1..=longest_step)
            && let Some(call) = calls.nth(step - 1)
        {
            let call = call.header();
            if call.state() != state && state != State::Running {
                continue;
            }
            let index = self.functions.with(call, |tally| tally.index);
            if index >= self.loads.len() {
                self.loads.resize(index + 1, Load::default());
            }
            let load = &mut self.loads[index];
            match state {
                State::Running => load.running += step,
                State::Queued => load.queued += step,
                _ => load.pending += step,
            }
        }
    }

    /// The calls in the queue wait for the rate limit.
    pub(in crate::executor) fn count_queued_as_pending(&mut self) {
        for load in &mut self.loads {
            load.pending += std::mem::take(&mut load.queued);
        }
    }

    pub(super) fn functions(&self) -> Vec<FunctionStats> {
        let tallies = self.functions.all();
        let stats = tallies.iter().map(|(name, tally)| {
            let load = self.loads.get(tally.index).copied().unwrap_or_default();
            FunctionStats {
                running: load.running,
                queued: load.queued,
                pending: load.pending,
                ..tally.stats(name)
            }
        });
        stats.collect()
    }
}
