//! What all executors of one app share: its hooks, its stage of life, and its service runtime.

use std::sync::{Arc, Weak};

use tokio::runtime::Handle;
use tokio::sync::Notify;

use super::{Executors, Hooks, Scope, scope};
use crate::sync::atomic::Ordering::SeqCst;
use crate::sync::atomic::{AtomicU8, AtomicU64};
use crate::time::Timer;

/// An app only ever moves down this list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    Running,
    /// A signal has come. Calls are still accepted.
    Stopping,
    /// Only the app's own threads may call.
    Draining,
    /// Nobody may call, but what was accepted still runs.
    Sealed,
    /// Nothing more is started.
    Closed,
}

pub(super) struct Shared {
    pub(super) hooks: Hooks,
    pub(super) service: Handle,
    pub(super) timer: Arc<Timer>,
    table: Weak<Executors>,
    stage: AtomicU8,
    /// Errands are work outside the pools that a drain must wait for.
    pub(super) errands_begun: AtomicU64,
    errands_under_way: AtomicU64,
    /// Notified whenever the app may have become idle.
    quiet: Notify,
}

impl Shared {
    pub(super) fn new(
        hooks: Hooks,
        service: Handle,
        timer: Arc<Timer>,
        table: Weak<Executors>,
    ) -> Self {
        let stage = AtomicU8::new(Stage::Running as u8);
        Self {
            hooks,
            service,
            timer,
            table,
            stage,
            errands_begun: AtomicU64::new(0),
            errands_under_way: AtomicU64::new(0),
            quiet: Notify::new(),
        }
    }

    /// Gives whether that was a step forward.
    pub(super) fn advance(&self, stage: Stage) -> bool {
        self.stage.fetch_max(stage as u8, SeqCst) < stage as u8
    }

    #[inline]
    pub(super) fn has_reached(&self, stage: Stage) -> bool {
        self.stage.load(SeqCst) >= stage as u8
    }

    #[inline]
    pub(super) fn is_closed(&self) -> bool {
        self.has_reached(Stage::Closed)
    }

    /// Whether the current thread may make a call.
    #[inline]
    pub(super) fn accepts(&self) -> bool {
        !self.has_reached(Stage::Draining)
            || (!self.has_reached(Stage::Sealed) && scope::is_inside(self))
    }

    /// Makes the current thread one of the app's own.
    pub(super) fn enter(&self) -> Option<Scope> {
        Some(self.table.upgrade()?.enter_inside())
    }

    pub(super) fn announce_quiet(&self) {
        self.quiet.notify_waiters();
    }

    /// Resolves once `is_idle` holds, which is asked again at each announcement.
    pub(super) async fn until(&self, is_idle: impl Fn() -> bool) {
        loop {
            let quiet = self.quiet.notified();
            if is_idle() {
                return;
            }
            quiet.await;
        }
    }

    pub(super) fn has_errands(&self) -> bool {
        self.errands_under_way.load(SeqCst) > 0
    }

    pub(super) fn errand(self: &Arc<Self>) -> Errand {
        self.errands_under_way.fetch_add(1, SeqCst);
        self.errands_begun.fetch_add(1, SeqCst);
        Errand(Arc::clone(self))
    }

    /// Runs `work`, which may reach user code, away from the service thread.
    pub(super) fn offload(self: Arc<Self>, work: impl FnOnce() + Send + 'static) {
        let errand = self.errand();
        let once = crate::task::waker_fn(move || {
            let _scope = errand.0.enter();
            work();
            drop(errand);
        });
        let offloaded = once.clone();
        // Tokio panics when the system refuses a thread. The work is then done on the spot.
        if crate::unwind::catch(|| self.service.spawn_blocking(|| offloaded.wake())).is_err() {
            once.wake();
        }
    }
}

pub(super) struct Errand(Arc<Shared>);

impl Drop for Errand {
    fn drop(&mut self) {
        self.0.errands_under_way.fetch_sub(1, SeqCst);
        self.0.announce_quiet();
    }
}
