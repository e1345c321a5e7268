//! PostgreSQL's certificates, with `psql` as the judge of what connects.

use std::fs;

use super::*;
use crate::servers::{Kind, PASSWORD};

const ONLY_TLS: &str = "hostssl all all all scram-sha-256";

/// With no extensions, OpenSSL before 3.2 makes an X.509 v1 certificate.
fn signed(server: &Server, file: &str, name: &str, issuer: &str, extensions: &str) {
    let request = format!("req -new -nodes -out {file}.csr -keyout {file}.key -subj /CN={name}");
    openssl(server, &request);
    let mut sign = format!(
        "x509 -req -in {file}.csr -text -days 2 -CA {issuer}.crt -CAkey {issuer}.key -out {file}.crt"
    );
    if !extensions.is_empty() {
        fs::write(server.path("extensions"), extensions).unwrap();
        sign += " -extfile extensions";
    }
    openssl(server, &sign);
}

fn send_issuer_too(server: &Server, file: &str, issuer: &str) {
    let path = |file| server.path(&format!("{file}.crt"));
    let chain = [file, issuer].map(|file| fs::read(path(file)).unwrap());
    fs::write(path(file), chain.concat()).unwrap();
}

/// The name is only for the certificate, and is never looked up.
fn url(server: &Server, name: &str, query: &str) -> String {
    let (address, port) = (server.address.ip(), server.address.port());
    format!("postgres://app:{PASSWORD}@{name}:{port}/postgres?hostaddr={address}&{query}")
}

#[track_caller]
fn as_psql(server: &Server, name: &str, query: &str, refusal: Option<&str>) {
    let url = url(server, name, query);
    assert_eq!(psql_connects(server, &url), refusal.is_none(), "psql {url}");
    match refusal {
        Some(reason) => assert_refused(server, &url, reason),
        None => assert_connects(server, &url),
    }
}

#[test]
#[ignore = "needs Debian's postgresql and openssl"]
fn the_recipes_of_postgresqls_manual_work_in_every_mode() {
    let mut server = Server::prepare(Kind::Postgres);
    self_signed(&server, "alone", "db.test");
    self_signed(&server, "root", "root.test");
    self_signed(&server, "stranger", "root.test");
    signed(&server, "direct", "db.test", "root", "");
    signed(
        &server,
        "middle",
        "middle.test",
        "root",
        "basicConstraints=CA:TRUE",
    );
    signed(&server, "chained", "db.test", "middle", "");
    send_issuer_too(&server, "chained", "middle");
    for (file, root) in [("alone", "alone"), ("direct", "root"), ("chained", "root")] {
        server = serve_postgres(server, file, ONLY_TLS, &[]);
        for query in [
            "sslmode=allow",
            "sslmode=prefer",
            "sslmode=require&channel_binding=require",
            "sslmode=require&ssl_max_protocol_version=TLSv1.2",
        ] {
            as_psql(&server, "other.test", query, None);
        }
        let trusting = |mode, root| format!("sslmode={mode}&sslrootcert=./{root}.crt");
        as_psql(&server, "other.test", &trusting("verify-ca", root), None);
        let full = trusting("verify-full", root);
        as_psql(&server, "db.test", &full, None);
        as_psql(&server, "other.test", &full, Some("hostname mismatch"));
        for mode in ["require", "verify-ca", "verify-full"] {
            let query = trusting(mode, "stranger");
            as_psql(
                &server,
                "db.test",
                &query,
                Some("certificate verify failed"),
            );
        }
    }
}

#[test]
#[ignore = "needs Debian's postgresql and openssl"]
fn a_common_name_counts_unless_another_name_is_of_the_hosts_kind() {
    let mut server = Server::prepare(Kind::Postgres);
    self_signed(&server, "root", "root.test");
    let address = &server.address.ip().to_string();
    for (common, others, host, matches) in [
        ("*.db.test", "", "A.db.test", true),
        ("*.db.test", "", "a.b.db.test", false),
        ("db.test", "DNS:other.test", "db.test", false),
        ("db.test", "IP:127.0.0.1", "db.test", true),
        ("db.test", "", address, false),
        (address, "", address, true),
        (address, "DNS:other.test", address, true),
        (address, "IP:127.0.0.1", address, false),
        ("db.test", &format!("DNS:{address}"), address, true),
    ] {
        let extensions = match others {
            "" => String::new(),
            _ => format!("subjectAltName={others}"),
        };
        signed(&server, "leaf", common, "root", &extensions);
        server = serve_postgres(server, "leaf", ONLY_TLS, &[]);
        let query = "sslmode=verify-full&sslrootcert=./root.crt";
        as_psql(&server, host, query, (!matches).then_some("mismatch"));
    }
    // A name that matches excuses nothing else.
    self_signed(&server, "leaf", address);
    server = serve_postgres(server, "leaf", ONLY_TLS, &[]);
    let query = "sslmode=verify-full&sslrootcert=./root.crt";
    as_psql(&server, address, query, Some("self-signed"));
}

#[test]
#[ignore = "needs Debian's postgresql and openssl"]
fn an_expired_or_revoked_certificate_is_refused_and_so_is_one_from_no_authority() {
    let mut server = Server::prepare(Kind::Postgres);
    let trusting = "sslmode=verify-ca&sslrootcert=./root.crt";
    self_signed(&server, "root", "root.test");
    signed(&server, "leaf", "db.test", "root", "");
    signed(&server, "below", "below.test", "leaf", "");
    send_issuer_too(&server, "below", "leaf");
    server = serve_postgres(server, "below", ONLY_TLS, &[]);
    as_psql(&server, "db.test", trusting, Some("invalid CA"));

    server = serve_postgres(server, "leaf", ONLY_TLS, &[]);
    let settings = "[ca]\ndefault_ca=own\n[own]\ndatabase=index\ndefault_md=sha256";
    fs::write(server.path("ca.cnf"), settings).unwrap();
    fs::write(server.path("index"), "").unwrap();
    let authority = "ca -config ca.cnf -cert root.crt -keyfile root.key";
    let publish = format!("{authority} -gencrl -crldays 2 -out root.crl");
    let with_list = format!("{trusting}&sslcrl=./root.crl");
    openssl(&server, &publish);
    as_psql(&server, "db.test", &with_list, None);
    openssl(&server, &format!("{authority} -revoke leaf.crt"));
    openssl(&server, &publish);
    as_psql(&server, "db.test", &with_list, Some("revoked"));
    openssl(&server, "rehash .");
    let with_folder = format!("{trusting}&sslcrldir=./");
    as_psql(&server, "db.test", &with_folder, Some("revoked"));

    let expired = "x509 -req -in leaf.csr -days -1 -CA root.crt -CAkey root.key -out leaf.crt";
    openssl(&server, expired);
    server = serve_postgres(server, "leaf", ONLY_TLS, &[]);
    as_psql(&server, "db.test", trusting, Some("expired"));
    as_psql(&server, "db.test", "sslmode=require", None);
}

#[test]
#[ignore = "needs Debian's postgresql and openssl"]
fn prefer_and_allow_try_the_other_way_and_require_does_not() {
    let mut server = Server::prepare(Kind::Postgres);
    self_signed(&server, "alone", "db.test");
    let only_plain = "hostnossl all all all scram-sha-256";
    server = serve_postgres(server, "alone", only_plain, &[]);
    as_psql(&server, "db.test", "", None);
    as_psql(&server, "db.test", "sslmode=require", Some("pg_hba.conf"));
    as_psql(&server, "db.test", "ssl=true", Some("pg_hba.conf"));
    let strict = "sslaccept=strict&sslcert=./alone.crt";
    assert_refused(&server, &url(&server, "db.test", strict), "pg_hba.conf");

    let (either, old) = (
        "host all all all scram-sha-256",
        "--ssl_max_protocol_version=TLSv1.2",
    );
    server = serve_postgres(server, "alone", either, &[old]);
    let newer = "ssl_min_protocol_version=TLSv1.3";
    as_psql(&server, "db.test", newer, None);
    let required = format!("sslmode=require&{newer}");
    as_psql(&server, "db.test", &required, Some("protocol version"));

    for (mode, is_encrypted) in [("prefer", "t"), ("allow", "f")] {
        let query = format!("sslmode={mode}&application_name={mode}");
        let fleet = fleet(&server, &url(&server, "db.test", &query));
        let _replica = patient_replica(&server, &fleet, 0);
        fleet.await_starts(1);
        let sessions = "pg_stat_ssl JOIN pg_stat_activity USING (pid)";
        let asked = format!("SELECT ssl FROM {sessions} WHERE application_name = '{mode}'");
        assert_eq!(sql(&server, &asked), is_encrypted);
    }
}

#[test]
#[ignore = "needs Debian's postgresql and openssl"]
fn a_client_certificate_is_read_in_each_form() {
    let server = Server::prepare(Kind::Postgres);
    self_signed(&server, "root", "root.test");
    signed(&server, "leaf", "db.test", "root", "");
    signed(&server, "client", "app", "root", "");
    for conversion in [
        "rsa -in client.key -traditional -out old.key",
        "pkey -in client.key -outform DER -out der.key",
        "pkey -in client.key -aes256 -passout pass:sesame -out locked.key",
        "pkcs12 -export -in client.crt -inkey client.key -passout pass:sesame -out client.p12",
    ] {
        openssl(&server, conversion);
    }
    let authority = "--ssl_ca_file=../root.crt";
    let server = serve_postgres(server, "leaf", "hostssl all all all cert", &[authority]);
    for key in [
        "client.key",
        "old.key",
        "der.key",
        "locked.key&sslpassword=sesame",
    ] {
        let query = format!("sslcert=./client.crt&sslkey=./{key}");
        as_psql(&server, "db.test", &query, None);
    }

    let prisma = "sslcert=./root.crt&sslidentity=./client.p12&sslpassword=sesame&sslaccept=strict";
    assert_connects(&server, &url(&server, "db.test", prisma));
    assert_refused(&server, &url(&server, "other.test", prisma), "mismatch");
    let lax = prisma.replace("strict", "accept_invalid_certs&sslmode=require");
    assert_connects(
        &server,
        &url(&server, "other.test", &lax.replace("root", "client")),
    );

    output(server.command("mkdir").arg(".postgresql"));
    for (from, to) in [
        ("client.crt", "postgresql.crt"),
        ("client.key", "postgresql.key"),
        ("root.crt", "root.crt"),
    ] {
        fs::rename(server.path(from), server.path(".postgresql").join(to)).unwrap();
    }
    as_psql(&server, "db.test", "sslmode=verify-full", None);
    as_psql(&server, "db.test", "sslmode=verify-ca", None);
    let without = url(&server, "db.test", "sslcertmode=disable");
    assert_refused(&server, &without, "client certificate");
}

#[test]
#[ignore = "needs Debian's postgresql and openssl"]
fn an_intermediate_authority_may_be_the_root_file() {
    let server = Server::prepare(Kind::Postgres);
    self_signed(&server, "root", "root.test");
    signed(
        &server,
        "middle",
        "middle.test",
        "root",
        "basicConstraints=CA:TRUE",
    );
    signed(
        &server,
        "leaf",
        "db.test",
        "middle",
        "subjectAltName=DNS:db.test",
    );
    let server = serve_postgres(server, "leaf", ONLY_TLS, &[]);
    let query = "sslmode=verify-full&sslrootcert=./middle.crt";
    assert_connects(&server, &url(&server, "db.test", query));
}
