//! The jobs' rows in PostgreSQL. An exchange is one statement.

use tokio_postgres::types::{ToSql, Type};

use super::connection::{Connection, Connector};
use super::migrations;
use crate::store::{Ask, Exchange, Fault, Reply, Server, wire};

pub(in crate::store) struct Postgres {
    connector: Connector,
    namespace: String,
}

impl Postgres {
    pub(in crate::store) fn new(url: &str, namespace: &str) -> Result<Self, String> {
        Ok(Self {
            connector: Connector::new(url)?,
            namespace: namespace.into(),
        })
    }
}

impl Server for Postgres {
    fn exchange<'a>(&'a mut self, asks: &'a [Ask]) -> Exchange<'a> {
        Box::pin(async move {
            let mut connection = self.connector.take().await?;
            if connection.is_new() {
                prepare(&mut connection, &self.namespace).await?;
            }
            let reply = exchange(&mut connection, &self.namespace, asks).await?;
            self.connector.put_back(connection);
            Ok(reply)
        })
    }
}

async fn prepare(connection: &mut Connection, namespace: &str) -> Result<(), Fault> {
    migrations::apply(connection, migrations::JOBS).await?;
    // A later format may have other columns, and fail the exchange with a less helpful error.
    let newest = "SELECT coalesce(max(format), 0) FROM async_core_jobs WHERE namespace = $1";
    let found = (connection.query_one(newest, &[(&namespace, Type::TEXT)])).await?;
    wire::check_format(found.try_get(0)?)
}

async fn exchange(
    connection: &mut Connection,
    namespace: &str,
    asks: &[Ask],
) -> Result<Reply, Fault> {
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
