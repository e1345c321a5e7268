//! The part of a call that is the same for every function.

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use once_cell::race::OnceBox;
use tokio::sync::oneshot;

use super::context::{Args, Context};
use super::function::{Function, Overrides};
use super::observer::{Observed, Run};
use super::retry::RetryPolicy;
use super::state::{State, Status};
use crate::sync::BriefLock;
use crate::sync::atomic::AtomicU64;
use crate::sync::atomic::Ordering::{Acquire, Release};
use crate::time::Alarm;

pub(crate) struct Header {
    function: &'static Function,
    extras: OnceBox<Extras>,
    status: AtomicU64,
}

/// What a plain call does not pay for.
struct Extras {
    /// Boxed apart, so that a call with only a span fits the allocator's fastest sizes.
    given: Option<Box<Given>>,
    observed: OnceBox<Observed>,
    carried: BriefLock<Carried>,
}

/// What passes from the caller to the first attempt, and from each to the next.
#[derive(Default)]
pub(super) struct Carried {
    pub(super) context: Option<Context>,
    pub(super) failed_attempts: u32,
    pub(super) last_error: Option<Box<str>>,
    pub(super) watches: Option<Box<Watches>>,
}

/// What waits for a call before or between its attempts.
#[derive(Default)]
pub(super) struct Watches {
    /// Rings at the end of `timeout`, which covers all attempts.
    pub(super) deadline: Option<Alarm>,
    pub(super) attempt: Option<oneshot::Sender<()>>,
    pub(super) submit: Option<Waker>,
}

struct Given {
    args: Option<Box<str>>,
    overrides: Option<Arc<Overrides>>,
}

impl Extras {
    #[inline]
    fn new(given: Option<Box<Given>>, context: Option<Context>) -> Box<Self> {
        let carried = BriefLock::new(Carried {
            context,
            ..Carried::default()
        });
        Box::new(Self {
            given,
            observed: OnceBox::new(),
            carried,
        })
    }
}

impl Header {
    #[inline]
    pub(crate) fn new(function: &'static Function, status: Status) -> Self {
        Self {
            function,
            extras: OnceBox::new(),
            status: AtomicU64::new(status.0),
        }
    }

    #[inline]
    pub(crate) fn with(
        self,
        Args(args): Args,
        context: Option<Context>,
        overrides: Option<Arc<Overrides>>,
    ) -> Self {
        let given =
            (args.is_some() || overrides.is_some()).then(|| Box::new(Given { args, overrides }));
        if given.is_none() && context.is_none() {
            return self;
        }
        let extras = OnceBox::with_value(Extras::new(given, context));
        Self { extras, ..self }
    }

    /// Whether an attempt needs nothing but its body.
    #[inline]
    pub(super) fn is_plain(&self) -> bool {
        let times_attempts = |retry: &RetryPolicy| retry.values.attempt_timeout.is_some();
        self.extras.get().is_none()
            && self.function.timeout.is_none()
            && !self.function.retry.as_ref().is_some_and(times_attempts)
    }

    #[inline]
    pub(crate) fn status(&self) -> Status {
        Status(self.status.load(Acquire))
    }

    #[inline]
    pub(crate) fn state(&self) -> State {
        self.status().state()
    }

    /// The caller holds the cell's lock, so a plain store loses nothing.
    #[inline]
    pub(super) fn set_status(&self, status: Status) {
        self.status.store(status.0, Release);
    }

    /// For a call that is new.
    pub(crate) fn observe(&self, observed: Observed, context: Option<Context>) {
        _ = self.extras().observed.set(Box::new(observed));
        if context.is_some() {
            self.carry(|carried| carried.context = context);
        }
    }

    #[inline]
    pub(crate) fn observed(&self) -> Option<&Observed> {
        self.extras.get()?.observed.get()
    }

    /// `None` unless the call is a job's run.
    #[inline]
    pub(crate) fn run(&self) -> Option<&Run> {
        self.observed()?.run.as_ref()
    }

    /// Resolves when the next attempt has ended and been reported, or will never start.
    pub(crate) fn watch_attempt(&self) -> oneshot::Receiver<()> {
        let (watcher, ended) = oneshot::channel();
        self.carry(|carried| carried.watches.get_or_insert_default().attempt = Some(watcher));
        ended
    }

    /// For a call that is held. If it is submitted with no delay and is no duplicate, `action` is
    /// woken first, on the thread that submits it.
    pub(crate) fn before_submit(&self, action: Waker) {
        self.carry(|carried| carried.watches.get_or_insert_default().submit = Some(action));
    }

    pub(crate) fn take_before_submit(&self) -> Option<Waker> {
        self.carried(|carried| carried.watches.as_mut()?.submit.take())?
    }

    #[inline]
    pub(crate) fn function(&self) -> &'static Function {
        self.function
    }

    pub(crate) fn name(&self) -> &Arc<str> {
        self.run()
            .map_or_else(|| self.function.name(), |run| &run.name)
    }

    pub(super) fn args(&self) -> &str {
        let args = self
            .extras
            .get()
            .and_then(|extras| extras.given.as_ref()?.args.as_deref());
        (args.or_else(|| Some(self.observed()?.observer.args()))).unwrap_or_default()
    }

    #[inline]
    fn overrides(&self) -> Option<&Overrides> {
        self.extras.get()?.given.as_ref()?.overrides.as_deref()
    }

    #[inline]
    pub(super) fn timeout(&self) -> Option<Duration> {
        let own = || {
            self.overrides()
                .and_then(|it| it.timeout)
                .or(self.function.timeout)
        };
        self.run().and_then(|run| run.timeout).or_else(own)
    }

    #[inline]
    pub(crate) fn retry(&self) -> Option<&RetryPolicy> {
        let own =
            || (self.overrides().and_then(|it| it.retry.as_ref())).or(self.function.retry.as_ref());
        self.run().and_then(|run| run.retry.as_deref()).or_else(own)
    }

    /// `None` if the call carries nothing.
    #[inline]
    pub(super) fn carried<T>(&self, read: impl FnOnce(&mut Carried) -> T) -> Option<T> {
        Some(read(&mut self.extras.get()?.carried.lock()))
    }

    pub(super) fn carry(&self, change: impl FnOnce(&mut Carried)) {
        change(&mut self.extras().carried.lock());
    }

    pub(crate) fn last_error(&self) -> Option<String> {
        self.carried(|carried| carried.last_error.as_deref().map(String::from))?
    }

    fn extras(&self) -> &Extras {
        self.extras.get_or_init(|| Extras::new(None, None))
    }
}
