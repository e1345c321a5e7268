//! Nobody waits for these tasks, so their failures go to the handler. The pool lives on.

use std::num::ParseIntError;

use async_core::{App, Failure, async_task};

#[async_task(executor = "billing", args(total, people))]
fn split(total: u32, people: u32) -> u32 {
    total / people
}

// Only the arguments that `args` names are ever shown, so the card stays out of the log.
#[async_task(executor = "billing", args(amount))]
async fn charge(card: String, amount: String) -> Result<(), ParseIntError> {
    let cents: u32 = amount.parse()?;
    println!("charged {cents} to a card of {} digits", card.len());
    Ok(())
}

fn report(failure: &Failure) {
    println!("{} failed on {}", failure.task(), failure.executor());
    println!("  arguments: {}", failure.args());
    println!("  cause: {}", failure.cause());
    if let Some(error) = failure.downcast_ref::<ParseIntError>() {
        println!("  the error itself: {:?}", error.kind());
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let app = App::builder()
        .config_str("[executors.billing]\ncore_size = 1")
        .on_failure(report)
        .start()?;

    split(100, 0); // panics, which Rust's panic hook prints as well
    charge("4242424242424242".into(), "ten".into()); // returns an `Err`

    println!("the pool lives on: 100 / 4 = {}", split(100, 4).await?);
    Ok(app.shutdown().await?)
}
