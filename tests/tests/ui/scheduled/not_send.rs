use std::rc::Rc;

use async_core::scheduled;

#[scheduled(cron = "@daily")]
fn plain() -> Rc<u8> {
    Rc::new(1)
}

#[scheduled(cron = "@daily")]
async fn awaiting() -> Rc<u8> {
    Rc::new(1)
}

fn main() {}
