//! What all executors of one app share: its hooks, its stage of life, its timer and spare threads.

use std::sync::{Arc, OnceLock, Weak};

use tokio::runtime::Handle;
use tokio::sync::Notify;

use super::hooks::Hooks;
use super::keys::Keys;
use super::scope::{App, Scope};
use crate::sync::atomic::Ordering::SeqCst;
use crate::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};
use crate::sync::{Event, MODEL, wake_on_new_thread};
use crate::task::{Failure, waker_fn};
use crate::time::{Nanos, Timer, nanos};

/// An app only ever moves down this list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    Running,
    /// A signal has come. Calls are still accepted.
    Stopping,
    /// The app's own threads may call, and so may others while work from before is unfinished.
    Draining,
    /// Nobody may call, but what was accepted still runs.
    Sealed,
    /// Nothing more is started.
    Closed,
}

pub(super) struct Shared {
    pub(super) id: u64,
    pub(super) hooks: Hooks,
    pub(super) service: Handle,
    pub(super) timer: Arc<Timer>,
    pub(super) app: Weak<dyn App>,
    pub(super) keys: Keys,
    stage: AtomicU8,
    /// On the timer's clock.
    drain_began: OnceLock<Nanos>,
    is_signalled: AtomicBool,
    busy_begun: AtomicU64,
    busy_now: AtomicU64,
    /// Announced whenever the app may have become idle.
    pub(super) maybe_idle: Event,
    /// How often tasks are waiting for a call that had no turn yet.
    pub(super) waits_for_turns: AtomicU64,
    /// Notified when a task begins any wait meanwhile.
    pub(super) new_wait: Notify,
}

impl Shared {
    pub(super) fn new(
        hooks: Hooks,
        service: Handle,
        timer: Arc<Timer>,
        app: Weak<dyn App>,
    ) -> Self {
        static IDS: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(1);
        Self {
            id: IDS.fetch_add(1, SeqCst),
            hooks,
            service,
            timer,
            app,
            keys: Keys::default(),
            drain_began: OnceLock::new(),
            is_signalled: AtomicBool::new(false),
            stage: AtomicU8::new(Stage::Running as u8),
            busy_begun: AtomicU64::new(0),
            busy_now: AtomicU64::new(0),
            maybe_idle: Event::default(),
            waits_for_turns: AtomicU64::new(0),
            new_wait: Notify::new(),
        }
    }

    /// Gives whether that was a step forward.
    pub(super) fn advance(&self, stage: Stage) -> bool {
        if stage == Stage::Draining {
            self.drain_began.get_or_init(|| nanos(self.timer.elapsed()));
        }
        self.stage.fetch_max(stage as u8, SeqCst) < stage as u8
    }

    pub(super) fn drain_began(&self) -> Option<Nanos> {
        self.drain_began.get().copied()
    }

    pub(super) fn note_signal(&self) {
        self.is_signalled.store(true, SeqCst);
    }

    pub(super) fn is_signalled(&self) -> bool {
        self.is_signalled.load(SeqCst)
    }

    #[inline]
    pub(super) fn has_reached(&self, stage: Stage) -> bool {
        self.stage.load(SeqCst) >= stage as u8
    }

    #[inline]
    pub(super) fn is_closed(&self) -> bool {
        self.has_reached(Stage::Closed)
    }

    /// Makes the current thread one of the app's own.
    pub(super) fn enter(&self) -> Option<Scope> {
        Some(Scope::enter(self.app.upgrade()?, true))
    }

    /// Gives `failure` to the failure handler, on this thread.
    pub(super) fn report(&self, failure: Failure) {
        let timer = Some(&self.timer).filter(|_| !self.is_closed());
        self.hooks.failed(failure, timer);
    }

    /// Keeps the app from being idle, for work outside the pools.
    pub(super) fn busy(self: &Arc<Self>) -> Busy {
        self.busy_now.fetch_add(1, SeqCst);
        self.busy_begun.fetch_add(1, SeqCst);
        Busy(Arc::clone(self))
    }

    pub(super) fn is_busy(&self) -> bool {
        self.busy_now.load(SeqCst) > 0
    }

    pub(super) fn times_busy(&self) -> u64 {
        self.busy_begun.load(SeqCst)
    }

    /// Runs `work`, which may reach user code, on a spare thread. A drain waits for it.
    pub(super) fn offload(self: &Arc<Self>, work: impl FnOnce() + Send + 'static) {
        let busy = self.busy();
        let once = waker_fn(move || {
            let _scope = busy.0.enter();
            work();
            drop(busy);
        });
        let offloaded = once.clone();
        // The service may have stopped, and tokio panics when the system refuses it a thread.
        let spawn = || self.service.spawn_blocking(|| offloaded.wake());
        if MODEL || self.is_closed() || crate::unwind::catch(spawn).is_err() {
            wake_on_new_thread(once);
        }
    }
}

pub(crate) struct Busy(Arc<Shared>);

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.busy_now.fetch_sub(1, SeqCst);
        self.0.maybe_idle.announce();
    }
}
