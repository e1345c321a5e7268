//! `#[async_task]` on every form of function.

mod blocks;
mod functions;
mod futures;
mod generics;
mod injection;
mod instrument;
pub mod lints;
mod listeners;
mod methods;
mod options;
mod order_keys;
mod retry_options;
mod task_tables;

use std::sync::mpsc::{Receiver, channel};

use async_core::{App, TestApp};

fn start() -> TestApp {
    App::builder().start_test().unwrap()
}

/// An app, and each failure that it reports, as `task | args | cause`.
fn start_reporting() -> (TestApp, Receiver<String>) {
    let (report, reports) = channel();
    let builder = App::builder().on_failure(move |failure| {
        let _ = report.send([failure.task(), failure.args(), failure.cause()].join(" | "));
    });
    (builder.start_test().unwrap(), reports)
}

/// The executor that the current thread belongs to.
fn executor() -> String {
    let thread = tests::thread_name();
    thread.split('-').next().unwrap().to_owned()
}
