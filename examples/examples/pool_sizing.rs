//! How a pool takes calls: first its core, then its queue, then up to its maximum, then no more.

use std::sync::{Arc, RwLock};
use std::thread;
use std::time::Duration;

use async_core::{App, Executor, ExecutorStats, async_task};

const CONFIG: &str = r#"
[executors.fixed]
core_size = 4
thread_name_prefix = "myTask-"

[executors.growing]
core_size = 5
max_size = 10
queue_capacity = 25
rejection = "abort"
"#;

#[async_task(executor = "fixed")]
fn work(call: u32) {
    println!("start {call} on {}", thread::current().name().unwrap());
    thread::sleep(Duration::from_millis(500));
    println!("end {call}");
}

#[async_task(executor = "growing")]
fn held(gate: Arc<RwLock<()>>) {
    drop(gate.read());
}

/// A call counts as queued until its thread has started, so this waits for the new threads.
fn settled(pool: &Executor) -> ExecutorStats {
    loop {
        let (stats, settings) = (pool.stats(), pool.settings());
        if stats.running >= settings.core_size && stats.queued <= settings.queue_capacity {
            return stats;
        }
        thread::sleep(Duration::from_millis(10));
    }
}

fn main() -> anyhow::Result<()> {
    let app = App::builder()
        .config_str(CONFIG)
        .on_rejected(|call| println!("hook: {call}"))
        .start()?;

    println!("Ten calls on four threads run in waves of 4, 4 and 2.");
    for handle in Vec::from_iter((1..=10).map(work)) {
        handle.wait()?;
    }

    println!("\nForty calls that cannot end yet, on core 5, queue 25, max 10.");
    let gate = Arc::new(RwLock::new(()));
    let closed = gate.write();
    let mut handles = Vec::new();
    for calls in [5, 30, 35, 40] {
        handles.resize_with(calls, || held(Arc::clone(&gate)));
        let stats = settled(&app.executor("growing"));
        println!(
            "after {calls} calls: {} running, {} queued, {} rejected",
            stats.running, stats.queued, stats.rejected
        );
    }
    drop(closed);

    for (call, handle) in (1..).zip(handles) {
        if let Err(error) = handle.wait() {
            println!("call {call}: {error}");
        }
    }
    Ok(app.shutdown_blocking()?)
}
