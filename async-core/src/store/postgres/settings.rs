//! What a url asks for. A parameter is honoured, ignored because it cannot matter here, or refused.

use std::path::Path;

use tokio_postgres::Config;
use tokio_postgres::config::{SslMode, SslNegotiation, TargetSessionAttrs};

use super::host::Host;
use super::tls::Tls;
use super::url::Parameters;
use crate::store::Fault;
use crate::task::causes;

/// The client reads these as libpq does.
const FOR_THE_CLIENT: &[&str] = &[
    "channel_binding",
    "connect_timeout",
    "dbname",
    "keepalives",
    "keepalives_idle",
    "keepalives_interval",
    "keepalives_retries",
    "options",
    "sslnegotiation",
    "tcp_user_timeout",
    "user",
];

const IGNORED: &[&str] = &[
    // libpq's. Text is always UTF-8 here, and there is no GSSAPI.
    "client_encoding",
    "gssdelegation",
    "gsslib",
    "krbsrvname",
    "max_protocol_version",
    "sslcompression",
    // Prisma's, for its pool and its prepared statements.
    "connection_limit",
    "max_connection_lifetime",
    "max_idle_connection_lifetime",
    "pool_timeout",
    "socket_timeout",
    "statement_cache_size",
];

/// To ignore one would reach another server, or skip a check.
const REFUSED: &[&str] = &["replication", "require_auth", "requirepeer", "service"];

pub(super) struct Settings {
    pub(super) hosts: Vec<Host>,
    pub(super) tls: Tls,
    /// As a quoted identifier.
    pub(super) schema: Option<String>,
    /// `pgbouncer=true`, as Prisma has it.
    #[cfg_attr(not(feature = "durable"), expect(dead_code))]
    pub(super) is_pooled: bool,
}

impl Settings {
    /// `defaults` is the folder of the certificates that the url does not name.
    pub(super) fn new(url: &str, defaults: Option<&Path>) -> Result<Self, Fault> {
        let mut url = Parameters::parse(url)?;
        let is_pooled = url.take("pgbouncer").is_some_and(|it| it == "true");
        if let Some(name) = REFUSED.iter().find(|name| url.take(name).is_some()) {
            return Err(format!("`{name}` is not supported").into());
        }
        IGNORED.iter().for_each(|name| _ = url.take(name));
        url.take_choice("gssencmode", &[("disable", ()), ("prefer", ())])?;
        let may_write = ["any", "read-write", "primary", "prefer-standby"];
        url.take_choice("target_session_attrs", &may_write.map(|it| (it, ())))?;

        let config = client_config(&mut url)?;
        let tls = Tls::new(&mut url, defaults)?;
        if config.get_ssl_negotiation() == SslNegotiation::Direct
            && tls.transports != [SslMode::Require]
        {
            return Err(
                "`sslnegotiation=direct` needs `sslmode=require`, or a stronger mode".into(),
            );
        }
        let mut hosts = Host::all(&mut url, &config)?;
        if url.take_choice(
            "load_balance_hosts",
            &[("disable", false), ("random", true)],
        )? == Some(true)
        {
            fastrand::shuffle(&mut hosts);
        }
        let schema = url
            .take("schema")
            .map(|name| format!("\"{}\"", name.replace('"', "\"\"")));
        url.refuse_the_rest()?;
        Ok(Self {
            is_pooled,
            hosts,
            tls,
            schema,
        })
    }
}

fn client_config(url: &mut Parameters) -> Result<Config, Fault> {
    // The client has a parser for values only in its `name='value'` form.
    let pair = |name| {
        let value = url.take(name)?.replace('\\', r"\\").replace('\'', r"\'");
        Some(format!("{name}='{value}' "))
    };
    let pairs: String = FOR_THE_CLIENT.iter().copied().filter_map(pair).collect();
    let mut config: Config = pairs.parse().map_err(|error| causes::text(&error))?;
    if let Some(password) = url.take_bytes("password").filter(|it| !it.is_empty()) {
        config.password(password);
    }
    if let Some(count) = url.take("keepalives_count") {
        config.keepalives_retries(
            count
                .parse()
                .map_err(|_| "`keepalives_count` must be a number")?,
        );
    }
    let name = url
        .take("application_name")
        .or(url.take("fallback_application_name"));
    config.application_name(name.as_deref().unwrap_or("async-core"));
    config.target_session_attrs(TargetSessionAttrs::ReadWrite);
    Ok(config)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_with_no_host_means_this_machine() {
        let hosts = Settings::new("postgres:///shop", None).unwrap().hosts;
        let local = ["/var/run/postgresql:5432", "/tmp:5432", "localhost:5432"];
        assert!(matches!(&hosts[..], [host] if local.contains(&&*host.to_string())));
    }

    #[test]
    fn what_cannot_be_honoured_is_refused_without_the_password() {
        for (query, expected) in [
            ("sslmod=require", "parameter number 1 is misspelt"),
            (
                "pgbouncer=true&SSLMODE=require",
                "parameter number 2 is misspelt",
            ),
            ("password=x&hunter2=y", "parameter number 2 is misspelt"),
            ("ssl=yes", "parameter number 1 is misspelt"),
            ("sslmode=", "`sslmode` must be"),
            ("sslmode=verify_full", "`sslmode` must be"),
            ("sslmode=verify-ca", "needs `sslrootcert=FILE`"),
            (
                "sslmode=require&sslrootcert=system",
                "needs `sslmode=verify-full`",
            ),
            (
                "sslmode=require&sslrootcert=Cargo.toml",
                "has no PEM certificate",
            ),
            ("sslaccept=strikt", "`sslaccept` must be"),
            ("sslkey=client.key", "go together"),
            ("sslcert=client.crt&sslrootcert=root.crt", "go together"),
            ("sslcertmode=require", "`sslcertmode` must be"),
            ("sslnegotiation=direct", "needs `sslmode=require`"),
            ("channel_binding=hunter2", "`channel_binding`"),
            ("gssencmode=require", "`gssencmode` must be"),
            (
                "require_auth=scram-sha-256",
                "`require_auth` is not supported",
            ),
            (
                "target_session_attrs=standby",
                "`target_session_attrs` must be",
            ),
            ("host=a,b&port=1,2,3", "differ in length"),
            ("port=65536", "a port must be"),
            ("hostaddr=hunter2", "an IP address"),
            ("host=", "names no host"),
        ] {
            let url = format!("postgres://u:hunter2@db.invalid/shop?{query}");
            let error = Settings::new(&url, None).err().expect(query).to_string();
            assert!(
                error.contains(expected) && !error.contains("hunter2"),
                "{query}: {error}"
            );
        }
    }
}
