//! The jobs' rows in PostgreSQL. An exchange is one statement.

use std::sync::Arc;

use tokio_postgres::types::{ToSql, Type};

use super::connection::{Connection, Database};
use super::migrations;
use crate::store::{Ask, Exchange, Fault, Reply, Server, wire};

pub(in crate::store) struct Postgres {
    database: Arc<Database>,
    /// Kept only after an exchange that succeeded.
    idle: Option<Connection>,
    namespace: String,
}

impl Postgres {
    pub(in crate::store) fn new(url: &str, namespace: &str) -> Result<Self, Fault> {
        Ok(Self {
            database: Database::new(url)?,
            idle: None,
            namespace: namespace.into(),
        })
    }

    async fn connect(&self) -> Result<Connection, Fault> {
        let connection = self.database.connect().await?;
        migrations::apply(&connection, migrations::JOBS, "SELECT, INSERT and UPDATE").await?;
        // A later format may have other columns, and fail the exchange with a less helpful error.
        let newest = "SELECT coalesce(max(format), 0) FROM async_core_jobs WHERE namespace = $1";
        let found = (connection.query_one(newest, &[(&self.namespace, Type::TEXT)])).await?;
        wire::check_format(found.try_get(0)?)?;
        Ok(connection)
    }
}

impl Server for Postgres {
    fn exchange<'a>(&'a mut self, asks: &'a [Ask]) -> Exchange<'a> {
        Box::pin(async move {
            let connection = match self.idle.take().filter(Connection::is_open) {
                Some(connection) => connection,
                None => self.connect().await?,
            };
            let reply = exchange(&connection, &self.namespace, asks).await?;
            self.idle = Some(connection);
            Ok(reply)
        })
    }
}

async fn exchange(connection: &Connection, namespace: &str, asks: &[Ask]) -> Result<Reply, Fault> {
    let jobs = Vec::from_iter(asks.iter().map(|ask| &*ask.job));
    let writes = Vec::from_iter(asks.iter().map(wire::encode));
    let column = |place: usize| Vec::from_iter(writes.iter().map(|it| it[place].as_deref()));
    let columns: [_; wire::WRITE_VALUES] = std::array::from_fn(column);
    let mut parameters: Vec<(&(dyn ToSql + Sync), Type)> = vec![
        (&namespace, Type::TEXT),
        (&wire::FORMAT, Type::INT4),
        (&wire::OLDEST_READER, Type::INT4),
        (&jobs, Type::TEXT_ARRAY),
    ];
    parameters.extend(columns.iter().map(|it| (it as _, Type::TEXT_ARRAY)));
    let found = (connection.query(include_str!("exchange.sql"), &parameters)).await?;
    let now = found.first().ok_or("the reply is empty")?.try_get("now")?;
    let answers = (found.iter()).map(|it| Ok((it.try_get("written")?, it.try_get("fields")?)));
    wire::decode(asks, now, answers.collect::<Result<_, Fault>>()?)
}
