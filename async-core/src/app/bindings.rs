//! How one app runs each annotated function.

use std::collections::BTreeMap;
use std::time::Duration;

use async_calendar::job::{Options, Retry};
use async_calendar::words::same_name;

use crate::RetryPolicy;
use crate::config::{Place, Problem, Problems};
use crate::executor::Executors;
use crate::inject::Values;
use crate::registry::{Binding, TaskFn, TaskId};

/// A function's attribute, with its table laid over it.
#[derive(Clone)]
pub(super) struct Bound {
    pub(super) task: &'static TaskFn,
    pub(super) executor: String,
    pub(super) timeout: Option<Duration>,
    pub(super) retry: Option<Retry>,
}

#[derive(Default)]
pub(super) struct Bindings(BTreeMap<TaskId, Bound>);

/// Why each call of a function is refused.
pub(super) type Refusals = BTreeMap<TaskId, String>;

impl Bindings {
    pub(super) fn add(&mut self, task: &'static TaskFn, executor: String, options: &Options) {
        let Options { timeout, retry, .. } = *options;
        self.0.insert(
            task.id(),
            Bound {
                task,
                executor,
                timeout,
                retry,
            },
        );
    }

    pub(super) fn executors(&self) -> impl Iterator<Item = &String> {
        self.0.values().map(|bound| &bound.executor)
    }

    /// Each function as it is `before` and here, in the order of their paths.
    pub(super) fn changes_from<'a>(&'a self, before: &'a Self) -> Vec<(&'a Bound, &'a Bound)> {
        let pairs = self
            .0
            .iter()
            .filter_map(|(id, new)| Some((before.0.get(id)?, new)));
        let mut changes = Vec::from_iter(pairs.filter(|(old, new)| {
            (old.timeout, old.retry) != (new.timeout, new.retry)
                || !same_name(&old.executor, &new.executor)
        }));
        changes.sort_by_key(|(_, new)| new.task.path());
        changes
    }

    /// Holds for the calls that are made from now on.
    pub(super) fn apply(&self, executors: &Executors, refusals: &Refusals) {
        executors.bind(|task| {
            let (bound, own) = (&self.0[&task.id()], task.options());
            // A call carries only what differs from its attribute.
            Binding {
                executor: bound.executor.clone(),
                timeout: bound.timeout.filter(|_| bound.timeout != own.timeout),
                retry: bound
                    .retry
                    .filter(|_| bound.retry != own.retry)
                    .map(RetryPolicy::of),
                refusal: refusals.get(&task.id()).cloned(),
            }
        });
    }
}

/// A value that a function takes and the app lacks is a problem, unless it `may_lack` them.
pub(super) fn check_values(values: &Values, may_lack: bool, problems: &mut Problems) -> Refusals {
    let mut refusals = Refusals::new();
    for task in TaskFn::all() {
        for missing in task.missing(values).map(|missing| missing.to_string()) {
            match may_lack {
                true => _ = refusals.entry(task.id()).or_insert(missing),
                false => problems.push(Problem::at(&Place::task(task), missing)),
            }
        }
    }
    refusals
}
