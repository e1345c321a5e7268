//! The jobs' rows in PostgreSQL. An exchange is one statement.

use tokio_postgres::types::{ToSql, Type};

use super::connection::{Connection, Connector};
use crate::store::format::wire::{self, FORMAT, from_micros, to_micros};
use crate::store::{Answer, Ask, Exchange, Fault, Reply, Row, Server, Stored, Write};

/// `IF NOT EXISTS` alone fails when two run it at once. The lock ends with this one message's
/// transaction, and its key is "asyncore" in ASCII.
const CREATE: &str = concat!(
    "SELECT pg_advisory_xact_lock(7022089629570265701); ",
    include_str!("table.sql")
);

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
    // Asked first, because a role may use a table that it has no right to make.
    let absent = "SELECT to_regclass('async_core_jobs') IS NULL";
    if connection.query_one(absent, &[]).await?.try_get(0)? {
        connection.batch_execute(CREATE).await?;
    }
    // A later format may have other columns, and fail the exchange with a less helpful error.
    let newest = "SELECT coalesce(max(format), 0) FROM async_core_jobs WHERE namespace = $1";
    let found = (connection.query_one(newest, &[(&namespace, Type::TEXT)])).await?;
    Ok(wire::check_format(found.try_get(0)?)?)
}

async fn exchange(
    connection: &mut Connection,
    namespace: &str,
    asks: &[Ask],
) -> Result<Reply, Fault> {
    fn column<'a, T>(asks: &'a [Ask], of: impl Fn(&'a Write) -> Option<T>) -> Vec<Option<T>> {
        asks.iter().map(|ask| of(ask.write.as_ref()?)).collect()
    }
    let jobs = Vec::from_iter(asks.iter().map(|ask| &*ask.job));
    let revisions = column(asks, |it| Some(it.revision));
    let not_before = column(asks, |it| Some(to_micros(it.not_before)));
    let leases = column(asks, |it| Some(wire::lease(it.lease).0));
    let from_now = column(asks, |it| Some(wire::lease(it.lease).1));
    let ticks = column(asks, |it| Some(to_micros(it.row.tick)));
    let delay_from = column(asks, |it| it.row.delay_from.map(to_micros));
    let replicas = column(asks, |it| it.row.replica.as_deref());
    let runs = column(asks, |it| Some(it.row.run));
    let held = column(asks, |it| Some(it.row.held));
    let wanted = column(asks, |it| Some(it.row.wanted));
    let parameters: [(&(dyn ToSql + Sync), Type); _] = [
        (&namespace, Type::TEXT),
        (&FORMAT, Type::INT4),
        (&jobs, Type::TEXT_ARRAY),
        (&revisions, Type::INT8_ARRAY),
        (&not_before, Type::INT8_ARRAY),
        (&leases, Type::INT8_ARRAY),
        (&from_now, Type::BOOL_ARRAY),
        (&ticks, Type::INT8_ARRAY),
        (&delay_from, Type::INT8_ARRAY),
        (&replicas, Type::TEXT_ARRAY),
        (&runs, Type::INT8_ARRAY),
        (&held, Type::BOOL_ARRAY),
        (&wanted, Type::BOOL_ARRAY),
    ];
    let found = (connection.query(include_str!("exchange.sql"), &parameters)).await?;
    let now = found.first().ok_or("the reply is empty")?.try_get("now")?;
    let answers = found.iter().zip(asks).map(answer);
    Ok(Reply {
        now: from_micros(now),
        answers: answers.collect::<Result<_, _>>()?,
    })
}

fn answer((found, ask): (&tokio_postgres::Row, &Ask)) -> Result<Answer, Fault> {
    let written = found.try_get("written")?;
    let Some(revision) = found.try_get("revision")? else {
        let stored = None;
        return Ok(Answer { written, stored });
    };
    let row = match &ask.write {
        Some(write) if written => write.row.clone(),
        _ => {
            wire::check_format(found.try_get("format")?)?;
            Row {
                tick: from_micros(found.try_get("tick")?),
                delay_from: (found.try_get::<_, Option<_>>("delay_from")?).map(from_micros),
                replica: found.try_get("replica")?,
                run: found.try_get("run")?,
                held: found.try_get("held")?,
                wanted: found.try_get("wanted")?,
            }
        }
    };
    let stored = Some(Stored {
        revision,
        lease_until: from_micros(found.try_get("lease_until")?),
        row,
    });
    Ok(Answer { written, stored })
}
