//! The work that services do, beside the best plain way to write it on tokio.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::Result;
use async_core::{TaskHandle, async_task};
use tokio::sync::Semaphore;
use tracing::{Instrument, Span};

use crate::entry::Entry;
use crate::jobs::{Job, busy, tiny};
use crate::pools::{Pool, async_fn, leak_permits, on_shared_runtime, plain_fn, tokio_pool};
use crate::races::{Handlers, Joined, Race, Steady};
use crate::workload::{Contestant, Figures, Group, Metric, Workload};

const COSTS: &[Metric] = &[Metric::cost("ns a call"), Metric::cost("ns of CPU")];
const MINUTE: Duration = Duration::from_secs(60);
const SLEEP: Duration = Duration::from_millis(10);
const CHILDREN: usize = 4;

pub(super) fn group() -> Group {
    let mut workloads = Vec::from_iter(
        [10, 1000, 5000, 10_000, 30_000, 100_000]
            .map(steady)
            .into_iter()
            .flatten(),
    );
    workloads.extend([8, 64].map(handlers).into_iter().flatten());
    workloads.extend([1, 1000].map(family));
    workloads.extend([100, 10_000].map(bursts).into_iter().flatten());
    workloads.push(sleeping(4000));
    Group {
        title: "Service shapes",
        about: "`steady/KIND/RATE` makes that many calls a second, and counts the CPU of the caller inside \
            each call and of all other threads. In `handlers`, that many tasks on a multi-thread runtime each \
            await call after call. `burst` makes that many calls and joins them, and in `family` each of \
            those makes 4 more and joins them. `sleeping` has 4,000 slots whose calls sleep for 10 ms.",
        workloads,
    }
}

fn steady(rate: u32) -> [Workload; 2] {
    let entry = Entry::new(Steady { rate });
    let contestants = [
        (
            "fn",
            [entry.ours(plain_fn), entry.spawn_blocking().target(1.0)],
        ),
        (
            "async",
            [entry.ours(async_fn), entry.limited_spawn().target(1.0)],
        ),
    ];
    contestants.map(|(kind, it)| Workload::new(format!("steady/{kind}/{rate}"), &COSTS[1..], it))
}

fn handlers(count: usize) -> [Workload; 3] {
    let with = |job| Entry::new(Handlers { count, job });
    let asynchronous = |work, entry: Entry<Handlers>| {
        let contestants = [
            entry.ours(async_fn),
            entry.limited_spawn().target(1.0),
            entry.pool("ours, on a shared runtime", |slots| {
                on_shared_runtime(async_fn, slots)
            }),
        ];
        Workload::new(format!("handlers/async/{work}/{count}"), COSTS, contestants)
    };
    let entry = with(busy::<3> as Job);
    let plain = [entry.ours(plain_fn), entry.spawn_blocking().target(1.5)];
    [
        asynchronous("0us", with(tiny)),
        asynchronous("1us", with(busy::<1>)),
        Workload::new(format!("handlers/fn/3us/{count}"), COSTS, plain),
    ]
}

#[async_task]
async fn parent(job: Job) -> u64 {
    join([job; CHILDREN].map(async_fn)).await
}

/// Gives 1 if every child does.
async fn join<E>(children: [impl Future<Output = Result<u64, E>>; CHILDREN]) -> u64 {
    let mut product = 1;
    for child in children {
        product *= child.await.unwrap_or(0);
    }
    product
}

fn family(calls: usize) -> Workload {
    let entry = Entry::new(Joined { calls, job: tiny });
    // Only the parents take permits, since children that wait for one would deadlock.
    let by_hand = limited(entry, |job| {
        join([job; CHILDREN].map(|job| tokio::spawn(async move { job() })))
    });
    Workload::new(
        format!("family/{calls}"),
        COSTS,
        [entry.ours(parent), by_hand.target(1.5)],
    )
}

/// Spawns what `task` makes of each job, once it has a permit.
fn limited<F: Future<Output = u64> + Send + 'static>(
    entry: Entry<impl Race>,
    task: fn(Job) -> F,
) -> Contestant {
    entry.pool("spawn + Semaphore", move |slots| {
        let permits = leak_permits(slots);
        tokio_pool(slots, move |runtime, job| {
            runtime.spawn(with_permit(permits, job, task))
        })
    })
}

async fn with_permit<F: Future>(permits: &Semaphore, job: Job, task: fn(Job) -> F) -> F::Output {
    let _permit = permits.acquire().await;
    task(job).await
}

/// `true` and `false` by turns.
fn turn() -> bool {
    static TURN: AtomicBool = AtomicBool::new(false);
    TURN.fetch_not(Relaxed)
}

pub(super) fn alternating(job: Job) -> TaskHandle<u64> {
    if turn() { plain_fn(job) } else { async_fn(job) }
}

#[async_task(timeout = "1m")]
pub(super) async fn async_with_timeout(job: Job) -> u64 {
    job()
}

/// Runs its race inside a span, under a subscriber.
#[derive(Clone, Copy)]
struct InSpan<R>(R);

impl<R: Race> Race for InSpan<R> {
    fn run(self, pool: &Arc<impl Pool>) -> Result<Figures> {
        tracing::subscriber::set_global_default(tracing_subscriber::registry())?;
        tracing::info_span!("caller").in_scope(|| self.0.run(pool))
    }
}

fn bursts(calls: usize) -> [Workload; 5] {
    let with = |job| Entry::new(Joined { calls, job });
    let (empty, short) = (with(tiny as Job), with(busy::<1>));
    let traced = Entry::new(InSpan(empty.race));
    let both = empty.pool("spawn_blocking and spawn + Semaphore", |slots| {
        let permits = leak_permits(slots);
        tokio_pool(slots, move |runtime, job| match turn() {
            true => runtime.spawn_blocking(job),
            false => runtime.spawn(with_permit(permits, job, |job| async move { job() })),
        })
    });
    let instrumented = traced.pool("spawn + Semaphore", |slots| {
        let permits = leak_permits(slots);
        tokio_pool(slots, move |runtime, job| {
            runtime.spawn(
                with_permit(permits, job, |job| async move { job() }).instrument(Span::current()),
            )
        })
    });
    let timed = limited(empty, |job| async move {
        tokio::time::timeout(MINUTE, async { job() })
            .await
            .unwrap_or(0)
    });
    let workload = |shape, contestants: [_; 2]| {
        Workload::new(format!("burst/{shape}/{calls}"), COSTS, contestants)
    };
    [
        workload("mixed", [empty.ours(alternating), both.target(2.0)]),
        workload(
            "fn/1us",
            [short.ours(plain_fn), short.spawn_blocking().target(1.5)],
        ),
        workload("span", [traced.ours(async_fn), instrumented.target(2.5)]).isolated(),
        workload(
            "timeout",
            [empty.ours(async_with_timeout), timed.target(2.5)],
        ),
        workload(
            "async",
            [
                empty.ours(async_fn),
                limited(empty, |job| async move { job() }).target(3.0),
            ],
        ),
    ]
}

async fn sleep_then(job: Job) -> u64 {
    tokio::time::sleep(SLEEP).await;
    job()
}

#[async_task]
async fn sleeper(job: Job) -> u64 {
    sleep_then(job).await
}

fn sleeping(slots: usize) -> Workload {
    let race = Joined {
        calls: 4 * slots,
        job: tiny,
    };
    let entry = Entry { race, slots };
    let contestants = [
        entry.ours(sleeper),
        limited(entry, sleep_then).target(1.0).target(1.2),
    ];
    Workload::new(format!("sleeping/{slots}"), COSTS, contestants)
}
