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

use super::cycle::Cycle;
use super::record::{Registered, Role, Worker};
use super::{Assignment, Workers};
use crate::executor::pool::Batch;
use crate::sync::Mutex;
use crate::task::{Host, Kind, RunOn, TaskError, TaskErrorKind};
use crate::time::Countdown;

pub(in crate::executor) struct PoolRuntime {
    handle: OnceLock<Handle>,
    own: Mutex<Option<Runtime>>,
    pub(in crate::executor) is_shared: bool,
}

impl PoolRuntime {
    pub(in crate::executor) fn new(shared: Option<Handle>) -> Self {
        Self {
            is_shared: shared.is_some(),
            handle: shared.map_or_else(OnceLock::new, OnceLock::from),
            own: Mutex::default(),
        }
    }

    pub(in crate::executor) fn started(&self) -> Option<&Handle> {
        self.handle.get()
    }

    /// The threads of the pool's own runtime.
    pub(in crate::executor) fn threads(&self) -> usize {
        self.own
            .lock()
            .as_ref()
            .map_or(0, |runtime| runtime.metrics().num_workers())
    }

    /// How many of the runtime's threads are at work, unless all are.
    pub(super) fn busy_threads_if_any_idle(&self) -> Option<usize> {
        let metrics = self.started()?.metrics();
        // Tokio counts each park and each unpark.
        let is_busy = |&thread: &usize| metrics.worker_park_unpark_count(thread).is_multiple_of(2);
        let busy = (0..metrics.num_workers()).filter(is_busy).count();
        (busy < metrics.num_workers()).then_some(busy)
    }

    /// Starts the runtime on first use, which is by a call of `kind`.
    pub(in crate::executor) fn handle(
        &self,
        workers: &Arc<Workers>,
        kind: Kind,
    ) -> io::Result<&Handle> {
        if let Some(handle) = self.started() {
            return Ok(handle);
        }
        let mut own = self.own.lock();
        if let Some(handle) = self.started() {
            return Ok(handle);
        }
        if workers.pool.shared.is_closed() {
            return Err(io::Error::other("the app has shut down"));
        }
        let runtime = own.insert(build(workers, kind)?);
        Ok(self.handle.get_or_init(|| runtime.handle().clone()))
    }

    pub(super) fn dispatch(
        &self,
        workers: &Arc<Workers>,
        assignment: Assignment,
    ) -> Result<(), (Assignment, io::Error)> {
        let runtime = match self.handle(workers, Kind::Async) {
            Ok(runtime) => runtime,
            Err(error) => return Err((assignment, error)),
        };
        let worker = Worker::register(workers, Role::Async);
        if let Assignment::Run(call, _) = &assignment {
            // The runtime may be blocked, so either this or the closer's sweep must see the call.
            worker.set_batch(Some(Batch::new(vec![Arc::clone(call)])));
            if workers.pool.shared.is_closed() {
                workers.abandon(&**call);
            }
        }
        let (host, cycle) = (workers.host(), Some(Cycle::new(assignment)));
        crate::sync::spawn(
            runtime,
            AsyncWorker {
                worker,
                host,
                cycle,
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
    pub(in crate::executor) fn stop(&self, patience: Duration) {
        let runtime = self.own.lock().take();
        if let Some(runtime) = runtime {
            runtime.shutdown_timeout(patience);
        }
    }
}

fn build(workers: &Arc<Workers>, kind: Kind) -> io::Result<Runtime> {
    let settings = workers.pool.settings.get();
    // The threads that the first call is after get the first numbers.
    let after = if kind == Kind::Blocking {
        settings.core_size
    } else {
        0
    };
    let shared = Arc::clone(&workers.pool.shared);
    let mut builder = Builder::new_multi_thread();
    builder
        .enable_all()
        .worker_threads(settings.async_threads)
        .thread_keep_alive(settings.keep_alive)
        .thread_name_fn(workers.names.reserve(after, settings.async_threads))
        .on_thread_start(move || std::mem::forget(shared.enter()));
    if settings.stack_size > 0 {
        builder.thread_stack_size(settings.stack_size);
    }
    // Tokio panics when the system refuses a thread.
    crate::unwind::catch(|| builder.build()).map_err(io::Error::other)?
}

struct AsyncWorker {
    worker: Registered,
    host: Arc<dyn Host>,
    /// `None` once it has ended in good order.
    cycle: Option<Cycle>,
}

impl AsyncWorker {
    async fn run(mut self) {
        let Self {
            worker,
            host,
            cycle: Some(cycle),
        } = &mut self
        else {
            return;
        };
        let (worker, workers) = (&*worker, &worker.workers);
        {
            let mut work = pin!(work(worker, &**host, cycle));
            poll_fn(|context| {
                let _scope = workers
                    .runtime
                    .is_shared
                    .then(|| workers.pool.shared.enter());
                let _entered = worker.enter();
                work.as_mut().poll(context)
            })
            .await;
        }
        if let Some(cycle) = self.cycle.take() {
            cycle.end(&self.worker.workers);
        }
    }
}

async fn work(worker: &Worker, host: &dyn Host, cycle: &mut Cycle) {
    let workers = &worker.workers;
    let pool = &workers.pool;
    if cycle.searching && workers.pause_before_search(Kind::Async).is_some() {
        // Boxed, as is the other, so that a worker stays small.
        Box::pin(pause_while(workers, || {
            workers.pause_before_search(Kind::Async)
        }))
        .await;
    }
    while let Some(batch) = cycle.next_batch(worker, host) {
        // Calls that come one by one, while this worker spins, leave the queue empty below.
        if !coop::has_budget_remaining() {
            coop::consume_budget().await;
        }
        let mut running = ReusableBoxFuture::new(std::future::pending());
        while let Some(call) = cycle.next(worker, &batch) {
            if pool.settings.is_paced() {
                Box::pin(pause_while(workers, || workers.pause_before_start(&**call))).await;
            }
            call.run(call, host, RunOn::Runtime(&mut running));
            poll_fn(|context| {
                let polled = running.poll(context);
                if polled.is_pending() {
                    cycle.note_wait(workers);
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
        // That lets the lender await its next call, which then needs no new worker.
        if cycle.may_borrow_again() {
            go_to_back().await;
        }
    }
}

/// Unlike tokio's `yield_now`, it does not wait for the runtime to run out of tasks.
async fn go_to_back() {
    let mut has_yielded = false;
    poll_fn(|context| match std::mem::replace(&mut has_yielded, true) {
        true => Poll::Ready(()),
        false => {
            context.waker().wake_by_ref();
            Poll::Pending
        }
    })
    .await;
}

async fn pause_while(workers: &Workers, pause: impl Fn() -> Option<Duration>) {
    loop {
        let mut announced = pin!(workers.reconsider.listen());
        let Some(mut pause) = pause().map(Countdown::new) else {
            return;
        };
        poll_fn(|context| match announced.as_mut().poll(context) {
            Poll::Pending => pause.poll(&workers.pool.shared.timer, context.waker()),
            ready => ready,
        })
        .await;
    }
}

impl Drop for AsyncWorker {
    fn drop(&mut self) {
        if let Some(mut cycle) = self.cycle.take() {
            cycle.settle(&self.worker);
            let reason = "the tokio runtime that its executor uses has stopped";
            cycle.fail(
                &self.worker.workers,
                &TaskError::new(TaskErrorKind::NotRunning, reason),
            );
        }
    }
}
