use async_core::{async_task, scheduled};

struct Mailer;

impl Mailer {
    #[async_task]
    fn send(&self) {}
}

#[async_task]
fn await_in_a_plain_fn() {
    std::future::ready(()).await;
}

#[scheduled(fixed_rate = "5s")]
fn autowired(_mailer: Mailer) {}

fn main() {
    Mailer.send();
}
