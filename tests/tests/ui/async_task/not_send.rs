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

#[async_task]
async fn guard_across_await(count: std::sync::Arc<std::sync::Mutex<u8>>) {
    let mut count = count.lock().unwrap();
    std::future::ready(()).await;
    *count += 1;
}

#[async_task]
async fn async_result() -> Rc<u8> {
    Rc::new(1)
}

#[async_core::scheduled(fixed_rate = "1s")]
async fn job() {
    let count = Rc::new(1);
    std::future::ready(()).await;
    drop(count);
}

struct Counter(std::cell::RefCell<u8>);

impl Counter {
    #[async_task]
    async fn read(&self) -> u8 {
        *self.0.borrow()
    }
}

fn main() {}
