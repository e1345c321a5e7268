//! The watcher's work: `scan` finds files, `hash` reads them, and `report` says what changed.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use async_core::{Failure, Inject, async_task, is_shutting_down, scheduled};
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, SemaphorePermit};
use tracing::{error, info};

use crate::files::{self, Hashed};
use crate::state::Watcher;

type Ticket = SemaphorePermit<'static>;

/// Runs at start-up, and then two seconds after each run has ended.
#[scheduled(fixed_delay = "2s")]
fn scan(watcher: Inject<Watcher>) -> anyhow::Result<()> {
    // Each file holds a ticket until it is reported, so Ctrl-C never has a long queue to wait for.
    static TICKETS: Semaphore = Semaphore::const_new(64);

    if let hidden @ 1.. = watcher.begin_scan() {
        info!("and {hidden} more changes");
    }
    for (path, stamp) in files::walk(watcher.folder()) {
        if is_shutting_down() {
            return Ok(());
        }
        if watcher.needs_hash(&path, stamp) {
            let ticket = Handle::current().block_on(TICKETS.acquire())?;
            // The call returns at once. Its handle is dropped, so an `Err` goes to `failed`.
            hash(Arc::clone(&watcher), path, ticket);
        }
    }
    for change in watcher.remove_unseen() {
        watcher.feed().publish(&change);
        show(&watcher, change);
    }
    Ok(())
}

/// A plain `fn` has a thread to itself, so it may block. `args` puts the path in failure reports.
#[async_task(executor = "hash", args(path))]
fn hash(watcher: Arc<Watcher>, path: PathBuf, ticket: Ticket) -> io::Result<()> {
    if let Some(hashed) = files::sha256(&watcher.folder().join(&path))? {
        let thread = std::thread::current().name().map(String::from);
        report(watcher, path, hashed, thread.unwrap_or_default(), ticket);
    }
    Ok(())
}

/// An `async fn` runs on its executor's tokio runtime. This is where a webhook would be awaited.
#[async_task(executor = "report")]
async fn report(watcher: Arc<Watcher>, path: PathBuf, hashed: Hashed, by: String, ticket: Ticket) {
    if let Some(change) = watcher.record(path, hashed) {
        watcher.feed().publish(&change);
        show(&watcher, format_args!("{change} (hashed on {by})"));
    }
    drop(ticket);
}

/// Cron has six fields, seconds first. The function stays callable: `main` runs it at shutdown too.
#[scheduled(cron = "*/5 * * * * *")]
pub(crate) fn summary(watcher: Inject<Watcher>) {
    info!("summary: {}", watcher.summary());
}

/// Is told of each failure that no caller receives.
pub(crate) fn failed(watcher: &Watcher, failure: &Failure) {
    if watcher.count_failure() {
        error!("{failure}");
    }
}

fn show(watcher: &Watcher, change: impl std::fmt::Display) {
    if watcher.may_show_change() {
        info!("{change}");
    }
}
