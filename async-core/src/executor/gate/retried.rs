//! The attempts that a test app's clock stands still for, since a backoff may follow them.

use std::sync::{Arc, Weak};

use crate::task::{Call, State};

/// Noted as they are queued, since a call that passes between workers can be seen nowhere else.
#[derive(Default)]
pub(super) struct Retried(Vec<Weak<dyn Call>>);

impl Retried {
    /// `call` is about to be queued, or just has been.
    pub(super) fn note(&mut self, call: &Arc<dyn Call>) {
        if call.header().retry().is_some() {
            if self.0.len() == self.0.capacity() {
                self.0.retain(|call| call.strong_count() > 0);
                self.0.reserve(self.0.len());
            }
            self.0.push(Arc::downgrade(call));
        }
    }

    /// Those that are queued or running. The others go to `dropped`, since they own users' keys.
    pub(super) fn under_way(&mut self, dropped: &mut Vec<Arc<dyn Call>>) -> Vec<Arc<dyn Call>> {
        let is_under_way = |call: &Arc<dyn Call>| {
            matches!(
                call.header().state(),
                State::New | State::Queued | State::Running
            )
        };
        let calls = self.0.drain(..).filter_map(|call| call.upgrade());
        let (under_way, others): (Vec<_>, Vec<_>) = calls.partition(is_under_way);
        dropped.extend(others);
        self.0.extend(under_way.iter().map(Arc::downgrade));
        under_way
    }
}
