//! PostgreSQL. An exchange is one unnamed statement in a transaction of its own, and nothing is
//! kept on the session, so a pooler may give each to another backend.

mod tls;
mod url;

use std::time::Duration;

use tokio::task::AbortHandle;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::format::wire::{self, FORMAT, from_micros, to_micros};
use super::{Answer, Ask, Exchange, Fault, Reply, Row, Server, Stored, Write};

/// `IF NOT EXISTS` alone fails when two run it at once. The lock ends with this one message's
/// transaction, and its key is "asyncore" in ASCII.
const CREATE: &str = concat!(
    "SELECT pg_advisory_xact_lock(7022089629570265701); ",
    include_str!("table.sql")
);
const CANCEL_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct Postgres {
    config: Config,
    tls: MakeRustlsConnect,
    namespace: String,
    idle: Option<Connection>,
}

impl Postgres {
    pub(super) fn new(url: &str, namespace: &str) -> Result<Self, String> {
        let (config, security) = url::parse(url)?;
        Ok(Self {
            config,
            tls: MakeRustlsConnect::new(tls::configure(&security)?),
            namespace: namespace.into(),
            idle: None,
        })
    }

    async fn connect(&self) -> Result<Connection, Fault> {
        let (client, socket) = self.config.connect(self.tls.clone()).await?;
        let connection = Connection {
            client,
            socket: tokio::spawn(socket).abort_handle(),
            tls: self.tls.clone(),
            is_busy: true,
        };
        let client = &connection.client;
        // Asked first, because a role may use a table that it has no right to make.
        let absent = "SELECT to_regclass('async_core_jobs') IS NULL";
        if client.query_typed_one(absent, &[]).await?.try_get(0)? {
            client.batch_execute(CREATE).await?;
        }
        // A later format may have other columns, and fail the exchange with a less helpful error.
        let newest = "SELECT coalesce(max(format), 0) FROM async_core_jobs WHERE namespace = $1";
        let found = (client.query_typed_one(newest, &[(&self.namespace, Type::TEXT)])).await?;
        wire::check_format(found.try_get(0)?)?;
        Ok(connection)
    }
}

impl Server for Postgres {
    fn exchange<'a>(&'a mut self, asks: &'a [Ask]) -> Exchange<'a> {
        Box::pin(async move {
            let mut connection = match self.idle.take() {
                Some(connection) => connection,
                None => self.connect().await?,
            };
            connection.is_busy = true;
            let reply = exchange(&connection.client, &self.namespace, asks).await;
            connection.is_busy = false;
            self.idle = reply.is_ok().then_some(connection);
            reply
        })
    }
}

struct Connection {
    client: Client,
    socket: AbortHandle,
    tls: MakeRustlsConnect,
    is_busy: bool,
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.socket.abort();
        // A backend that waits for a lock does not notice that its client has gone, so each retry
        // would take up one more of the server's connections.
        if self.is_busy
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let (token, tls) = (self.client.cancel_token(), self.tls.clone());
            runtime.spawn(async move {
                _ = tokio::time::timeout(CANCEL_TIMEOUT, token.cancel_query(tls)).await;
            });
        }
    }
}

async fn exchange(client: &Client, namespace: &str, asks: &[Ask]) -> Result<Reply, Fault> {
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
    let found = (client.query_typed(include_str!("exchange.sql"), &parameters)).await?;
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
