//! Stores new calls: many in one commit of ours, or a few in a transaction of the application's.

use sqlx::Executor;

use super::link::{Database, Link, identity};
use super::record::micros;
use super::{CALLS, Commits, Ending};
use crate::store::sql::{Column, Sql, Statement};
use crate::store::{Fault, sqlite};
use crate::time::Due;

#[derive(Debug, Default)]
pub(crate) struct NewCall {
    pub(crate) function: &'static str,
    pub(crate) arguments: String,
    /// The text of `args(..)`.
    pub(crate) summary: Option<String>,
    pub(crate) key: Option<std::sync::Arc<str>>,
    /// Tells apart the listeners of an event, which share its key.
    pub(crate) part: u32,
    /// Calls with equal lines run one at a time, in order.
    pub(crate) line: Option<String>,
    pub(crate) due: Option<Due>,
}

/// Gives each call's id, or `None` if an unfinished call has its key. An event's calls must come
/// together. It fails with [`Locked`](crate::store::sql::Locked) rather than wait for a key.
pub(crate) async fn insert(link: &mut Link, calls: &[&NewCall]) -> Result<Vec<Option<i64>>, Fault> {
    if calls.is_empty() {
        return Ok(Vec::new());
    }
    let mut sql = link.sql().await?;
    // An insert waits for a transaction that has written its key, and two batches could deadlock.
    if !sql.is_sqlite() && calls.iter().any(|call| call.key.is_some()) {
        sql.push("SET LOCAL lock_timeout = '50ms'".into());
    }
    // The setting may have changed since the connection was made.
    let is_flushed = match sql.is_sqlite() {
        true => "true",
        false => {
            "(current_setting('synchronous_commit') <> 'off' OR set_config('synchronous_commit', 'on', true) = 'on')"
        }
    };
    let text = match calls {
        // Planning is most of what a lone call costs the server, and a function keeps its plans, pooler or not.
        [
            NewCall {
                function,
                arguments,
                summary: None,
                key: None,
                line: None,
                due: None,
                ..
            },
        ] if !sql.is_sqlite() => {
            let (store, namespace) = (
                sql.table("async_core_store"),
                link.database.namespace(&mut sql),
            );
            let (function, arguments) = (sql.text(*function), sql.text(&**arguments));
            format!("SELECT {store}({namespace}, {function}, {arguments})")
        }
        _ => statement(&link.database, &mut sql, calls, is_flushed),
    };
    let step = sql.push(text);
    let rows = link.append(sql).await?.of(step);
    let mut made =
        Vec::from_iter(rows.map(|mut row| (row.int(), row.optional_text(), row.count())));
    // Ids rise in the order of the calls.
    made.sort_unstable();
    let mut made = made.into_iter().peekable();
    let id = |call: &&NewCall| {
        let row = made
            .next_if(|(_, key, part)| (key.as_deref(), *part) == (call.key.as_deref(), call.part));
        row.map(|(id, ..)| id)
    };
    Ok(calls.iter().map(id).collect())
}

fn statement<'a>(
    database: &Database,
    sql: &mut Sql<'a>,
    new: &[&'a NewCall],
    condition: &str,
) -> String {
    let (calls, namespace, now) = (sql.table(CALLS), database.namespace(sql), sql.now());
    let delay = |call: &&NewCall| match call.due {
        Some(Due::After(delay)) => micros(delay),
        _ => 0,
    };
    let date = |call: &&NewCall| match call.due {
        Some(Due::At(date)) => Some(date.timestamp_micros()),
        _ => None,
    };
    let given = sql.given([
        ("function", Column::texts(new, |it| it.function)),
        ("arguments", Column::texts(new, |it| &*it.arguments)),
        ("summary", Column::texts(new, |it| it.summary.as_deref())),
        ("key", Column::texts(new, |it| it.key.as_deref())),
        ("part", Column::ints(new, |it| i64::from(it.part))),
        ("line", Column::texts(new, |it| it.line.as_deref())),
        ("delay", Column::ints(new, delay)),
        ("date", Column::ints(new, date)),
    ]);
    // The index alone would let a listener that has ended run again, while another of its event has not.
    let (is_free, conflict) = match new.iter().any(|call| call.key.is_some()) {
        true => (
            format!(
                "AND (SELECT 1 FROM {calls} WHERE namespace = {namespace} AND key = given.key LIMIT 1) IS NULL"
            ),
            "ON CONFLICT (namespace, key, part) WHERE key IS NOT NULL DO NOTHING",
        ),
        false => (String::new(), ""),
    };
    format!(
        "INSERT INTO {calls} (namespace, function, arguments, summary, key, part, line, made_at, run_at)
         SELECT {namespace}, function, arguments, summary, key, part, line, {now},
             CASE WHEN date > {now} THEN date ELSE {now} + delay END
         FROM {given} WHERE {condition} {is_free} {conflict}
         RETURNING id, key, part"
    )
}

/// Gives how many of the calls were no duplicates, or `None` if the connection is to another database.
/// Ours must have connected.
pub(crate) async fn insert_in(
    database: &Database,
    connection: Borrowed<'_>,
    calls: &[&NewCall],
) -> Result<Option<usize>, Fault> {
    let (dialect, ours) = database
        .found
        .get()
        .ok_or("the store has not answered yet")?;
    let (mut sql, mut connection) = (Sql::new(dialect.clone()), connection);
    if sql.is_sqlite() != matches!(connection, Borrowed::Sqlite(_)) {
        return Ok(None);
    }
    let is_ours = format!("{} = {}", identity(&sql), sql.text(&**ours));
    let text = statement(database, &mut sql, calls, &is_ours);
    sql.push(text);
    let is_ours = format!("SELECT 1 WHERE {} = {}", identity(&sql), sql.text(&**ours));
    sql.push(is_ours);
    let made = async {
        let made = connection.count_rows(&sql.statements[0]).await?;
        let is_ours = made > 0 || connection.count_rows(&sql.statements[1]).await? > 0;
        Ok(is_ours.then_some(made))
    };
    made.await
        .or_else(|error: sqlx::Error| match error.as_database_error() {
            Some(_) if is_missing_table(&error) => Ok(None),
            // Its details may quote the row.
            Some(error) => Err(error.message().into()),
            None => Err(error.into()),
        })
}

fn is_missing_table(error: &sqlx::Error) -> bool {
    error.as_database_error().is_some_and(|it| {
        it.code().as_deref() == Some("42P01") || it.message().starts_with("no such table")
    })
}

/// A connection of the application's.
#[derive(Debug)]
pub enum Borrowed<'a> {
    Sqlite(&'a mut sqlx::SqliteConnection),
    #[cfg(feature = "postgres")]
    Postgres(&'a mut sqlx::PgConnection),
}

impl Borrowed<'_> {
    /// PostgreSQL tells a client's library nothing of it, so there it counts as committed.
    pub(crate) async fn ending(self, commits: &Commits) -> Result<Ending, Fault> {
        match self {
            Self::Sqlite(connection) => Ok(commits.watch(connection).await?),
            #[cfg(feature = "postgres")]
            Self::Postgres(_) => Ok(Ending::new(true.into())),
        }
    }

    async fn count_rows(&mut self, statement: &Statement<'_>) -> sqlx::Result<usize> {
        Ok(match self {
            Self::Sqlite(connection) => connection.fetch_all(sqlite::query(statement)).await?.len(),
            #[cfg(feature = "postgres")]
            Self::Postgres(connection) => {
                // An application that prepares no statements may be behind a pooler that loses them.
                let prepares = sqlx::Connection::cached_statements_size(*connection) > 0;
                let query = crate::store::postgres::query(statement).persistent(prepares);
                connection.fetch_all(query).await?.len()
            }
        })
    }
}

/// What [`Submit::call_in`](crate::Submit::call_in) writes to: a transaction or a connection of
/// `sqlx` 0.9, for SQLite or, with the feature `postgres`, for PostgreSQL.
#[diagnostic::on_unimplemented(
    message = "a durable call cannot be written to a `{Self}`",
    label = "not a transaction or connection of `sqlx` 0.9",
    note = "for a pool, pass `&mut pool.begin().await?`; PostgreSQL needs async-core's `postgres` feature"
)]
pub trait Connection: Send {
    #[doc(hidden)]
    fn borrowed(&mut self) -> Borrowed<'_>;
}

impl Connection for sqlx::SqliteConnection {
    fn borrowed(&mut self) -> Borrowed<'_> {
        Borrowed::Sqlite(self)
    }
}

#[cfg(feature = "postgres")]
impl Connection for sqlx::PgConnection {
    fn borrowed(&mut self) -> Borrowed<'_> {
        Borrowed::Postgres(self)
    }
}

impl<D: sqlx::Database<Connection: Connection>> Connection for sqlx::Transaction<'_, D> {
    fn borrowed(&mut self) -> Borrowed<'_> {
        (**self).borrowed()
    }
}

impl<D: sqlx::Database<Connection: Connection>> Connection for sqlx::pool::PoolConnection<D> {
    fn borrowed(&mut self) -> Borrowed<'_> {
        (**self).borrowed()
    }
}
