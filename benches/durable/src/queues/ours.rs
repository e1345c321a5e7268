//! async-core, with no setting but the url.

use anyhow::Result;
use async_core::{App, Submit, async_task};
use futures_util::future::try_join_all;

use crate::database::{Database, Transaction};
use crate::plan::{Crowd, Trial};
use crate::work::Work;

#[async_task(durable)]
async fn perform(order: u64, text: String, made: Option<f64>) {
    Work { order, text, made }.run();
}

pub(super) struct Ours(Option<App>);

fn start(trial: &Trial, consume: bool) -> Result<App> {
    let config = format!("[durable]\nurl = '{}'\nconsume = {consume}", trial.url);
    Ok(App::builder().config_str(config).start()?)
}

impl Ours {
    pub(super) async fn open(trial: &Trial) -> Result<Self> {
        let app = start(trial, false)?;
        // The tables are made on first use.
        app.tasks().dead().await?;
        Ok(Self(Some(app)))
    }

    pub(super) async fn consume(&mut self, trial: &Trial) -> Result<()> {
        if let Some(app) = self.0.take() {
            app.shutdown().await?;
        }
        self.0 = Some(start(trial, true)?);
        Ok(())
    }

    pub(super) async fn store(&self, work: Work) -> Result<()> {
        Ok(perform(work.order, work.text, work.made).stored().await?)
    }

    pub(super) async fn store_in(&self, transaction: &mut Transaction, work: Work) -> Result<()> {
        let call = || perform(work.order, work.text, work.made);
        match transaction {
            Transaction::Sqlite(it) => Submit::now().call_in(it, call).await?,
            Transaction::Postgres(it) => Submit::now().call_in(it, call).await?,
        }
        Ok(())
    }

    pub(super) async fn store_all(&self, all: Vec<Work>) -> Result<()> {
        try_join_all(all.into_iter().map(|work| self.store(work))).await?;
        Ok(())
    }

    pub(super) fn unfinished(&self) -> &'static str {
        "async_core_calls"
    }
}

/// Adds rows with plain SQL, which is the quickest way to millions.
pub(crate) async fn crowd(
    database: &Database,
    crowd: Crowd,
    count: u64,
    work: &Work,
) -> Result<()> {
    let arguments = serde_json::to_string(work)?;
    let now = chrono::Utc::now().timestamp_micros();
    let tomorrow = now + 86_400_000_000;
    let insert = match crowd {
        Crowd::Nothing => return Ok(()),
        Crowd::Backlog | Crowd::Burst => {
            format!("async_core_calls (function, arguments) SELECT 'perform', '{arguments}'")
        }
        Crowd::Delayed => format!(
            "async_core_calls (function, arguments, run_at) SELECT 'perform', '{arguments}', {tomorrow} + n"
        ),
        Crowd::Dead => format!(
            "async_core_ended (id, namespace, function, arguments, part, ended_at, outcome, dead, attempts)
            SELECT -n, 'default', 'perform', '{arguments}', 0, {now} - n, 'failed', true, 25"
        ),
    };
    let numbers =
        format!("numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count})");
    let sql = format!("WITH RECURSIVE {numbers} INSERT INTO {insert} FROM numbers");
    database.execute(&sql).await
}
