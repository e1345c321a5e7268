//! A connection to Redis.

use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client};
use rustls::crypto::aws_lc_rs;

use crate::store::Fault;

/// Connects when it is first asked, and again after a connection was not put back.
pub(super) struct Connector {
    client: Client,
    idle: Option<MultiplexedConnection>,
}

impl Connector {
    /// It connects to nothing, and no error quotes the url.
    pub(super) fn new(url: &str) -> Result<Self, String> {
        let client = Client::open(url).map_err(|_| {
            "it is not a valid Redis url; write redis://user:password@host:6379/0, \
             with any @ / ? # or % in the password percent-encoded"
        })?;
        if url.starts_with("rediss:") {
            // The client takes the process's provider, and panics if a build has two and no choice
            // was made. A choice that the program has made stands.
            _ = aws_lc_rs::default_provider().install_default();
        }
        Ok(Self { client, idle: None })
    }

    pub(super) async fn take(&mut self) -> Result<MultiplexedConnection, Fault> {
        if let Some(connection) = self.idle.take() {
            return Ok(connection);
        }
        // The caller limits the whole exchange.
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(None)
            .set_response_timeout(None);
        let connecting = (self.client).get_multiplexed_async_connection_with_config(&config);
        Ok(connecting.await?)
    }

    /// Only for a connection whose requests have succeeded.
    pub(super) fn put_back(&mut self, connection: MultiplexedConnection) {
        self.idle = Some(connection);
    }
}
