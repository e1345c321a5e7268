//! A job that a deploy leaves out, so that no replica can tell its row.

use std::thread::sleep;
use std::time::Duration;

use crate::fleet::{Fleet, LEASE, Replica, Start, now, stop};
use crate::servers::{Kind, Server};

const SECOND: i64 = 1_000_000;

/// The tick and `missed()` of each run of the job that only some replicas have.
fn runs(fleet: &Fleet) -> Vec<(i64, i64)> {
    let run = |(_, line): (usize, String)| {
        let mut numbers = line.strip_prefix("more 0 ")?.split(' ');
        Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
    };
    fleet.journal().into_iter().filter_map(run).collect()
}

fn start_with_job(fleet: &Fleet) -> Replica {
    let before = runs(fleet).len();
    let replica = Replica::spawn(fleet.command(0).arg("each second"));
    fleet.await_that("a run", || runs(fleet).len() > before);
    replica
}

fn start_without_job(fleet: &Fleet) -> Replica {
    let mut replica = fleet.start(1);
    assert_eq!(replica.ask("run_now"), "Ok(Ok(()))");
    replica
}

/// Lets ticks pass, and brings the job back. Gives whether its first run stands for them.
fn makes_up(fleet: &Fleet) -> bool {
    sleep(Duration::from_secs(2));
    let (before, began) = (runs(fleet).len(), now());
    stop([start_with_job(fleet)]);
    let (tick, missed) = runs(fleet)[before];
    tick - missed * SECOND < began
}

pub(crate) fn a_job_that_is_brought_back_makes_up_nothing(kind: Kind) {
    let server = Server::start(kind);
    let fleet = Fleet::new(&server, "", 0);
    stop([start_with_job(&fleet)]);
    stop([start_without_job(&fleet)]);
    assert!(!makes_up(&fleet), "after a short deploy");
    assert!(makes_up(&fleet), "after mere downtime");

    let _still_up = start_without_job(&fleet);
    sleep(LEASE);
    assert!(!makes_up(&fleet), "in a rolling deploy");
    assert_eq!(fleet.who("failure"), [0; 0]);
}

pub(crate) fn a_deploy_in_which_the_job_does_not_run_has_not_left_it_out(kind: Kind) {
    let server = Server::start(kind);
    let fleet = Fleet::new(&server, "fixed_rate = '100ms'", 0);
    let first = fleet.start(0);
    fleet.await_starts(1);
    stop([first]);
    let mut delayed = Fleet::new(&server, "fixed_rate = '100ms'\ninitial_delay = '1h'", 0);
    let mut second = delayed.start(1);
    delayed.await_that("the store", || !second.ask("last_replica").is_empty());
    stop([second]);

    delayed.job = fleet.job;
    let _third = delayed.start(2);
    let Start { tick, missed, .. } = delayed.await_starts(1)[0];
    let last = fleet.starts().last().unwrap().tick;
    assert_eq!(tick - missed * 100_000, last + 100_000);
}

pub(crate) fn replicas_with_other_jobs_cost_a_job_no_tick(kind: Kind) {
    let server = Server::start(kind);
    let mut fleet = Fleet::new(&server, "", 0);
    let _in_another_role = start_without_job(&fleet);
    stop([start_with_job(&fleet)]);
    sleep(LEASE);
    assert!(makes_up(&fleet), "beside the same program");

    fleet.program = "web";
    stop([start_without_job(&fleet)]);
    fleet.program = "worker";
    assert!(makes_up(&fleet), "after a deploy of another program");
}
