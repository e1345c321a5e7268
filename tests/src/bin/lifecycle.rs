//! A process for the life-cycle tests to signal and watch. Its first argument chooses what it does.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use anyhow::{Result, bail};
use async_core::{App, AppBuilder, Job, TaskHandle, Trigger, async_task, is_shutting_down};
use tests::{Gate, eventually, thread_name};

static DONE: AtomicU32 = AtomicU32::new(0);

struct Value;

impl Drop for Value {
    fn drop(&mut self) {
        println!("value dropped");
    }
}

fn main() -> Result<()> {
    let mut args = std::env::args().skip(1);
    match args.next().as_deref() {
        Some("busy") => busy(),
        Some("busy-async") => busy_async(),
        Some("stuck") => stuck_tasks(),
        Some("stuck-hook") => run(builder().on_shutdown(hang).start()?),
        Some("stopping") => stopping(),
        Some("restart") => restart(),
        Some("threads") => threads(),
        Some("flood") => flood(args.next().map_or(Ok(1_000_000), |calls| calls.parse())?),
        mode => bail!("unknown mode {mode:?}"),
    }
}

fn builder() -> AppBuilder {
    App::builder()
        .manage(Value)
        .on_shutdown(|| println!("hook: {} done", DONE.load(SeqCst)))
}

fn run(app: App) -> Result<()> {
    drop(app.stopping());
    println!("ready");
    Ok(app.run_blocking()?)
}

fn hang() {
    loop {
        thread::park();
    }
}

fn await_enter() -> io::Result<usize> {
    io::stdin().read_line(&mut String::new())
}

#[async_task]
fn answer() -> u32 {
    42
}

#[async_task]
fn first_half() {
    eventually("the signal comes", is_shutting_down);
    second_half();
}

#[async_task]
async fn second_half() {
    tokio::task::yield_now().await;
    DONE.fetch_add(1, SeqCst);
}

fn start_busy() -> Result<App> {
    let app = builder().start()?;
    (0..1000).for_each(|_| _ = first_half());
    Ok(app)
}

fn busy() -> Result<()> {
    run(start_busy()?)
}

#[tokio::main]
async fn busy_async() -> Result<()> {
    let running = start_busy()?.run();
    println!("ready");
    Ok(running.await?)
}

#[async_task]
fn stuck(gate: Gate) {
    gate.pass_blocking();
}

#[async_task]
async fn stuck_async(gate: Gate) {
    gate.pass_blocking();
}

fn stuck_tasks() -> Result<()> {
    let (app, gate) = (builder().start()?, Gate::default());
    stuck(gate.clone());
    stuck_async(gate.clone());
    gate.await_arrivals(2);
    run(app)
}

/// Adds a job that is always about to fire, and waits for its first run.
fn beat(app: &App) -> Result<Job> {
    let job = app.schedule(
        "beat",
        Trigger::fixed_delay(Duration::from_millis(1)),
        || (),
    )?;
    eventually("the job has run", || job.status().runs > 0);
    Ok(job)
}

fn stopping() -> Result<()> {
    let app = builder().start()?;
    let job = beat(&app)?;
    let stopping = app.stopping();
    println!("ready");
    await_enter()?;
    futures_executor::block_on(stopping);
    let (stopping, result) = (is_shutting_down(), answer().wait());
    println!("shutting down: {stopping}, a call gives {result:?}");
    eventually("its last run has ended", || job.status().running == 0);
    let runs = job.status().runs;
    thread::sleep(Duration::from_millis(50));
    println!("{} runs after the signal", job.status().runs - runs);
    app.shutdown_blocking()?;
    println!("drained");
    await_enter()?;
    Ok(())
}

#[async_task]
fn name() -> String {
    thread_name()
}

fn restart() -> Result<()> {
    let show = |when: &str| println!("{when}: {:?}", name().wait().map_err(|it| it.kind()));
    let start = |prefix: &str| {
        let config = format!("executors.default.thread_name_prefix = '{prefix}-'");
        App::builder().config_str(config).start()
    };
    println!("ready");
    show("before");
    answer();
    println!("bad config: {}", start("'").is_err());
    let first = start("first")?;
    show("first");
    println!("{:?}", start("rival").map(drop));
    show("first");
    drop(first);
    show("between");
    let _second = start("second")?;
    show("second");
    Ok(())
}

#[async_task(timeout = "1ms")]
async fn timing_out() {
    std::future::pending::<()>().await;
}

fn other_threads() -> Vec<String> {
    let tasks = fs::read_dir("/proc/self/task").expect("Linux lists a process's threads");
    let others = tasks.flatten().skip(1);
    others
        .flat_map(|task| fs::read_to_string(task.path().join("comm")))
        .collect()
}

fn threads() -> Result<()> {
    println!("ready");
    let app = builder()
        .config_str("executors.default.keep_alive = '1h'")
        .start()?;
    drop(app.stopping());
    beat(&app)?;
    let calls: Vec<TaskHandle<()>> = (0..100).map(|_| first_half()).collect();
    timing_out().on_complete(drop);
    let executor = app.executor("default");
    executor.spawn(async { tokio::task::spawn_blocking(|| ()).await.is_ok() });
    assert!(!other_threads().is_empty());
    app.shutdown_blocking()?;
    assert!(calls.iter().all(TaskHandle::is_done));
    // The kernel lists a thread for a moment after it has been joined.
    eventually("the threads are gone", || other_threads().is_empty());
    println!("threads left: {:?}", other_threads());
    Ok(())
}

#[async_task]
fn slow(gate: Gate) {
    gate.pass_blocking();
    let began = Instant::now();
    while began.elapsed() < Duration::from_micros(3) {}
}

fn peak_memory() -> Result<String> {
    let status = fs::read_to_string("/proc/self/status")?;
    let line = status.lines().filter(|line| line.starts_with("VmHWM"));
    Ok(line
        .flat_map(str::chars)
        .filter(char::is_ascii_digit)
        .collect())
}

fn flood(calls: u32) -> Result<()> {
    let gate = Gate::default();
    let (opener, once) = (gate.clone(), std::sync::Once::new());
    let when_full = move || {
        println!("peak KiB when full: {}", peak_memory().unwrap());
        opener.open();
    };
    let app = App::builder()
        .on_rejected(move |_| once.call_once(&when_full))
        .start()?;
    println!("ready");
    (0..calls).for_each(|_| _ = slow(gate.clone()));
    gate.open();
    let executor = app.executor("default");
    app.shutdown_blocking()?;
    println!("peak KiB at the end: {}", peak_memory()?);
    println!("{} succeeded", executor.stats().succeeded);
    Ok(())
}
