use std::error::Error;

use async_core::scheduled;

#[scheduled(cron = "@daily")]
fn plain() -> Result<(), Box<dyn Error>> {
    Ok(())
}

#[scheduled(cron = "@daily")]
async fn awaiting() -> Result<(), Box<dyn Error>> {
    Ok(())
}

fn main() {}
