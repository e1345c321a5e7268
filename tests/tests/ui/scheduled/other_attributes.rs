use async_core::scheduled;

#[scheduled(cron = "@daily")]
#[instrument]
fn not_imported() {}

#[async_trait::async_trait]
trait Sweeper {
    async fn sweep(&self);
}

struct Db;

#[async_trait::async_trait]
impl Sweeper for Db {
    #[scheduled(cron = "@daily")]
    async fn sweep(&self) {}
}

fn main() {}
