//! A store that may have lost writes, as a replica sees it that never knew them.

use std::sync::atomic::Ordering::SeqCst;
use std::thread::sleep;

use crate::fleet::{Fleet, HELD, LEASE, now, stop};
use crate::outages::{KEY, WAITS, behind_relay};
use crate::servers::{Kind, PASSWORD, Server, output};

const OFTEN: &str = "fixed_rate = '100ms'";
const FORGOTTEN: &str = "may have forgotten";

fn redis(server: &Server, command: &str) -> String {
    output(server.client().args(command.split(' ')))
}

/// Runs some ticks, calls `save`, and runs some more.
fn run_past(fleet: &Fleet, save: impl FnOnce()) {
    let replica = fleet.start(0);
    fleet.await_starts(2);
    save();
    fleet.await_starts(fleet.starts().len() + 5);
    stop([replica]);
}

#[track_caller]
fn assert_passed_over(fleet: &Fleet) {
    let before = fleet.starts();
    let mut replica = fleet.start(1);
    let first = fleet.await_starts(before.len() + 1)[before.len()];
    let oldest = first.tick - first.missed * 100_000;
    assert!(oldest > before.last().unwrap().tick, "{first:?}");
    assert_eq!(fleet.await_line(FORGOTTEN), 1);
    assert_eq!(replica.ask("failures"), "1");
}

pub(crate) fn ticks_since_a_snapshot_are_passed_over(kind: Kind) {
    let mut server = Server::prepare(kind).with(&[]);
    let fleet = Fleet::new(&server, OFTEN, 0);
    run_past(&fleet, || _ = redis(&server, "SAVE"));
    server.crash();
    server.revive();
    assert_passed_over(&fleet);
}

pub(crate) fn an_empty_store_repeats_no_tick_on_a_new_replica(kind: Kind) {
    let mut server = Server::prepare(kind).with(&[]);
    for job in [
        "cron = '* * * * * *'",
        "fixed_rate = '1s'",
        "fixed_delay = '1h'",
    ] {
        let fleet = Fleet::new(&server, job, 0);
        for number in 0..2 {
            let replica = fleet.start(number);
            fleet.await_starts(fleet.starts().len() + 1);
            drop(replica);
            server.crash();
            server.revive();
        }
        fleet.assert_in_order();
    }
}

pub(crate) fn an_empty_store_repeats_no_tick_on_a_replica_that_was_cut_off(kind: Kind) {
    let mut server = Server::prepare(kind).with(&[]);
    let mut fleet = Fleet::new(&server, OFTEN, 0);
    let faults = behind_relay(&mut fleet, &server);
    faults.is_silent.store(true, SeqCst);
    let _cut_off = fleet.start(1);
    fleet.url = server.url();
    run_past(&fleet, || {});
    fleet.await_line(WAITS);
    let before = fleet.starts();
    server.crash();
    server.revive();
    faults.is_silent.store(false, SeqCst);
    let first = fleet.await_starts(before.len() + 1)[before.len()];
    let oldest = first.tick - first.missed * 100_000;
    assert!(oldest > before.last().unwrap().tick, "{first:?}");
    assert_eq!(fleet.await_line(FORGOTTEN), 1);
}

pub(crate) fn ticks_since_a_promoted_replica_fell_behind_are_passed_over(kind: Kind) {
    let (primary, standby) = (Server::durable(kind), Server::durable(kind));
    let (host, port) = (primary.address.ip(), primary.address.port());
    redis(&primary, "CONFIG SET repl-diskless-sync-delay 0");
    redis(&standby, &format!("CONFIG SET masterauth {PASSWORD}"));
    redis(&standby, &format!("REPLICAOF {host} {port}"));
    let mut fleet = Fleet::new(&primary, OFTEN, 0);
    run_past(&fleet, || {
        fleet.await_that("the copy", || {
            redis(&standby, &format!("EXISTS {KEY}")) == "1"
        });
        redis(&standby, "REPLICAOF NO ONE");
    });
    fleet.url = standby.url();
    assert_passed_over(&fleet);
}

pub(crate) fn a_run_that_a_snapshot_shows_as_going_is_not_repeated(kind: Kind) {
    let mut server = Server::prepare(kind).with(&[]);
    let job = "fixed_delay = '1h'\nretry = { attempts = 2, backoff = '10ms' }";
    let fleet = Fleet::new(&server, job, HELD);
    let replica = fleet.start(0);
    fleet.await_starts(1);
    redis(&server, "SAVE");
    fleet.open_gate();
    stop([replica]);
    server.crash();
    server.revive();
    let _replica = fleet.start(1);
    fleet.await_line("not repeated");
    sleep(LEASE / 2);
    assert_eq!(fleet.starts().len(), 1);
}

pub(crate) fn a_store_that_syncs_every_write_makes_up_its_outage(kind: Kind) {
    let mut server = Server::durable(kind);
    let fleet = Fleet::new(&server, OFTEN, 0);
    run_past(&fleet, || {});
    let before = fleet.starts();
    server.crash();
    sleep(LEASE / 2);
    server.revive();
    let _replica = fleet.start(1);
    let first = fleet.await_starts(before.len() + 1)[before.len()];
    let oldest = first.tick - first.missed * 100_000;
    assert_eq!(oldest, before.last().unwrap().tick + 100_000);
    assert_eq!(fleet.who(FORGOTTEN), [0; 0]);
}

pub(crate) fn a_user_who_may_not_ask_for_info_still_runs_jobs(kind: Kind) {
    let server = Server::start(kind);
    redis(&server, "ACL SETUSER default -@dangerous");
    let (began, fleet) = (now(), Fleet::new(&server, OFTEN, 0));
    run_past(&fleet, || {});
    assert!(fleet.starts()[0].tick > began);
    assert_eq!(fleet.who("failure"), [0; 0]);
}
