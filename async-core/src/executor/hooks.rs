//! The user's callbacks, and the care that they are called with.

use std::cell::Cell;
use std::sync::Arc;

use super::settings::Rejection;
use crate::log::{self, one_line};
use crate::sync::thread_local;
use crate::task::{Decoration, Failure, FailureLog, TaskError, TaskErrorKind};
use crate::time::Timer;
use crate::unwind::{catch, contain};

/// A call that found its executor full, as [`on_rejected`](crate::AppBuilder::on_rejected) gets it.
#[derive(Debug)]
pub struct RejectedCall<'a> {
    pub(super) task: &'a str,
    pub(super) executor: &'a str,
    pub(super) policy: Rejection,
}

impl RejectedCall<'_> {
    /// `function` or `Type::method`.
    pub fn task(&self) -> &str {
        self.task
    }

    /// The executor's name.
    pub fn executor(&self) -> &str {
        self.executor
    }

    /// The policy that now decides what the call gets.
    pub fn policy(&self) -> Rejection {
        self.policy
    }
}

impl std::fmt::Display for RejectedCall<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self {
            task,
            executor,
            policy,
        } = self;
        write!(
            f,
            "task `{task}` found executor `{executor}` full (rejection = \"{policy}\")"
        )
    }
}

type FailureHook = Box<dyn Fn(&Failure) + Send + Sync>;
type RejectionHook = Box<dyn Fn(&RejectedCall<'_>) + Send + Sync>;
type Decorator = Box<dyn Fn() -> Decoration + Send + Sync>;

#[derive(Default)]
pub(crate) struct Hooks {
    pub(crate) on_failure: Vec<FailureHook>,
    /// Sees each failure first, and replaces neither the handlers nor the log.
    #[cfg(feature = "dashboard")]
    pub(crate) witness: Option<FailureHook>,
    pub(crate) on_rejected: Vec<RejectionHook>,
    pub(crate) decorators: Vec<Decorator>,
    pub(super) log: Arc<FailureLog>,
}

// A hook may make calls, and those may fail or be rejected in turn. They must not re-enter it.
thread_local! {
    static IN_FAILURE_HOOK: Cell<bool> = const { Cell::new(false) };
    static IN_REJECTION_HOOK: Cell<bool> = const { Cell::new(false) };
}

impl Hooks {
    pub(super) fn failed(&self, failure: Failure, timer: Option<&Arc<Timer>>) {
        #[cfg(feature = "dashboard")]
        self.witness.iter().for_each(|witness| witness(&failure));
        if self.on_failure.is_empty() || IN_FAILURE_HOOK.with(|inside| inside.replace(true)) {
            self.log.write(&failure, timer);
        } else {
            for hook in &self.on_failure {
                if let Err(panic) = catch(|| hook(&failure)) {
                    log::error!(
                        "{} (and the failure handler panicked: {})",
                        one_line(&failure),
                        one_line(&panic)
                    );
                }
            }
            IN_FAILURE_HOOK.with(|inside| inside.set(false));
        }
        contain("the `Drop` of a task's error", || drop(failure));
    }

    pub(super) fn rejected(&self, call: &RejectedCall<'_>) {
        if !self.on_rejected.is_empty() && !IN_REJECTION_HOOK.with(|inside| inside.replace(true)) {
            self.on_rejected
                .iter()
                .for_each(|hook| contain("an `on_rejected` hook", || hook(call)));
            IN_REJECTION_HOOK.with(|inside| inside.set(false));
        }
    }

    /// A task must not run without its context, so a panic here fails the call.
    #[inline]
    pub(super) fn decoration(&self) -> Result<Option<Decoration>, TaskError> {
        if self.decorators.is_empty() {
            return Ok(None);
        }
        let nest = |mut outer: Decoration, mut inner: Decoration| -> Decoration {
            Box::new(move |task| outer(&mut || inner(task)))
        };
        catch(|| {
            self.decorators
                .iter()
                .map(|decorator| decorator())
                .reduce(nest)
        })
        .map_err(|panic| {
            TaskError::new(
                TaskErrorKind::Panicked,
                format!("in its decorator: {panic}"),
            )
        })
    }
}
