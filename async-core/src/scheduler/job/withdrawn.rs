//! Runs that a job has taken back, to be cancelled once no lock is held.

use super::body::Body;
use super::state::Run;
use crate::executor::CallRef;
use crate::task::{TaskError, TaskErrorKind};

/// What was taken from a job. Dropping it cancels the runs, and so runs user code: it must outlive
/// every lock.
#[derive(Default)]
#[must_use]
pub(in crate::scheduler) struct Withdrawn {
    pub(super) calls: Vec<CallRef>,
    pub(super) queued: Option<Box<Run>>,
    pub(in crate::scheduler) body: Option<Body>,
    /// The tick of a one-shot was queued.
    pub(in crate::scheduler) had_one_shot: bool,
    /// A run is still going, and [`Owner::free_name`](super::Owner::free_name) will tell of its end.
    pub(in crate::scheduler) holds_name: bool,
}

impl Drop for Withdrawn {
    fn drop(&mut self) {
        for call in &self.calls {
            call.cancel_unstarted(cancelled());
        }
    }
}

pub(super) fn cancelled() -> TaskError {
    TaskError::from(TaskErrorKind::Cancelled).expected()
}
