//! The one allocation of a call: its body, then its result, and who waits for it.
//!
//! This file is compiled for each function, so it leaves all that it can to the [`Core`].

use std::marker::PhantomData;
use std::mem;
use std::sync::Arc;
use std::task::Waker;

use super::call::{Call, Host, Join, RunOn};
use super::core::{Core, Erased, Holds, Inner, Stage};
use super::error::TaskError;
use super::header::Header;
use super::order::{MaybeOrdered, OrderKey};
use super::state::{Kind, State, Status};
use super::verdict::Verdict;
use crate::sync::BriefLock;

/// What a call runs.
pub(crate) trait Body<R>: Sized + 'static {
    const KIND: Kind;

    /// What the cell keeps.
    type Closure: Send + 'static;

    fn into_closure(self) -> Self::Closure;

    fn run<'a, V: Verdict<R>, K: MaybeOrdered>(
        cell: &'a Cell<Self, R, V, K>,
        this: &'a Arc<dyn Call>,
        host: &'a dyn Host,
        on: RunOn<'a, '_>,
    );
}

pub(crate) struct Cell<B: Body<R>, R, V, K = ()> {
    core: Core<V, Contents<B::Closure, R>>,
    key: K,
}

enum Contents<C, R> {
    Body(C),
    Stage(Stage<R>),
}

impl<C: Send + 'static, R: Send + 'static> Holds<R> for Contents<C, R> {
    #[inline]
    fn stage(&mut self) -> Option<&mut Stage<R>> {
        match self {
            Self::Body(_) => None,
            Self::Stage(stage) => Some(stage),
        }
    }

    fn vacate(&mut self, body: &mut Option<Box<dyn Send>>) -> &mut Stage<R> {
        loop {
            match self {
                Self::Stage(stage) => return stage,
                Self::Body(_) => {
                    let left = mem::replace(self, Self::Stage(Stage::Empty));
                    if const { mem::needs_drop::<C>() } {
                        *body = Some(Box::new(left));
                    }
                }
            }
        }
    }
}

impl<B: Body<R>, R: Send + 'static, V: Verdict<R>, K: MaybeOrdered> Cell<B, R, V, K> {
    #[inline]
    pub(crate) fn new(header: Header, body: B, key: K) -> Arc<Self> {
        let inner = BriefLock::new(Inner {
            waiter: None,
            contents: Contents::Body(body.into_closure()),
        });
        let core = Core {
            header,
            verdict: PhantomData,
            inner,
        };
        Arc::new(Self { core, key })
    }

    #[inline(always)]
    pub(super) fn core(&self) -> &Erased<R, V> {
        &self.core
    }

    /// Moves the body to `body`, if the call is queued. Gives its status in the queue.
    #[inline]
    pub(super) fn start(&self, body: &mut Option<B::Closure>) -> Option<Status> {
        let mut inner = self.core.inner.lock();
        let status = self.core.header.status();
        // One that `Submit` has made is still new if its caller runs it.
        if !matches!(status.state(), State::Queued | State::New) {
            return None;
        }
        self.core.header.set_status(status.to(State::Running, 0));
        match mem::replace(&mut inner.contents, Contents::Stage(Stage::Running(None))) {
            Contents::Body(closure) => *body = Some(closure),
            Contents::Stage(_) => unreachable!("a queued call has its body"),
        }
        Some(status)
    }

    /// Gives a running call its body back, and makes it pending.
    pub(super) fn suspend(&self, body: &mut Option<B::Closure>, key: u64) -> bool {
        let mut inner = self.core.inner.lock();
        let status = self.core.header.status();
        let Some(body) = body.take_if(|_| status.state() == State::Running) else {
            return false;
        };
        self.core.header.set_status(status.to(State::Pending, key));
        let _runner = mem::replace(&mut inner.contents, Contents::Body(body));
        drop(inner);
        true
    }
}

impl<B: Body<R>, R: Send + 'static, V: Verdict<R>, K: MaybeOrdered> Call for Cell<B, R, V, K> {
    fn header(&self) -> &Header {
        &self.core.header
    }

    fn order_key(&self) -> Option<&dyn OrderKey> {
        self.key.key()
    }

    fn run<'a>(&'a self, this: &'a Arc<dyn Call>, host: &'a dyn Host, on: RunOn<'a, '_>) {
        B::run(self, this, host, on);
    }

    fn update(&self, change: &dyn Fn(Status) -> Option<Status>) -> bool {
        self.core().update(change)
    }

    fn abort(
        &self,
        host: &dyn Host,
        error: TaskError,
        wanted: fn(State) -> bool,
    ) -> Option<Status> {
        self.core().abort(host, error, wanted)
    }

    fn interrupt(&self, earlier: u32) {
        self.core().interrupt(earlier);
    }

    fn wake_on_abort(&self, waker: &Waker) -> bool {
        self.core().wake_on_abort(waker)
    }

    fn wake_waiter(&self) {
        self.core().wake_waiter();
    }
}

impl<B: Body<R>, R: Send + 'static, V: Verdict<R>, K: MaybeOrdered> Join<R> for Cell<B, R, V, K> {
    fn take(&self) -> Option<Result<R, TaskError>> {
        self.core().take()
    }

    fn wake_on_resolve(&self, waker: &Waker) -> bool {
        self.core().wake_on_resolve(waker)
    }

    fn detach(&self, host: &dyn Host) {
        self.core().detach(host);
    }
}
