//! Three slow calls run side by side, so together they take as long as the slowest.

use std::thread;
use std::time::{Duration, Instant};

use async_core::{App, async_task};

#[async_task]
fn fetch(what: &'static str, millis: u64) -> String {
    thread::sleep(Duration::from_millis(millis)); // a plain `fn` may block
    let thread = thread::current();
    format!("{what} took {millis} ms on {}", thread.name().unwrap())
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let app = App::builder().config_str("").start()?;
    let began = Instant::now();

    // Each call starts at once. Awaiting only collects the result.
    let orders = fetch("orders", 1000);
    let prices = fetch("prices", 700);
    let stock = fetch("stock", 600);
    println!("orders done at first: {}", orders.is_done());

    println!("{}", orders.await?);
    println!("prices done by now: {}", prices.is_done());
    println!("{}", prices.await?);
    println!("{}", stock.await?);

    println!("{} ms in all, not 2300", began.elapsed().as_millis());
    Ok(app.shutdown().await?)
}
