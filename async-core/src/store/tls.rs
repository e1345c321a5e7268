//! TLS for both servers, on OpenSSL.
//!
//! libpq uses it too, so the same certificates pass. rustls refuses those that PostgreSQL's manual
//! makes, and gets its cryptography from a cargo feature that would change the application's own.

use std::fmt::Display;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use openssl::error::ErrorStack;
use openssl::nid::Nid;
use openssl::ssl::{
    SslConnector, SslConnectorBuilder, SslMethod, SslRef, SslVerifyMode, SslVersion,
};
use openssl::x509::store::X509StoreBuilder;
use openssl::x509::verify::X509VerifyFlags;
use openssl::x509::{X509, X509Ref};

use super::Fault;

/// OpenSSL's `X509_V_ERR_IP_ADDRESS_MISMATCH`.
const ADDRESS_MISMATCH: i32 = 64;

/// A client that accepts any certificate, unless it has `roots`.
pub(super) fn client(roots: Option<X509StoreBuilder>) -> Result<SslConnectorBuilder, ErrorStack> {
    let mut client = SslConnector::builder(SslMethod::tls_client())?;
    client.set_min_proto_version(Some(SslVersion::TLS1_2))?;
    match roots {
        Some(roots) => client.set_cert_store(roots.build()),
        None => client.set_verify(SslVerifyMode::NONE),
    }
    Ok(client)
}

/// The certificates in `file`, or else the system's.
pub(super) fn roots(file: Option<PathBuf>) -> Result<X509StoreBuilder, Fault> {
    let trusted = match file {
        Some(file) => certificates(&file)?,
        // OpenSSL's own search finds nothing on Windows, or where it was built into the program.
        None => (rustls_native_certs::load_native_certs().certs.iter())
            .filter_map(|root| X509::from_der(root).ok())
            .collect(),
    };
    if trusted.is_empty() {
        return Err("the system has no root certificates; name a PEM file in SSL_CERT_FILE".into());
    }
    let mut roots = X509StoreBuilder::new()?;
    // An intermediate authority may stand for its root.
    roots.set_flags(X509VerifyFlags::PARTIAL_CHAIN)?;
    for root in trusted {
        roots.add_cert(root)?;
    }
    Ok(roots)
}

/// At least one.
pub(super) fn certificates(file: &Path) -> Result<Vec<X509>, Fault> {
    read(file, |pem| match X509::stack_from_pem(pem)? {
        found if found.is_empty() => Err("it has no PEM certificate".into()),
        found => Ok(found),
    })
}

pub(super) fn read<T>(
    file: &Path,
    parse: impl FnOnce(&[u8]) -> Result<T, Fault>,
) -> Result<T, Fault> {
    let bytes = std::fs::read(file).map_err(|error| unusable(file, error))?;
    parse(&bytes).map_err(|error| unusable(file, error))
}

pub(super) fn unusable(file: &Path, error: impl Display) -> Fault {
    format!("{} cannot be used: {error}", file.display()).into()
}

/// OpenSSL matches a host name as libpq does, but looks for an address only among a certificate's
/// addresses. This lets it be one of the names too.
pub(super) fn accept_address_as_name(session: &mut SslRef, host: &str) {
    if let Ok(address) = host.parse() {
        session.set_verify_callback(session.verify_mode(), move |is_valid, check| {
            let is_mismatch = check.error().as_raw() == ADDRESS_MISMATCH;
            is_valid || is_mismatch && check.current_cert().is_some_and(|it| is_named(it, address))
        });
    }
}

/// The common name counts only in a certificate that lists no address.
fn is_named(certificate: &X509Ref, address: IpAddr) -> bool {
    let is_address = |name: &[u8]| name.eq_ignore_ascii_case(address.to_string().as_bytes());
    let listed = Vec::from_iter(certificate.subject_alt_names().into_iter().flatten());
    let mut names = listed.iter().filter_map(|name| name.dnsname());
    let common = certificate
        .subject_name()
        .entries_by_nid(Nid::COMMONNAME)
        .next();
    let common = common.filter(|_| listed.iter().all(|name| name.ipaddress().is_none()));
    names.any(|name| is_address(name.as_bytes()))
        || common.is_some_and(|name| is_address(name.data().as_slice()))
}
