//! Runs the statements of durable calls on PostgreSQL.

use std::fmt;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use async_calendar::display_duration;
use bytes::BytesMut;
use futures_util::future::maybe_done;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{IsNull, ToSql, Type};

use super::connection::{Connection, Database};
use super::migrations;
use crate::store::Fault;
use crate::store::sql::{Column, Dialect, Listener, Locked, Parameter, Row, Statement, Value};

/// A queue's size swings faster than its statistics follow, and every write of ours has its index.
const PLANNER: &str = "SELECT set_config('enable_seqscan', 'off', true), \
    set_config('enable_bitmapscan', 'off', true), set_config('jit', 'off', true)";

pub(in crate::store) struct Client {
    connection: Connection,
    pub(in crate::store) dialect: Dialect,
    /// Whether a statement needs no transaction around it to override the session's settings.
    pub(in crate::store) has_sound_defaults: bool,
    limit: Duration,
}

impl Client {
    /// `limit` holds for this, and for each request.
    pub(in crate::store) async fn connect(
        database: &Arc<Database>,
        listener: Option<&Listener>,
        limit: Duration,
    ) -> Result<Self, Fault> {
        within(limit, async {
            let connection = database.connect().await?;
            // One text that the database cannot hold would fail every batch that it is in.
            let encoding = connection.query_one("SELECT current_setting('server_encoding')", &[]);
            let encoding: String = encoding.await?.try_get(0)?;
            if !matches!(&*encoding, "UTF8" | "SQL_ASCII") {
                return Err(format!("the database's encoding is {encoding}, and durable calls need UTF8").into());
            }
            migrations::apply(
                &connection,
                migrations::CALLS,
                "SELECT, INSERT, UPDATE and DELETE",
            )
            .await?;
            let schema = "SELECT relnamespace::regnamespace::text FROM pg_class \
                WHERE oid = 'async_core_calls'::regclass";
            let schema: String = connection.query_one(schema, &[]).await?.try_get(0)?;
            let defaults = "SELECT current_setting('default_transaction_isolation') = 'read committed' \
                AND current_setting('statement_timeout') = '0' AND current_setting('lock_timeout') = '0'";
            let defaults = connection.client().query_typed_one(defaults, &[]);
            let has_sound_defaults = connection.request(defaults).await?.try_get(0)?;
            if let Some(listener) = listener {
                connection
                    .listen("async_core_calls", Arc::clone(listener))
                    .await?;
            }
            Ok(Self {
                connection,
                dialect: Dialect::Postgres(schema.into()),
                has_sound_defaults,
                limit,
            })
        })
        .await
    }

    pub(in crate::store) fn is_open(&self) -> bool {
        self.connection.is_open()
    }

    pub(in crate::store) async fn read(
        &self,
        statement: &Statement<'_>,
    ) -> Result<Vec<Row>, Fault> {
        let request = async { self.connection.request(self.send(statement)).await };
        decode(within(self.limit, request).await?)
    }

    /// One transaction, and one round trip.
    pub(in crate::store) async fn write(
        &self,
        statements: &[Statement<'_>],
    ) -> Result<Vec<Vec<Row>>, Fault> {
        let send = |statement| Box::pin(maybe_done(self.send(statement)));
        let mut requests = Vec::from_iter(statements.iter().map(send));
        // Every one is sent at the first poll, and in order, which `join_all` does not promise.
        let requests = poll_fn(|context| {
            let polls = requests.iter_mut().map(|it| it.as_mut().poll(context));
            if polls.filter(Poll::is_pending).count() > 0 {
                return Poll::Pending;
            }
            let replies = requests
                .iter_mut()
                .filter_map(|it| it.as_mut().take_output());
            Poll::Ready(replies.collect::<Result<Vec<_>, _>>())
        });
        let results = within(
            self.limit,
            self.connection.transact_after(PLANNER, requests),
        );
        results.await?.into_iter().map(decode).collect()
    }

    async fn send(
        &self,
        statement: &Statement<'_>,
    ) -> Result<Vec<tokio_postgres::Row>, tokio_postgres::Error> {
        let parameters = statement.parameters.iter().map(|it| match it {
            Parameter::Int(number) => (Unlogged(number), Type::INT8),
            Parameter::Text(text) => (Unlogged(text), Type::TEXT),
            Parameter::Column(Column::Int(numbers)) => (Unlogged(numbers), Type::INT8_ARRAY),
            Parameter::Column(Column::Text(texts)) => (Unlogged(texts), Type::TEXT_ARRAY),
        });
        let parameters = Vec::from_iter(parameters);
        let rows = self
            .connection
            .client()
            .query_typed_raw(&statement.text, parameters);
        futures_util::TryStreamExt::try_collect(rows.await?).await
    }
}

/// The client logs each parameter's `Debug`, and a call's arguments are among ours.
struct Unlogged<'a>(&'a (dyn ToSql + Sync));

impl fmt::Debug for Unlogged<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

impl ToSql for Unlogged<'_> {
    fn to_sql(&self, kind: &Type, out: &mut BytesMut) -> Result<IsNull, Fault> {
        self.0.to_sql_checked(kind, out)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    tokio_postgres::types::to_sql_checked!();
}

/// A server's error loses its details, which may quote a row and so a call's arguments.
async fn within<T>(
    limit: Duration,
    request: impl Future<Output = Result<T, Fault>>,
) -> Result<T, Fault> {
    let late = |_| format!("no answer within {}", display_duration(limit));
    let answer = tokio::time::timeout(limit, request).await.map_err(late)?;
    answer.map_err(|fault| {
        let error = fault
            .downcast_ref()
            .and_then(tokio_postgres::Error::as_db_error);
        match error {
            Some(error) if *error.code() == SqlState::LOCK_NOT_AVAILABLE => Locked.into(),
            Some(error) => error.message().into(),
            None => fault,
        }
    })
}

fn decode(rows: Vec<tokio_postgres::Row>) -> Result<Vec<Row>, Fault> {
    let decode = |row: tokio_postgres::Row| {
        let value = |at: usize| {
            let value = match *row.columns()[at].type_() {
                Type::INT8 => row.try_get::<_, Option<i64>>(at)?.map(Value::Int),
                Type::INT4 => (row.try_get::<_, Option<i32>>(at)?).map(|it| Value::Int(it.into())),
                Type::BOOL => (row.try_get::<_, Option<bool>>(at)?).map(|it| Value::Int(it.into())),
                _ => row.try_get::<_, Option<String>>(at)?.map(Value::Text),
            };
            Ok(value.unwrap_or(Value::Null))
        };
        (0..row.len())
            .map(value)
            .collect::<Result<_, Fault>>()
            .map(Row::new)
    };
    rows.into_iter().map(decode).collect()
}

/// The statement, for a connection of the application's.
pub(in crate::store) fn query<'q>(
    statement: &Statement<'_>,
) -> sqlx::query::Query<'q, sqlx::Postgres, sqlx::postgres::PgArguments> {
    let query = sqlx::query(sqlx::AssertSqlSafe(statement.text.clone()));
    (statement.parameters.iter()).fold(query, |query, parameter| match parameter {
        Parameter::Int(number) => query.bind(*number),
        Parameter::Text(text) => query.bind(&**text),
        Parameter::Column(Column::Int(numbers)) => query.bind(numbers),
        Parameter::Column(Column::Text(texts)) => query.bind(texts),
    })
}
