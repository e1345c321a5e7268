//! The jobs that the manual's TOML samples configure.

use async_core::{App, AppBuilder, component, scheduled};

#[scheduled(cron = "@daily")]
fn daily_report() -> anyhow::Result<()> {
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
