//! An app's life from start to drain, in good times and bad.

mod accounting;
mod deadline;
mod draining;
mod dropping;
mod faults;
mod hooks;
mod http_client;
mod isolation;
mod linking;
#[cfg(unix)]
mod processes;
mod schedules;
#[cfg(target_os = "linux")]
mod signals;

use std::sync::{Arc, Mutex};

use async_core::{App, AppBuilder, TaskErrorKind, TaskHandle, async_task};
use tests::{Gate, PATIENCE, Reports};

/// A builder with this config, and the list that its failures go to.
fn builder(config: &str) -> (AppBuilder, Reports) {
    let reports = Reports::default();
    let builder = App::builder().config_str(config);
    (builder.on_failure(reports.handler()), reports)
}

/// Waits for a call, and fails rather than hangs.
#[track_caller]
fn outcome<R>(mut handle: TaskHandle<R>) -> Result<R, TaskErrorKind> {
    let result = handle.wait_timeout(PATIENCE).expect("the handle hangs");
    result.map_err(|error| error.kind())
}

#[async_task]
fn held(gate: Gate) {
    gate.pass_blocking();
}

#[async_task]
async fn held_async(gate: Gate) {
    gate.pass().await;
}

#[async_task]
fn answer() -> u32 {
    42
}

#[async_task]
async fn answer_async() -> u32 {
    42
}

/// What has happened, in order. Clones share one list.
#[derive(Clone, Default)]
struct Events(Arc<Mutex<Vec<&'static str>>>);

impl Events {
    fn note(&self, event: &'static str) {
        self.0.lock().unwrap().push(event);
    }

    fn all(&self) -> Vec<&'static str> {
        self.0.lock().unwrap().clone()
    }

    /// A closure that notes `event`.
    fn noting(&self, event: &'static str) -> impl FnOnce() + Send + Sync + use<> {
        let events = self.clone();
        move || events.note(event)
    }
}

/// Runs a closure when dropped. Each closure makes a type of its own, so an app can manage several.
struct OnDrop<F: FnOnce()>(Option<F>);

fn on_drop<F: FnOnce()>(action: F) -> OnDrop<F> {
    OnDrop(Some(action))
}

impl<F: FnOnce()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0.take().unwrap()();
    }
}
