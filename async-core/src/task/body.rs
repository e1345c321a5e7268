//! The two kinds of body, and how an attempt at each is driven to its end.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use super::attempt::Attempt;
use super::call::{Call, Host, RunOn};
use super::cell::{Body, Cell, drop_here};
use super::order::MaybeOrdered;
use super::retry::Retry;
use super::state::Kind;
use super::verdict::Verdict;

/// A larger future or closure is boxed, since a debug build copies it on the stack at each move.
pub(crate) const LARGEST_INLINE: usize = 4096;

/// A closure that makes attempts, each of which gives an `R` in the end.
pub(crate) trait Closure<R>: Sized + Send + 'static {
    type Output;

    /// Gives itself back, if it can be called again.
    fn call(self, again: &mut Option<Self>) -> Self::Output;

    fn when(&self, _value: &R) -> Retry {
        Retry::No
    }
}

/// It consumes its arguments.
pub(crate) struct Once<F>(pub(crate) F);

impl<F: FnOnce() -> T + Send + 'static, T, R> Closure<R> for Once<F> {
    type Output = T;

    #[inline(always)]
    fn call(self, _: &mut Option<Self>) -> T {
        self.0()
    }
}

/// It clones its arguments for each attempt. The second closure is the attribute's `when`.
pub(crate) struct Repeated<F, W>(pub(crate) F, pub(crate) W);

impl<F, W, T, R> Closure<R> for Repeated<F, W>
where
    F: FnMut() -> T + Send + 'static,
    W: Fn(&R) -> Retry + Send + 'static,
{
    type Output = T;

    #[inline(always)]
    fn call(self, again: &mut Option<Self>) -> T {
        again.insert(self).0()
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

    fn when(&self, value: &R) -> Retry {
        self.0.when(value)
    }

    fn run<'a, V: Verdict<R>, K: MaybeOrdered>(
        cell: &'a Cell<Self, R, V, K>,
        this: &'a Arc<dyn Call>,
        host: &'a dyn Host,
        on: RunOn<'a, '_>,
    ) {
        let Some((body, status)) = cell.start() else {
            return;
        };
        let mut attempt = Attempt::new(
            this,
            &cell.header,
            host,
            status,
            matches!(on, RunOn::Thread),
        );
        attempt.begin();
        let mut body = Some(body);
        while body.is_some() {
            let (mut value, mut again) = (None, None);
            attempt.step(&mut || {
                if let Some(Self(closure)) = body.take() {
                    value = Some(closure.call(&mut again));
                }
            });
            if body.is_some() {
                drop_here(body);
            }
            body = cell.finish(&mut attempt, value, again.map(Self));
        }
    }
}

/// The body of an `async fn`.
pub(crate) struct Async<C>(pub(crate) C);

pub(crate) trait AsyncClosure<R>:
    Closure<R, Output: Future<Output = R> + Send + 'static>
{
}

impl<C: Closure<R, Output: Future<Output = R> + Send + 'static>, R> AsyncClosure<R> for C {}

impl<C: AsyncClosure<R>, R: Send + 'static> Body<R> for Async<C> {
    const KIND: Kind = Kind::Async;

    fn when(&self, value: &R) -> Retry {
        self.0.when(value)
    }

    fn run<'a, V: Verdict<R>, K: MaybeOrdered>(
        cell: &'a Cell<Self, R, V, K>,
        this: &'a Arc<dyn Call>,
        host: &'a dyn Host,
        on: RunOn<'a, '_>,
    ) {
        let RunOn::Runtime(worker) = on else {
            unreachable!("an async call is only given to a runtime");
        };
        if const { size_of::<C::Output>() > LARGEST_INLINE } {
            worker.set(drive(cell, this, host, |closure, again| {
                Box::pin(closure.call(again))
            }));
        } else {
            worker.set(drive(cell, this, host, C::call));
        }
    }
}

async fn drive<
    'a,
    C: AsyncClosure<R>,
    R: Send + 'static,
    V: Verdict<R>,
    K: MaybeOrdered,
    F: Future<Output = R>,
>(
    cell: &'a Cell<Async<C>, R, V, K>,
    this: &'a Arc<dyn Call>,
    host: &'a dyn Host,
    make: impl Fn(C, &mut Option<C>) -> F,
) {
    let Some((body, status)) = cell.start() else {
        return;
    };
    let mut running = Running {
        cell,
        attempt: Attempt::new(this, &cell.header, host, status, true),
        is_over: false,
    };
    running.attempt.begin();
    let mut body = Some(body);
    while body.is_some() {
        let (mut future, mut value, mut again) = (pin!(None), None, None);
        let mut interruptible = false;
        poll_fn(|context| {
            let alive = !cell.header.status().is_cancelled()
                && running.attempt.step(&mut || {
                    if let Some(Async(closure)) = body.take() {
                        future.set(Some(make(closure, &mut again)));
                    }
                    if let Some(future) = future.as_mut().as_pin_mut().filter(|_| value.is_none())
                        && let Poll::Ready(returned) = future.poll(context)
                    {
                        value = Some(returned);
                    }
                });
            // The worker's waker never changes, so once is enough.
            let goes_on =
                alive && value.is_none() && (interruptible || this.wake_on_abort(context.waker()));
            interruptible = true;
            if goes_on {
                Poll::Pending
            } else {
                Poll::Ready(())
            }
        })
        .await;
        crate::unwind::contain("the `Drop` of a task's argument", || future.set(None));
        // An attempt that was interrupted before its first poll has not used the body.
        body = cell.finish(&mut running.attempt, value, again.map(Async).or(body));
        running.is_over = body.is_none();
        if body.is_some() {
            tokio::task::coop::consume_budget().await;
        }
    }
}

/// Finishes the attempt when dropped, so that the call resolves even if its runtime stops under it.
struct Running<'a, C: AsyncClosure<R>, R: Send + 'static, V: Verdict<R>, K: MaybeOrdered> {
    cell: &'a Cell<Async<C>, R, V, K>,
    attempt: Attempt<'a>,
    is_over: bool,
}

impl<C: AsyncClosure<R>, R: Send + 'static, V: Verdict<R>, K: MaybeOrdered> Drop
    for Running<'_, C, R, V, K>
{
    fn drop(&mut self) {
        if !self.is_over {
            self.cell.finish(&mut self.attempt, None, None);
        }
    }
}

/// Stands in for the body of a call that is resolved from outside.
pub(crate) struct NoBody;

impl<R> Body<R> for NoBody {
    const KIND: Kind = Kind::Blocking;

    fn run<'a, V: Verdict<R>, K: MaybeOrdered>(
        _: &'a Cell<Self, R, V, K>,
        _: &'a Arc<dyn Call>,
        _: &'a dyn Host,
        _: RunOn<'a, '_>,
    ) {
        unreachable!("such a call is never queued");
    }
}
