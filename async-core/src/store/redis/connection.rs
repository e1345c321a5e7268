//! A connection to Redis or Valkey. The client is given a stream that is ready, because its own TLS
//! would take, or install, the process's rustls provider.

use std::pin::Pin;

use openssl::ssl::SslConnector;
use redis::aio::MultiplexedConnection;
use redis::{
    AsyncConnectionConfig, ConnectionAddr, ConnectionInfo, IntoConnectionInfo, ProtocolVersion,
};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, lookup_host};
use tokio::task::JoinSet;
use tokio_openssl::SslStream;

use crate::store::race::first_success;
use crate::store::{Fault, tls};

/// The client's own errors may quote a piece of a password that was not escaped.
const MALFORMED: &str = "it is not a valid Redis url; write redis://user:password@host:6379/0, \
    with any @ / ? # or % in the password percent-encoded, or unix:///path?db=0&user=name&pass=password";

/// Connects when it is first asked, and again after a connection was not put back.
pub(super) struct Connector {
    server: ConnectionInfo,
    tls: Option<SslConnector>,
    idle: Option<MultiplexedConnection>,
    is_new: bool,
    /// The task that owns the latest connection's socket.
    socket: JoinSet<()>,
}

impl Connector {
    /// It connects to nothing, and no error quotes the url.
    pub(super) fn new(url: &str) -> Result<Self, String> {
        let mut url = redis::parse_redis_url(url).ok_or(MALFORMED)?;
        let mut tls = None;
        if matches!(url.scheme(), "rediss" | "valkeys") {
            let roots = match url.fragment() {
                None => Some(tls::roots(None).map_err(|error| error.to_string())?),
                Some("insecure") => None,
                Some(_) => return Err(format!("only `insecure` may follow a #, so {MALFORMED}")),
            };
            tls = Some(
                tls::client(roots)
                    .map_err(|error| error.to_string())?
                    .build(),
            );
            url.set_scheme("redis").map_err(|()| MALFORMED)?;
        }
        Ok(Self {
            server: url.into_connection_info().map_err(|_| MALFORMED)?,
            tls,
            idle: None,
            is_new: true,
            socket: JoinSet::new(),
        })
    }

    /// Gives the connection that was put back even if it has closed since, so that a caller cannot
    /// reach a restarted server without seeing a request fail.
    pub(super) async fn take(&mut self) -> Result<MultiplexedConnection, Fault> {
        if let Some(connection) = self.idle.take() {
            return Ok(connection);
        }
        self.is_new = true;
        self.socket.shutdown().await;
        match self.server.addr().clone() {
            ConnectionAddr::Tcp(host, port) => self.connect(&host, port).await,
            #[cfg(unix)]
            ConnectionAddr::Unix(path) => {
                self.log_in(tokio::net::UnixStream::connect(path).await?)
                    .await
            }
            _ => Err("this system has no such kind of address".into()),
        }
    }

    /// Only for a connection whose requests have succeeded.
    pub(super) fn put_back(&mut self, connection: MultiplexedConnection) {
        (self.idle, self.is_new) = (Some(connection), false);
    }

    /// Whether the connection that was taken last has never been put back.
    pub(super) fn is_new(&self) -> bool {
        self.is_new
    }

    async fn connect(&mut self, host: &str, port: u16) -> Result<MultiplexedConnection, Fault> {
        let addresses = Vec::from_iter(lookup_host((host, port)).await?);
        let connect = async |address| Ok(TcpStream::connect(address).await?);
        let stream = first_success(addresses.into_iter().map(connect)).await?;
        stream.set_nodelay(true)?;
        let Some(tls) = &self.tls else {
            return self.log_in(stream).await;
        };
        let mut session = tls.configure()?.into_ssl(host)?;
        tls::accept_address_as_name(&mut session, host);
        let mut stream = SslStream::new(session, stream)?;
        if let Err(error) = Pin::new(&mut stream).connect().await {
            let certificate = stream.ssl().verify_result();
            return Err(format!("TLS failed: {error} (certificate: {certificate})").into());
        }
        self.log_in(stream).await
    }

    async fn log_in(
        &mut self,
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    ) -> Result<MultiplexedConnection, Fault> {
        // Neither is of use here, and an ACL would have to allow them.
        let settings = (self.server.redis_settings().clone())
            .set_protocol(ProtocolVersion::RESP2)
            .set_skip_set_lib_name();
        // The caller limits the whole request.
        let config = AsyncConnectionConfig::new().set_response_timeout(None);
        let (connection, socket) =
            MultiplexedConnection::new_with_config(&settings, stream, config).await?;
        self.socket.spawn(socket);
        Ok(connection)
    }
}
