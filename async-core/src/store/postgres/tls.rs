//! The TLS parameters of libpq and of Prisma.

use std::path::{Path, PathBuf};

use openssl::pkcs12::Pkcs12;
use openssl::pkey::PKey;
use openssl::ssl::{SslConnectorBuilder, SslFiletype, SslVersion};
use openssl::x509::store::{X509Lookup, X509StoreBuilder};
use openssl::x509::verify::X509VerifyFlags;
use postgres_openssl::{MakeTlsConnector, set_postgresql_alpn};
use tokio_postgres::config::SslMode;

use super::url::Parameters;
use crate::store::{Fault, tls};

/// From the weakest to the strongest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Mode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

/// The `sslrootcert` that names no file.
const SYSTEM: &str = "system";
const MODES: &[(&str, Mode)] = &[
    ("disable", Mode::Disable),
    ("allow", Mode::Allow),
    ("prefer", Mode::Prefer),
    ("require", Mode::Require),
    ("verify-ca", Mode::VerifyCa),
    ("verify-full", Mode::VerifyFull),
];
const VERSIONS: &[(&str, SslVersion)] = &[
    ("TLSv1", SslVersion::TLS1),
    ("TLSv1.1", SslVersion::TLS1_1),
    ("TLSv1.2", SslVersion::TLS1_2),
    ("TLSv1.3", SslVersion::TLS1_3),
];

pub(super) struct Tls {
    /// The ways to connect, in the order to try them.
    pub(super) transports: &'static [SslMode],
    pub(super) connector: MakeTlsConnector,
}

impl Tls {
    /// `defaults` is the folder of the files that the url does not name.
    pub(super) fn new(url: &mut Parameters, defaults: Option<&Path>) -> Result<Self, Fault> {
        let mut files = Files::new(url, defaults)?;
        let is_system = files
            .roots
            .take_if(|file| file == Path::new(SYSTEM))
            .is_some();
        let mode = files.mode(url, is_system)?;
        let checks_chain =
            mode == Mode::VerifyFull || mode >= Mode::Require && files.roots.is_some();
        let mut client = tls::client(checks_chain.then(|| files.trusted()).transpose()?)?;
        if mode != Mode::Disable {
            files.identify(&mut client)?;
        }
        if let Some(oldest) = url.take_choice("ssl_min_protocol_version", VERSIONS)? {
            client.set_min_proto_version(Some(oldest))?;
        }
        client.set_max_proto_version(url.take_choice("ssl_max_protocol_version", VERSIONS)?)?;
        // `sslnegotiation=direct` requires it.
        set_postgresql_alpn(&mut client)?;

        let sends_name = url.take_choice("sslsni", &[("0", false), ("1", true)])?;
        let mut connector = MakeTlsConnector::new(client.build());
        connector.set_callback(move |session, host| {
            session.set_use_server_name_indication(sends_name != Some(false));
            session.set_verify_hostname(mode == Mode::VerifyFull);
            tls::accept_address_as_name(session, host);
            Ok(())
        });
        let transports: &[_] = match mode {
            Mode::Disable => &[SslMode::Disable],
            Mode::Allow => &[SslMode::Disable, SslMode::Prefer],
            Mode::Prefer => &[SslMode::Prefer, SslMode::Disable],
            _ => &[SslMode::Require],
        };
        Ok(Self {
            transports,
            connector,
        })
    }
}

struct Files {
    roots: Option<PathBuf>,
    revoked: Option<PathBuf>,
    revoked_folder: Option<String>,
    identity: Option<Identity>,
    password: String,
}

enum Identity {
    Pem {
        chain: PathBuf,
        key: PathBuf,
    },
    Pkcs12(PathBuf),
    /// An error only if TLS is used.
    Incomplete,
}

impl Files {
    fn new(url: &mut Parameters, defaults: Option<&Path>) -> Result<Self, Fault> {
        let default = |name| Some(defaults?.join(name)).filter(|file| file.exists());
        let [mut roots, mut chain, key, bundle, revoked] =
            ["sslrootcert", "sslcert", "sslkey", "sslidentity", "sslcrl"]
                .map(|name| url.take(name).map(PathBuf::from));
        let is_key_given = key.is_some();
        let key = key.or_else(|| default("postgresql.key"));
        // To Prisma, `sslcert` is the root file.
        if roots.is_none() && (key.is_none() || bundle.is_some()) {
            roots = chain.take();
        }
        let is_chain_given = chain.is_some();
        let identity = match (bundle, chain.or_else(|| default("postgresql.crt")).zip(key)) {
            (Some(bundle), _) => Some(Identity::Pkcs12(bundle)),
            (None, Some((chain, key))) => Some(Identity::Pem { chain, key }),
            _ if is_key_given || is_chain_given => Some(Identity::Incomplete),
            _ => None,
        };
        let identifies = url.take_choice("sslcertmode", &[("allow", true), ("disable", false)])?;
        let revoked_folder = url.take("sslcrldir");
        let roots = roots.or_else(|| default("root.crt"));
        // The default list goes with a root file, and would fail every chain from the system's roots.
        let has_file = roots.as_ref().is_some_and(|file| file != Path::new(SYSTEM));
        Ok(Self {
            roots,
            revoked: revoked
                .or_else(|| default("root.crl").filter(|_| has_file && revoked_folder.is_none())),
            revoked_folder,
            identity: identity.filter(|_| identifies != Some(false)),
            password: url.take("sslpassword").unwrap_or_default(),
        })
    }

    fn mode(&mut self, url: &mut Parameters, is_system: bool) -> Result<Mode, Fault> {
        let default = if is_system {
            Mode::VerifyFull
        } else {
            Mode::Prefer
        };
        let mode = url.take_choice("sslmode", MODES)?.unwrap_or(default);
        let is_strict = url.take_choice(
            "sslaccept",
            &[("strict", true), ("accept_invalid_certs", false)],
        )?;
        match is_strict {
            Some(true) if mode != Mode::Disable => return Ok(Mode::VerifyFull),
            Some(false) if mode <= Mode::Require => self.roots = None,
            _ => {}
        }
        if is_system && mode != Mode::VerifyFull {
            return Err("`sslrootcert=system` needs `sslmode=verify-full`".into());
        }
        if mode == Mode::VerifyCa && self.roots.is_none() {
            return Err("`sslmode=verify-ca` needs `sslrootcert=FILE`".into());
        }
        Ok(mode)
    }

    fn trusted(&self) -> Result<X509StoreBuilder, Fault> {
        let mut roots = tls::roots(self.roots.clone())?;
        if let Some(file) = &self.revoked {
            (roots
                .add_lookup(X509Lookup::file())?
                .load_crl_file(file, SslFiletype::PEM))
            .map_err(|error| tls::unusable(file, error))?;
        }
        if let Some(folder) = &self.revoked_folder {
            roots
                .add_lookup(X509Lookup::hash_dir())?
                .add_dir(folder, SslFiletype::PEM)?;
        }
        if self.revoked.is_some() || self.revoked_folder.is_some() {
            roots.set_flags(X509VerifyFlags::CRL_CHECK | X509VerifyFlags::CRL_CHECK_ALL)?;
        }
        Ok(roots)
    }

    fn identify(&self, client: &mut SslConnectorBuilder) -> Result<(), Fault> {
        let (chain, key, file) = match &self.identity {
            None => return Ok(()),
            Some(Identity::Incomplete) => return Err("`sslcert` and `sslkey` go together".into()),
            Some(Identity::Pem { chain, key: file }) => {
                // With no password at all, OpenSSL would ask for one on the terminal.
                let key = tls::read(file, |bytes| {
                    let pem =
                        PKey::private_key_from_pem_passphrase(bytes, self.password.as_bytes());
                    Ok(pem.or_else(|error| PKey::private_key_from_der(bytes).or(Err(error)))?)
                })?;
                (tls::certificates(chain)?, key, file)
            }
            Some(Identity::Pkcs12(file)) => tls::read(file, |bytes| {
                let bundle = Pkcs12::from_der(bytes)?.parse2(&self.password)?;
                let (own, key) = bundle
                    .cert
                    .zip(bundle.pkey)
                    .ok_or("it lacks a certificate or a key")?;
                let issuers = bundle.ca.into_iter().flatten();
                Ok(([own].into_iter().chain(issuers).collect(), key, file))
            })?,
        };
        client.set_certificate(&chain[0])?;
        for issuer in chain.into_iter().skip(1) {
            client.add_extra_chain_cert(issuer)?;
        }
        (client
            .set_private_key(&key)
            .and_then(|()| client.check_private_key()))
        .map_err(|error| tls::unusable(file, error))
    }
}
