//! Many jobs: how late they start, what they cost when idle, and how long they take to add.

use std::any::Any;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU32, AtomicUsize};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use async_core::{App, Cron, Trigger};
use chrono::Utc;
use tokio_cron_scheduler::{Job, JobScheduler};

use crate::pools::tokio_runtime;
use crate::races::micros;
use crate::scaling::scaling;
use crate::workload::{Contestant, Figures, Group, Metric, OURS, Workload, quantile};
use crate::{jvm, system};

const JOBS: usize = 10_000;
/// How long the runs are recorded.
const SECONDS: usize = 3;
const EACH_SECOND: &str = "* * * * * *";
const LEAP_DAY: &str = "0 0 0 29 2 *";

/// Schedules [`JOBS`] calls of [`record`]. They stay scheduled as long as the value lives.
type Scheduler = fn(&str) -> Result<Box<dyn Any>>;

pub(super) fn group() -> Group {
    Group {
        title: "Schedules",
        about: "10,000 cron jobs. In `due` they fire each second, and lateness counts from the latest whole \
            second, which flatters a peer that is over a second late. In `idle` none is due; Spring's figure \
            includes the JVM's own threads. `start` starts an app and adds jobs, with 3,600 different expressions.",
        workloads: vec![due(), idle(), start()],
    }
}

/// Ours, then the loop, then `tokio-cron-scheduler`.
fn rust(measure: fn(Scheduler) -> Result<Figures>) -> [Contestant; 3] {
    let schedulers: [(_, Scheduler); 3] = [
        (OURS, async_jobs),
        ("sleep_until loops", sleep_loops),
        ("tokio-cron-scheduler", cron_scheduler),
    ];
    schedulers.map(|(name, scheduler)| Contestant::new(name, move || measure(scheduler)))
}

fn due() -> Workload {
    let [ours, loops, cron_scheduler] = rust(lateness);
    let contestants = [
        ours,
        Contestant::new("with plain fn jobs", || lateness(plain_jobs)),
        loops.target(2.0),
        cron_scheduler,
        jvm::contestant(jvm::SPRING, format!("due {JOBS} {SECONDS} {EACH_SECOND}")).target(10.0),
    ];
    let metrics = [Metric::cost("ms late, p99"), Metric::rate("% fired")];
    Workload::new("jobs/due", &metrics, contestants)
        .limit(1, 100.0)
        .isolated()
        .slow()
}

fn idle() -> Workload {
    let spring = jvm::custom(jvm::SPRING, |jvm| {
        jvm.ask(&format!("schedule {JOBS} 0 {LEAP_DAY}"))?;
        let figures = wake_ups(jvm.id());
        jvm.ask("unschedule")?;
        figures
    });
    let contestants = rust(|scheduler| {
        let _jobs = scheduler(LEAP_DAY)?;
        wake_ups(std::process::id())
    });
    let metrics = [Metric::cost("wake-ups/s"), Metric::cost("µs of CPU/s")];
    let contestants = contestants.into_iter().chain([spring]);
    Workload::new("jobs/idle", &metrics, contestants)
        .limit(0, 1.5)
        .isolated()
        .slow()
}

fn start() -> Workload {
    let expression = |job| format!("{} {} 0 29 2 *", job % 60, job / 60 % 60);
    scaling("jobs/start", "µs a job", [1000, 100_000], move |jobs| {
        let began = Instant::now();
        let _app = app_with(jobs, expression, |app, name, trigger| {
            Ok(app.schedule(name, trigger, record)?)
        })?;
        Ok(micros(began.elapsed()) / jobs as f64)
    })
}

/// The second at which recording begins.
static FROM: AtomicI64 = AtomicI64::new(0);
static RUNS: AtomicUsize = AtomicUsize::new(0);
static NANOS_LATE: [AtomicU32; JOBS * SECONDS] = [const { AtomicU32::new(0) }; _];

fn record() {
    let now = Utc::now();
    if (0..SECONDS as i64).contains(&(now.timestamp() - FROM.load(Relaxed)))
        && let Some(slot) = NANOS_LATE.get(RUNS.fetch_add(1, Relaxed))
    {
        slot.store(now.timestamp_subsec_nanos(), Relaxed);
    }
}

fn lateness(scheduler: Scheduler) -> Result<Figures> {
    let _jobs = scheduler(EACH_SECOND)?;
    // The first tick is the warm-up.
    let now = Utc::now();
    FROM.store(now.timestamp() + 2, Relaxed);
    sleep(
        Duration::from_secs(2 + SECONDS as u64)
            - Duration::from_nanos(now.timestamp_subsec_nanos().into()),
    );
    let runs = RUNS.load(Relaxed);
    let millis = NANOS_LATE
        .iter()
        .take(runs)
        .map(|nanos| f64::from(nanos.load(Relaxed)) / 1e6);
    let late = if runs == 0 {
        f64::INFINITY
    } else {
        quantile(&mut millis.collect::<Vec<_>>(), 0.99)
    };
    Ok(vec![late, 100.0 * runs as f64 / NANOS_LATE.len() as f64])
}

fn wake_ups(process: u32) -> Result<Figures> {
    const TIME: Duration = Duration::from_secs(2);
    sleep(TIME / 4);
    let sleeps = system::sleeps(process)?;
    let cpu = system::cpu_time(process)?;
    sleep(TIME);
    let cpu = system::cpu_time(process)? - cpu;
    let sleeps = system::sleeps(process)?.saturating_sub(sleeps);
    Ok([sleeps as f64, micros(cpu)]
        .map(|total| total / TIME.as_secs_f64())
        .into())
}

fn app_with(
    jobs: usize,
    expression: impl Fn(usize) -> String,
    schedule: fn(&App, String, Trigger) -> Result<async_core::Job>,
) -> Result<Box<dyn Any>> {
    let app = App::builder().config_str("").start()?;
    for job in 0..jobs {
        schedule(&app, format!("job-{job}"), Trigger::cron(expression(job)))?;
    }
    Ok(Box::new(app))
}

fn async_jobs(cron: &str) -> Result<Box<dyn Any>> {
    app_with(
        JOBS,
        |_| cron.into(),
        |app, name, trigger| Ok(app.schedule(name, trigger, || async { record() })?),
    )
}

fn plain_jobs(cron: &str) -> Result<Box<dyn Any>> {
    app_with(
        JOBS,
        |_| cron.into(),
        |app, name, trigger| Ok(app.schedule(name, trigger, record)?),
    )
}

fn sleep_loops(cron: &str) -> Result<Box<dyn Any>> {
    let runtime = tokio_runtime(system::cores())?;
    for _ in 0..JOBS {
        let cron: Cron = cron.parse()?;
        runtime.spawn(async move {
            let mut last = Utc::now();
            while let Some(next) = cron.next_after(&last) {
                let wait = (next - Utc::now()).to_std().unwrap_or_default();
                tokio::time::sleep_until(tokio::time::Instant::now() + wait).await;
                record();
                last = next;
            }
        });
    }
    Ok(Box::new(runtime))
}

fn cron_scheduler(cron: &str) -> Result<Box<dyn Any>> {
    let runtime = tokio_runtime(system::cores())?;
    let scheduler = runtime.block_on(async {
        // Its channels drop messages when they are full, so they get room for every job.
        let scheduler = JobScheduler::new_with_channel_size(4 * JOBS).await?;
        for _ in 0..JOBS {
            scheduler
                .add(Job::new_async(cron, |_, _| Box::pin(async { record() }))?)
                .await?;
        }
        scheduler.start().await?;
        anyhow::Ok(scheduler)
    })?;
    Ok(Box::new((scheduler, runtime)))
}
