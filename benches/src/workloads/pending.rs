//! Calls that wait for a time or for their turn.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use async_core::{App, Submit, async_task};
use tokio::runtime::Runtime;
use tokio::sync::{mpsc, oneshot};

use crate::entry::DEFAULT_SLOTS;
use crate::jobs::{self, Job, tiny};
use crate::pools::{async_fn, plain_fn, start_app, tokio_runtime};
use crate::races::{LOOP_TIME, median_micros};
use crate::system::{cpu_time, resident_bytes};
use crate::workload::{Contestant, Figures, Group, Metric, OURS, Workload};

const HOUR: Duration = Duration::from_secs(3600);

pub(super) fn group() -> Group {
    let mut workloads = Vec::from([10_000, 1_000_000].map(delayed));
    workloads.extend([(100, 100_000), (10_000, 20_000), (10_000, 100_000)].map(ordered));
    workloads.extend([
        beside("hot-key", [hot_key::<50_001>, hot_key::<1>]),
        beside("backoffs", [backoffs, Vec::new]),
        sleepers(),
    ]);
    Group {
        title: "Calls that wait for a time or their turn",
        about: "`delayed` makes calls that are due in an hour. `ordered/KEYSxCALLS` spreads tiny calls over \
            keys, and waits for all. `beside` times a call and its wait on 4 slots, while 50,000 calls wait \
            for one key, or 10,000 for their next attempt. `sleepers` runs 10,000 one-second sleeps on an \
            unsized `default`.",
        workloads,
    }
}

/// Nanoseconds, nanoseconds of CPU on all threads, and resident bytes, for each of `count` calls.
fn cost_of(count: usize, work: impl FnOnce()) -> Result<Figures> {
    let cpu = || cpu_time(std::process::id());
    let (bytes, cpu_before, began) = (resident_bytes()?, cpu()?, Instant::now());
    work();
    let times = [began.elapsed(), cpu()? - cpu_before].map(|time| time.as_nanos() as f64);
    let figures = times.into_iter().chain([resident_bytes()? - bytes]);
    Ok(figures.map(|figure| figure / count as f64).collect())
}

const COSTS: [Metric; 3] = [
    Metric::cost("ns a call"),
    Metric::cost("ns of CPU"),
    Metric::cost("B"),
];

fn delayed(count: usize) -> Workload {
    let ours = Contestant::new(OURS, move || {
        let builder = App::builder().config_str("").on_failure(|_| ());
        let _app = builder.start()?;
        cost_of(count, || {
            (0..count).for_each(|_| _ = Submit::after(HOUR).call(|| async_fn(tiny)))
        })
    });
    let sleeping = Contestant::new("spawn + sleep", move || {
        let (runtime, asleep) = (tokio_runtime(DEFAULT_SLOTS)?, jobs::ended() + count as u64);
        let sleep = |job: Job| async move {
            jobs::counted();
            tokio::time::sleep(HOUR).await;
            job()
        };
        cost_of(count, || {
            (0..count).for_each(|_| _ = runtime.spawn(sleep(tiny)));
            jobs::await_ended(asleep);
        })
    });
    let contestants = [ours, sleeping.target(2.0).target(1.0).target(2.0)];
    Workload::new(format!("delayed/{count}"), &COSTS, contestants).isolated()
}

#[async_task(ordered_by = key)]
async fn in_order(key: usize, job: Job) -> u64 {
    job()
}

/// The median cost of rounds that each make `calls` calls, and then wait for every result.
fn rounds<H>(
    calls: usize,
    round: impl Fn() -> Vec<H>,
    join: impl Fn(H) -> bool,
) -> Result<Figures> {
    let (mut costs, mut is_whole) = (Vec::new(), true);
    for _ in 0..7 {
        costs.push(cost_of(calls, || {
            is_whole &= round().into_iter().all(&join)
        })?);
    }
    ensure!(is_whole, "a call gave no result");
    costs.sort_by(|a, b| a[0].total_cmp(&b[0]));
    Ok(costs[3][..2].to_vec())
}

/// Sends each message to the task of its key. Each round starts with no keys, as ours does. Any thread
/// may call, so the keys have a lock.
fn by_key<M: Send + 'static>(runtime: &Runtime, handle: fn(M)) -> impl Fn(usize, M) {
    let open = move || {
        let (sender, mut messages) = mpsc::unbounded_channel();
        runtime.spawn(async move {
            while let Some(message) = messages.recv().await {
                handle(message);
            }
        });
        sender
    };
    let senders = Mutex::new(HashMap::new());
    move |key, message| {
        _ = senders
            .lock()
            .unwrap()
            .entry(key)
            .or_insert_with(open)
            .send(message)
    }
}

fn ordered((keys, calls): (usize, usize)) -> Workload {
    let ours = Contestant::new(OURS, move || {
        let _app = start_app(DEFAULT_SLOTS)?;
        let round = || Vec::from_iter((0..calls).map(|call| in_order(call % keys, tiny)));
        rounds(calls, round, |handle| handle.wait().is_ok())
    });
    let replying = Contestant::new("a task and a channel for each key", move || {
        let runtime = tokio_runtime(DEFAULT_SLOTS)?;
        let round = || {
            let send = by_key(&runtime, |(job, reply): (Job, oneshot::Sender<u64>)| {
                _ = reply.send(job())
            });
            Vec::from_iter((0..calls).map(|call| {
                let (reply, result) = oneshot::channel();
                send(call % keys, (tiny, reply));
                result
            }))
        };
        rounds(calls, round, |result| result.blocking_recv().is_ok())
    });
    let silent = Contestant::new("the same, with no results", move || {
        let runtime = tokio_runtime(DEFAULT_SLOTS)?;
        let round = || {
            let (send, ended) = (
                by_key(&runtime, |job: Job| _ = job()),
                jobs::ended() + calls as u64,
            );
            (0..calls).for_each(|call| send(call % keys, jobs::counted));
            jobs::await_ended(ended);
            Vec::new()
        };
        rounds(calls, round, |()| true)
    });
    let contestants = [
        ours,
        replying.target((keys == 10_000).then_some(2.0)),
        silent,
    ];
    Workload::new(format!("ordered/{keys}x{calls}"), &COSTS[..2], contestants)
}

#[async_task(ordered_by = key)]
async fn endless(key: usize) {
    std::future::pending().await
}

#[async_task(retry(attempts = 2, backoff = "1h"))]
fn failing() -> Result<(), u64> {
    Err(jobs::counted())
}

fn hot_key<const CALLS: usize>() -> Vec<Box<dyn Send>> {
    // The last is cancelled first, so that none gets a turn.
    let calls = Vec::from_iter((0..CALLS).map(|_| endless(0).cancel_on_drop()));
    calls
        .into_iter()
        .rev()
        .map(|call| Box::new(call) as _)
        .collect()
}

fn backoffs() -> Vec<Box<dyn Send>> {
    let attempted = jobs::ended() + 10_000;
    let calls = Vec::from_iter((0..10_000).map(|_| Box::new(failing().cancel_on_drop()) as _));
    jobs::await_ended(attempted);
    calls
}

/// Gives the handles that keep its calls waiting.
type Load = fn() -> Vec<Box<dyn Send>>;

fn beside(name: &str, [load, without]: [Load; 2]) -> Workload {
    let contestant = |name, load: Load| {
        Contestant::new(name, move || {
            let _app = start_app(4)?;
            let _load = load();
            let plain = median_micros(LOOP_TIME, || Ok(plain_fn(tiny).wait().map(drop)?))?;
            let other_key = median_micros(LOOP_TIME, || Ok(in_order(1, tiny).wait().map(drop)?))?;
            Ok(vec![plain, other_key])
        })
    };
    let metrics = [Metric::cost("µs, plain"), Metric::cost("µs, ordered")];
    Workload::new(
        format!("beside/{name}"),
        &metrics,
        [contestant(OURS, load), contestant("without them", without)],
    )
}

fn sleepers() -> Workload {
    let ours = Contestant::new(OURS, || {
        let app = App::builder().config_str("").start()?;
        let (pool, began) = (app.executor("default"), Instant::now());
        let sleep = |_| pool.spawn(async { tokio::time::sleep(Duration::from_secs(1)).await });
        for call in Vec::from_iter((0..10_000).map(sleep)) {
            call.wait()?;
        }
        Ok(vec![began.elapsed().as_secs_f64()])
    });
    Workload::new("sleepers", &[Metric::cost("s")], [ours])
        .limit(0, 5.0)
        .slow()
}
