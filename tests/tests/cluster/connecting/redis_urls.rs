//! The urls that users have from Redis's and Valkey's clients, and users with an ACL.

use super::*;
use crate::servers::{Kind, PASSWORD};

#[track_caller]
fn ask<'a>(server: &Server, words: impl IntoIterator<Item = &'a str>) -> String {
    output(server.client().args(words))
}

#[test]
#[ignore = "needs Debian's redis-server"]
fn each_scheme_reaches_its_database() {
    let server = Server::prepare(Kind::Redis).with(&["--unixsocket", "redis.sock"]);
    let address = server.address;
    let urls = [
        format!("redis://default:{PASSWORD}@{address}"),
        format!("valkey://:{PASSWORD}@{address}/1"),
        format!("redis://:{PASSWORD}@{address}/2?protocol=resp3"),
        format!("unix://./redis.sock?db=3&pass={PASSWORD}"),
        format!("redis+unix://./redis.sock?db=4&user=default&pass={PASSWORD}"),
        format!("valkey+unix:./redis.sock?db=5&pass={PASSWORD}"),
    ];
    for (database, url) in urls.iter().enumerate() {
        assert_connects(&server, url);
        assert_ne!(
            ask(&server, ["-n", &database.to_string(), "DBSIZE"]),
            "0",
            "{url}"
        );
    }
}

#[test]
#[ignore = "needs Debian's redis-server and openssl"]
fn only_insecure_turns_the_checks_off() {
    let server = Server::prepare(Kind::Redis);
    self_signed(&server, "alone", &server.address.ip().to_string());
    self_signed(&server, "system", "root.test");
    let server = serve_redis(server, "alone");
    let urls = ["rediss:", "valkeys:"].map(|scheme| server.url().replace("redis:", scheme));
    for url in &urls {
        assert_refused(&server, url, "self-signed");
        assert_connects(&server, &format!("{url}/#insecure"));
    }
    fs::copy(server.path("alone.crt"), server.path("system.crt")).unwrap();
    assert_connects(&server, &urls[1]);
}

#[test]
#[ignore = "needs Debian's redis-server and openssl"]
fn a_trusted_certificate_must_name_the_host() {
    let server = Server::prepare(Kind::Redis);
    self_signed(&server, "system", "other.test");
    let server = serve_redis(server, "system");
    let url = server.url().replace("redis:", "rediss:");
    assert_refused(&server, &url, "mismatch");
    assert_connects(&server, &format!("{url}#insecure"));
}

#[test]
#[ignore = "needs Debian's redis-server"]
fn the_manuals_acl_line_is_enough() {
    let manual = include_str!("../../../../docs/replicas.md");
    let line = manual.lines().find(|line| line.starts_with("ACL SETUSER"));
    let server = Server::start(Kind::Redis);
    assert_eq!(ask(&server, line.unwrap().split(' ')), "OK");
    let url = format!("redis://jobs:secret@{}/3", server.address);
    let fleet = fleet(&server, &url);
    let mut replicas = [0, 1].map(|number| patient_replica(&server, &fleet, number));
    fleet.await_starts(10);
    assert_eq!(replicas[0].ask("run_now"), "Ok(Ok(()))");
    stop(replicas);
    assert_eq!(fleet.who("failure"), [0; 0]);
    assert_eq!(ask(&server, ["ACL", "LOG"]), "");

    assert_eq!(ask(&server, ["ACL", "SETUSER", "jobs", "-evalsha"]), "OK");
    assert_refused(&server, &url, "evalsha");
}
