//! What can stand in the way of a job whose options are each valid: the one check behind start-up,
//! reload, `schedule` and `reschedule`.

use super::cluster;
use super::declared::Declared;
use super::spec::{Setup, Spec};
use crate::inject::Missing;
use crate::registry::TaskFn;

/// An annotated function, as far as the configuration cannot change it.
pub(super) struct Function {
    pub(super) declared: &'static Declared,
    /// Its `#[async_task]`.
    pub(super) task: Option<&'static TaskFn>,
    /// The managed values that it lacks, which is no fault while it is disabled.
    pub(super) missing: Vec<Missing>,
}

/// What the app has to offer.
#[derive(Clone, Copy)]
pub(super) struct Offer<'a> {
    pub(super) executor_exists: &'a dyn Fn(&str) -> bool,
    pub(super) has_store: bool,
}

pub(super) struct Fault {
    /// The option to blame.
    pub(super) key: Option<&'static str>,
    /// Completes a sentence about the job.
    pub(super) message: String,
    pub(super) fix: Option<String>,
}

pub(super) fn faults(
    name: &str,
    function: Option<&Function>,
    (spec, setup): (&Spec, &Setup),
    offer: Offer<'_>,
) -> Vec<Fault> {
    let mut faults = Vec::new();
    let mut fault = |key, message, fix| faults.push(Fault { key, message, fix });
    if let Some(executor) = &spec.options.executor
        && !(offer.executor_exists)(executor)
    {
        let fix = format!("add an [executors.{executor}] table");
        fault(Some("executor"), no_executor(executor), Some(fix));
    }
    if let Some(Err(error)) = spec.options.retry.map(|retry| retry.check()) {
        fault(Some("retry"), format!("has a bad `retry`: {error}"), None);
    }
    if let Some(function) = function {
        let lacks_retry = (function.task).is_some_and(|task| task.retry_policy().is_none());
        if lacks_retry && spec.options.retry.is_some() {
            let message =
                "is given `retry`, but its `#[async_task]` has none, so it cannot be retried";
            let place = function.declared.place();
            let fix = format!("add `retry(..)` to the `#[async_task]` of {place}");
            fault(Some("retry"), message.into(), Some(fix));
        }
        if function.task.is_some_and(|task| task.is_durable) {
            let fix = "call the durable function from a job; with `cluster`, once for all replicas";
            fault(None, "cannot be durable itself".into(), Some(fix.into()));
        }
        for missing in (function.missing.iter()).filter(|_| !setup.schedules.is_empty()) {
            fault(None, format!("cannot run: {missing}"), None);
        }
    }
    if setup.cluster && !offer.has_store {
        let message = "has `cluster`, but no store is configured";
        fault(
            Some("cluster"),
            message.into(),
            Some(cluster::NO_TABLE.into()),
        );
    }
    if let Some(why) = setup
        .cluster
        .then(|| crate::store::fault_in_name(name))
        .flatten()
    {
        fault(None, format!("has `cluster`, and {why}"), None);
    }
    if let Some(why) = setup.zone_fault() {
        fault(
            Some("zone"),
            format!("needs the machine's time zone: {why}"),
            None,
        );
    }
    faults
}

pub(super) fn no_executor(name: &str) -> String {
    format!("names the executor `{name}`, which is not configured")
}
