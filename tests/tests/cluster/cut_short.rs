//! Runs that a crash, a drain or an outage ends early.

use std::sync::atomic::Ordering::SeqCst;
use std::thread::sleep;

use crate::fleet::{Fleet, HELD, LEASE, now, stop};
use crate::outages::{WAITS, behind_relay};
use crate::servers::{Kind, Server};
use crate::sql::freeze;

/// One tick at start-up, and no other.
const RETRIED: &str = "fixed_delay = '1h'\nretry = { attempts = 3, backoff = '10ms' }";

#[track_caller]
fn assert_one_tick(fleet: &Fleet, attempts: usize) {
    let starts = fleet.await_starts(attempts);
    assert_eq!(starts.len(), attempts);
    assert!(
        starts.iter().all(|start| start.tick == starts[0].tick),
        "{starts:?}"
    );
}

pub(crate) fn a_killed_run_is_repeated_after_its_backoff(kind: Kind) {
    let server = Server::start(kind);
    let job = "fixed_rate = '100ms'\nretry = { attempts = 2, backoff = '3s' }";
    let fleet = Fleet::new(&server, job, HELD);
    let mut replicas = fleet.start_all();
    let first = fleet.await_starts(1)[0];
    let killed = now();
    replicas[first.replica].0.signal("KILL");
    let second = fleet.await_starts(2)[1];
    assert_eq!((second.tick, second.missed), (first.tick, first.missed));
    // A token is the time of its claim, at least.
    assert!(second.token as i64 > killed + 3_000_000, "{second:?}");

    let witness = &mut replicas[fleet.await_line("cut short")];
    assert_eq!(witness.ask("failures"), "1");
    assert!(witness.ask("last_error").contains("as attempt 2"));
    fleet.open_gate();
    assert!(fleet.await_starts(3)[2].tick > first.tick);
}

pub(crate) fn a_killed_run_is_repeated_under_allow(kind: Kind) {
    let server = Server::start(kind);
    let job = "fixed_rate = '100ms'\noverlap = 'allow'\nretry = { attempts = 2, backoff = '10ms' }";
    let fleet = Fleet::new(&server, job, HELD);
    let first = fleet.start(0);
    fleet.await_starts(1);
    first.0.signal("KILL");
    let _heir = fleet.start(1);
    assert_one_tick(&fleet, 2);
    fleet.await_line("as attempt 2");
}

pub(crate) fn attempts_are_counted_across_replicas(kind: Kind) {
    let server = Server::start(kind);
    let fleet = Fleet::new(&server, RETRIED, HELD);
    fleet.fail_once();
    for (number, starts) in [(0, 2), (1, 3)] {
        let replica = fleet.start(number);
        fleet.await_starts(starts);
        sleep(LEASE / 2);
        replica.0.signal("KILL");
    }
    let _last = fleet.start(2);
    assert_eq!(fleet.await_line("not repeated"), 2);
    sleep(LEASE / 2);
    assert_one_tick(&fleet, 3);
}

pub(crate) fn a_killed_run_now_is_repeated(kind: Kind) {
    let server = Server::start(kind);
    let fleet = Fleet::new(&server, "retry = { attempts = 2, backoff = '10ms' }", HELD);
    let mut replicas = fleet.start_all();
    replicas[0].tell("run_now");
    fleet.await_starts(1);
    replicas[0].0.signal("KILL");
    assert_one_tick(&fleet, 2);
}

pub(crate) fn without_retry_a_killed_run_is_only_reported(kind: Kind) {
    let server = Server::start(kind);
    let mut fleet = Fleet::new(&server, "fixed_delay = '1h'", HELD);
    let first = fleet.start(0);
    fleet.await_starts(1);
    first.0.signal("KILL");
    // The run started under the promise of at most once.
    fleet.job = RETRIED;
    let mut heir = fleet.start(1);
    fleet.await_line("not repeated");
    assert_eq!(heir.ask("failures"), "1");
    assert!(heir.ask("last_error").contains("cut short"));
    sleep(LEASE / 2);
    assert_one_tick(&fleet, 1);
}

pub(crate) fn a_run_that_the_drain_abandons_is_repeated(kind: Kind) {
    let server = Server::start(kind);
    let job = "fixed_delay = '1h'\nretry = { attempts = 3, backoff = '10ms' }\n\
        [shutdown]\ntimeout = '100ms'";
    let fleet = Fleet::new(&server, job, HELD);
    let replicas = fleet.start_all();
    replicas[fleet.await_starts(1)[0].replica].0.signal("TERM");
    assert_one_tick(&fleet, 2);
}

pub(crate) fn a_backoff_that_the_drain_cancels_goes_on_elsewhere(kind: Kind) {
    let server = Server::start(kind);
    let job = "fixed_delay = '1h'\nretry = { attempts = 2, backoff = '1h' }\n\
        [shutdown]\ntimeout = '100ms'";
    let mut fleet = Fleet::new(&server, job, 0);
    fleet.fail_once();
    let first = fleet.start(0);
    fleet.await_line("end");
    first.0.signal("TERM");
    first.0.finish();
    fleet.job = RETRIED;
    let _heir = fleet.start(1);
    assert_one_tick(&fleet, 2);
    assert_eq!(fleet.who("cut short"), [0; 0], "the lease was released");
}

pub(crate) fn a_run_that_has_timed_out_is_not_repeated(kind: Kind) {
    let server = Server::start(kind);
    let job = "fixed_delay = '1h'\nretry = { attempts = 3, backoff = '10ms' }\ntimeout = '100ms'";
    let fleet = Fleet::new(&server, job, HELD);
    let replicas = fleet.start_all();
    fleet.await_line("cancelled");
    sleep(2 * LEASE);
    stop(replicas);
    assert_one_tick(&fleet, 1);
}

pub(crate) fn a_frozen_holders_run_is_repeated_once(kind: Kind) {
    let server = Server::start(kind);
    let fleet = Fleet::new(&server, RETRIED, HELD);
    let mut replicas = fleet.start_all();
    let frozen = &mut replicas[fleet.await_starts(1)[0].replica].0;
    freeze(&server, frozen);
    fleet.await_starts(2);
    frozen.signal("CONT");
    fleet.await_line("cancelled");
    fleet.open_gate();
    sleep(LEASE);
    assert_one_tick(&fleet, 2);
}

pub(crate) fn a_run_that_an_outage_cancels_is_repeated(kind: Kind) {
    let mut server = Server::durable(kind);
    let fleet = Fleet::new(&server, RETRIED, HELD);
    let mut replica = fleet.start(0);
    fleet.await_starts(1);
    server.crash();
    fleet.await_line("lost its lease");
    fleet.await_line(WAITS);
    fleet.await_that("the status", || replica.ask("failures") == "2");
    assert_ne!(replica.ask("last_error"), "");
    server.revive();
    assert_one_tick(&fleet, 2);
    fleet.assert_no_overlap();
}

pub(crate) fn a_run_that_ends_during_an_outage_is_not_repeated(kind: Kind) {
    let server = Server::start(kind);
    let mut fleet = Fleet::new(&server, RETRIED, HELD);
    let faults = behind_relay(&mut fleet, &server);
    let holder = fleet.start(0);
    fleet.await_starts(1);
    let mut other = fleet.start(1);
    fleet.await_that("the store", || !other.ask("last_replica").is_empty());
    faults.is_silent.store(true, SeqCst);
    fleet.open_gate();
    fleet.await_that("both reports", || fleet.who(WAITS).len() == 2);
    assert!(other.ask("last_error").contains(WAITS));
    sleep(LEASE);
    faults.is_silent.store(false, SeqCst);
    sleep(3 * LEASE);
    stop([holder, other]);
    assert_one_tick(&fleet, 1);
}
