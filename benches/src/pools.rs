//! The Rust contestants, behind one interface.

use anyhow::Result;
use async_core::{App, ExecutorConfig, RuntimeMode, TaskHandle, async_task};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::Semaphore;
use tokio::task::{JoinError, JoinHandle};
use tokio_util::task::TaskTracker;

use crate::jobs::Job;
use crate::system::cores;

/// Something that runs calls.
pub(crate) trait Pool: Send + Sync + 'static {
    type Handle: Future<Output = Result<u64, Self::Error>> + Send;
    type Error: std::error::Error + Send + Sync + 'static;

    fn call(&self, job: Job) -> Self::Handle;

    /// Makes a call whose result nobody wants.
    fn detach(&self, job: Job) {
        drop(self.call(job));
    }

    /// Blocks until the call has ended.
    fn wait(handle: Self::Handle) -> Result<u64, Self::Error> {
        futures_executor::block_on(handle)
    }

    /// The runtime that a user of this pool would call it from, if it brings one.
    fn runtime(&self) -> Option<&Runtime> {
        None
    }
}

#[async_task]
pub(crate) fn plain_fn(job: Job) -> u64 {
    job()
}

#[async_task]
pub(crate) async fn async_fn(job: Job) -> u64 {
    job()
}

/// An app with default settings, apart from its size.
pub(crate) fn start_app(slots: usize) -> Result<App> {
    start_app_with(ExecutorConfig::new().core_size(slots))
}

pub(crate) fn start_app_with(config: ExecutorConfig) -> Result<App> {
    Ok(App::builder()
        .config_str("")
        .executor("default", config)
        .start()?)
}

/// A running app, and the annotated function to call.
pub(crate) struct Ours<F> {
    pub(crate) function: F,
    pub(crate) _app: App,
    /// The runtime that the app shares with its callers, if it does.
    pub(crate) runtime: Option<Runtime>,
}

impl<F: Fn(Job) -> TaskHandle<u64> + Send + Sync + 'static> Pool for Ours<F> {
    type Handle = TaskHandle<u64>;
    type Error = async_core::TaskError;

    fn call(&self, job: Job) -> Self::Handle {
        (self.function)(job)
    }

    fn wait(handle: Self::Handle) -> Result<u64, Self::Error> {
        handle.wait()
    }

    fn runtime(&self) -> Option<&Runtime> {
        self.runtime.as_ref()
    }
}

pub(crate) fn on_shared_runtime(
    function: fn(Job) -> TaskHandle<u64>,
    slots: usize,
) -> Result<impl Pool> {
    let runtime = tokio_runtime(slots)?;
    let config = ExecutorConfig::new()
        .core_size(slots)
        .runtime(RuntimeMode::Shared);
    let _app = runtime.block_on(async { start_app_with(config) })?;
    Ok(Ours {
        function,
        _app,
        runtime: Some(runtime),
    })
}

/// A runtime that runs `slots` closures at once, and has as many workers as ours would.
pub(crate) fn tokio_runtime(slots: usize) -> Result<Runtime> {
    let mut builder = Builder::new_multi_thread();
    builder
        .worker_threads(slots.min(cores()))
        .max_blocking_threads(slots);
    Ok(builder.enable_all().build()?)
}

/// A tokio runtime, and a way to spawn on it.
struct Tokio<F> {
    spawn: F,
    runtime: Runtime,
}

impl<F: Fn(&Runtime, Job) -> JoinHandle<u64> + Send + Sync + 'static> Pool for Tokio<F> {
    type Handle = JoinHandle<u64>;
    type Error = JoinError;

    fn call(&self, job: Job) -> Self::Handle {
        (self.spawn)(&self.runtime, job)
    }

    fn runtime(&self) -> Option<&Runtime> {
        Some(&self.runtime)
    }
}

pub(crate) trait TokioPool: Pool<Handle = JoinHandle<u64>, Error = JoinError> {}

impl<P: Pool<Handle = JoinHandle<u64>, Error = JoinError>> TokioPool for P {}

pub(crate) fn tokio_pool(
    slots: usize,
    spawn: impl Fn(&Runtime, Job) -> JoinHandle<u64> + Send + Sync + 'static,
) -> Result<impl TokioPool> {
    Ok(Tokio {
        spawn,
        runtime: tokio_runtime(slots)?,
    })
}

pub(crate) fn spawn_blocking(slots: usize) -> Result<impl TokioPool> {
    tokio_pool(slots, |runtime, job| runtime.spawn_blocking(job))
}

/// `spawn` with no limit and no drain.
pub(crate) fn bare_spawn(slots: usize) -> Result<impl Pool> {
    tokio_pool(slots, |runtime, job| runtime.spawn(async move { job() }))
}

/// A `static` semaphore is the fastest kind: tasks share no reference count.
pub(crate) fn leak_permits(slots: usize) -> &'static Semaphore {
    Box::leak(Box::new(Semaphore::new(slots)))
}

/// `spawn` with a limit on running tasks and a way to drain them, as an executor has.
pub(crate) fn limited_spawn(slots: usize) -> Result<impl Pool> {
    let permits = leak_permits(slots);
    let tracker = TaskTracker::new();
    tokio_pool(slots, move |runtime, job| {
        runtime.spawn(tracker.track_future(async move {
            let _permit = permits.acquire().await;
            job()
        }))
    })
}

/// A tokio pool whose waiter spins and never sleeps.
pub(crate) struct Spinning<P>(pub(crate) P);

impl<P: TokioPool> Pool for Spinning<P> {
    type Handle = P::Handle;
    type Error = P::Error;

    fn call(&self, job: Job) -> Self::Handle {
        self.0.call(job)
    }

    fn wait(handle: Self::Handle) -> Result<u64, Self::Error> {
        while !handle.is_finished() {
            std::hint::spin_loop();
        }
        P::wait(handle)
    }
}

/// A pool of closures that return nothing.
trait Execute: Send + Sync + 'static {
    fn run(&self, work: impl FnOnce() + Send + 'static);
}

impl Execute for rayon::ThreadPool {
    fn run(&self, work: impl FnOnce() + Send + 'static) {
        self.spawn(work);
    }
}

impl Execute for threadpool::ThreadPool {
    fn run(&self, work: impl FnOnce() + Send + 'static) {
        self.execute(work);
    }
}

/// Such a pool, with a one-shot channel for each result that is wanted.
struct WithChannel<E>(E);

impl<E: Execute> Pool for WithChannel<E> {
    type Handle = oneshot::AsyncReceiver<u64>;
    type Error = oneshot::RecvError;

    fn call(&self, job: Job) -> Self::Handle {
        let (sender, receiver) = oneshot::async_channel();
        self.0.run(move || drop(sender.send(job())));
        receiver
    }

    fn detach(&self, job: Job) {
        self.0.run(move || _ = job());
    }
}

pub(crate) fn rayon(slots: usize) -> Result<impl Pool> {
    Ok(WithChannel(
        rayon::ThreadPoolBuilder::new().num_threads(slots).build()?,
    ))
}

pub(crate) fn threadpool(slots: usize) -> Result<impl Pool> {
    Ok(WithChannel(threadpool::ThreadPool::new(slots)))
}
