//! A pause is the cluster's.

use std::thread::sleep;

use crate::fleet::{Fleet, LEASE, Replica, now, stop};
use crate::outages::{KEY, WAITS, change};
use crate::servers::{Kind, Server};

const OFTEN: &str = "fixed_rate = '100ms'";
const PERIOD: i64 = 100_000;

fn await_paused(fleet: &Fleet, replicas: &mut [Replica], paused: bool) {
    for replica in replicas {
        fleet.await_that("the pause", || replica.ask("paused") == paused.to_string());
    }
}

/// No tick between the two times has run, or is stood in for.
#[track_caller]
fn assert_none_between(fleet: &Fleet, from: i64, to: i64) {
    for start in fleet.starts() {
        let earliest = start.tick - start.missed * PERIOD;
        assert!(start.tick < from || earliest > to, "{start:?} {from} {to}");
    }
}

/// Resumes the job, and gives a time just before that.
fn resume(fleet: &Fleet, replica: &mut Replica) -> i64 {
    let (before, at) = (fleet.starts().len(), now() - PERIOD);
    replica.ask("resume");
    fleet.await_starts(before + 2);
    at
}

pub(crate) fn a_pause_holds_for_every_replica_and_over_restarts(kind: Kind) {
    let server = Server::start(kind);
    let fleet = Fleet::new(&server, OFTEN, 0);
    let mut replicas = fleet.start_all();
    fleet.await_starts(2);
    replicas[1].ask("pause");
    await_paused(&fleet, &mut replicas, true);
    let paused = now();
    sleep(LEASE / 4);
    stop(replicas);

    let mut replicas = fleet.start_all();
    await_paused(&fleet, &mut replicas, true);
    sleep(LEASE / 4);
    let resumed = resume(&fleet, &mut replicas[2]);
    await_paused(&fleet, &mut replicas, false);
    assert_none_between(&fleet, paused, resumed);
}

pub(crate) fn a_process_without_a_scheduler_pauses_and_resumes_the_workers(kind: Kind) {
    let server = Server::start(kind);
    let mut fleet = Fleet::new(&server, OFTEN, 0);
    let mut workers = [fleet.start(0)];
    fleet.job = "fixed_rate = '100ms'\n[scheduler]\nenabled = false";
    let mut web = fleet.start(1);
    fleet.await_that("the worker's success", || web.ask("last_success") != "None");
    web.ask("pause");
    // A shutdown waits for the write.
    stop([web]);
    await_paused(&fleet, &mut workers, true);
    let paused = now();
    sleep(LEASE / 4);
    let resumed = resume(&fleet, &mut fleet.start(2));
    assert_none_between(&fleet, paused, resumed);
}

pub(crate) fn a_pause_during_an_outage_is_stored_after_it(kind: Kind) {
    let mut server = Server::durable(kind);
    let fleet = Fleet::new(&server, OFTEN, 0);
    let mut replicas = fleet.start_all();
    fleet.await_starts(1);
    server.crash();
    fleet.await_line(WAITS);
    replicas[0].ask("pause");
    server.revive();
    await_paused(&fleet, &mut replicas, true);
}

pub(crate) fn a_pause_is_written_back_to_a_store_that_has_lost_it(kind: Kind) {
    let server = Server::start(kind);
    let fleet = Fleet::new(&server, "cron = '@yearly'", 0);
    let mut replicas = fleet.start_all();
    replicas[0].ask("pause");
    await_paused(&fleet, &mut replicas, true);
    change(&server, "DELETE FROM async_core_jobs", &["DEL", KEY]);
    let sql = "SELECT paused FROM async_core_jobs WHERE job = 'job'";
    fleet.await_that("the pause", || {
        !change(&server, sql, &["HGET", KEY, "paused"]).is_empty()
    });
    await_paused(&fleet, &mut [fleet.start(9)], true);
}

pub(crate) fn a_pause_that_a_shutdown_loses_is_warned_of(kind: Kind) {
    let mut server = Server::start(kind);
    let fleet = Fleet::new(&server, OFTEN, 0);
    let mut replica = fleet.start(0);
    fleet.await_starts(1);
    server.crash();
    fleet.await_line(WAITS);
    replica.ask("pause");
    replica.0.signal("TERM");
    let (_, output) = replica.0.finish();
    assert!(
        output.contains("make them again: the pause of job `job`"),
        "{output}"
    );
}
