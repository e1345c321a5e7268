//! Looks at a busy pool once a second, and warns of what an operator should know.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinHandle;

use super::Unfinished;
use super::pool::Pool;
use crate::log::{self, Throttle};
use crate::sync::atomic::AtomicBool;
use crate::sync::atomic::Ordering::SeqCst;

const PERIOD: Duration = Duration::from_secs(1);
/// Looks without progress before a pool with a backlog counts as stuck.
const STUCK: u32 = 5;
const NEARLY_FULL_PERCENT: u64 = 80;

#[derive(Default)]
pub(super) struct Monitor {
    watching: AtomicBool,
    pub(super) held: Throttle,
    pub(super) rejections: Throttle,
    pub(super) refused_thread: Throttle,
    nearly_full: Throttle,
    stuck: Throttle,
    blocked: Throttle,
}

impl Monitor {
    /// Watches until the pool is idle, so that an idle app has no timer running.
    pub(super) fn watch(pool: &Arc<Pool>) {
        if !pool.monitor.watching.load(SeqCst) && !pool.monitor.watching.swap(true, SeqCst) {
            pool.shared.service.spawn(
                Watch {
                    pool: Arc::clone(pool),
                    still: 0,
                    probe: None,
                }
                .run(),
            );
        }
    }
}

struct Watch {
    pool: Arc<Pool>,
    /// Looks in a row with a backlog and no call ended.
    still: u32,
    probe: Option<JoinHandle<()>>,
}

impl Watch {
    async fn run(mut self) {
        loop {
            let released = self.pool.ledger.released();
            tokio::time::sleep(PERIOD).await;
            let progressed = self.pool.ledger.released() != released;
            self.pool.sampler.relax(PERIOD / 2);
            self.check_queue(progressed);
            self.check_runtime();

            if !progressed && self.pool.is_idle() {
                self.pool.queue.trim();
                self.pool.monitor.watching.store(false, SeqCst);
                // A call that came just now saw the flag still set.
                if self.pool.is_idle() || self.pool.monitor.watching.swap(true, SeqCst) {
                    return;
                }
            }
        }
    }

    fn check_queue(&mut self, progressed: bool) {
        let Pool { name, monitor, .. } = &*self.pool;
        let queued = self.pool.load().queued as u64;
        let limits = self.pool.limits();
        let filled = queued.saturating_mul(100).checked_div(limits.capacity);
        if filled >= Some(NEARLY_FULL_PERCENT) && monitor.nearly_full.allows() {
            log::warn!(
                "the queue of executor `{name}` is nearly full ({queued} calls, queue_capacity {}): \
                 calls come faster than they end; raise core_size, or slow the callers",
                limits.capacity
            );
        }
        self.still = if queued > 0 && !progressed {
            self.still + 1
        } else {
            0
        };
        if self.still >= STUCK && monitor.stuck.allows() {
            log::warn!(
                "no progress for {} s on {}; if these tasks wait for the queued ones through a \
                 channel, a spawned task or another executor, they will wait for ever",
                self.still,
                Unfinished::of(&self.pool, queued as usize)
            );
        }
    }

    /// A trivial task that has not run after a whole period shows that no thread is free.
    fn check_runtime(&mut self) {
        let Pool {
            name,
            monitor,
            runtime,
            ..
        } = &*self.pool;
        if self.probe.as_ref().is_none_or(JoinHandle::is_finished) {
            let busy = runtime.started().filter(|_| !self.pool.is_idle());
            self.probe = busy.map(|runtime| runtime.spawn(async {}));
        } else if monitor.blocked.allows() {
            log::warn!(
                "the async threads of executor `{name}` are blocked ({}): an `async fn` is blocking \
                 or computing without an await; make it a plain `fn`",
                Unfinished::of(&self.pool, 0)
            );
        }
    }
}
