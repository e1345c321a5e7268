//! One of a url's hosts, and how to get a session there that may write.

use std::error::Error;
use std::fmt;
use std::future::poll_fn;
use std::net::IpAddr;
use std::sync::{Arc, OnceLock};

use tokio::net::lookup_host;
use tokio::task::JoinSet;
use tokio_postgres::config::SslMode;
use tokio_postgres::error::SqlState;
use tokio_postgres::{AsyncMessage, Client, Config};

use super::tls::Tls;
use super::url::Parameters;
use crate::store::Fault;
use crate::store::race::first_success;
use crate::task::causes;

pub(super) struct Host {
    /// What a certificate must name, or a socket's folder.
    name: String,
    /// Saves looking the name up.
    address: Option<IpAddr>,
    port: u16,
    config: Config,
}

/// Gets the payload of a notification.
pub(super) type Hear = Arc<dyn Fn(&str) + Send + Sync>;

pub(super) struct Session {
    pub(super) client: Client,
    #[cfg_attr(not(feature = "durable"), expect(dead_code))]
    pub(super) hear: Arc<OnceLock<Hear>>,
    /// The task that owns the socket, and ends when this is dropped.
    _socket: JoinSet<()>,
}

impl Host {
    /// Pairs the lists `host`, `hostaddr` and `port`. `config` has what the hosts share.
    pub(super) fn all(url: &mut Parameters, config: &Config) -> Result<Vec<Self>, Fault> {
        let [names, addresses, ports] = ["host", "hostaddr", "port"].map(|name| {
            let list = url.take(name);
            Vec::from_iter(
                list.iter()
                    .flat_map(|list| list.split(',').map(String::from)),
            )
        });
        let count = names.len().max(addresses.len()).max(1);
        let fits = |list: &[String]| list.is_empty() || list.len() == count;
        if !(fits(&names) && fits(&addresses) && (fits(&ports) || ports.len() == 1)) {
            return Err("its lists of hosts, `hostaddr` and ports differ in length".into());
        }
        let passwords = url
            .take("passfile")
            .filter(|_| config.get_password().is_none());
        let host = |place: usize| -> Result<Self, Fault> {
            let given = |list: &[String]| {
                list.get(place)
                    .or(list.first())
                    .filter(|it| !it.is_empty())
                    .cloned()
            };
            let name = match given(&names).or_else(|| given(&addresses)) {
                Some(name) => name,
                // More likely an unset variable, and anyone may have put a socket in /tmp.
                None if config.get_password().is_some() => {
                    return Err("it has a password, but names no host".into());
                }
                None => local_server().into(),
            };
            let address = given(&addresses).map(|address| address.parse()).transpose();
            let port = given(&ports).map_or(Ok(5432), |port| port.parse());
            let mut host = Self {
                name,
                address: address.map_err(|_| "`hostaddr` must be an IP address")?,
                port: port.map_err(|_| "a port must be a number below 65536")?,
                config: config.clone(),
            };
            host.config.host(&host.name).port(host.port);
            if let Some(file) = &passwords {
                host.find_password(file)?;
            }
            Ok(host)
        };
        (0..count).map(host).collect()
    }

    /// The file's lines are `host:port:database:user:password`. A field may be `*`, and `\` escapes.
    fn find_password(&mut self, file: &str) -> Result<(), Fault> {
        let text = std::fs::read_to_string(file)
            .map_err(|error| format!("`passfile` cannot be read: {error}"))?;
        let name = if self.name == local_server() {
            "localhost"
        } else {
            &self.name
        };
        let user = self.config.get_user().ok_or("`passfile` needs a user")?;
        let database = self.config.get_dbname().unwrap_or(user);
        let wanted = [name, &self.port.to_string(), database, user];
        let mut entries = text.lines().map(fields).filter(|entry| entry.len() > 4);
        let found = entries.find(|entry| {
            entry
                .iter()
                .zip(wanted)
                .all(|(field, it)| field == "*" || field == it)
        });
        if let Some(entry) = found {
            self.config.password(&entry[4]);
        }
        Ok(())
    }

    pub(super) async fn connect(&self, tls: &Tls) -> Result<Session, Fault> {
        let addresses = match self.address {
            Some(address) => vec![address],
            // A server never encrypts a Unix socket.
            None if self.name.starts_with('/') => {
                return log_in(self.config.clone(), &[SslMode::Disable], tls).await;
            }
            None => (lookup_host((&*self.name, self.port)).await?)
                .map(|it| it.ip())
                .collect(),
        };
        let attempt = |address| {
            let mut config = self.config.clone();
            config.hostaddr(address);
            log_in(config, tls.transports, tls)
        };
        first_success(addresses.into_iter().map(attempt)).await
    }
}

impl fmt::Display for Host {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.name, self.port)
    }
}

/// Where the usual builds of libpq look when no host is named.
fn local_server() -> &'static str {
    let mut folders = ["/var/run/postgresql", "/tmp"].into_iter();
    (folders.find(|folder| cfg!(unix) && std::path::Path::new(folder).is_dir()))
        .unwrap_or("localhost")
}

fn fields(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut characters) = (Vec::new(), String::new(), line.chars());
    while let Some(character) = characters.next() {
        match character {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.push(characters.next().unwrap_or('\\')),
            _ => field.push(character),
        }
    }
    fields.push(field);
    fields
}

async fn log_in(mut config: Config, transports: &[SslMode], tls: &Tls) -> Result<Session, Fault> {
    let mut failures = Vec::new();
    for &transport in transports {
        let error = match config
            .ssl_mode(transport)
            .connect(tls.connector.clone())
            .await
        {
            Ok((client, mut socket)) => {
                let hear = Arc::<OnceLock<Hear>>::default();
                let hearer = Arc::clone(&hear);
                let _socket = JoinSet::from_iter([async move {
                    while let Some(Ok(message)) = poll_fn(|it| socket.poll_message(it)).await {
                        if let (AsyncMessage::Notification(note), Some(hear)) =
                            (message, hearer.get())
                        {
                            hear(note.payload());
                        }
                    }
                }]);
                return Ok(Session {
                    client,
                    hear,
                    _socket,
                });
            }
            Err(error) => error,
        };
        failures.push(causes::text(&error));
        // A server that is down, starting or read-only has refused no transport. Were it back a
        // moment later, the next try would do without encryption for no reason.
        if error
            .source()
            .is_none_or(|cause| cause.is::<std::io::Error>())
            || error.code() == Some(&SqlState::CANNOT_CONNECT_NOW)
        {
            break;
        }
    }
    failures.dedup();
    Err(failures.join("; ").into())
}
