//! The part of a call that is the same for every function.

use std::sync::Arc;
use std::time::Duration;

use once_cell::race::OnceBox;

use super::context::{Args, Context};
use super::function::Function;
use super::observer::Run;
use super::retry::Retry;
use super::state::{Kind, State, Status};
use crate::sync::Mutex;
use crate::sync::atomic::AtomicU64;
use crate::sync::atomic::Ordering::{Acquire, Release};
use crate::time::Alarm;

pub(crate) struct Header {
    function: &'static Function,
    extras: OnceBox<Extras>,
    status: AtomicU64,
}

/// What a plain call does not pay for.
#[derive(Default)]
struct Extras {
    args: Option<Box<str>>,
    run: OnceBox<Run>,
    carried: Mutex<Carried>,
}

/// What passes from the caller to the first attempt, and from each to the next.
#[derive(Default)]
pub(super) struct Carried {
    pub(super) context: Option<Context>,
    /// Rings at the end of `timeout`, which covers all attempts.
    pub(super) deadline: Option<Box<Alarm>>,
    pub(super) failed_attempts: u32,
    pub(super) last_error: Option<Box<str>>,
}

impl Header {
    #[inline]
    pub(crate) fn new(
        function: &'static Function,
        kind: Kind,
        (state, data): (State, u64),
        Args(args): Args,
        context: Option<Context>,
    ) -> Self {
        let extras = match (args, context) {
            (None, None) => OnceBox::new(),
            (args, context) => OnceBox::with_value(Box::new(Extras {
                args,
                run: OnceBox::new(),
                carried: Mutex::new(Carried {
                    context,
                    ..Carried::default()
                }),
            })),
        };
        Self {
            function,
            extras,
            status: AtomicU64::new(Status::new(kind).to(state, data).0),
        }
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

    /// For a call that has no handle.
    pub(crate) fn detached(self) -> Self {
        self.set_status(self.status().detached());
        self
    }

    /// Makes a new call a job's run.
    pub(crate) fn set_run(&self, run: Run, context: Option<Context>) {
        _ = self.extras().run.set(Box::new(run));
        if context.is_some() {
            self.carry(|carried| carried.context = context);
        }
    }

    #[inline]
    pub(crate) fn run(&self) -> Option<&Run> {
        self.extras.get()?.run.get()
    }

    pub(crate) fn name(&self) -> &Arc<str> {
        self.run()
            .map_or_else(|| self.function.name(), |run| &run.name)
    }

    pub(super) fn args(&self) -> &str {
        let args = self.extras.get().and_then(|extras| extras.args.as_deref());
        args.unwrap_or_default()
    }

    #[inline]
    pub(super) fn timeout(&self) -> Option<Duration> {
        (self.run().and_then(|run| run.timeout)).or(self.function.timeout)
    }

    pub(super) fn retry(&self) -> Option<Retry> {
        (self.run().and_then(|run| run.retry)).or(self.function.retry)
    }

    /// `None` if the call carries nothing.
    #[inline]
    pub(super) fn carried<T>(&self, read: impl FnOnce(&mut Carried) -> T) -> Option<T> {
        Some(read(&mut self.extras.get()?.carried.lock()))
    }

    pub(super) fn carry(&self, change: impl FnOnce(&mut Carried)) {
        change(&mut self.extras().carried.lock());
    }

    pub(super) fn last_error(&self) -> Option<String> {
        self.carried(|carried| carried.last_error.as_deref().map(String::from))?
    }

    fn extras(&self) -> &Extras {
        self.extras.get_or_init(Box::default)
    }
}
