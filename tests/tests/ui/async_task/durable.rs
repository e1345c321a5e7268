use std::sync::Arc;

use async_core::{async_task, component, listener};

struct Pool;

#[async_task(durable)]
fn argument(pool: Pool) {
    drop(pool);
}

#[async_task(durable)]
async fn result() -> Result<Pool, String> {
    Ok(Pool)
}

#[derive(Clone)]
struct Account;

#[async_task(durable, ordered_by = id.map(|_| Account))]
fn key(id: Option<u64>) {}

#[async_task(durable)]
fn generic<T: Send + 'static>(_value: T) {}

#[listener(durable)]
fn pattern((_a, _b): (u8, u8)) {}

#[async_task(name = "other")]
fn in_memory() {}

#[async_task(durable, aliases(old))]
fn renamed() {}

struct Mailer;

impl Mailer {
    #[async_task(durable)]
    fn no_component(self: Arc<Self>) {}
}

#[component]
impl Mailer {
    #[async_task(durable)]
    fn owned(self) {}
}

fn main() {}
