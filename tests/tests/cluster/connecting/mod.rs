//! Reaching a server: urls, certificates, hosts, session defaults and access rules.
#![cfg(all(feature = "postgres", feature = "redis"))]

mod certificates;
mod hosts;
mod own_rustls;
mod postgres_urls;
mod redis_urls;
mod session_defaults;

use std::fs;
use std::process::Command;

use crate::fleet::{Fleet, Replica, stop};
use crate::servers::{Server, output};

const OFTEN: &str = "fixed_rate = '10ms'";

fn fleet(server: &Server, url: &str) -> Fleet {
    let mut fleet = Fleet::new(server, OFTEN, 0);
    fleet.url = in_folder(server, url);
    fleet
}

/// In a url, `./` stands for the server's folder.
fn in_folder(server: &Server, url: &str) -> String {
    url.replace("./", &server.path("").to_string_lossy())
}

/// Gives each request 10 s, so that a busy machine causes no outage. The server's folder is its
/// home, and `system.crt` there has the system's roots.
fn patient_replica(server: &Server, fleet: &Fleet, number: usize) -> Replica {
    let mut command = fleet.command(number);
    command.env("APP__CLUSTER__LEASE", "40s");
    command.env("HOME", server.path(""));
    Replica::spawn(command.env("SSL_CERT_FILE", server.path("system.crt")))
}

/// Starts a replica, which either runs its job or reports why it cannot.
fn connect(server: &Server, url: &str) -> Result<(), String> {
    let fleet = fleet(server, url);
    let replica = patient_replica(server, &fleet, 0);
    fleet.await_that(url, || !fleet.journal().is_empty());
    stop([replica]);
    let (_, first) = fleet.journal().remove(0);
    first.starts_with("start ").then_some(()).ok_or(first)
}

#[track_caller]
fn assert_connects(server: &Server, url: &str) {
    assert_eq!(connect(server, url), Ok(()), "{url}");
}

#[track_caller]
fn assert_refused(server: &Server, url: &str, reason: &str) {
    let report = connect(server, url).expect_err(url);
    assert!(report.contains(reason), "{url}: {report}");
}

fn psql_connects(server: &Server, url: &str) -> bool {
    let mut psql = server.command(server.client().get_program());
    psql.env_clear().env("HOME", server.path(""));
    psql.args([&in_folder(server, url), "-Xwc", "SELECT"]);
    psql.output().unwrap().status.success()
}

#[track_caller]
fn sql(server: &Server, statement: &str) -> String {
    output(server.client().arg(statement))
}

#[track_caller]
fn openssl(server: &Server, arguments: &str) {
    let mut command: Command = server.command("openssl");
    output(command.args(arguments.split_whitespace()));
}

/// PostgreSQL's manual makes one so: it is its own authority, and has only a common name.
fn self_signed(server: &Server, file: &str, name: &str) {
    let files = format!("-out {file}.crt -keyout {file}.key");
    openssl(
        server,
        &format!("req -new -x509 -days 2 -nodes -text {files} -subj /CN={name}"),
    );
}

/// Restarts PostgreSQL with that certificate, and `rules` as its `pg_hba.conf`.
fn serve_postgres(mut server: Server, file: &str, rules: &str, more: &[&str]) -> Server {
    server.crash();
    fs::write(server.path("data/pg_hba.conf"), rules).unwrap();
    let cert = format!("--ssl_cert_file=../{file}.crt");
    let key = format!("--ssl_key_file=../{file}.key");
    server.with(&[&["--fsync=off", "--ssl=on", &cert, &key], more].concat())
}

fn serve_redis(server: Server, file: &str) -> Server {
    let options = format!(
        "--port 0 --tls-port {} --tls-cert-file {file}.crt --tls-key-file {file}.key --tls-auth-clients no",
        server.address.port()
    );
    server.with(&Vec::from_iter(options.split(' ')))
}
