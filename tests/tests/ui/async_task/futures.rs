use std::pin::Pin;

use async_core::async_task;

#[async_task]
fn opaque(n: u8) -> impl Future<Output = u8> {
    async move { n }
}

#[async_task]
fn boxed() -> Pin<Box<dyn Future<Output = ()> + Send>> {
    Box::pin(async {})
}

type Work = Pin<Box<dyn Future<Output = ()>>>;

#[async_task]
fn aliased() -> Work {
    Box::pin(async {})
}

#[async_task]
async fn never_awaited() -> tokio::time::Sleep {
    tokio::time::sleep(std::time::Duration::ZERO)
}

#[async_task]
fn checked_first() -> std::io::Result<impl Future<Output = ()>> {
    Ok(async {})
}

fn main() {}
