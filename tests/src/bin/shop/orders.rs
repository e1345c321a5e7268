//! The application's own table, `orders`, on its own connections.

use async_core::{Submit, TaskError, TaskHandle};
#[cfg(feature = "postgres")]
use sqlx::postgres::{PgConnectOptions, PgConnection};
use sqlx::{AssertSqlSafe, Connection, SqliteConnection};

pub(crate) struct Orders {
    url: String,
}

/// A connection, on which [`Orders::place`] has begun a transaction.
pub(crate) enum Transaction {
    Sqlite(SqliteConnection),
    #[cfg(feature = "postgres")]
    Postgres(PgConnection),
}

macro_rules! on_either {
    ($transaction:expr, $name:ident => $body:expr) => {
        match $transaction {
            Transaction::Sqlite($name) => $body,
            #[cfg(feature = "postgres")]
            Transaction::Postgres($name) => $body,
        }
    };
}

impl Orders {
    pub(crate) fn new(url: String) -> Self {
        Self { url }
    }

    async fn begin(&self) -> Transaction {
        let mut transaction = match self.url.split_once(':') {
            #[cfg(feature = "postgres")]
            Some(("postgres", _)) => {
                // PgBouncer refuses that start-up parameter.
                let options: PgConnectOptions = self.url.parse().unwrap();
                let options = options.extra_float_digits(None);
                Transaction::Postgres(PgConnection::connect_with(&options).await.unwrap())
            }
            _ => Transaction::Sqlite(SqliteConnection::connect(&self.url).await.unwrap()),
        };
        transaction.execute("BEGIN".into()).await;
        transaction
    }

    pub(crate) async fn place(&self, id: u64) -> Transaction {
        let mut transaction = self.begin().await;
        let insert = format!("INSERT INTO orders VALUES ({id})");
        transaction.execute(insert).await;
        transaction
    }

    pub(crate) async fn count(&self, id: u64) -> usize {
        let select = format!("SELECT id FROM orders WHERE id = {id}");
        self.begin().await.execute(select).await
    }
}

impl Transaction {
    /// Gives the number of rows.
    async fn execute(&mut self, sql: String) -> usize {
        let sql = sqlx::raw_sql(AssertSqlSafe(sql));
        on_either!(self, it => sql.fetch_all(it).await.unwrap().len())
    }

    pub(crate) async fn call<R: Send + 'static>(
        &mut self,
        options: Submit,
        call: impl FnOnce() -> TaskHandle<R>,
    ) -> Result<(), TaskError> {
        on_either!(self, it => options.call_in(it, call).await)
    }

    pub(crate) async fn end(mut self, commits: bool) {
        let end = if commits { "COMMIT" } else { "ROLLBACK" };
        self.execute(end.into()).await;
    }
}
