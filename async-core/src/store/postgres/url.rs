//! Reads the TLS parameters as libpq does. The client knows the rest of the url, but neither
//! certificates nor the `verify-` modes.

use std::path::PathBuf;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::SslMode;

/// What the server's certificate must be signed by.
#[derive(Debug, PartialEq)]
pub(super) enum Roots {
    System,
    File(PathBuf),
}

#[derive(Debug, PartialEq)]
pub(super) struct Security {
    /// `None` accepts any certificate.
    pub(super) roots: Option<Roots>,
    pub(super) checks_host: bool,
    /// The client's certificate and key.
    pub(super) identity: Option<(PathBuf, PathBuf)>,
}

/// The client's own errors may quote a piece of a password that was not escaped.
const MALFORMED: &str = "it is not a valid PostgreSQL url, or has a parameter that is not supported; \
    write postgres://user:password@host:5432/database, with any @ / ? or % in the password percent-encoded";

pub(super) fn parse(url: &str) -> Result<(Config, Security), String> {
    let default_roots = std::env::home_dir().map(|home| home.join(".postgresql/root.crt"));
    parse_with(url, default_roots.filter(|file| file.exists()))
}

fn parse_with(url: &str, default_roots: Option<PathBuf>) -> Result<(Config, Security), String> {
    // The client ends the password at the first `@`, and would take the rest of it for the host.
    let host_at = url.find('@').unwrap_or(0);
    let query_at = url[host_at..]
        .find('?')
        .map_or(url.len(), |at| host_at + at);
    let (base, query) = url.split_at(query_at);
    // It does so even if that `@` is in a parameter, and then drops the `sslmode` before it.
    let is_in_query = (url[..host_at].split_once('?')).is_some_and(|(_, rest)| rest.contains('='));
    if is_in_query || base.matches('@').count() > 1 {
        return Err(MALFORMED.into());
    }
    let (mut mode, mut roots, mut cert, mut key) = (None, None, None, None);
    let mut others = Vec::new();
    for pair in query.split(['?', '&']).filter(|pair| !pair.is_empty()) {
        let (name, value) = pair.split_once('=').ok_or(MALFORMED)?;
        let value = Some(percent_decode_str(value).decode_utf8_lossy().into_owned());
        match name {
            "sslmode" => mode = value,
            "sslrootcert" => roots = value,
            "sslcert" => cert = value,
            "sslkey" => key = value,
            _ => others.push(pair),
        }
    }
    let mut config: Config =
        (format!("{base}?{}", others.join("&")).parse()).map_err(|_| MALFORMED)?;
    if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
        return Err("it names no host".into());
    }
    if config.get_application_name().is_none() {
        config.application_name("async-core");
    }

    let is_system = roots.as_deref() == Some("system");
    let file = roots.map(PathBuf::from).or(default_roots).map(Roots::File);
    let mode = (mode.as_deref()).unwrap_or(if is_system { "verify-full" } else { "prefer" });
    let (transport, roots) = match mode {
        "verify-full" if is_system => (SslMode::Require, Some(Roots::System)),
        _ if is_system => return Err("`sslrootcert=system` needs `sslmode=verify-full`".into()),
        "disable" => (SslMode::Disable, None),
        "allow" | "prefer" => (SslMode::Prefer, None),
        "verify-ca" if file.is_none() => {
            return Err("`sslmode=verify-ca` needs `sslrootcert=FILE`".into());
        }
        "require" | "verify-ca" => (SslMode::Require, file),
        "verify-full" => (SslMode::Require, file.or(Some(Roots::System))),
        _ => {
            let modes = "disable, allow, prefer, require, verify-ca or verify-full";
            return Err(format!("`sslmode` must be {modes}"));
        }
    };
    config.ssl_mode(transport);
    if cert.is_some() != key.is_some() {
        return Err("`sslcert` and `sslkey` go together".into());
    }
    let security = Security {
        roots,
        checks_host: mode == "verify-full",
        identity: cert.zip(key).map(|(cert, key)| (cert.into(), key.into())),
    };
    Ok((config, security))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_at_sign_in_a_parameter_does_not_become_the_host() {
        for url in [
            "postgres://db/shop?sslmode=require&password=hun@ter2",
            "postgres://db:5432?user=me@server",
        ] {
            assert_eq!(parse_with(url, None).err().as_deref(), Some(MALFORMED));
        }
        assert!(parse_with("postgres://db/shop?password=hun%40ter2", None).is_ok());
    }

    #[test]
    fn each_mode_checks_what_libpq_checks() {
        use SslMode::*;
        let file = |name: &str| Some(Roots::File(name.into()));
        let system = || Some(Roots::System);
        for (query, at_home, expected) in [
            ("", None, (Prefer, None, false)),
            ("sslmode=disable", None, (Disable, None, false)),
            ("sslmode=require", None, (Require, None, false)),
            ("sslmode=require", Some("h"), (Require, file("h"), false)),
            (
                "sslmode=verify-ca&sslrootcert=a%20b",
                Some("h"),
                (Require, file("a b"), false),
            ),
            ("sslmode=verify-full", Some("h"), (Require, file("h"), true)),
            ("sslmode=verify-full", None, (Require, system(), true)),
            ("sslrootcert=system", Some("h"), (Require, system(), true)),
        ] {
            let url = format!("postgres://u:p?w@db/shop?{query}");
            let (config, security) = parse_with(&url, at_home.map(PathBuf::from)).unwrap();
            let found = (config.get_ssl_mode(), security.roots, security.checks_host);
            assert_eq!(found, expected, "{query}");
            assert_eq!(config.get_password(), Some(&b"p?w"[..]));
        }
    }
}
