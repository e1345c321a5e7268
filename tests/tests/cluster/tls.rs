//! TLS, with certificates made for the test.

use std::process::Command;

use crate::fleet::{Fleet, Replica};
use crate::servers::{Kind, Server, output};

/// Makes the authorities `ca` and `stranger`, and has the first sign `server` (for the server's
/// address), `misnamed` and `client`.
fn make_certificates(server: &Server) {
    let make = |name: &str, subject: &str, more: &str| {
        let arguments = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
             -keyout {name}.key -out {name}.crt -subj /CN={subject} {more}"
        );
        output(server.command("openssl").args(arguments.split_whitespace()));
    };
    make("ca", "ca", "");
    make("stranger", "stranger", "");
    let leaf = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=";
    make(
        "server",
        "server",
        &format!("{leaf}IP:{}", server.address.ip()),
    );
    make("misnamed", "misnamed", &format!("{leaf}DNS:other.invalid"));
    make("client", "app", &format!("{leaf}DNS:client.invalid"));
}

/// Starts a replica, which either runs its job or reports `refusal`.
#[track_caller]
fn connect(server: &Server, url: String, roots: &str, refusal: Option<&str>) {
    let mut fleet = Fleet::new(server, "fixed_rate = '10ms'", 0);
    fleet.url = url;
    let mut command: Command = fleet.command(0);
    let replica = Replica::spawn(command.env("SSL_CERT_FILE", server.path(roots)));
    fleet.await_line(refusal.unwrap_or("start "));
    crate::fleet::stop([replica]);
    assert_eq!(fleet.starts().is_empty(), refusal.is_some());
}

pub(crate) fn sslmode_means_what_it_does_in_libpq(kind: Kind) {
    let mut server = Server::prepare(kind);
    make_certificates(&server);
    let check = |server: &Server, query: &str, refusal| {
        let query = query.replace("./", &server.path("").to_string_lossy());
        connect(
            server,
            format!("{}?{query}", server.url()),
            "ca.crt",
            refusal,
        );
    };
    let serve = |mut server: Server, name: &str, method: &str| {
        server.crash();
        let rule = format!("hostssl all all all {method}\n");
        std::fs::write(server.path("data/pg_hba.conf"), rule).unwrap();
        let (cert, key) = (
            format!("--ssl_cert_file=../{name}.crt"),
            format!("--ssl_key_file=../{name}.key"),
        );
        server.with(&[
            "--fsync=off",
            "--ssl=on",
            "--ssl_ca_file=../ca.crt",
            &cert,
            &key,
        ])
    };
    server = server.with(&["--fsync=off"]);
    check(
        &server,
        "sslmode=require",
        Some("server does not support TLS"),
    );

    server = serve(server, "server", "scram-sha-256");
    check(&server, "", None);
    check(&server, "sslmode=disable", Some("no encryption"));
    check(&server, "sslmode=require&channel_binding=require", None);
    check(
        &server,
        "sslmode=require&sslrootcert=./stranger.crt",
        Some("certificate verify failed"),
    );
    check(&server, "sslmode=verify-full&sslrootcert=./ca.crt", None);
    check(&server, "sslrootcert=system", None);

    server = serve(server, "misnamed", "cert");
    let client = "sslrootcert=./ca.crt&sslcert=./client.crt&sslkey=./client.key";
    check(&server, &format!("sslmode=verify-ca&{client}"), None);
    check(
        &server,
        &format!("sslmode=verify-full&{client}"),
        Some("address mismatch"),
    );
    check(&server, "sslmode=require", Some("client certificate"));
}

pub(crate) fn rediss_checks_the_certificate(kind: Kind) {
    let server = Server::prepare(kind);
    make_certificates(&server);
    let options = format!(
        "--port 0 --tls-port {} --tls-cert-file server.crt --tls-key-file server.key --tls-auth-clients no",
        server.address.port()
    );
    let server = server.with(&Vec::from_iter(options.split(' ')));
    let url = server.url().replace("redis:", "rediss:");
    connect(&server, url.clone(), "ca.crt", None);
    connect(
        &server,
        url,
        "stranger.crt",
        Some("certificate verify failed"),
    );
}
