//! A call as queues and workers see it, with its types erased.

use std::sync::{Arc, LazyLock};
use std::task::Waker;
use std::time::{Duration, Instant};

use super::context::Ambient;
use super::{Extras, Host, Retry, Steering, TaskError, TaskFn, Venue};
use crate::sync::atomic::AtomicU8;
use crate::sync::atomic::Ordering::{Acquire, Release};

pub(crate) trait Call: Send + Sync {
    fn header(&self) -> &Header;

    /// Runs the call, unless it has been started or aborted already. Whoever comes first gets it,
    /// so a call may sit in the queue and in a loan at once.
    /// `shared` is this same call, for a timer to keep.
    fn run<'a>(&'a self, shared: &'a Arc<dyn Call>, host: &'a dyn Host, venue: Venue<'a, '_>);

    /// Resolves the handle to `error`. Gives the phase that the call was in, or `None` if it had
    /// resolved already. With `only_queued`, a running call is left alone too.
    fn abort(&self, host: &dyn Host, error: TaskError, only_queued: bool) -> Option<Phase>;

    /// Has `waker` woken when the running call is aborted. Gives `false` if it has been already.
    fn wake_on_abort(&self, waker: &Waker) -> bool;
}

/// Where a call's body runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lane {
    /// A `fn`, on a pool thread.
    Blocking,
    /// An `async fn`, on the executor's runtime.
    Async,
}

/// How far a call has come. Bits are only ever set, and only under the cell's lock.
///
/// - A call is *queued* while it is neither `STARTED` nor `RESOLVED`.
/// - `RESOLVED` is set once, by whoever fixes the outcome: the body's end, or an abort.
/// - A call that is `STARTED` holds its slot until `ENDED`, even if an abort has resolved it.
/// - An outcome that meets `DETACHED`, in either order, goes to the failure handler.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Phase(u8);

impl Phase {
    pub(super) const STARTED: u8 = 1;
    pub(super) const RESOLVED: u8 = 1 << 1;
    pub(super) const ENDED: u8 = 1 << 2;
    pub(super) const DETACHED: u8 = 1 << 3;
    pub(super) const ABORTED: u8 = 1 << 4;

    pub(super) fn has(self, bits: u8) -> bool {
        self.0 & bits != 0
    }

    pub(crate) fn is_queued(self) -> bool {
        !self.has(Self::STARTED | Self::RESOLVED)
    }

    pub(crate) fn is_running(self) -> bool {
        self.has(Self::STARTED) && !self.has(Self::ENDED)
    }

    pub(crate) fn is_resolved(self) -> bool {
        self.has(Self::RESOLVED)
    }

    pub(crate) fn is_aborted(self) -> bool {
        self.has(Self::ABORTED)
    }
}

/// An instant in five bytes, which fit beside a call's phase. It counts 128 ns steps, and wraps
/// after 39 hours.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stamp([u8; 5]);

impl Stamp {
    const STEP_BITS: u32 = 7;

    pub(crate) fn of(instant: Instant) -> Self {
        static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
        let steps = instant.duration_since(*EPOCH).as_nanos() >> Self::STEP_BITS;
        Self(std::array::from_fn(|byte| (steps >> (8 * byte)) as u8))
    }

    pub(crate) fn since(self, earlier: Self) -> Duration {
        let steps = |Self([a, b, c, d, e]): Self| u64::from_le_bytes([0, 0, 0, a, b, c, d, e]);
        Duration::from_nanos(steps(self).wrapping_sub(steps(earlier)) >> 24 << Self::STEP_BITS)
    }
}

/// The part of a call that is the same for every function.
pub(crate) struct Header {
    function: &'static TaskFn,
    extras: Option<Box<Extras>>,
    /// When the call was made, if it is one of those sampled for the percentiles.
    pub(super) sampled: Option<Stamp>,
    phase: AtomicU8,
    pub(crate) lane: Lane,
}

impl Header {
    #[inline]
    pub(crate) fn new(
        function: &'static TaskFn,
        lane: Lane,
        extras: Option<Box<Extras>>,
        sampled: Option<Stamp>,
    ) -> Self {
        Self {
            function,
            extras,
            sampled,
            phase: AtomicU8::new(0),
            lane,
        }
    }

    #[inline]
    pub(crate) fn phase(&self) -> Phase {
        Phase(self.phase.load(Acquire))
    }

    /// The caller holds the cell's lock, so a plain store loses nothing.
    #[inline]
    pub(super) fn advance(&self, from: Phase, bits: u8) {
        self.phase.store(from.0 | bits, Release);
    }

    #[inline]
    pub(crate) fn steering(&self) -> Option<&Steering> {
        self.extras.as_ref()?.steering.get()
    }

    pub(crate) fn steer(&self, steering: Steering, span: tracing::Span) {
        let extras = self.extras.as_ref().expect("a run has extras");
        _ = extras.steering.set(steering);
        let ambient = Ambient {
            span,
            decoration: None,
        };
        let _callers = extras.ambient.lock().replace(ambient);
    }

    pub(super) fn note_step(&self) {
        if let Some((extras, steering)) = self.extras.as_ref().zip(self.steering())
            && extras
                .steps
                .fetch_add(1, std::sync::atomic::Ordering::SeqCst)
                == 1
        {
            steering.observer.ended();
        }
    }

    pub(crate) fn name(&self) -> &Arc<str> {
        self.steering()
            .map_or_else(|| self.function.name(), |steering| &steering.name)
    }

    pub(super) fn args(&self) -> &str {
        self.extras
            .as_ref()
            .and_then(|extras| extras.args.as_deref())
            .unwrap_or_default()
    }

    #[inline]
    pub(super) fn timeout(&self) -> Option<Duration> {
        self.steering()
            .and_then(|steering| steering.timeout)
            .or(self.function.time_limit())
    }

    pub(crate) fn retry(&self) -> Option<Retry> {
        self.steering()
            .and_then(|steering| steering.retry)
            .or(self.function.retry_policy())
    }

    #[inline]
    pub(super) fn take_ambient(&self) -> Option<Ambient> {
        self.extras.as_ref()?.ambient.lock().take()
    }
}
