//! Durable calls in one process, on a test app's store and clock. `durable/` has real processes.

mod arguments;
mod dead_letters;
mod events;
mod forms;
mod keys;
mod order;
mod retries;
mod shutdown;
mod transactions;
mod waiting;

use std::sync::Mutex;
use std::time::Duration;

use async_core::{App, AppBuilder, TestApp};
use tests::{Gate, Reports};

const SECOND: Duration = Duration::from_secs(1);

/// What the tasks have done.
#[derive(Default)]
struct Log(Mutex<Vec<String>>);

impl Log {
    fn add(&self, entry: impl ToString) {
        self.0.lock().unwrap().push(entry.to_string());
    }
}

fn builder(config: &str) -> AppBuilder {
    let builder = App::builder().config_str(config);
    builder.manage(Log::default()).manage(Gate::default())
}

fn start(config: &str) -> (TestApp, Reports) {
    start_with(builder(config))
}

fn start_with(builder: AppBuilder) -> (TestApp, Reports) {
    let reports = Reports::default();
    (
        builder.on_failure(reports.handler()).start_test().unwrap(),
        reports,
    )
}

fn log(app: &TestApp) -> Vec<String> {
    app.get::<Log>().0.lock().unwrap().clone()
}
