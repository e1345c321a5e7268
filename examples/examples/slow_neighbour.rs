//! A 3-minute job that takes 10 minutes neither overlaps itself nor delays a 1-minute job. On
//! Spring's default scheduler, the second would wait for the first.
//!
//! A minute passes in 250 ms here.

use std::thread;
use std::time::Duration;

use async_core::{App, scheduled};

const MINUTE: Duration = Duration::from_millis(250);

#[scheduled(fixed_rate = 3 * 250)]
fn slow() {
    println!("slow starts");
    thread::sleep(10 * MINUTE);
    println!("slow ends");
}

#[scheduled(fixed_rate = 250)]
fn quick() {
    println!("  quick runs");
}

fn main() -> anyhow::Result<()> {
    let app = App::builder().config_str("").start()?;
    let jobs = app.jobs();
    thread::sleep(19 * MINUTE);
    app.shutdown_blocking()?; // waits for the slow run
    for status in jobs.iter().map(|job| job.status()) {
        let (name, runs, skips, misses) = (status.name, status.runs, status.skips, status.misses);
        println!("{name}: {runs} runs, {skips} skipped, {misses} missed");
    }
    Ok(())
}
