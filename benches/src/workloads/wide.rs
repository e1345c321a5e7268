//! The other ways to make a call, each at a small size and a large one.

use std::hint::black_box;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Result, ensure};
use async_core::{App, ExecutorConfig, Rejection, TaskErrorKind, TaskHandle, async_task};

use super::service::{alternating, async_with_timeout};
use crate::entry::DEFAULT_SLOTS;
use crate::jobs::{Job, tiny};
use crate::pools::{async_fn, plain_fn, start_app, start_app_with};
use crate::races::{LOOP_TIME, median_micros};
use crate::scaling::scaling;
use crate::workload::{Group, Workload};

const CALLS: [usize; 2] = [1000, 100_000];
const EACH: &str = "ns a call";

pub(super) fn group() -> Group {
    let service = Arc::new(Service { job: tiny });
    let mut workloads = vec![
        calls("fn", || plain_fn(tiny)),
        calls("async", || async_fn(tiny)),
        calls("mixed", || alternating(tiny)),
        calls("method", move || service.run()),
        calls("generic", || generic(tiny)),
        calls("timeout/fn", || limited(tiny)),
        calls("timeout/async", || async_with_timeout(tiny)),
        calls("retry/unused", || retried(None)),
        calls("retry/once", || retried(Some(Arc::default()))),
        spawned("spawn", |executor| executor.spawn(async { tiny() })),
        spawned("spawn_blocking", |executor| executor.spawn_blocking(tiny)),
        traced(),
        arguments(),
        nested("fn", tree),
        nested("async", async_tree),
    ];
    use Rejection::{Abort, CallerRuns, Discard, DiscardOldest, Wait};
    workloads.extend([Wait, Abort, CallerRuns, Discard, DiscardOldest].map(rejection));
    Group {
        title: "Other calls, small and large",
        about: "The size is the number of calls that are made and then joined; for `arguments` it is KiB passed \
            by value. `mixed` alternates `fn` and `async fn`. In `nested`, each call makes two more and waits \
            for them. In `rejection`, the queue holds 64.",
        workloads,
    }
}

struct Service {
    job: Job,
}

impl Service {
    #[async_task]
    fn run(&self) -> u64 {
        (self.job)()
    }
}

#[async_task]
fn generic<F: FnOnce() -> u64 + Send + 'static>(job: F) -> u64 {
    job()
}

#[async_task(timeout = "1m")]
fn limited(job: Job) -> u64 {
    job()
}

/// Fails the first time, if it has a flag to remember that in.
#[async_task(retry(attempts = 2, backoff = "0s"))]
fn retried(has_failed: Option<Arc<AtomicBool>>) -> Result<(), &'static str> {
    match has_failed {
        Some(has_failed) if !has_failed.swap(true, Relaxed) => Err("try again"),
        _ => Ok(()),
    }
}

#[async_task]
fn by_value<const BYTES: usize>(bytes: [u8; BYTES]) -> u8 {
    black_box(&bytes)[0]
}

/// Makes `calls` calls in all, counting this one.
#[async_task]
fn tree(calls: usize) -> Result<()> {
    branches(calls, tree).try_for_each(|branch| branch.wait()?)
}

#[async_task]
async fn async_tree(calls: usize) -> Result<()> {
    for branch in branches(calls, async_tree) {
        branch.await??;
    }
    Ok(())
}

type Tree = fn(usize) -> TaskHandle<Result<()>>;

fn branches(calls: usize, tree: Tree) -> impl Iterator<Item = TaskHandle<Result<()>>> {
    let halves = [calls / 2, (calls - 1) / 2];
    halves
        .map(|half| (half > 0).then(|| tree(half)))
        .into_iter()
        .flatten()
}

/// The nanoseconds for each of `count` calls that are made and then joined.
fn cost<R>(_: &App, count: usize, call: impl Fn() -> TaskHandle<R>) -> Result<f64> {
    let step = || {
        for handle in (0..count).map(|_| call()).collect::<Vec<_>>() {
            if let Err(error) = handle.wait() {
                ensure!(error.kind() == TaskErrorKind::Rejected, error);
            }
        }
        Ok(())
    };
    Ok(median_micros(LOOP_TIME, step)? * 1000.0 / count as f64)
}

fn calls<R>(name: &str, call: impl Fn() -> TaskHandle<R> + Clone + 'static) -> Workload {
    scaling(&format!("wide/{name}"), EACH, CALLS, move |count| {
        cost(&start_app(DEFAULT_SLOTS)?, count, &call)
    })
}

fn spawned(name: &str, spawn: fn(&async_core::Executor) -> TaskHandle<u64>) -> Workload {
    scaling(
        &format!("wide/executor/{name}"),
        EACH,
        CALLS,
        move |count| {
            let app = start_app(DEFAULT_SLOTS)?;
            let executor = app.executor("default");
            cost(&app, count, || spawn(&executor))
        },
    )
}

fn traced() -> Workload {
    let trial = |count| {
        tracing::subscriber::set_global_default(tracing_subscriber::registry())?;
        let app = start_app(DEFAULT_SLOTS)?;
        tracing::info_span!("caller").in_scope(|| cost(&app, count, || plain_fn(tiny)))
    };
    scaling("wide/tracing", EACH, CALLS, trial).isolated()
}

fn arguments() -> Workload {
    const SMALL: usize = 1;
    const LARGE: usize = 64;
    scaling("wide/arguments", "ns a KiB", [SMALL, LARGE], |size| {
        let call = || match size {
            SMALL => by_value([0; SMALL << 10]),
            _ => by_value([0; LARGE << 10]),
        };
        Ok(cost(&start_app(DEFAULT_SLOTS)?, 100, call)? / size as f64)
    })
}

fn nested(name: &str, tree: Tree) -> Workload {
    scaling(
        &format!("wide/nested/{name}"),
        EACH,
        [100, 10_000],
        move |count| {
            let _app = start_app(DEFAULT_SLOTS)?;
            Ok(median_micros(LOOP_TIME, || tree(count).wait()?)? * 1000.0 / count as f64)
        },
    )
}

fn rejection(policy: Rejection) -> Workload {
    scaling(
        &format!("wide/rejection/{policy}"),
        EACH,
        CALLS,
        move |count| {
            let config = ExecutorConfig::new().queue_capacity(64).rejection(policy);
            cost(&start_app_with(config)?, count, || plain_fn(tiny))
        },
    )
}
