//! The two kinds of body. This file is compiled for each function, so it leaves all that it can to
//! `drive`.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use pin_project_lite::pin_project;
use tokio_util::sync::ReusableBoxFuture;

use super::call::{Call, Host, RunOn};
use super::cell::{Body, Cell};
use super::drive::{self, Again, OnRuntime, Work};
use super::order::MaybeOrdered;
use super::retry::Retry;
use super::state::{Kind, Status};
use super::verdict::Verdict;

/// A larger future or closure is boxed, since a debug build copies it on the stack at each move.
pub(crate) const LARGEST_INLINE: usize = 4096;

/// A closure that makes attempts, each of which gives an `R` in the end.
pub(crate) trait Closure<R>: Sized + Send + 'static {
    const REPEATS: bool;

    type Output;

    /// Leaves itself in `this` if it can be called again.
    fn call(this: &mut Option<Self>) -> Self::Output;

    fn when(&self, _value: &R) -> Retry {
        Retry::No
    }
}

const SPENT: &str = "an attempt has its body";

/// It consumes its arguments.
pub(crate) struct Once<F>(pub(crate) F);

impl<F: FnOnce() -> T + Send + 'static, T, R> Closure<R> for Once<F> {
    const REPEATS: bool = false;

    type Output = T;

    #[inline(always)]
    fn call(this: &mut Option<Self>) -> T {
        match this.take() {
            Some(Self(closure)) => closure(),
            None => unreachable!("{SPENT}"),
        }
    }
}

/// It clones its arguments for each attempt. The second closure is the attribute's `when`.
pub(crate) struct Repeated<F, W>(pub(crate) F, pub(crate) W);

impl<F, W, T, R> Closure<R> for Repeated<F, W>
where
    F: FnMut() -> T + Send + 'static,
    W: Fn(&R) -> Retry + Send + 'static,
{
    const REPEATS: bool = true;

    type Output = T;

    #[inline(always)]
    fn call(this: &mut Option<Self>) -> T {
        this.as_mut().expect(SPENT).0()
    }

    fn when(&self, value: &R) -> Retry {
        self.1(value)
    }
}

/// The `when` of a `retry` that has none.
pub fn always<R>(_value: &R) -> Retry {
    Retry::Backoff
}

/// The body of a `fn`.
pub(crate) struct Blocking<C>(pub(crate) C);

impl<C: Closure<R, Output = R>, R: Send + 'static> Body<R> for Blocking<C> {
    const KIND: Kind = Kind::Blocking;

    type Closure = C;

    #[inline(always)]
    fn into_closure(self) -> C {
        self.0
    }

    #[inline(always)]
    fn run<'a, V: Verdict<R>, K: MaybeOrdered>(
        cell: &'a Cell<Self, R, V, K>,
        this: &'a Arc<dyn Call>,
        host: &'a dyn Host,
        on: RunOn<'a, '_>,
    ) {
        let mut work = Taken {
            cell,
            body: &mut None,
            step: Whole,
        };
        drive::on_thread(
            cell.core(),
            &mut work,
            this,
            host,
            matches!(on, RunOn::Thread),
        );
    }
}

/// The body of an `async fn`.
pub(crate) struct Async<C>(pub(crate) C);

impl<C: Closure<R, Output: Future<Output = R> + Send + 'static>, R: Send + 'static> Body<R>
    for Async<C>
{
    const KIND: Kind = Kind::Async;

    type Closure = C;

    #[inline(always)]
    fn into_closure(self) -> C {
        self.0
    }

    #[inline(always)]
    fn run<'a, V: Verdict<R>, K: MaybeOrdered>(
        cell: &'a Cell<Self, R, V, K>,
        this: &'a Arc<dyn Call>,
        host: &'a dyn Host,
        on: RunOn<'a, '_>,
    ) {
        let RunOn::Runtime(worker) = on else {
            unreachable!("an async call is only given to a runtime");
        };
        let attempts = OnRuntime::new(cell.core(), this, host);
        if const { size_of::<C::Output>() > LARGEST_INLINE } {
            put(worker, cell, attempts, |body| Box::pin(C::call(body)));
        } else {
            put(worker, cell, attempts, C::call);
        }
    }
}

#[inline(always)]
fn put<'a, B, R, V, K, F>(
    worker: &mut ReusableBoxFuture<'a, ()>,
    cell: &'a Cell<B, R, V, K>,
    attempts: OnRuntime<'a, R, V>,
    make: impl Fn(&mut Option<B::Closure>) -> F + Send + 'a,
) where
    B: Body<R, Closure: Closure<R>>,
    R: Send + 'static,
    V: Verdict<R>,
    K: MaybeOrdered,
    F: Future<Output = R> + Send + 'a,
{
    let future = Driven {
        future: None,
        body: None,
        attempts,
        cell,
        make,
    };
    // Reusing the box takes a fifth of the code that a debug build has for each function.
    if const { cfg!(debug_assertions) } {
        *worker = ReusableBoxFuture::new(future);
    } else {
        worker.set(future);
    }
}

pin_project! {
    /// Has the room for the future that `make` makes. Its fields are dropped in this order.
    struct Driven<'a, B, R, V, K, F, M>
    where
        B: Body<R>,
        R: Send,
        R: 'static,
        V: Verdict<R>,
    {
        #[pin]
        future: Option<F>,
        body: Option<B::Closure>,
        attempts: OnRuntime<'a, R, V>,
        cell: &'a Cell<B, R, V, K>,
        make: M,
    }
}

impl<B, R, V, K, F, M> Future for Driven<'_, B, R, V, K, F, M>
where
    B: Body<R, Closure: Closure<R>>,
    R: Send + 'static,
    V: Verdict<R>,
    K: MaybeOrdered,
    F: Future<Output = R>,
    M: Fn(&mut Option<B::Closure>) -> F,
{
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let this = self.project();
        let step = Polled {
            future: this.future,
            make: &*this.make,
        };
        let mut work = Taken {
            cell: this.cell,
            body: this.body,
            step,
        };
        this.attempts.poll(&mut work, context)
    }
}

/// How an attempt at `C` goes on.
trait Step<C, R> {
    fn poll(&mut self, body: &mut Option<C>, context: &mut Context<'_>) -> Poll<R>;

    #[inline(always)]
    fn drop_future(&mut self) {}
}

struct Whole;

impl<C: Closure<R, Output = R>, R> Step<C, R> for Whole {
    #[inline(always)]
    fn poll(&mut self, body: &mut Option<C>, _: &mut Context<'_>) -> Poll<R> {
        Poll::Ready(C::call(body))
    }
}

struct Polled<'a, F, M> {
    future: Pin<&'a mut Option<F>>,
    make: &'a M,
}

impl<C, F: Future, M: Fn(&mut Option<C>) -> F> Step<C, F::Output> for Polled<'_, F, M> {
    #[inline(always)]
    fn poll(&mut self, body: &mut Option<C>, context: &mut Context<'_>) -> Poll<F::Output> {
        loop {
            match self.future.as_mut().as_pin_mut() {
                Some(future) => return future.poll(context),
                None => self.future.set(Some((self.make)(body))),
            }
        }
    }

    #[inline(always)]
    fn drop_future(&mut self) {
        self.future.set(None);
    }
}

/// A body that is out of its cell.
struct Taken<'a, B: Body<R>, R, V, K, S> {
    cell: &'a Cell<B, R, V, K>,
    body: &'a mut Option<B::Closure>,
    step: S,
}

impl<B, R, V, K, S> Work<R> for Taken<'_, B, R, V, K, S>
where
    B: Body<R, Closure: Closure<R>>,
    R: Send + 'static,
    V: Verdict<R>,
    K: MaybeOrdered,
    S: Step<B::Closure, R>,
{
    fn start(&mut self) -> Option<Status> {
        self.cell.start(self.body)
    }

    fn poll(&mut self, context: &mut Context<'_>) -> Poll<R> {
        self.step.poll(self.body, context)
    }

    fn drop_future(&mut self) {
        self.step.drop_future();
    }

    fn drop_body(&mut self) {
        *self.body = None;
    }

    fn again(&mut self) -> Option<&mut dyn Again<R>> {
        if const { <B::Closure as Closure<R>>::REPEATS } && self.body.is_some() {
            return Some(self);
        }
        None
    }
}

impl<B, R, V, K, S> Again<R> for Taken<'_, B, R, V, K, S>
where
    B: Body<R, Closure: Closure<R>>,
    R: Send + 'static,
    V: Verdict<R>,
    K: MaybeOrdered,
{
    fn when(&self, value: &R) -> Retry {
        self.body
            .as_ref()
            .map_or(Retry::No, |body| body.when(value))
    }

    fn suspend(&mut self, key: u64) -> bool {
        self.cell.suspend(self.body, key)
    }
}

/// Stands in for the body of a call that is resolved from outside.
pub(crate) struct NoBody;

impl<R> Body<R> for NoBody {
    const KIND: Kind = Kind::Blocking;

    type Closure = ();

    fn into_closure(self) {}

    fn run<'a, V: Verdict<R>, K: MaybeOrdered>(
        _: &'a Cell<Self, R, V, K>,
        _: &'a Arc<dyn Call>,
        _: &'a dyn Host,
        _: RunOn<'a, '_>,
    ) {
        unreachable!("such a call is never queued");
    }
}
