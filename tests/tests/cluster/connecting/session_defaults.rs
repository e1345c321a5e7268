//! What a database's owner may have set for every session.

use super::*;
use crate::servers::Kind;

/// Makes every write to the table fail unless `condition` holds in its transaction.
fn demand(server: &Server, condition: &str) {
    assert_connects(server, &server.url());
    sql(
        server,
        &format!("ALTER TABLE async_core_jobs ADD CHECK ({condition}) NOT VALID"),
    );
}

#[test]
#[ignore = "needs Debian's postgresql and pgbouncer"]
fn replicas_that_contend_meet_no_error_whatever_the_defaults() {
    for (kind, default) in [
        (
            Kind::Postgres,
            "--default_transaction_isolation=repeatable read",
        ),
        (
            Kind::PgBouncer,
            "--default_transaction_isolation=serializable",
        ),
        (Kind::Postgres, "--lock_timeout=1"),
    ] {
        // Each commit keeps its row locks for a while, so that the replicas do meet.
        let slow = ["--commit_delay=5000", "--commit_siblings=0"];
        let server = Server::prepare(kind).with(&[default, slow[0], slow[1]]);
        let fleet = fleet(&server, &server.url());
        let replicas = [0, 1, 2].map(|number| patient_replica(&server, &fleet, number));
        fleet.await_starts(fleet.starts().len() + 100);
        stop(replicas);
        fleet.assert_in_order();
        assert_eq!(fleet.who("failure"), [0; 0], "{default}");
        let log = fs::read_to_string(server.path("database.log")).unwrap();
        assert_eq!(log.lines().find(|line| line.contains("ERROR")), None);
    }
}

#[test]
#[ignore = "needs Debian's postgresql"]
fn a_short_statement_timeout_does_not_end_a_request() {
    let server = Server::start(Kind::Postgres);
    demand(&server, "pg_sleep(0.3) IS NOT NULL");
    sql(&server, "ALTER ROLE app SET statement_timeout = 200");
    assert_connects(&server, &server.url());
}

#[test]
#[ignore = "needs Debian's postgresql"]
fn a_commit_is_never_less_durable_than_the_default_or_the_owners_choice() {
    for (default, used) in [("off", "on"), ("remote_apply", "remote_apply")] {
        let server = Server::start(Kind::Postgres);
        demand(
            &server,
            &format!("current_setting('synchronous_commit') = '{used}'"),
        );
        sql(
            &server,
            &format!("ALTER ROLE app SET synchronous_commit = {default}"),
        );
        assert_connects(&server, &server.url());
    }
}

#[test]
#[ignore = "needs Debian's postgresql and redis-server"]
fn a_server_that_closes_idle_connections_causes_no_outage() {
    for (kind, options) in [
        (
            Kind::Postgres,
            &["--fsync=off", "--idle_session_timeout=500"],
        ),
        (Kind::Redis, &["--timeout", "1"]),
    ] {
        let server = Server::prepare(kind).with(options);
        let fleet = Fleet::new(&server, "fixed_delay = '3s'", 0);
        let replica = patient_replica(&server, &fleet, 0);
        fleet.await_starts(3);
        stop([replica]);
        assert_eq!(fleet.who("failure"), [0; 0]);
    }
}
