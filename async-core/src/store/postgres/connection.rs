//! A connection to PostgreSQL. Each request is a transaction of its own, and nothing is kept on the
//! session, so a pooler may give each to another backend.

use std::time::Duration;

use tokio::task::AbortHandle;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Config, Row};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{tls, url};
use crate::store::Fault;

const CANCEL_TIMEOUT: Duration = Duration::from_secs(5);

type Parameters<'a> = [(&'a (dyn ToSql + Sync), Type)];

/// Connects when it is first asked, and again after a connection was not put back.
pub(super) struct Connector {
    config: Config,
    tls: MakeRustlsConnect,
    idle: Option<Connection>,
}

impl Connector {
    /// It connects to nothing, and no error quotes the url.
    pub(super) fn new(url: &str) -> Result<Self, String> {
        let (config, security) = url::parse(url)?;
        Ok(Self {
            config,
            tls: MakeRustlsConnect::new(tls::configure(&security)?),
            idle: None,
        })
    }

    pub(super) async fn take(&mut self) -> Result<Connection, Fault> {
        if let Some(connection) = self.idle.take() {
            return Ok(connection);
        }
        let (client, socket) = self.config.connect(self.tls.clone()).await?;
        Ok(Connection {
            client,
            socket: tokio::spawn(socket).abort_handle(),
            tls: self.tls.clone(),
            is_new: true,
            is_busy: false,
        })
    }

    /// Only for a connection whose requests have succeeded.
    pub(super) fn put_back(&mut self, mut connection: Connection) {
        connection.is_new = false;
        self.idle = Some(connection);
    }
}

pub(super) struct Connection {
    client: Client,
    socket: AbortHandle,
    tls: MakeRustlsConnect,
    is_new: bool,
    is_busy: bool,
}

impl Connection {
    /// Whether it has never been put back.
    pub(super) fn is_new(&self) -> bool {
        self.is_new
    }

    pub(super) async fn query(
        &mut self,
        statement: &str,
        parameters: &Parameters<'_>,
    ) -> Result<Vec<Row>, Fault> {
        self.is_busy = true;
        let rows = self.client.query_typed(statement, parameters).await;
        self.is_busy = false;
        Ok(rows?)
    }

    pub(super) async fn query_one(
        &mut self,
        statement: &str,
        parameters: &Parameters<'_>,
    ) -> Result<Row, Fault> {
        let mut rows = self.query(statement, parameters).await?;
        Ok(rows.pop().ok_or("the reply is empty")?)
    }

    /// The statements share one transaction, and must not begin or end one themselves.
    pub(super) async fn batch_execute(&mut self, statements: &str) -> Result<(), Fault> {
        self.is_busy = true;
        let done = self.client.batch_execute(statements).await;
        self.is_busy = false;
        Ok(done?)
    }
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
