//! The two kinds of body, and how each is driven to its end.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use tokio_util::sync::ReusableBoxFuture;

use super::run::Run;
use super::verdict::Verdict;
use super::{Call, Cell, Host, Lane};
use crate::unwind::contain;

/// Where a call is run.
pub(crate) enum Venue<'a, 'b> {
    /// On this pool thread.
    Thread,
    /// On the thread that made the call, which was never admitted to the pool.
    Caller,
    /// In this box, which the worker then polls. Calls share it, so that none allocates its own.
    Runtime(&'b mut ReusableBoxFuture<'a, ()>),
}

pub(crate) trait Body<R>: Sized + Send + 'static {
    const LANE: Lane;

    fn run<'a, V: Verdict<R>>(
        cell: &'a Cell<Self, R, V>,
        shared: &'a Arc<dyn Call>,
        host: &'a dyn Host,
        venue: Venue<'a, '_>,
    );
}

/// The body of a `fn`.
pub(crate) struct Blocking<F>(pub(crate) F);

impl<F, R> Body<R> for Blocking<F>
where
    F: FnOnce() -> R + Send + 'static,
    R: Send + 'static,
{
    const LANE: Lane = Lane::Blocking;

    fn run<'a, V: Verdict<R>>(
        cell: &'a Cell<Self, R, V>,
        shared: &'a Arc<dyn Call>,
        host: &'a dyn Host,
        venue: Venue<'a, '_>,
    ) {
        let mut body = cell.start();
        if body.is_none() {
            return;
        }
        let admitted = matches!(venue, Venue::Thread);
        let mut run = Run::begin(shared, host, admitted);
        let mut value = None;
        run.step(&mut || {
            if let Some(Self(body)) = body.take() {
                value = Some(body());
            }
        });
        if body.is_some() {
            contain("the `Drop` of a task's argument", || drop(body));
        }
        cell.finish(&mut run, value);
    }
}

/// The body of an `async fn`.
pub(crate) struct Async<F>(pub(crate) F);

impl<F, Fut, R> Body<R> for Async<F>
where
    F: FnOnce() -> Fut + Send + 'static,
    Fut: Future<Output = R> + Send + 'static,
    R: Send + 'static,
{
    const LANE: Lane = Lane::Async;

    fn run<'a, V: Verdict<R>>(
        cell: &'a Cell<Self, R, V>,
        shared: &'a Arc<dyn Call>,
        host: &'a dyn Host,
        venue: Venue<'a, '_>,
    ) {
        let Venue::Runtime(worker) = venue else {
            unreachable!("an async call is only given to a runtime");
        };
        worker.set(async move {
            let Some(Self(body)) = cell.start() else {
                return;
            };
            let run = Run::begin(shared, host, true);
            let mut finisher = Finisher {
                cell,
                run,
                value: None,
            };
            let mut future = pin!(Some(body()));
            let mut interruptible = false;
            poll_fn(|context| {
                let Finisher { cell, run, value } = &mut finisher;
                let alive = !cell.header().phase().is_aborted()
                    && run.step(&mut || {
                        if let Some(future) =
                            future.as_mut().as_pin_mut().filter(|_| value.is_none())
                            && let Poll::Ready(returned) = future.poll(context)
                        {
                            *value = Some(returned);
                        }
                    });
                if !alive || value.is_some() {
                    return Poll::Ready(());
                }
                // The worker's waker never changes, so once is enough.
                interruptible = interruptible || cell.wake_on_abort(context.waker());
                if interruptible {
                    Poll::Pending
                } else {
                    Poll::Ready(())
                }
            })
            .await;
            contain("the `Drop` of a task's argument", || future.set(None));
        });
    }
}

/// Finishes the call when dropped, so that it resolves even if its runtime stops under it.
struct Finisher<'a, B, R, V: Verdict<R>> {
    cell: &'a Cell<B, R, V>,
    run: Run<'a>,
    value: Option<R>,
}

impl<B, R, V: Verdict<R>> Drop for Finisher<'_, B, R, V> {
    fn drop(&mut self) {
        self.cell.finish(&mut self.run, self.value.take());
    }
}
