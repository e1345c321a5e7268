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
        let mut started = cell.start();
        let Some((_, status)) = started else {
            return;
        };
        let mut attempt = Attempt::begin(this, host, status, matches!(on, RunOn::Thread));
        let (mut value, mut again) = (None, None);
        attempt.step(&mut || {
            if let Some((Self(closure), _)) = started.take() {
                value = Some(closure.call(&mut again));
            }
        });
        if started.is_some() {
            drop_here(started);
        }
        cell.finish(&mut attempt, value, again.map(Self));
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
    let mut started = cell.start();
    let Some((_, status)) = started else {
        return;
    };
    let mut finisher = Finisher {
        cell,
        attempt: Attempt::begin(this, host, status, true),
        value: None,
        again: None,
    };
    let mut future = pin!(None);
    let mut interruptible = false;
    poll_fn(|context| {
        let Finisher {
            attempt,
            value,
            again,
            ..
        } = &mut finisher;
        let alive = !cell.header.status().is_cancelled()
            && attempt.step(&mut || {
                if let Some((Async(closure), _)) = started.take() {
                    future.set(Some(make(closure, again)));
                }
                if let Some(future) = future.as_mut().as_pin_mut().filter(|_| value.is_none())
                    && let Poll::Ready(returned) = future.poll(context)
                {
                    *value = Some(returned);
                }
            });
        if !alive || value.is_some() {
            return Poll::Ready(());
        }
        // The worker's waker never changes, so once is enough.
        interruptible = interruptible || this.wake_on_abort(context.waker());
        if interruptible {
            Poll::Pending
        } else {
            Poll::Ready(())
        }
    })
    .await;
    crate::unwind::contain("the `Drop` of a task's argument", || {
        started = None;
        future.set(None);
    });
}

/// Finishes the attempt when dropped, so that the call resolves even if its runtime stops under it.
struct Finisher<'a, C: AsyncClosure<R>, R: Send + 'static, V: Verdict<R>, K: MaybeOrdered> {
    cell: &'a Cell<Async<C>, R, V, K>,
    attempt: Attempt<'a>,
    value: Option<R>,
    again: Option<C>,
}

impl<C: AsyncClosure<R>, R: Send + 'static, V: Verdict<R>, K: MaybeOrdered> Drop
    for Finisher<'_, C, R, V, K>
{
    fn drop(&mut self) {
        let again = self.again.take().map(Async);
        self.cell
            .finish(&mut self.attempt, self.value.take(), again);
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
