//! The jobs and tasks that the manual's TOML samples configure.

use async_core::{App, AppBuilder, async_task, component, scheduled};

#[scheduled(cron = "@daily")]
fn daily_report() -> anyhow::Result<()> {
    Ok(())
}

#[async_task(retry)]
#[expect(dead_code, reason = "it is only configured")]
fn send_receipt() -> anyhow::Result<()> {
    Ok(())
}

struct Cache;

#[component]
impl Cache {
    #[scheduled(fixed_rate = "1m")]
    fn evict(&self) {}
}

pub(crate) fn builder() -> AppBuilder {
    let jobs = ["daily_report", "Cache::evict"];
    App::builder().manage(Cache).only_jobs(jobs)
}
