//! What takes several processes and a server.

use std::thread::sleep;

use crate::fleet::{Fleet, HELD, LEASE, Replica, now, skew, stop};
use crate::one_replica::account_for_a_thousand_ticks;
use crate::servers::{Kind, Server};
use crate::sql::freeze;

const OFTEN: &str = "fixed_rate = '100ms'";

pub(crate) fn clocks_five_seconds_apart_change_nothing(kind: Kind) {
    let server = Server::start(kind);
    let fleet = Fleet::new(&server, "fixed_rate = '1ms'", 0);
    let replicas = fleet.start_all_with(|number, command| skew(command, [-5, 0, 5][number]));
    account_for_a_thousand_ticks(&fleet, replicas);
}

pub(crate) fn a_fast_clock_starts_nothing_early(kind: Kind) {
    let server = Server::start(kind);
    let fleet = Fleet::new(&server, "cron = '* * * * * *'", 0);
    let mut command = fleet.command(0);
    skew(&mut command, 3600);
    let mut replica = Replica::spawn(&mut command);
    let ahead = replica.ask("clock").parse::<i64>().unwrap() - now();
    assert!(ahead > 3_000_000_000, "the clock is not skewed");
    for count in 1..=2 {
        assert!(fleet.await_starts(count).last().unwrap().tick <= now());
    }
}

pub(crate) fn another_takes_over_from_a_killed_holder(kind: Kind) {
    let server = Server::start(kind);
    let fleet = Fleet::new(&server, OFTEN, HELD);
    let mut replicas = fleet.start_all();
    let first = fleet.await_starts(1)[0];
    replicas[first.replica].0.signal("KILL");
    let killed = now();
    let second = fleet.await_starts(2)[1];
    // The run is for the latest tick, which so tells when it was claimed.
    assert!(
        second.tick - killed < 2 * LEASE.as_micros() as i64,
        "{second:?}"
    );
    fleet.assert_in_order();

    let id = replicas[first.replica].0.child().id();
    assert_eq!(fleet.await_line("cut short"), second.replica);
    assert_eq!(fleet.who(&format!(":{id}:")), [second.replica]);
    let id = format!(":{}:", replicas[second.replica].0.child().id());
    let bystander = &mut replicas[3 - first.replica - second.replica];
    fleet.await_that("the status", || bystander.ask("last_replica").contains(&id));
}

pub(crate) fn a_frozen_holder_is_cancelled_and_leaves_the_new_lease_alone(kind: Kind) {
    let server = Server::start(kind);
    let fleet = Fleet::new(&server, OFTEN, HELD);
    let mut replicas = fleet.start_all();
    let frozen = fleet.await_starts(1)[0].replica;
    freeze(&server, &mut replicas[frozen].0);
    let heir = fleet.await_starts(2)[1].replica;
    replicas[frozen].0.signal("CONT");
    assert_eq!(fleet.await_line("lost its lease"), frozen);
    // A release would let a third run start, and a renewal would cancel the second.
    sleep(2 * LEASE);
    assert_eq!(fleet.starts().len(), 2);
    let cancelled = fleet
        .journal()
        .into_iter()
        .filter(|line| line.1 == "cancelled");
    assert_eq!(Vec::from_iter(cancelled.map(|line| line.0)), [frozen]);
    assert_eq!(replicas[frozen].ask("failures"), "1");
    fleet.open_gate();
    assert_eq!(fleet.await_line("end"), heir);
    fleet.await_starts(3);
    fleet.assert_in_order();
}

pub(crate) fn a_signalled_holder_keeps_its_lease_to_the_end_and_claims_no_more(kind: Kind) {
    let server = Server::start(kind);
    let fleet = Fleet::new(&server, OFTEN, HELD);
    let mut replicas = fleet.start_all();
    let first = fleet.await_starts(1)[0].replica;
    let holder = replicas.remove(first);
    holder.0.signal("TERM");
    fleet.await_line("stopping");
    sleep(2 * LEASE);
    fleet.open_gate();
    holder.finish();
    assert!(
        fleet.await_starts(3)[1..]
            .iter()
            .all(|start| start.replica != first)
    );
    fleet.assert_no_overlap();
    assert_eq!(fleet.who("cut short"), [0; 0], "the lease was released");
}

/// Replica 0 is in a run that is held, and replica 1 has been asked for one.
fn contend(server: &Server, job: &'static str) -> (Fleet, [Replica; 2]) {
    let fleet = Fleet::new(server, job, HELD);
    let mut holder = fleet.start(0);
    holder.tell("run_now");
    fleet.await_starts(1);
    let mut other = fleet.start(1);
    other.tell("run_now");
    (fleet, [holder, other])
}

pub(crate) fn run_now_waits_for_the_lease(kind: Kind) {
    let server = Server::start(kind);
    let (fleet, mut replicas) = contend(&server, "");
    fleet.await_that("the refusal", || {
        !replicas[1].ask("last_replica").is_empty()
    });
    fleet.open_gate();
    for replica in &mut replicas {
        assert_eq!(replica.answer("run_now"), "Ok(Ok(()))");
    }
    assert_eq!(fleet.who("start "), [0, 1]);
    fleet.assert_no_overlap();
}

pub(crate) fn run_now_gets_its_turn_from_a_job_that_is_always_due(kind: Kind) {
    let server = Server::start(kind);
    let mut fleet = Fleet::new(&server, "fixed_rate = '1ms'", 100);
    let _busy = fleet.start(0);
    fleet.await_starts(1);
    fleet.job = "";
    assert_eq!(fleet.start(1).ask("run_now"), "Ok(Ok(()))");
    fleet.assert_no_overlap();
}

pub(crate) fn run_now_is_rejected_under_skip(kind: Kind) {
    let server = Server::start(kind);
    let (fleet, mut replicas) = contend(&server, "overlap = 'skip'");
    assert_eq!(replicas[1].answer("run_now"), "Err(Rejected)");
    assert_eq!(fleet.who("start "), [0]);
}

pub(crate) fn ticks_missed_by_all_are_made_up_once(kind: Kind) {
    let server = Server::start(kind);
    let fleet = Fleet::new(&server, "cron = '* * * * * *'", 0);
    let began = now();
    let replicas = fleet.start_all();
    assert!(
        fleet.await_starts(1)[0].tick > began,
        "a first start makes up nothing"
    );
    stop(replicas);
    let before = fleet.starts().len();
    sleep(2 * LEASE);
    let _replicas = fleet.start_all();
    let starts = fleet.await_starts(before + 1);
    let (last, next) = (starts[before - 1], starts[before]);
    assert!(next.missed >= 3, "{next:?}");
    assert_eq!(next.tick - last.tick, (next.missed + 1) * 1_000_000);
}

pub(crate) fn namespaces_do_not_meet(kind: Kind) {
    let server = Server::start(kind);
    let mut fleet = Fleet::new(&server, OFTEN, HELD);
    // Joined by a colon, the second's job would be the first's other one.
    let mut replicas = vec![Replica::spawn(fleet.command(0).arg("it's:job"))];
    fleet.namespace = "shop:it's";
    replicas.push(fleet.start(1));
    fleet.await_starts(2);
    let before = fleet.who("more").len();
    fleet.await_that("the other job", || fleet.who("more").len() > before + 1);
    assert_eq!(fleet.who("cancelled"), [0; 0]);
}
