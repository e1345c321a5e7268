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

pub(super) struct Connector {
    server: ConnectionInfo,
    tls: Option<SslConnector>,
}

pub(super) struct Connection {
    pub(super) client: MultiplexedConnection,
    /// The task that owns the socket, and ends when this is dropped.
    _socket: JoinSet<()>,
}

impl Connector {
    /// It connects to nothing, and no error quotes the url.
    pub(super) fn new(url: &str) -> Result<Self, Fault> {
        let mut url = redis::parse_redis_url(url).ok_or(MALFORMED)?;
        let mut tls = None;
        if matches!(url.scheme(), "rediss" | "valkeys") {
            let roots = match url.fragment() {
                None => Some(tls::roots(None)?),
                Some("insecure") => None,
                Some(_) => {
                    return Err(format!("only `insecure` may follow a #, so {MALFORMED}").into());
                }
            };
            tls = Some(tls::client(roots)?.build());
            url.set_scheme("redis").map_err(|()| MALFORMED)?;
        }
        let server = url.into_connection_info().map_err(|_| MALFORMED)?;
        Ok(Self { server, tls })
    }

    pub(super) async fn connect(&self) -> Result<Connection, Fault> {
        let (host, port) = match self.server.addr() {
            ConnectionAddr::Tcp(host, port) => (host.as_str(), *port),
            #[cfg(unix)]
            ConnectionAddr::Unix(path) => {
                let stream = tokio::net::UnixStream::connect(path).await?;
                return self.log_in(stream).await;
            }
            _ => return Err("this system has no such kind of address".into()),
        };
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
        &self,
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    ) -> Result<Connection, Fault> {
        // Neither is of use here, and an ACL would have to allow them.
        let settings = (self.server.redis_settings().clone())
            .set_protocol(ProtocolVersion::RESP2)
            .set_skip_set_lib_name();
        // The caller limits the whole request.
        let config = AsyncConnectionConfig::new().set_response_timeout(None);
        let (client, socket) =
            MultiplexedConnection::new_with_config(&settings, stream, config).await?;
        let _socket = JoinSet::from_iter([socket]);
        Ok(Connection { client, _socket })
    }
}
