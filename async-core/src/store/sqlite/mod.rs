//! SQLite, in WAL mode, with an fsync behind each commit.

pub(super) mod commits;
mod jobs;

use std::time::{Duration, Instant};

use sqlx::error::DatabaseError;
use sqlx::query::Query;
use sqlx::sqlite::{
    SqliteArguments, SqliteConnectOptions, SqliteJournalMode, SqliteRow, SqliteSynchronous,
};
use sqlx::{
    AssertSqlSafe, ConnectOptions, Executor, Row as _, SqliteConnection, TypeInfo, ValueRef,
};
use tokio::sync::Mutex;

pub(super) use self::jobs::Jobs;
use super::Fault;
use super::sql::{Parameter, Row, Statement, Value};

/// How long a request waits for another connection's lock.
const LOCK_TIMEOUT: Duration = Duration::from_secs(5);
/// SQLite's own wait backs off to 100 ms, in which a busy writer takes the lock again and again.
const TRY_EVERY: Duration = Duration::from_millis(1);

/// A step of a schema, and the table that it leaves behind.
pub(super) struct Migration {
    pub(super) sql: &'static str,
    pub(super) makes: &'static str,
}

pub(super) const CALLS: &[Migration] = &[Migration {
    sql: include_str!("calls.sql"),
    makes: "async_core_durable",
}];

pub(super) struct Sqlite {
    /// `None` for a database in memory, which only the writer's connection sees.
    file: Option<SqliteConnectOptions>,
    migrations: &'static [Migration],
    /// The process's writers take turns here.
    writer: Mutex<Option<SqliteConnection>>,
}

impl Sqlite {
    /// It opens nothing yet.
    pub(super) fn file(url: &str, migrations: &'static [Migration]) -> Result<Self, Fault> {
        let options: SqliteConnectOptions = url.parse()?;
        let name = options.get_filename().to_string_lossy();
        if name.is_empty() || name.starts_with("file:") || url.contains("mode=memory") {
            return Err("it must name a file, as in \"sqlite:calls.db\"".into());
        }
        // The program may change its working directory before a connection is opened again.
        let path = std::path::absolute(options.get_filename())?;
        let options = (options
            .filename(path)
            .create_if_missing(true)
            .shared_cache(false))
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Full)
        // On macOS, a plain fsync leaves the data in the drive's cache.
        .pragma("fullfsync", "ON");
        Ok(Self {
            file: Some(options),
            ..Self::in_memory(migrations)
        })
    }

    pub(super) fn in_memory(migrations: &'static [Migration]) -> Self {
        Self {
            file: None,
            migrations,
            writer: Mutex::default(),
        }
    }

    /// Whether waiting cannot help: the file cannot be opened, or is no database.
    pub(super) fn is_unusable(fault: &Fault) -> bool {
        const SQLITE_CANTOPEN: i32 = 14;
        const SQLITE_NOTADB: i32 = 26;
        let code = fault.downcast_ref().and_then(primary_code);
        matches!(code, Some(SQLITE_CANTOPEN | SQLITE_NOTADB))
    }

    async fn connect(&self) -> sqlx::Result<SqliteConnection> {
        let options = (self.file.clone().unwrap_or_default())
            .busy_timeout(TRY_EVERY)
            .row_buffer_size(1024)
            .thread_name(|_| "async-core-sqlite".into())
            .disable_statement_logging();
        let deadline = Instant::now() + LOCK_TIMEOUT;
        loop {
            let connected = async { self.migrate(options.connect().await?).await };
            match connected.await {
                Err(error) if may_try_again(&error, deadline) => {
                    tokio::time::sleep(10 * TRY_EVERY).await
                }
                connected => return connected,
            }
        }
    }

    /// Another process may get there first, so it looks again once it has the lock.
    async fn migrate(&self, mut connection: SqliteConnection) -> sqlx::Result<SqliteConnection> {
        for Migration { sql, makes } in self.migrations {
            let table = || sqlx::query("SELECT 1 FROM sqlite_schema WHERE name = $1").bind(*makes);
            if connection.fetch_optional(table()).await?.is_none() {
                connection.execute("BEGIN IMMEDIATE").await?;
                if connection.fetch_optional(table()).await?.is_none() {
                    connection.execute(*sql).await?;
                }
                connection.execute("COMMIT").await?;
            }
        }
        Ok(connection)
    }

    /// `reader` is the caller's own connection, so that a long query holds up no writer.
    pub(super) async fn read(
        &self,
        reader: &mut Option<SqliteConnection>,
        statement: &Statement<'_>,
    ) -> Result<Vec<Row>, Fault> {
        if self.file.is_none() {
            let rows = self.write(std::slice::from_ref(statement)).await?.pop();
            return Ok(rows.unwrap_or_default());
        }
        let mut connection = self.take(reader).await?;
        let rows = fetch(&mut connection, statement).await?;
        *reader = Some(connection);
        Ok(rows)
    }

    /// One transaction. After a failure the file is opened anew, since it may have been read-only.
    pub(super) async fn write(&self, statements: &[Statement<'_>]) -> Result<Vec<Vec<Row>>, Fault> {
        let mut writer = self.writer.lock().await;
        let mut connection = self.take(&mut writer).await?;
        let results = transact(&mut connection, statements).await;
        if results.is_err() {
            _ = connection.execute("ROLLBACK").await;
        }
        *writer = (results.is_ok() || self.file.is_none()).then_some(connection);
        Ok(results?)
    }

    async fn take(&self, idle: &mut Option<SqliteConnection>) -> sqlx::Result<SqliteConnection> {
        match idle.take() {
            Some(connection) => Ok(connection),
            None => self.connect().await,
        }
    }
}

async fn transact(
    connection: &mut SqliteConnection,
    statements: &[Statement<'_>],
) -> sqlx::Result<Vec<Vec<Row>>> {
    if let [only] = statements {
        return Ok(vec![fetch(connection, only).await?]);
    }
    let plain = |text: &str| Statement {
        text: text.into(),
        parameters: Vec::new(),
    };
    fetch(connection, &plain("BEGIN IMMEDIATE")).await?;
    let mut results = Vec::new();
    for statement in statements {
        results.push(fetch(connection, statement).await?);
    }
    fetch(connection, &plain("COMMIT")).await?;
    Ok(results)
}

async fn fetch(
    connection: &mut SqliteConnection,
    statement: &Statement<'_>,
) -> sqlx::Result<Vec<Row>> {
    let deadline = Instant::now() + LOCK_TIMEOUT;
    loop {
        match connection.fetch_all(query(statement)).await {
            Err(error) if may_try_again(&error, deadline) => tokio::time::sleep(TRY_EVERY).await,
            rows => return rows?.iter().map(decode).collect(),
        }
    }
}

pub(super) fn query<'q>(statement: &Statement<'_>) -> Query<'q, sqlx::Sqlite, SqliteArguments> {
    let query = sqlx::query(AssertSqlSafe(statement.text.clone()));
    (statement.parameters.iter()).fold(query, |query, parameter| match parameter {
        Parameter::Int(number) => query.bind(*number),
        Parameter::Text(text) => query.bind(&**text),
        #[cfg(feature = "postgres")]
        Parameter::Column(_) => unreachable!("SQLite gets its columns as JSON"),
    })
}

fn decode(row: &SqliteRow) -> sqlx::Result<Row> {
    let value = |at| {
        let raw = row.try_get_raw(at)?;
        Ok(match raw.type_info().name() {
            _ if raw.is_null() => Value::Null,
            "INTEGER" => Value::Int(row.try_get_unchecked(at)?),
            // Another program may have stored any bytes. They spoil their own row, not the batch.
            _ => Value::Text(row.try_get_unchecked(at).unwrap_or_default()),
        })
    };
    (0..row.len())
        .map(value)
        .collect::<sqlx::Result<_>>()
        .map(Row::new)
}

fn may_try_again(error: &sqlx::Error, deadline: Instant) -> bool {
    const SQLITE_BUSY: i32 = 5;
    primary_code(error) == Some(SQLITE_BUSY) && Instant::now() < deadline
}

fn primary_code(error: &sqlx::Error) -> Option<i32> {
    let code = error.as_database_error().and_then(DatabaseError::code)?;
    Some(code.parse::<i32>().ok()? & 0xff)
}
