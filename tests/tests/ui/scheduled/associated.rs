use async_core::scheduled;

struct Db;

impl Db {
    #[scheduled(cron = "@daily")]
    fn vacuum(_db: async_core::Inject<Self>) {}
}

fn main() {}
