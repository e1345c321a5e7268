//! A flood of calls. What the pool cannot take runs on the caller, which slows the flood to the
//! pool's pace and loses nothing.

use std::thread;
use std::time::Duration;

use async_core::{App, async_task};

const CONFIG: &str = r#"
[executors.mail]
core_size = 10
max_size = 20
queue_capacity = 200
rejection = "caller_runs"
keep_alive = "1s" # a service would say "60s"
allow_core_thread_timeout = false
"#;

/// Gives the name of the thread that did the work.
#[async_task(executor = "mail")]
fn send() -> String {
    thread::sleep(Duration::from_millis(100));
    thread::current().name().unwrap().to_owned()
}

fn main() -> anyhow::Result<()> {
    let app = App::builder().config_str(CONFIG).start()?;
    let mail = app.executor("mail");

    let mut handles = Vec::new();
    while mail.stats().found_full < 10 {
        handles.push(send());
    }
    let calls = handles.len() as u64;
    let (mut on_pool, mut on_caller) = (0, 0);
    for handle in handles {
        match handle.wait()?.as_str() {
            "main" => on_caller += 1,
            _ => on_pool += 1,
        }
    }
    let stats = mail.stats();
    println!("calls: {calls}");
    println!("on the pool: {on_pool}");
    println!("on the caller: {on_caller}");
    println!("lost: {}", calls - stats.succeeded);
    println!("threads at the peak: {}", stats.peak);

    while mail.stats().threads > mail.settings().core_size {
        thread::sleep(Duration::from_millis(100));
    }
    println!("threads when idle: {}", mail.stats().threads);
    Ok(app.shutdown_blocking()?)
}
