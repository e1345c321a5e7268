//! One trial of each workload.

use std::fs;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tokio::task::{JoinSet, block_in_place};
use tokio::time::{interval, sleep};

use crate::meter::{self, Reading};
use crate::plan::{Crowd, Figures, Trial, Way, Workload};
use crate::queues::{Queue, ours};
use crate::report::quantile;
use crate::work::{self, Work};

pub(crate) async fn run(trial: &Trial) -> Result<Figures> {
    let (queue, work) = (Queue::open(trial).await?, Work::new(trial.bytes));
    match trial.workload {
        Workload::Store(way, callers) => store(trial, queue, work, way, callers).await,
        Workload::Drain => drain(trial, queue, work).await,
        Workload::Latency(way) => latency(trial, queue, work, way).await,
        Workload::Caller(way) => call_now_and_then(&queue, &work, way).await,
        Workload::Idle => idle(trial, queue, work).await,
        Workload::Crowded(crowd) => crowded(trial, queue, work, crowd).await,
        Workload::Steady => steady(trial, queue, work).await,
    }
}

/// Each caller waits for one call's commit before it makes the next. Nothing consumes them.
async fn store(
    trial: &Trial,
    queue: Queue,
    work: Work,
    way: Way,
    callers: usize,
) -> Result<Figures> {
    let queue = Arc::new(queue);
    let call_for = async |time| {
        let (began, mut tasks) = (Instant::now(), JoinSet::new());
        for _ in 0..callers {
            let (queue, work) = (Arc::clone(&queue), work.clone());
            tasks.spawn(async move {
                let mut count = 0;
                while began.elapsed() < time {
                    queue.store(way, work.clone()).await?;
                    count += 1;
                }
                Ok(count)
            });
        }
        tasks.join_all().await.into_iter().sum::<Result<u64>>()
    };
    // The pool opens its connections, and they prepare their statements.
    let mut early = 0;
    for _ in 0..3 {
        early += call_for(Duration::from_millis(100)).await?;
    }
    let began = Reading::now(trial)?;
    let count = call_for(Duration::from_secs(1)).await?;
    let figures = Reading::now(trial)?.rate_since(&began, count);
    let stored = queue.unfinished(u32::MAX.into()).await?;
    ensure!(
        stored == early + count,
        "{stored} of {} are stored",
        early + count
    );
    Ok(figures)
}

/// From the worker's start until the store shows every call as ended.
async fn drain(trial: &Trial, mut queue: Queue, work: Work) -> Result<Figures> {
    let count = if trial.bytes < 1000 { 30_000 } else { 10_000 };
    queue.fill(count, &work).await?;
    queue.database.analyze().await?;
    queue.database.checkpoint().await?;
    let began = Reading::now(trial)?;
    queue.consume(trial).await?;
    work::await_runs(count).await?;
    loop {
        // It is read first, so that the query's own cost does not count.
        let ended = Reading::now(trial)?;
        if queue.unfinished(1).await? == 0 {
            ensure!(work::ran() == count, "{} of {count} ran", work::ran());
            return Ok(ended.rate_since(&began, count));
        }
        sleep(Duration::from_millis(2)).await;
    }
}

const TIMED_CALLS: u64 = 21;

/// Gives the time at which each commit returned.
async fn call_now_and_then(queue: &Queue, work: &Work, way: Way) -> Result<Figures> {
    queue.store(way, work.clone()).await?;
    let mut commits = Vec::new();
    for _ in 0..TIMED_CALLS {
        sleep(Duration::from_millis(fastrand::u64(30..90))).await;
        queue.store(way, work.timed()).await?;
        commits.push((meter::millis(), "ms".into()));
    }
    Ok(commits)
}

async fn warm_up(trial: &Trial, queue: &mut Queue, work: &Work) -> Result<()> {
    queue.consume(trial).await?;
    queue.store(Way::Plain, work.clone()).await?;
    work::await_runs(1).await
}

async fn latency(trial: &Trial, mut queue: Queue, work: Work, way: Option<Way>) -> Result<Figures> {
    warm_up(trial, &mut queue, &work).await?;
    let commits = match way {
        None => call_now_and_then(&queue, &work, Way::Plain).await?,
        Some(way) => {
            let mut caller = trial.clone();
            caller.workload = Workload::Caller(way);
            block_in_place(|| caller.in_child())?
        }
    };
    work::await_runs(TIMED_CALLS + 2).await?;
    let starts = work::take_starts();
    let mut from_call = Vec::from_iter(starts.iter().map(|(made, start)| start - made));
    let both = starts.iter().zip(commits);
    let mut from_commit = Vec::from_iter(both.map(|((_, start), (commit, _))| start - commit));
    Ok(vec![
        (quantile(&mut from_call, 0.5), "ms from the call".into()),
        (quantile(&mut from_commit, 0.5), "ms from the commit".into()),
        (quantile(&mut from_commit, 0.9), "ms at p90".into()),
    ])
}

/// Statements are counted in PostgreSQL's log, `BEGIN` and `COMMIT` aside.
async fn idle(trial: &Trial, mut queue: Queue, work: Work) -> Result<Figures> {
    let queries = || {
        let log = fs::read_to_string(&trial.server_log)?;
        let is_query = |line: &&str| {
            let is_logged = line.contains("LOG:  statement:") || line.contains("LOG:  execute");
            is_logged && !line.ends_with("BEGIN") && !line.ends_with("COMMIT")
        };
        anyhow::Ok(log.lines().filter(is_query).count() as f64)
    };
    warm_up(trial, &mut queue, &work).await?;
    sleep(Duration::from_millis(2500)).await;
    let (before, began) = (queries()?, Reading::now(trial)?);
    sleep(Duration::from_secs(10)).await;
    let ended = Reading::now(trial)?;
    let seconds = ended.seconds_since(&began);
    let mut figures = ended.cpu_since(&began, seconds, "a second");
    if trial.url.starts_with("postgres") {
        figures.insert(0, ((queries()? - before) / seconds, "queries/s".into()));
    }
    Ok(figures)
}

/// The rate at which 100,000 calls start, with the crowd in the store too.
async fn crowded(trial: &Trial, mut queue: Queue, work: Work, crowd: Crowd) -> Result<Figures> {
    const COUNT: u64 = 100_000;
    // Nothing analyzes a SQLite file unasked, and autovacuum takes a minute to come.
    let is_known = trial.url.starts_with("postgres") && !matches!(crowd, Crowd::Burst);
    if matches!(crowd, Crowd::Burst) {
        queue.database.analyze().await?;
    }
    ours::crowd(&queue.database, crowd, trial.tuning.crowd, &work).await?;
    ours::crowd(&queue.database, Crowd::Backlog, COUNT, &work).await?;
    if is_known {
        queue.database.analyze().await?;
    }
    queue.database.checkpoint().await?;
    eprintln!("{crowd:?} is loaded");
    sleep(Duration::from_secs(1)).await;
    // Loading may have filled the pool's own cache.
    let (memory, began) = (meter::resident_mebibytes()?, Reading::now(trial)?);
    queue.consume(trial).await?;
    work::await_runs(COUNT).await?;
    let mut figures = Reading::now(trial)?.rate_since(&began, work::ran());
    let growth = meter::resident_mebibytes()? - memory;
    figures.push((growth, "MiB more in memory".into()));
    Ok(figures)
}

/// Stores and runs 2,000 calls a second, and gives the figures of each minute.
async fn steady(trial: &Trial, mut queue: Queue, work: Work) -> Result<Figures> {
    const TICK: Duration = Duration::from_millis(10);
    const CALLS_A_TICK: usize = 20;
    warm_up(trial, &mut queue, &work).await?;
    let (queue, mut ticks, mut calls) = (Arc::new(queue), interval(TICK), JoinSet::new());
    let mut figures = Vec::new();
    for minute in 1..=trial.tuning.minutes {
        let (before, began) = (work::ran(), Reading::now(trial)?);
        for _ in 0..60_000 / TICK.as_millis() {
            ticks.tick().await;
            for _ in 0..CALLS_A_TICK {
                let (queue, work) = (Arc::clone(&queue), work.timed());
                calls.spawn(async move { queue.store(Way::Plain, work).await });
            }
            while let Some(stored) = calls.try_join_next() {
                stored??;
            }
        }
        let starts = work::take_starts().into_iter();
        let mut delays = Vec::from_iter(starts.map(|(made, start)| start - made));
        let mut these = Reading::now(trial)?.rate_since(&began, work::ran() - before);
        these.push((quantile(&mut delays, 0.5), "ms to the start".into()));
        these.push((queue.database.mebibytes().await?, "MiB stored".into()));
        these.push((meter::resident_mebibytes()?, "MiB in memory".into()));
        these[0].1 += &format!(" in minute {minute}");
        figures.extend(these);
    }
    Ok(figures)
}
