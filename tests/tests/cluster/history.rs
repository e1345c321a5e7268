//! A cluster job's runs are kept in the store.

use crate::fleet::{Fleet, HELD, Replica, stop};
use crate::servers::{Kind, Server};

/// Each run's outcome and attempt, the latest first.
pub(crate) fn outcomes(replica: &mut Replica) -> Vec<String> {
    let history = replica.ask("history");
    let runs = history.split(" | ").filter(|run| !run.is_empty());
    runs.map(|run| Vec::from_iter(run.split(' ').skip(1).take(2)).join(" "))
        .collect()
}

pub(crate) fn every_replica_has_the_history_also_after_a_restart(kind: Kind) {
    let server = Server::start(kind);
    let fleet = Fleet::new(&server, "cron = '@yearly'", 0);
    let mut replicas = fleet.start_all();
    replicas[0].ask("run_now");
    fleet.fail_once();
    replicas[1].ask("run_now");
    let (history, success) = (replicas[1].ask("history"), replicas[1].ask("last_success"));
    assert_eq!(outcomes(&mut replicas[1]), ["failed 1", "succeeded 1"]);
    assert_ne!(success, "None");
    for (run, replica) in history.split(" | ").zip([1, 0]) {
        let pid = replicas[replica].0.child().id();
        assert!(run.contains(&format!(":{pid}:")), "{history}");
    }

    let agrees = |replica: &mut Replica| {
        fleet.await_that("the history", || replica.ask("history") == history);
        assert_eq!(replica.ask("last_success"), success);
        assert_eq!(replica.ask("last_outcome"), "Some(Failed)");
        assert_eq!(replica.ask("last_error"), "it was told to fail");
    };
    replicas.iter_mut().for_each(agrees);
    stop(replicas);
    agrees(&mut fleet.start(9));
}

pub(crate) fn a_killed_run_and_its_repeat_are_in_the_history(kind: Kind) {
    let server = Server::start(kind);
    let job = "cron = '@yearly'\nretry = { attempts = 2, backoff = '10ms' }";
    let fleet = Fleet::new(&server, job, HELD);
    let (mut holder, mut other) = (fleet.start(0), fleet.start(1));
    holder.tell("run_now");
    let tick = fleet.await_starts(1)[0].tick;
    let running = format!("{tick} running 1 ");
    fleet.await_that("the run", || other.ask("current_run").starts_with(&running));
    holder.0.signal("KILL");
    drop(holder);
    fleet.open_gate();
    fleet.await_that("both", || {
        outcomes(&mut other) == ["succeeded 2", "cancelled 1"]
    });
    let history = other.ask("history");
    assert_eq!(history.matches(&tick.to_string()).count(), 2, "{history}");
    assert!(history.contains("was cut short"), "{history}");
}

pub(crate) fn the_history_is_bounded_and_has_overlapping_runs(kind: Kind) {
    let server = Server::start(kind);
    let fleet = Fleet::new(&server, "fixed_rate = '20ms'\noverlap = 'allow'", 50);
    let replicas = fleet.start_all();
    fleet.await_starts(30);
    stop(replicas);
    let last = fleet.starts().iter().map(|start| start.tick).max().unwrap();

    let mut fleet = fleet;
    fleet.job = "enabled = false";
    let mut reader = fleet.start(9);
    fleet.await_that("the history", || !outcomes(&mut reader).is_empty());
    assert_eq!(outcomes(&mut reader), ["succeeded 1"; 20]);
    assert!(reader.ask("history").contains(&last.to_string()));
}
