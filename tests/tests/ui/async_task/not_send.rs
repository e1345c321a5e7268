use async_core::async_task;

use std::rc::Rc;

#[async_task]
fn argument(count: Rc<u8>) -> u8 {
    *count
}

#[async_task]
async fn async_argument(count: Rc<u8>) -> u8 {
    *count
}

#[async_task]
async fn across_await() -> u8 {
    let count = Rc::new(1);
    std::future::ready(()).await;
    *count
}

fn main() {}
