//! What the operating system (Linux) knows of the machine and of a process.

use std::num::NonZero;
use std::time::Duration;

use anyhow::{Context, Result};
use nix::time::ClockId;
use nix::unistd::Pid;
use procfs::process::Process;
use procfs::{CpuInfo, Current, Meminfo};

pub(crate) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}

pub(crate) fn describe() -> Result<String> {
    Ok(format!(
        "{}, {} cores, {} GiB, Linux {}. \"Ours is\" says how many times better our median is.",
        CpuInfo::current()?
            .model_name(0)
            .unwrap_or(std::env::consts::ARCH),
        cores(),
        Meminfo::current()?.mem_total >> 30,
        std::fs::read_to_string("/proc/sys/kernel/osrelease")?.trim(),
    ))
}

/// The CPU time that all threads of a process have used.
pub(crate) fn cpu_time(process: u32) -> Result<Duration> {
    let clock = ClockId::pid_cpu_clock_id(Pid::from_raw(process.try_into()?))?;
    Ok(clock.now()?.into())
}

/// The CPU time that this thread has used.
pub(crate) fn own_cpu_time() -> Result<Duration> {
    Ok(ClockId::CLOCK_THREAD_CPUTIME_ID.now()?.into())
}

/// The bytes of this process's heap and stacks that are in memory.
pub(crate) fn resident_bytes() -> Result<f64> {
    let kibibytes = Process::myself()?.status()?.rssanon;
    Ok(kibibytes.context("the kernel reports no RssAnon")? as f64 * 1024.0)
}

/// How often the threads of a process have gone to sleep, and so woken. The measuring thread, which
/// is our main one, is left out.
pub(crate) fn sleeps(process: u32) -> Result<u64> {
    let threads = Process::new(process.try_into()?)?.tasks()?.flatten();
    let others = threads.filter(|thread| thread.tid.cast_unsigned() != std::process::id());
    Ok(others
        .filter_map(|thread| thread.status().ok()?.voluntary_ctxt_switches)
        .sum())
}
