//! A process that has calls in their backoffs as it stops: by `run`, or by `shutdown`.

use std::time::Duration;

use async_core::{App, Retry, async_task, attempt, is_shutting_down};
use tests::eventually;

#[derive(Debug)]
struct Outage(Duration);

impl std::fmt::Display for Outage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the provider is down")
    }
}

fn retry_after(outage: &Outage) -> Retry {
    Retry::After(outage.0)
}

/// Fails once if it has a `pause`, and only once the app stops if it `lingers`.
#[async_task(ordered_by = key, args(name), retry(attempts = 2, when = retry_after))]
fn send(name: &'static str, key: u8, pause: Option<Duration>, lingers: bool) -> Result<(), Outage> {
    eventually("the app stops", || !lingers || is_shutting_down());
    match pause.filter(|_| attempt() == 1) {
        Some(pause) => return Err(Outage(pause)),
        None => println!("{name} ran"),
    }
    Ok(())
}

fn main() -> anyhow::Result<()> {
    let app = App::builder()
        .on_failure(|it| println!("{:?}: {} {}", it.kind(), it.args(), it.cause()))
        .start()?;
    let (pool, hour) = (app.executor("default"), Duration::from_secs(3600));
    send("soon", 1, Some(Duration::from_millis(300)), true);
    send("after soon", 1, None, false);
    send("distant", 2, Some(hour), false);
    send("after distant", 2, None, false);
    send("running", 3, Some(hour), true);
    eventually("a backoff begins", || pool.stats().retries == 1);
    println!("ready");
    match std::env::args().any(|argument| argument == "run") {
        true => app.run_blocking()?,
        false => app.shutdown_blocking()?,
    }
    Ok(())
}
