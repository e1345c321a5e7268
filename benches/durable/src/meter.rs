//! Time, CPU and memory, of this process and of the server.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::time::ClockId;
use procfs::process::Process;

use crate::plan::{Figures, Trial};

/// The clocks at one moment.
pub(crate) struct Reading {
    at: Instant,
    client: Duration,
    /// SQLite has no server, so its work is in the client's figure.
    server: Option<Duration>,
}

impl Reading {
    pub(crate) fn now(trial: &Trial) -> Result<Self> {
        let has_server = trial.url.starts_with("postgres");
        Ok(Self {
            at: Instant::now(),
            client: ClockId::CLOCK_PROCESS_CPUTIME_ID.now()?.into(),
            server: (has_server.then(|| server_cpu(trial.postmaster))).transpose()?,
        })
    }

    pub(crate) fn seconds_since(&self, earlier: &Self) -> f64 {
        (self.at - earlier.at).as_secs_f64()
    }

    /// The CPU that each of `count` things took.
    pub(crate) fn cpu_since(&self, earlier: &Self, count: f64, each: &str) -> Figures {
        let figure = |time: Duration, who| {
            let micros = time.as_secs_f64() * 1e6 / count;
            (micros, format!("µs of {who} CPU {each}"))
        };
        let server = self.server.zip(earlier.server);
        let server = server.map(|(now, then)| figure(now.saturating_sub(then), "server"));
        let client = figure(self.client - earlier.client, "client");
        [client].into_iter().chain(server).collect()
    }

    pub(crate) fn rate_since(&self, earlier: &Self, calls: u64) -> Figures {
        let calls = calls as f64;
        let mut figures = vec![(calls / self.seconds_since(earlier), "calls/s".into())];
        figures.extend(self.cpu_since(earlier, calls, "a call"));
        figures
    }
}

/// Of the postmaster and its children, living and ended.
fn server_cpu(postmaster: i32) -> Result<Duration> {
    let parent = Process::new(postmaster)?;
    let children = parent.task_main_thread()?.children()?;
    let living = (children.into_iter())
        .filter_map(|child| Process::new(child.cast_signed()).ok()?.schedstat().ok())
        .map(|times| Duration::from_nanos(times.sum_exec_runtime));
    let stat = parent.stat()?;
    let ticks = stat.utime + stat.stime + (stat.cutime + stat.cstime).cast_unsigned();
    let rest = Duration::from_secs_f64(ticks as f64 / procfs::ticks_per_second() as f64);
    Ok(living.sum::<Duration>() + rest)
}

/// This process's heap and stacks that are in memory.
pub(crate) fn resident_mebibytes() -> Result<f64> {
    let kibibytes = Process::myself()?.status()?.rssanon;
    Ok(kibibytes.context("the kernel reports no RssAnon")? as f64 / 1024.0)
}

/// Milliseconds on a clock that all processes share.
pub(crate) fn millis() -> f64 {
    let now = ClockId::CLOCK_MONOTONIC.now().expect("Linux has it");
    Duration::from(now).as_secs_f64() * 1e3
}
