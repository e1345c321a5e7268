//! Orders are being saved over a managed connection when SIGTERM or Ctrl-C arrives. They all finish
//! before the connection closes.
//!
//! With `APP__SHUTDOWN__TIMEOUT=100ms` there is no time for that: the process names the tasks that it
//! abandoned, and exits with an error.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::ensure;
use async_core::{App, Inject, async_task, is_shutting_down};
use tokio::time::sleep;

const CONFIG: &str = r#"
[executors.orders]
core_size = 2

[shutdown]
timeout = "60s"
"#;

#[derive(Default)]
struct Connection {
    closed: AtomicBool,
}

impl Connection {
    async fn write(&self) -> anyhow::Result<()> {
        sleep(Duration::from_millis(500)).await;
        ensure!(!self.closed.load(Ordering::SeqCst), "it is closed");
        Ok(())
    }

    async fn close(&self) {
        self.closed.store(true, Ordering::SeqCst);
        println!("connection closed");
    }
}

#[async_task(executor = "orders", args(order))]
async fn save_order(connection: Inject<Connection>, order: u32) -> anyhow::Result<()> {
    // Stays busy, so that the signal finds work running and queued whenever it comes.
    while !is_shutting_down() {
        connection.write().await?;
    }
    connection.write().await?;
    println!("order {order} saved");
    Ok(())
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let app = App::builder()
        .config_str(CONFIG)
        .manage(Connection::default())
        .on_shutdown(async |connection: Inject<Connection>| connection.close().await)
        .start()?;
    for order in 1..=4 {
        save_order(app.get(), order);
    }

    let running = app.run(); // captures the signals from here on
    let pid = std::process::id();
    println!("saving 4 orders; press Ctrl-C, or run `kill {pid}`");
    Ok(running.await?)
}
