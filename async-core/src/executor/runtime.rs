//! The tokio runtime of an executor, and the workers on it that run `async fn`s.
//!
//! A worker is one tokio task that holds a slot and polls call after call. So a busy queue costs no
//! spawn for each call, and a socket still wakes its call as directly as in plain tokio.

use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::task::Poll;
use std::time::Duration;

use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::coop;
use tokio_util::sync::ReusableBoxFuture;

use super::Executor;
use super::batch::Batch;
use super::pool::Pool;
use super::retry::sleep;
use super::seat::{Role, Seat, Taken};
use super::shift::{Order, Shift};
use super::stream::{NAP, Standby};
use crate::sync::Mutex;
use crate::task::{Lane, Pace, TaskError, TaskErrorKind, Venue};

pub(super) struct PoolRuntime {
    handle: OnceLock<Handle>,
    own: Mutex<Option<Runtime>>,
    pub(super) is_shared: bool,
    /// Workers come and go, so they keep their sense of pace here.
    pace: Mutex<Pace>,
}

impl PoolRuntime {
    pub(super) fn new(shared: Option<Handle>) -> Self {
        Self {
            is_shared: shared.is_some(),
            handle: shared.map_or_else(OnceLock::new, OnceLock::from),
            own: Mutex::default(),
            pace: Mutex::default(),
        }
    }

    pub(super) fn started(&self) -> Option<&Handle> {
        self.handle.get()
    }

    /// The threads of the pool's own runtime.
    pub(super) fn threads(&self) -> usize {
        self.own
            .lock()
            .as_ref()
            .map_or(0, |runtime| runtime.metrics().num_workers())
    }

    /// Starts the runtime on first use, which is by a call in `lane`.
    pub(super) fn handle(&self, pool: &Arc<Pool>, lane: Lane) -> io::Result<&Handle> {
        if let Some(handle) = self.started() {
            return Ok(handle);
        }
        let mut own = self.own.lock();
        if let Some(handle) = self.started() {
            return Ok(handle);
        }
        if pool.shared.is_closed() {
            return Err(io::Error::other("the app has shut down"));
        }
        let runtime = own.insert(build(pool, lane)?);
        Ok(self.handle.get_or_init(|| runtime.handle().clone()))
    }

    pub(super) fn dispatch(
        &self,
        pool: &Arc<Pool>,
        order: Order,
    ) -> Result<(), (Order, io::Error)> {
        let runtime = match self.handle(pool, Lane::Async) {
            Ok(runtime) => runtime,
            Err(error) => return Err((order, error)),
        };
        let seat = Seat::take(pool, Role::Worker(Lane::Async));
        if let Order::Run(call, _) = &order {
            // The runtime may be blocked, so either this or the closer's sweep must see the call.
            seat.set_batch(Some(Batch::new(vec![Arc::clone(call)])));
            if pool.shared.is_closed() && call.header().phase().is_queued() {
                pool.abandon(&**call);
            }
        }
        crate::sync::spawn(
            runtime,
            Worker {
                seat,
                shift: Some(Shift::new(order)),
            }
            .run(),
        );
        // A task spawned from a runtime's own thread waits where no other thread can take it, until
        // the current poll ends. That may be never, so a second task pushes it out into the open.
        if tokio::task::try_id().is_some()
            && Handle::try_current().is_ok_and(|it| it.id() == runtime.id())
        {
            runtime.spawn(async {});
        }
        Ok(())
    }

    /// Drops what is left on the runtime, and waits up to `patience` for its threads.
    pub(super) fn stop(&self, patience: Duration) {
        let runtime = self.own.lock().take();
        if let Some(runtime) = runtime {
            runtime.shutdown_timeout(patience);
        }
    }
}

fn build(pool: &Arc<Pool>, lane: Lane) -> io::Result<Runtime> {
    let settings = pool.settings();
    // The threads that the first call is after get the first numbers.
    let after = if lane == Lane::Blocking {
        settings.core_size
    } else {
        0
    };
    let shared = Arc::clone(&pool.shared);
    let mut builder = Builder::new_multi_thread();
    builder
        .enable_all()
        .worker_threads(settings.async_threads)
        .thread_keep_alive(settings.keep_alive)
        .thread_name_fn(pool.names.reserve(after, settings.async_threads))
        .on_thread_start(move || shared.enter().into_iter().for_each(|scope| scope.keep()));
    if settings.stack_size > 0 {
        builder.thread_stack_size(settings.stack_size);
    }
    // Tokio panics when the system refuses a thread.
    crate::unwind::catch(|| builder.build()).map_err(io::Error::other)?
}

struct Worker {
    seat: Taken,
    /// `None` once it has ended in good order.
    shift: Option<Shift>,
}

impl Worker {
    async fn run(mut self) {
        let Self {
            seat,
            shift: Some(shift),
        } = &mut self
        else {
            return;
        };
        let (seat, pool) = (&*seat, &seat.pool);
        {
            let mut work = pin!(work(seat, shift));
            poll_fn(|context| {
                let _scope = pool.runtime.is_shared.then(|| pool.shared.enter());
                let _seated = seat.enter();
                work.as_mut().poll(context)
            })
            .await;
        }
        if let Some(shift) = self.shift.take() {
            shift.end(&self.seat.pool);
        }
    }
}

async fn work(seat: &Seat, shift: &mut Shift) {
    let pool = &seat.pool;
    let mut standby = Standby::default();
    while shift.is_searching() && standby.should_nap(pool) {
        let (mut ended, mut nap) = (
            pin!(pool.stream.ended()),
            pin!(sleep(&pool.shared.timer, NAP)),
        );
        poll_fn(|context| {
            if ended.as_mut().poll(context).is_ready() {
                Poll::Ready(())
            } else {
                nap.as_mut().poll(context)
            }
        })
        .await;
    }
    let host = Executor::new(pool);
    let mut pace = *pool.runtime.pace.lock();
    while let Some(batch) = shift.next_batch(seat, &mut pace) {
        // Calls that come one by one, while this worker spins, leave the queue empty below.
        if !coop::has_budget_remaining() {
            coop::consume_budget().await;
        }
        let mut running = ReusableBoxFuture::new(std::future::ready(()));
        while let Some(call) = shift.next(seat, &batch) {
            call.run(call, &host, Venue::Runtime(&mut running));
            poll_fn(|context| {
                let polled = running.poll(context);
                if polled.is_pending() {
                    pool.stream.end();
                }
                polled
            })
            .await;
            // A queue that never empties must not starve the runtime's sockets and timers. An empty
            // one is no reason to yield: the runtime may be about to block on the drain.
            if coop::has_budget_remaining() || !pool.queue.is_empty() {
                coop::consume_budget().await;
            }
        }
    }
    *pool.runtime.pace.lock() = pace;
}

impl Drop for Worker {
    fn drop(&mut self) {
        if let Some(mut shift) = self.shift.take() {
            shift.settle(&self.seat);
            let reason = "the tokio runtime that its executor uses has stopped";
            shift.fail(
                &self.seat.pool,
                &TaskError::new(TaskErrorKind::NotRunning, reason),
            );
        }
    }
}
