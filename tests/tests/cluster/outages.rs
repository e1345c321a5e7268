//! A store that restarts, falls silent, forgets or refuses.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use tests::Process;

use crate::fleet::{Fleet, HELD, LEASE, stop};
use crate::relay::{self, Faults};
use crate::servers::{Kind, PASSWORD, Server, output};

const OFTEN: &str = "fixed_rate = '10ms'";
pub(crate) const WAITS: &str = "the cluster's store cannot be used";
pub(crate) const KEY: &str = "async-core:4:shop:job";

fn restart_midway(mut server: Server) {
    let fleet = Fleet::new(&server, OFTEN, 0);
    let replicas = fleet.start_all();
    fleet.await_starts(20);
    server.crash();
    fleet.await_line(WAITS);
    server.revive();
    fleet.await_starts(fleet.starts().len() + 20);
    stop(replicas);
    fleet.assert_in_order();
}

pub(crate) fn a_restart_of_the_store_repeats_no_tick(kind: Kind) {
    restart_midway(Server::start(kind));
}

pub(crate) fn a_restart_without_persistence_repeats_no_tick(kind: Kind) {
    restart_midway(Server::prepare(kind).with(&[]));
}

/// Sends the fleet through a relay, which knows a claim by the host in the replica's name.
pub(crate) fn behind_relay(fleet: &mut Fleet, server: &Server) -> Arc<Faults> {
    let (faults, host) = (Arc::default(), output(Command::new("uname").arg("-n")));
    fleet.url = server.url_at(relay::start(server.address, &faults, format!("{host}:")));
    faults
}

pub(crate) fn a_silent_store_cancels_the_run_and_stops_no_other_job(kind: Kind) {
    let server = Server::start(kind);
    let mut fleet = Fleet::new(&server, OFTEN, HELD);
    let faults = behind_relay(&mut fleet, &server);
    let mut replica = fleet.start(0);
    fleet.await_starts(1);
    faults.is_silent.store(true, SeqCst);
    fleet.await_line("lost its lease");
    fleet.await_line("no answer within");
    let before = replica.ask("local_runs");
    fleet.await_that("a local run", || replica.ask("local_runs") != before);
    assert_eq!(fleet.starts().len(), 1);

    faults.is_silent.store(false, SeqCst);
    fleet.await_starts(2);
    fleet.assert_no_overlap();
    // Nor can it hold up a shutdown.
    faults.is_silent.store(true, SeqCst);
    fleet.open_gate();
    stop([replica]);
}

pub(crate) fn a_claim_whose_reply_is_lost_runs_once(kind: Kind) {
    let server = Server::start(kind);
    let mut fleet = Fleet::new(&server, "fixed_delay = '1h'", 0);
    let faults = behind_relay(&mut fleet, &server);
    faults.loses_a_reply.store(true, SeqCst);
    let replica = fleet.start(0);
    fleet.await_line("end");
    assert!(!faults.loses_a_reply.load(SeqCst));
    let other = fleet.start(1);
    std::thread::sleep(LEASE);
    stop([replica, other]);
    assert_eq!(fleet.who("start "), [0]);
    assert_eq!(fleet.who("cut short"), [0; 0]);
}

pub(crate) fn change(server: &Server, sql: &str, redis: &[&str]) -> String {
    match server.kind {
        Kind::Redis => output(server.client().args(redis)),
        _ => crate::sql::run(server, sql),
    }
}

pub(crate) fn a_locked_file_cancels_the_run_until_it_is_free(kind: Kind) {
    let server = Server::start(kind);
    let fleet = Fleet::new(&server, OFTEN, HELD);
    let replicas = fleet.start_all();
    fleet.await_starts(1);
    let lock = crate::sql::Lock::take(&server);
    fleet.await_line("lost its lease");
    fleet.await_line(WAITS);
    assert_eq!(fleet.starts().len(), 1);
    drop(lock);
    fleet.open_gate();
    fleet.await_starts(3);
    stop(replicas);
    fleet.assert_in_order();
    fleet.assert_no_overlap();
}

pub(crate) fn tokens_rise_after_the_store_has_lost_its_data(kind: Kind) {
    let server = Server::start(kind);
    let fleet = Fleet::new(&server, OFTEN, 0);
    // New processes each time, which remember nothing either.
    for _ in 0..2 {
        let replicas = fleet.start_all();
        fleet.await_starts(fleet.starts().len() + 10);
        stop(replicas);
        change(&server, "DROP TABLE async_core_jobs", &["FLUSHALL"]);
    }
    fleet.assert_in_order();
}

pub(crate) fn a_newer_format_is_refused(kind: Kind) {
    let server = Server::start(kind);
    let fleet = Fleet::new(&server, OFTEN, 0);
    let _replica = fleet.start(0);
    fleet.await_starts(1);
    let sql = "UPDATE async_core_jobs SET format = 4, revision = revision + 1";
    change(&server, sql, &["HSET", KEY, "format", "4"]);
    let refusal = "storage format 4, and this build knows only format 3";
    fleet.await_line(refusal);
    let before = fleet.starts().len();
    let _newcomer = fleet.start(1);
    fleet.await_that("its refusal", || fleet.who(refusal).contains(&1));
    assert_eq!(fleet.starts().len(), before);
}

pub(crate) fn a_wrong_password_is_reported_and_not_shown(kind: Kind) {
    let server = Server::start(kind);
    let mut fleet = Fleet::new(&server, OFTEN, 0);
    fleet.url = fleet.url.replace(PASSWORD, &format!("{PASSWORD}x"));
    let replica = fleet.start(0);
    fleet.await_line(match kind {
        Kind::Redis => "WRONGPASS",
        _ => "authentication failed",
    });
    // Reading the journal and the output checks them for the password.
    stop([replica]);
    assert!(fleet.starts().is_empty());
}

pub(crate) fn a_locked_table_does_not_use_up_connections(kind: Kind) {
    let server = Server::start(kind);
    let fleet = Fleet::new(&server, OFTEN, 0);
    let _replica = fleet.start(0);
    fleet.await_starts(1);
    let _lock = Process::spawn(
        server
            .client()
            .arg("LOCK async_core_jobs; SELECT pg_sleep(600)"),
    );
    fleet.await_line("no answer within");
    let count = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'async-core'";
    fleet.await_that("the abandoned backends to end", || {
        output(server.client().arg(count)) == "1"
    });
}

pub(crate) fn a_store_that_refuses_only_writes_is_reported(kind: Kind) {
    let server = Server::start(kind);
    let fleet = Fleet::new(&server, OFTEN, 0);
    let replica = fleet.start(0);
    fleet.await_starts(1);
    let sql = "ALTER TABLE async_core_jobs ADD CONSTRAINT is_full CHECK (false) NOT VALID";
    change(&server, sql, &["CONFIG", "SET", "maxmemory", "1"]);
    fleet.await_line(WAITS);
    let sql = "ALTER TABLE async_core_jobs DROP CONSTRAINT is_full";
    change(&server, sql, &["CONFIG", "SET", "maxmemory", "0"]);
    fleet.await_starts(fleet.starts().len() + 2);
    stop([replica]);
    fleet.assert_in_order();
}
