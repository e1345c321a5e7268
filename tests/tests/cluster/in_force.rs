//! Only ticks of a schedule that was in force are made up.

use std::thread::sleep;
use std::time::Duration;

use crate::fleet::{Fleet, Replica, now, stop};
use crate::servers::{Kind, Server};

const OLD: &str = "fixed_rate = '100ms'";
const NEW: &str = "fixed_rate = '70ms'";
const DISABLED: &str = "fixed_rate = '100ms'\nenabled = false";
const LOCAL: &str = "fixed_rate = '100ms'\ncluster = false";
const NO_SCHEDULER: &str = "fixed_rate = '100ms'\n[scheduler]\nenabled = false";

/// Lets ticks pass, then starts a replica with `job`. Gives whether its first run stands for them.
fn makes_up(fleet: &mut Fleet, job: &'static str, period: i64) -> bool {
    sleep(Duration::from_secs(1));
    let missed_at = now();
    sleep(Duration::from_secs(1));
    fleet.job = job;
    let replica = fleet.start(9);
    let before = fleet.starts().len();
    fleet.await_starts(before + 1);
    stop([replica]);
    let mut starts = fleet.starts().into_iter();
    let first = starts.find(|start| start.tick > missed_at).unwrap();
    first.tick - first.missed * period * 1000 < missed_at
}

/// Starts a replica with `job`, and waits until it has heard from the store.
fn join(fleet: &mut Fleet, number: usize, job: &'static str) -> Replica {
    fleet.job = job;
    let mut replica = fleet.start(number);
    fleet.await_that("the store", || !replica.ask("last_replica").is_empty());
    replica
}

pub(crate) fn a_new_schedule_makes_up_nothing(kind: Kind) {
    let server = Server::start(kind);
    let mut fleet = Fleet::new(&server, "", 0);
    stop([join(&mut fleet, 0, OLD)]);
    assert!(!makes_up(&mut fleet, NEW, 70));
    assert!(makes_up(&mut fleet, NEW, 70));
}

pub(crate) fn a_job_that_was_switched_off_makes_up_nothing(kind: Kind) {
    let server = Server::start(kind);
    let mut fleet = Fleet::new(&server, "", 0);
    let mut replica = join(&mut fleet, 0, OLD);
    replica.ask("remove");
    stop([replica]);
    assert!(!makes_up(&mut fleet, OLD, 100));
    for job in [DISABLED, NO_SCHEDULER, LOCAL] {
        fleet.job = job;
        stop([fleet.start(0)]);
        assert!(!makes_up(&mut fleet, OLD, 100), "{job}");
    }
}

pub(crate) fn a_rollback_makes_up_nothing(kind: Kind) {
    let server = Server::start(kind);
    let mut fleet = Fleet::new(&server, "", 0);
    for next in ["cron = '@yearly'", DISABLED] {
        let (old, new) = (join(&mut fleet, 0, OLD), join(&mut fleet, 1, next));
        fleet.await_starts(fleet.starts().len() + 3);
        stop([old]);
        // It looks at the row once in a lease.
        sleep(crate::fleet::LEASE * 2);
        stop([new]);
        assert!(!makes_up(&mut fleet, OLD, 100), "{next}");
    }
    fleet.assert_in_order();
}

pub(crate) fn a_replica_without_a_scheduler_costs_the_others_no_tick(kind: Kind) {
    let server = Server::start(kind);
    let mut fleet = Fleet::new(&server, "", 0);
    let worker = join(&mut fleet, 0, OLD);
    let _web = join(&mut fleet, 1, NO_SCHEDULER);
    fleet.await_starts(fleet.starts().len() + 10);
    stop([worker]);
    assert!(makes_up(&mut fleet, OLD, 100));
}
