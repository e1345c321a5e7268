//! Jobs on the real clock. Each is off until a variable gives it a schedule.

use std::thread;
use std::time::Duration;

use async_core::{App, Failure, Tick, scheduled};
use chrono::Utc;

#[scheduled(cron = "${work.cron:-}")]
fn work(tick: Tick) {
    let started = Utc::now().timestamp_micros();
    thread::sleep(Duration::from_millis(30));
    let (scheduled, missed) = (tick.scheduled_at().timestamp_micros(), tick.missed());
    println!(
        "ran work {scheduled} {missed} {started} {}",
        Utc::now().timestamp_micros()
    );
}

#[scheduled(cron = "-")]
fn blocks() {
    loop {
        thread::park();
    }
}

#[scheduled(cron = "-")]
fn panics() {
    std::panic::resume_unwind(Box::new("on purpose"));
}

#[scheduled(cron = "-")]
fn fails() -> Result<(), &'static str> {
    Err("on purpose")
}

#[scheduled(initial_delay = "${once.delay:-}")]
fn once() {
    println!("`once` ran");
}

fn main() -> anyhow::Result<()> {
    tracing_subscriber::fmt().with_ansi(false).init();
    let report =
        |failure: &Failure| println!("`{}` failed on {}", failure.task(), tests::thread_name());
    let app = App::builder().on_failure(report).start()?;
    let stopping = app.stopping();
    println!("ready");
    futures_executor::block_on(stopping);

    let job = app.job("work");
    tests::eventually("the last run has ended", || job.status().running == 0);
    let runs = job.status().runs;
    thread::sleep(Duration::from_millis(100));
    let status = job.status();
    println!(
        "after the signal: {} more runs, next fire {:?}",
        status.runs - runs,
        status.next_fire()
    );
    Ok(app.shutdown_blocking()?)
}
