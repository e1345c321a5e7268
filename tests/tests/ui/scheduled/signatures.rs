use async_core::{Inject, component, scheduled};

struct Db;

#[scheduled(cron = "@daily")]
fn plain_parameter(_db: Inject<Db>, _count: u32) {}

#[scheduled(cron = "@daily")]
async fn borrowed_parameter(_db: &Db) {}

#[scheduled(cron = "@daily")]
fn generic<T>(_value: Inject<T>) {}

#[scheduled(cron = "@daily")]
fn opaque(_value: impl Send) {}

#[scheduled(cron = "@daily")]
unsafe fn unchecked() {}

impl Db {
    #[scheduled(cron = "@daily")]
    #[scheduled(cron = "@hourly")]
    fn outside_a_component(&self) {}
}

#[component]
impl Db {
    #[scheduled(cron = "@daily")]
    fn exclusive(&mut self) {}
}

#[component]
#[scheduled(cron = "@daily")]
struct NotAFunction;

fn main() {}
