//! Snapshots of an executor, and of each function on it.

use std::time::Duration;

use super::sampler::Percentiles;
use crate::task::Outcome;

/// Declares a struct with the figures that an executor and a function both have.
macro_rules! figures {
    ($(#[$doc:meta])* $name:ident { $($own:tt)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq)]
        #[non_exhaustive]
        pub struct $name {
            /// Tasks that have started and not ended. That includes a timed-out `fn` that goes on and a call
            /// that its caller runs, but not a task that waits while another runs in its slot.
            pub running: usize,
            /// Calls that wait for a slot, or for a paused executor to resume.
            pub queued: usize,
            /// Calls that wait for a delay, a backoff, their key's turn or the rate limit.
            pub pending: usize,
            /// See [`Outcome::Succeeded`].
            pub succeeded: u64,
            /// See [`Outcome::Failed`].
            pub failed: u64,
            /// See [`Outcome::Rejected`].
            pub rejected: u64,
            /// See [`Outcome::Cancelled`].
            pub cancelled: u64,
            /// See [`Outcome::TimedOut`].
            pub timed_out: u64,
            /// See [`Outcome::NotRunning`].
            pub not_running: u64,
            /// See [`Outcome::Duplicate`].
            pub duplicate: u64,
            /// Attempts that failed and were to be followed by another. They are no outcome.
            pub retries: u64,
            /// From the call to its start.
            pub queue_wait: Percentiles,
            /// From its start to its end.
            pub run_time: Percentiles,
            $($own)*
        }

        impl $name {
            /// The calls that ended with `outcome`.
            pub fn count(&self, outcome: Outcome) -> u64 {
                match outcome {
                    Outcome::Succeeded => self.succeeded,
                    Outcome::Failed => self.failed,
                    Outcome::Rejected => self.rejected,
                    Outcome::Cancelled => self.cancelled,
                    Outcome::TimedOut => self.timed_out,
                    Outcome::NotRunning => self.not_running,
                    Outcome::Duplicate => self.duplicate,
                }
            }

            pub(super) fn of_outcomes(counted: impl Fn(Outcome) -> u64) -> Self {
                Self {
                    succeeded: counted(Outcome::Succeeded),
                    failed: counted(Outcome::Failed),
                    rejected: counted(Outcome::Rejected),
                    cancelled: counted(Outcome::Cancelled),
                    timed_out: counted(Outcome::TimedOut),
                    not_running: counted(Outcome::NotRunning),
                    duplicate: counted(Outcome::Duplicate),
                    ..Self::default()
                }
            }
        }
    };
}

figures! {
    /// What an executor is doing, and how its calls have ended. From
    /// [`Executor::stats`](crate::Executor::stats).
    ///
    /// Each call is counted under exactly one outcome, before its handle resolves.
    ExecutorStats {
        /// Threads for `fn`s, busy or idle.
        pub threads: usize,
        /// Threads of the executor's own runtime.
        pub async_threads: usize,
        /// The most tasks that have run at once, leaving out those that their callers ran.
        pub peak: usize,
        /// Calls that found pool and queue full, whatever the policy then did with them.
        pub found_full: u64,
        /// See [`Executor::pause`](crate::Executor::pause).
        pub paused: bool,
        /// For how long calls have waited while no task has ended, in whole seconds.
        pub stalled_for: Duration,
        /// Each function and job that has had a call here, in order of name.
        pub functions: Vec<FunctionStats>,
    }
}

impl ExecutorStats {
    /// The figures of the function or job called `name`, if it has had a call here.
    pub fn function(&self, name: &str) -> Option<&FunctionStats> {
        self.functions.iter().find(|function| function.name == name)
    }
}

figures! {
    /// One function's part of an [`ExecutorStats`].
    FunctionStats {
        /// `function`, `Type::method`, or a job's name. Jobs past the first 100 names on an executor
        /// share `(other jobs)`.
        pub name: String,
    }
}
