//! The application's own pool, on either store, with every commit synced to disk.

use std::time::Duration;

use anyhow::Result;
use sqlx::postgres::PgPoolOptions;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{AssertSqlSafe, PgPool, Postgres, Sqlite, SqlitePool};

use crate::plan::Trial;

#[derive(Clone)]
pub(crate) enum Database {
    Sqlite(SqlitePool),
    Postgres(PgPool),
}

pub(crate) enum Transaction {
    Sqlite(sqlx::Transaction<'static, Sqlite>),
    Postgres(sqlx::Transaction<'static, Postgres>),
}

/// The same expression for each store's type.
macro_rules! on_either {
    ($kind:ident, $value:expr, $name:ident => $body:expr) => {
        match $value {
            $kind::Sqlite($name) => $body,
            $kind::Postgres($name) => $body,
        }
    };
}

/// apalis's own settings, but that it turns `synchronous` off.
pub(crate) fn sqlite_options(url: &str) -> Result<SqliteConnectOptions> {
    Ok((url.parse::<SqliteConnectOptions>()?)
        .create_if_missing(true)
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Full)
        .busy_timeout(Duration::from_secs(60))
        .pragma("temp_store", "MEMORY")
        .pragma("cache_size", "64000")
        .pragma("journal_size_limit", "67108864"))
}

impl Database {
    pub(crate) fn open(trial: &Trial) -> Result<Self> {
        Ok(if trial.url.starts_with("sqlite:") {
            // SQLite has one writer, and more connections would only sleep on its lock.
            let pool = SqlitePoolOptions::new().max_connections(1);
            let pool = pool.test_before_acquire(false);
            Self::Sqlite(pool.connect_lazy_with(sqlite_options(&trial.url)?))
        } else {
            let pool = PgPoolOptions::new().max_connections(trial.tuning.connections);
            Self::Postgres(pool.test_before_acquire(false).connect_lazy(&trial.url)?)
        })
    }

    pub(crate) async fn execute(&self, sql: &str) -> Result<()> {
        let sql = sqlx::raw_sql(AssertSqlSafe(sql));
        on_either!(Self, self, pool => _ = sql.execute(pool).await?);
        Ok(())
    }

    pub(crate) async fn number(&self, sql: &str) -> Result<i64> {
        let sql = AssertSqlSafe(sql);
        Ok(on_either!(Self, self, pool => sqlx::query_scalar(sql).fetch_one(pool).await?))
    }

    /// Begins a transaction, and writes a row of the application's own in it.
    pub(crate) async fn begin_order(&self) -> Result<Transaction> {
        let mut transaction = match self {
            Self::Sqlite(pool) => Transaction::Sqlite(pool.begin().await?),
            Self::Postgres(pool) => Transaction::Postgres(pool.begin().await?),
        };
        let sql = "INSERT INTO orders VALUES (1)";
        on_either!(Transaction, &mut transaction, it => _ = sqlx::query(sql).execute(&mut **it).await?);
        Ok(transaction)
    }

    /// Tells the planner what the tables hold. Without it, apalis on SQLite drains many times slower.
    pub(crate) async fn analyze(&self) -> Result<()> {
        // The limit leaves out samples, from which SQLite would infer that no row has a worker.
        self.execute(match self {
            Self::Sqlite(_) => "PRAGMA analysis_limit = 10000; ANALYZE",
            Self::Postgres(_) => "ANALYZE",
        })
        .await
    }

    /// Writes out a bulk load, which would otherwise happen in the timed part.
    pub(crate) async fn checkpoint(&self) -> Result<()> {
        match self {
            Self::Sqlite(_) => self.execute("PRAGMA wal_checkpoint(TRUNCATE)").await,
            Self::Postgres(_) => self.execute("CHECKPOINT").await,
        }
    }

    /// Of the tables and their indexes.
    pub(crate) async fn mebibytes(&self) -> Result<f64> {
        let sql = match self {
            Self::Sqlite(_) => {
                "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            }
            Self::Postgres(_) => {
                "SELECT sum(pg_total_relation_size(relid))::bigint FROM pg_stat_user_tables"
            }
        };
        Ok(self.number(sql).await? as f64 / f64::from(1 << 20))
    }
}

impl Transaction {
    pub(crate) async fn commit(self) -> Result<()> {
        Ok(on_either!(Self, self, it => it.commit().await?))
    }
}
