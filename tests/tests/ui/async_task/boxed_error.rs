use std::error::Error;

use async_core::async_task;

#[async_task]
fn plain() -> Result<u8, Box<dyn Error>> {
    Ok("1".parse()?)
}

#[async_task]
async fn awaiting() -> Result<u8, Box<dyn Error>> {
    std::future::ready(()).await;
    Ok("1".parse()?)
}

type Fallible<T> = Result<T, Box<dyn Error>>;

#[async_task(retry(attempts = 2))]
async fn retried() -> Fallible<u8> {
    Ok("1".parse()?)
}

#[async_task]
fn opaque() -> Fallible<impl std::fmt::Display> {
    Ok("1".parse::<u8>()?)
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    plain().wait()??;
    awaiting().await??;
    Ok(())
}
