//! What the programs `shop` and `shop_next` share with the tests of durable calls that drive them.
//!
//! It declares no durable function, since every test that links this library would need a store.

mod ledger;
mod request;

use std::path::Path;
use std::sync::Arc;

use async_core::{App, AppBuilder, Failure};
use tracing::Level;

pub use self::ledger::{Entry, Event, Ledger};
pub use self::request::{Act, Answer, Call, Function, Refusal, Request, Sample, Status};

/// What a program prints once it takes requests.
pub const READY: &str = "the shop is open";
/// What it prints before each answer.
pub const ANSWER: &str = "answer: ";

/// Runs `PROGRAM NAME` until a signal. It answers the requests on its standard input one by one, and
/// keeps the ledger in its working directory. `LOG` sets the level of its log.
pub async fn serve(
    builder: AppBuilder,
    mut answer: impl AsyncFnMut(Request, &App, &Arc<Ledger>) -> Answer,
) -> anyhow::Result<()> {
    let level = std::env::var("LOG").map_or(Ok(Level::INFO), |level| level.parse())?;
    let log = tracing_subscriber::fmt().with_ansi(false);
    log.with_max_level(level).init();

    let name = std::env::args().nth(1).unwrap_or_default();
    let ledger = Arc::new(Ledger::open(Path::new("."), &name));
    let reporter = Arc::clone(&ledger);
    let app: App = builder
        .manage_arc(Arc::clone(&ledger))
        .on_failure(move |failure: &Failure| reporter.note(0, Event::Failure(failure.to_string())))
        .start()?;

    let (sender, mut lines) = tokio::sync::mpsc::unbounded_channel();
    // tokio's own `stdin` would keep the runtime from ending.
    std::thread::spawn(move || {
        std::io::stdin()
            .lines()
            .try_for_each(|line| sender.send(line))
    });
    let stopping = app.stopping();
    println!("{READY}");
    let answering = async {
        while let Some(line) = lines.recv().await {
            let answer = answer(serde_json::from_str(&line?)?, &app, &ledger).await;
            println!("{ANSWER}{}", serde_json::to_string(&answer)?);
        }
        anyhow::Ok(())
    };
    tokio::select! {
        () = stopping => {}
        ended = answering => ended?,
    }
    ledger.note(0, Event::Stopping);
    Ok(app.shutdown().await?)
}
