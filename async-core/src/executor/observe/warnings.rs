//! An executor's warnings. Each is logged at a limited rate, and names its cause.

use std::sync::Arc;
use std::time::Duration;

use async_calendar::display_duration;

use super::unfinished::Unfinished;
use crate::executor::settings::ExecutorSettings;
use crate::log::{Throttle, one_line, warn};
use crate::task::Header;

#[derive(Default)]
pub(in crate::executor) struct Warnings {
    holding: Throttle,
    rejecting: Throttle,
    refused_thread: Throttle,
    nearly_full: Throttle,
    stuck: Throttle,
    blocked: Throttle,
    retrying: Throttle,
    awaiting_backoffs: Throttle,
}

impl Warnings {
    pub(in crate::executor) fn holding(&self, executor: &str, task: &str) {
        if self.holding.allows() {
            warn!(
                "executor `{executor}` is full, and holds a call to `{task}` past its queue_capacity \
                 because the caller cannot block; pace the caller with `executor.ready().await`"
            );
        }
    }

    pub(in crate::executor) fn rejecting(
        &self,
        executor: &str,
        sizes: impl FnOnce() -> (Arc<ExecutorSettings>, u64),
    ) {
        if self.rejecting.allows() {
            let (settings, slots) = sizes();
            warn!(
                "executor `{executor}` is rejecting calls: its {slots} slots and its queue of {} are full \
                 (rejection = \"{}\"); raise max_size or queue_capacity, or slow the callers",
                settings.queue_capacity, settings.rejection
            );
        }
    }

    pub(in crate::executor) fn retrying(&self, call: &Header, pause: Duration) {
        if self.retrying.allows() {
            let (task, error) = (
                call.name(),
                one_line(&call.last_error().unwrap_or_default()),
            );
            let pause = display_duration(Duration::new(
                pause.as_secs(),
                pause.subsec_millis() * 1_000_000,
            ));
            warn!("an attempt of task `{task}` failed, and is retried in {pause}: {error}");
        }
    }

    pub(in crate::executor) fn awaiting_backoffs(&self, calls: impl FnOnce() -> Unfinished) {
        if self.awaiting_backoffs.allows() {
            warn!(
                "shutting down, and waiting for the backoffs on {}; a signal would cancel those \
                 that are not due within 10 s",
                calls()
            );
        }
    }

    pub(in crate::executor) fn refused_thread(&self, reason: &str) {
        if self.refused_thread.allows() {
            warn!("{reason}");
        }
    }

    pub(in crate::executor) fn nearly_full(&self, executor: &str, queued: u64, capacity: u64) {
        if self.nearly_full.allows() {
            warn!(
                "the queue of executor `{executor}` is nearly full ({queued} calls, queue_capacity \
                 {capacity}): calls come faster than they end; raise core_size, or slow the callers"
            );
        }
    }

    pub(in crate::executor) fn stuck(&self, seconds: u32, calls: &Unfinished) {
        if self.stuck.allows() {
            warn!(
                "no progress for {seconds} s on {calls}; if these tasks wait for the queued ones through \
                 a channel, a spawned task or another executor, they will wait for ever"
            );
        }
    }

    pub(in crate::executor) fn blocked(&self, executor: &str, calls: &Unfinished) {
        if self.blocked.allows() {
            warn!(
                "the async threads of executor `{executor}` are blocked ({calls}): an `async fn` is \
                 blocking or computing without an await; make it a plain `fn`"
            );
        }
    }
}
