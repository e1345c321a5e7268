//! Keeps what the failure handler is told.

use std::sync::{Arc, Mutex};

use async_core::{Failure, FailureKind};

/// A copy of one [`Failure`]; each field is the method of that name.
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "the fields mirror `Failure`")]
pub struct Report {
    pub task: String,
    pub executor: String,
    pub args: String,
    pub kind: FailureKind,
    pub cause: String,
}

/// Keeps what the failure handler is told. Clones share one list.
#[derive(Clone, Debug, Default)]
pub struct Reports(Arc<Mutex<Vec<Report>>>);

impl Reports {
    /// The handler to give to `on_failure`.
    pub fn handler(&self) -> impl Fn(&Failure) + Send + Sync + use<> {
        let reports = Arc::clone(&self.0);
        move |failure| {
            reports.lock().unwrap().push(Report {
                task: failure.task().into(),
                executor: failure.executor().into(),
                args: failure.args().into(),
                kind: failure.kind(),
                cause: failure.cause().into(),
            });
        }
    }

    /// The reports so far.
    pub fn all(&self) -> Vec<Report> {
        self.0.lock().unwrap().clone()
    }

    /// The kind of each report so far.
    pub fn kinds(&self) -> Vec<FailureKind> {
        self.all().iter().map(|report| report.kind).collect()
    }
}
