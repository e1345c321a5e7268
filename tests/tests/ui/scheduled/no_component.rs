use async_core::scheduled;

struct Db;

impl Db {
    #[scheduled(cron = "@daily")]
    fn vacuum() {}
}

fn main() {}
