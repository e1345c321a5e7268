//! Calls that survive `kill -9`, with nothing installed.
//!
//! This program starts itself twice. The first process stores ten mails, and is killed while it sends
//! the third. The second makes no call, and sends the rest. A mail that was cut short is begun again.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::Context;
use async_core::{App, async_task};

const CONFIG: &str = r#"
[durable]
url = "sqlite:calls.db"
lease = "1s" # how long a dead process's calls wait

[executors.mail]
core_size = 1
"#;

const MAILS: u32 = 10;

#[async_task(durable, executor = "mail")]
async fn send_receipt(order: u32) {
    println!("sending receipt {order}");
    tokio::time::sleep(Duration::from_millis(200)).await;
    println!("sent receipt {order}");
}

/// The application, which runs until it is stopped.
#[tokio::main]
async fn shop(takes_orders: bool) -> anyhow::Result<()> {
    let app = App::builder().config_str(CONFIG).start()?;
    if takes_orders {
        for order in 1..=MAILS {
            send_receipt(order).stored().await?; // from here on it survives the process
        }
        println!("stored {MAILS} calls");
    }
    Ok(app.run().await?)
}

/// Runs the shop in a process of its own, and kills it at the line that `is_last` picks.
fn run_until(
    role: &str,
    folder: &tempfile::TempDir,
    mut is_last: impl FnMut(&str) -> bool,
) -> anyhow::Result<()> {
    let mut command = Command::new(std::env::current_exe()?);
    command.arg(role).current_dir(folder).stdout(Stdio::piped());
    let mut process = command.spawn()?;
    let mut lines = BufReader::new(process.stdout.take().context("no output")?).lines();
    let found = (lines.by_ref().map_while(Result::ok))
        .inspect(|line| println!("{role} process: {line}"))
        .find(|line| is_last(line));
    process.kill()?;
    process.wait()?;
    found.map(drop).context("the process ended early")
}

fn main() -> anyhow::Result<()> {
    if let Some(role) = std::env::args().nth(1) {
        return shop(role == "first");
    }
    let folder = tempfile::tempdir()?;
    let mut unsent = Vec::from_iter((1..=MAILS).map(|order| format!("sent receipt {order}")));

    let mut is_stored = false;
    run_until("first", &folder, |line| {
        unsent.retain(|it| it != line);
        is_stored |= line.starts_with("stored");
        is_stored && unsent.len() <= 8 && !line.starts_with("sent")
    })?;
    println!("kill -9, with {} receipts unsent", unsent.len());

    run_until("second", &folder, |line| {
        unsent.retain(|it| it != line);
        unsent.is_empty()
    })?;
    println!("all {MAILS} receipts were sent");
    Ok(())
}
