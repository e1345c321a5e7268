use std::error::Error;

use async_core::{component, scheduled};

#[scheduled(cron = "@daily")]
fn endless() -> ! {
    loop {}
}

struct Db(String);

#[component]
impl Db {
    #[scheduled(cron = "@daily")]
    fn borrowed(&self) -> Result<(), &str> {
        Err(&self.0)
    }
}

#[scheduled(cron = "@daily")]
fn boxed_error() -> Result<(), Box<dyn Error>> {
    Ok(())
}

#[scheduled(cron = "@daily")]
fn future_inside() -> std::io::Result<impl Future<Output = ()>> {
    Ok(async {})
}

#[scheduled(cron = "@daily")]
async fn future_of_a_future() -> impl Future<Output = ()> {
    async {}
}

#[scheduled(cron = "@daily")]
fn optional() -> Option<impl Future<Output = ()>> {
    Some(async {})
}

type Later = std::future::Ready<()>;

#[scheduled(cron = "@daily")]
fn aliased() -> Later {
    std::future::ready(())
}

fn main() {}
