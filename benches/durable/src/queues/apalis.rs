//! apalis, with large batches, and its notifications beside polling.

use std::time::Duration;

use anyhow::Result;
use apalis::prelude::*;
use apalis_postgres::PostgresStorage;
use apalis_sqlite::SqliteStorage;
use futures_util::stream;
use sqlx::SqlitePool;

use crate::database::{Database, Transaction, sqlite_options};
use crate::plan::Trial;
use crate::work::Work;

const QUEUE: &str = "work";

pub(super) enum Apalis {
    Sqlite(SqliteStorage<Work>),
    Postgres(PostgresStorage<Work>),
}

async fn perform(work: Work) {
    work.run();
}

fn on_sqlite(pool: &SqlitePool, trial: &Trial) -> SqliteStorage<Work> {
    let config = apalis_sqlite::Config::default().queue(QUEUE);
    SqliteStorage::new(pool).with_config(config.batch_size(trial.tuning.batch))
}

macro_rules! spawn_worker {
    ($backend:expr, $trial:expr) => {{
        let worker = WorkerBuilder::new("worker").backend($backend);
        let worker = worker.concurrency($trial.tuning.slots).build(perform);
        tokio::spawn(async { worker.run().await.expect("apalis's worker ended") });
    }};
}

impl Apalis {
    pub(super) async fn open(trial: &Trial, database: &Database) -> Result<Self> {
        Ok(match database {
            Database::Sqlite(pool) => {
                SqliteStorage::setup(pool).await?;
                // `setup` has turned it off, on the pool's one connection.
                database.execute("PRAGMA synchronous = FULL").await?;
                Self::Sqlite(on_sqlite(pool, trial))
            }
            Database::Postgres(pool) => {
                PostgresStorage::setup(pool).await?;
                let config = apalis_postgres::Config::default().queue(QUEUE);
                let config = config.batch_size(trial.tuning.batch);
                Self::Postgres(PostgresStorage::new(pool).with_config(config))
            }
        })
    }

    pub(super) async fn consume(&mut self, trial: &Trial) -> Result<()> {
        match self {
            Self::Sqlite(storage) => {
                // The hook sees only the calls that are stored through this pool.
                let (pool, hook) = SqliteStorage::connect_with_callback(&trial.url)?;
                pool.set_connect_options(sqlite_options(&trial.url)?);
                *storage = on_sqlite(&pool, trial);
                let backend = storage.clone().with_callback(hook);
                spawn_worker!(
                    backend.poll_with_interval(Duration::from_millis(100)),
                    trial
                );
            }
            Self::Postgres(storage) => {
                let backend = storage.clone().with_pubsub();
                spawn_worker!(backend.poll_with_interval(Duration::from_secs(1)), trial);
            }
        }
        Ok(())
    }

    pub(super) async fn store(&self, work: Work) -> Result<()> {
        match self {
            Self::Sqlite(storage) => storage.clone().push(work).await?,
            Self::Postgres(storage) => storage.clone().push(work).await?,
        }
        Ok(())
    }

    pub(super) async fn store_in(&self, transaction: &mut Transaction, work: Work) -> Result<()> {
        let tasks = vec![TaskBuilder::new(serde_json::to_vec(&work)?).build()];
        match transaction {
            Transaction::Sqlite(it) => {
                apalis_sqlite::queries::push_tasks(&mut **it, QUEUE, &tasks).await?;
            }
            Transaction::Postgres(it) => {
                apalis_postgres::queries::push_tasks(&mut **it, QUEUE, tasks).await?;
            }
        }
        Ok(())
    }

    pub(super) async fn store_all(&self, all: Vec<Work>) -> Result<()> {
        let all = &mut stream::iter(all);
        match self {
            Self::Sqlite(storage) => storage.clone().push_stream(all).await?,
            Self::Postgres(storage) => storage.clone().push_stream(all).await?,
        }
        Ok(())
    }

    pub(super) fn unfinished(&self) -> &'static str {
        match self {
            Self::Sqlite(_) => "Jobs WHERE status IN ('Pending', 'Queued', 'Running')",
            Self::Postgres(_) => "apalis.jobs WHERE status IN ('Pending', 'Queued', 'Running')",
        }
    }
}
