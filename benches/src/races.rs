//! The timing loops. `java/Peers.java` has their twins.

use std::sync::{Arc, Barrier};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::jobs::{self, Job};
use crate::pools::{Pool, tokio_runtime};
use crate::system;
use crate::workload::{Figures, quantile};

/// A way to load a pool and time it.
pub(crate) trait Race: Copy + 'static {
    fn run(self, pool: &Arc<impl Pool>) -> Result<Figures>;
}

pub(crate) fn micros(time: Duration) -> f64 {
    time.as_secs_f64() * 1e6
}

/// Makes all the calls, then waits for each.
pub(crate) fn fan_out<P: Pool>(pool: &P, job: Job, calls: usize) -> Result<()> {
    let handles: Vec<_> = (0..calls).map(|_| pool.call(job)).collect();
    let sum: u64 = handles.into_iter().map(P::wait).sum::<Result<_, _>>()?;
    ensure!(sum == calls as u64, "{calls} calls gave {sum} results");
    Ok(())
}

/// The median time of `step` in microseconds, over `time` and after a quarter as much of warm-up.
pub(crate) fn median_micros(time: Duration, mut step: impl FnMut() -> Result<()>) -> Result<f64> {
    let mut watch = Stopwatch::new(time);
    while watch.lap() {
        step()?;
    }
    Ok(watch.median())
}

/// Times the turns of a loop.
struct Stopwatch {
    warm_at: Instant,
    end: Instant,
    last: Option<Instant>,
    laps: Vec<f64>,
}

impl Stopwatch {
    fn new(time: Duration) -> Self {
        let warm_at = Instant::now() + time / 4;
        Self {
            warm_at,
            end: warm_at + time,
            last: None,
            laps: Vec::new(),
        }
    }

    /// Ends a lap, and says whether another is wanted.
    fn lap(&mut self) -> bool {
        let now = Instant::now();
        if let Some(last) = self.last.replace(now).filter(|last| *last >= self.warm_at) {
            self.laps.push(micros(now - last));
        }
        now < self.end || self.laps.is_empty()
    }

    fn median(mut self) -> f64 {
        quantile(&mut self.laps, 0.5)
    }
}

/// Who makes the calls of a [`Burst`], and what becomes of the results.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Style {
    /// Threads, which then wait for each result.
    Collected,
    /// Threads, which drop the handles.
    Detached,
    /// Tokio tasks, which then await each result.
    Awaited,
}

/// Callers submit as fast as they can. Gives millions of calls a second, up to the last one's end.
#[derive(Clone, Copy)]
pub(crate) struct Burst {
    pub(crate) callers: usize,
    pub(crate) style: Style,
}

impl Burst {
    /// In one burst, over all callers. They fit the default queue, as they fit the peers' unbounded ones.
    pub(crate) const CALLS: usize = 100_000;
    pub(crate) const TIMED: usize = 2;

    fn on_threads(self, pool: &impl Pool) -> Result<Duration> {
        let (calls, all_ended) = (
            Self::CALLS / self.callers,
            jobs::ended() + Self::CALLS as u64,
        );
        let line = Barrier::new(self.callers);
        let caller = || {
            line.wait();
            let began = Instant::now();
            if self.style == Style::Detached {
                (0..calls).for_each(|_| pool.detach(jobs::counted));
            } else {
                fan_out(pool, jobs::tiny, calls)?;
            }
            anyhow::Ok(began)
        };
        let starts = thread::scope(|scope| {
            let callers: Vec<_> = (0..self.callers).map(|_| scope.spawn(caller)).collect();
            let starts = callers
                .into_iter()
                .map(|each| each.join().expect("a caller panicked"));
            starts.collect::<Result<Vec<_>>>()
        })?;
        if self.style == Style::Detached {
            jobs::await_ended(all_ended);
        }
        Ok(starts.iter().min().map_or(Duration::ZERO, Instant::elapsed))
    }

    fn on_tasks(self, pool: &Arc<impl Pool>) -> Result<Duration> {
        let calls = Self::CALLS / self.callers;
        let caller = |pool: Arc<_>| async move {
            let handles: Vec<_> = (0..calls).map(|_| Pool::call(&*pool, jobs::tiny)).collect();
            for handle in handles {
                handle.await?;
            }
            anyhow::Ok(())
        };
        on_runtime(&**pool, async {
            let began = Instant::now();
            let spawn = |_| tokio::spawn(caller(Arc::clone(pool)));
            for task in (0..self.callers).map(spawn).collect::<Vec<_>>() {
                task.await??;
            }
            Ok(began.elapsed())
        })
    }
}

impl Race for Burst {
    fn run(self, pool: &Arc<impl Pool>) -> Result<Figures> {
        let burst = |_| match self.style {
            Style::Awaited => self.on_tasks(pool),
            Style::Collected | Style::Detached => self.on_threads(&**pool),
        };
        burst(0)?;
        let time = (0..Self::TIMED).map(burst).sum::<Result<_>>()?;
        Ok(vec![(Self::TIMED * Self::CALLS) as f64 / micros(time)])
    }
}

fn on_runtime<R>(pool: &impl Pool, main: impl Future<Output = Result<R>>) -> Result<R> {
    match pool.runtime() {
        Some(runtime) => runtime.block_on(main),
        None => tokio_runtime(system::cores())?.block_on(main),
    }
}

/// How long the loops that take a median run.
pub(crate) const LOOP_TIME: Duration = Duration::from_millis(80);

/// One caller makes `calls` calls and joins them, again and again. Gives the median microseconds.
#[derive(Clone, Copy)]
pub(crate) struct FanOut {
    pub(crate) calls: usize,
    pub(crate) job: Job,
}

impl Race for FanOut {
    fn run(self, pool: &Arc<impl Pool>) -> Result<Figures> {
        Ok(vec![median_micros(LOOP_TIME, || {
            fan_out(&**pool, self.job, self.calls)
        })?])
    }
}

fn call_and_wait<P: Pool>(pool: &P) -> Result<()> {
    P::wait(pool.call(jobs::tiny))?;
    Ok(())
}

/// A thread calls and waits, back to back. Gives the median microseconds.
#[derive(Clone, Copy)]
pub(crate) struct CallAndWait;

impl Race for CallAndWait {
    fn run(self, pool: &Arc<impl Pool>) -> Result<Figures> {
        Ok(vec![median_micros(LOOP_TIME, || call_and_wait(&**pool))?])
    }
}

/// A tokio task calls and awaits, back to back. Gives the median microseconds.
#[derive(Clone, Copy)]
pub(crate) struct CallAndAwait;

impl Race for CallAndAwait {
    fn run(self, pool: &Arc<impl Pool>) -> Result<Figures> {
        let shared = Arc::clone(pool);
        let caller = async move {
            let mut watch = Stopwatch::new(LOOP_TIME);
            while watch.lap() {
                shared.call(jobs::tiny).await?;
            }
            Ok(vec![watch.median()])
        };
        on_runtime(&**pool, async { tokio::spawn(caller).await? })
    }
}

/// A thread calls and waits once a millisecond. Gives the median microseconds until it has the
/// result, and the whole process's CPU microseconds for each call.
#[derive(Clone, Copy)]
pub(crate) struct Sparse;

impl Race for Sparse {
    fn run(self, pool: &Arc<impl Pool>) -> Result<Figures> {
        const CALLS: u32 = 300;
        let call = |_| {
            thread::sleep(Duration::from_millis(1));
            let began = Instant::now();
            call_and_wait(&**pool).map(|()| micros(began.elapsed()))
        };
        (0..CALLS / 10).try_for_each(|turn| call(turn).map(drop))?;
        let before = system::cpu_time(std::process::id())?;
        let mut times = (0..CALLS).map(call).collect::<Result<Vec<_>>>()?;
        let cpu = system::cpu_time(std::process::id())? - before;
        Ok(vec![quantile(&mut times, 0.5), micros(cpu / CALLS)])
    }
}

/// The nanoseconds, and those of CPU on all threads, for each call that `step` says it has made.
fn cost_of_each(mut step: impl FnMut() -> Result<usize>) -> Result<Figures> {
    let mut repeat = |time| {
        let (began, mut calls) = (Instant::now(), 0);
        while began.elapsed() < time {
            calls += step()?;
        }
        anyhow::Ok((began.elapsed(), calls))
    };
    repeat(LOOP_TIME / 4)?;
    let before = system::cpu_time(std::process::id())?;
    let (time, calls) = repeat(LOOP_TIME)?;
    let cpu = system::cpu_time(std::process::id())? - before;
    Ok([time, cpu]
        .map(|total| total.as_nanos() as f64 / calls as f64)
        .into())
}

/// As [`FanOut`], but gives the time and the CPU for each call.
#[derive(Clone, Copy)]
pub(crate) struct Joined {
    pub(crate) calls: usize,
    pub(crate) job: Job,
}

impl Race for Joined {
    fn run(self, pool: &Arc<impl Pool>) -> Result<Figures> {
        cost_of_each(|| fan_out(&**pool, self.job, self.calls).map(|()| self.calls))
    }
}

/// `count` tokio tasks each await call after call. Gives the time and the CPU for each call.
#[derive(Clone, Copy)]
pub(crate) struct Handlers {
    pub(crate) count: usize,
    pub(crate) job: Job,
}

impl Race for Handlers {
    fn run(self, pool: &Arc<impl Pool>) -> Result<Figures> {
        const CALLS: usize = 6400;
        let handler = |pool: Arc<_>| async move {
            for _ in 0..CALLS / self.count {
                ensure!(
                    Pool::call(&*pool, self.job).await? == 1,
                    "a call gave no result"
                );
            }
            Ok(())
        };
        let own = tokio_runtime(system::cores())?;
        let runtime = pool.runtime().unwrap_or(&own);
        cost_of_each(|| {
            let spawn = |_| runtime.spawn(handler(Arc::clone(pool)));
            for task in Vec::from_iter((0..self.count).map(spawn)) {
                runtime.block_on(task)??;
            }
            Ok(CALLS / self.count * self.count)
        })
    }
}

/// A thread makes `rate` calls a second, and drops their handles. Gives the nanoseconds of CPU for
/// each. No sleep is short enough to keep the pace, so the thread spins, and only its calls count.
#[derive(Clone, Copy)]
pub(crate) struct Steady {
    pub(crate) rate: u32,
}

impl Race for Steady {
    fn run(self, pool: &Arc<impl Pool>) -> Result<Figures> {
        let others = || {
            anyhow::Ok(
                system::cpu_time(std::process::id())?.saturating_sub(system::own_cpu_time()?),
            )
        };
        let (calls, gap) = ((self.rate / 8).max(8), Duration::from_secs(1) / self.rate);
        let mut due = Instant::now();
        let mut call = |_| {
            due += gap;
            thread::sleep(due.saturating_duration_since(Instant::now() + Duration::from_millis(1)));
            while Instant::now() < due {}
            let before = system::own_cpu_time()?;
            pool.detach(jobs::tiny);
            Ok(system::own_cpu_time()? - before)
        };
        (0..calls / 4).map(&mut call).sum::<Result<Duration>>()?;
        let before = others()?;
        let own = (0..calls).map(call).sum::<Result<Duration>>()?;
        let cpu = own + others()?.saturating_sub(before);
        Ok(vec![cpu.as_nanos() as f64 / f64::from(calls)])
    }
}

/// Calls pile up behind busy slots. Gives the growth of resident memory for each, less its argument.
#[derive(Clone, Copy)]
pub(crate) struct Backlog {
    pub(crate) slots: usize,
}

impl Backlog {
    pub(crate) const CALLS: usize = 90_000;
}

impl Race for Backlog {
    fn run(self, pool: &Arc<impl Pool>) -> Result<Figures> {
        jobs::with_gate_shut(|| {
            for _ in 0..self.slots {
                let busy = jobs::ended() + 1;
                pool.detach(jobs::gated);
                jobs::await_ended(busy);
            }
            let before = system::resident_bytes()?;
            (0..Self::CALLS).for_each(|_| drop(pool.call(jobs::tiny)));
            let each = (system::resident_bytes()? - before) / Self::CALLS as f64;
            Ok(vec![each - size_of::<Job>() as f64])
        })
    }
}
