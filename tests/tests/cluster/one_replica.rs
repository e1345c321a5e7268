//! What holds for any number of replicas: three on a server, and one on `memory:`.

use std::collections::{BTreeMap, BTreeSet};

use crate::fleet::{Fleet, HELD, LEASE, Replica, stop};
use crate::servers::{Kind, Server};

pub(crate) fn each_tick_is_run_once_or_counted(kind: Kind) {
    let server = Server::start(kind);
    let fleet = Fleet::new(&server, "fixed_rate = '1ms'", 0);
    account_for_a_thousand_ticks(&fleet, fleet.start_all());
}

pub(crate) fn account_for_a_thousand_ticks(fleet: &Fleet, replicas: Vec<Replica>) {
    let first = fleet.await_starts(200)[0].tick;
    fleet.await_that("a thousand ticks", || {
        fleet.starts().last().unwrap().tick > first + 1_000_000
    });
    stop(replicas);
    fleet.assert_in_order();
    fleet.assert_no_overlap();
    let starts = fleet.starts();
    for pair in starts.windows(2) {
        assert_eq!(
            pair[1].tick - pair[0].tick,
            (pair[1].missed + 1) * 1000,
            "{pair:?}"
        );
    }
    assert_eq!(starts[0].tick % 1000, 0, "a rate counts from the epoch");
    let unrun = |(_, line): (usize, String)| line.strip_prefix("unrun ")?.parse::<i64>().ok();
    assert_eq!(
        fleet.journal().into_iter().filter_map(unrun).sum::<i64>(),
        starts.iter().map(|start| start.missed).sum::<i64>(),
        "the replicas' statuses count the same ticks"
    );
}

pub(crate) fn a_job_ten_leases_long_never_overlaps_itself(kind: Kind) {
    let server = Server::start(kind);
    let fleet = Fleet::new(&server, "fixed_rate = '100ms'", (10 * LEASE).as_millis());
    let _replicas = fleet.start_all();
    let starts = fleet.await_starts(2);
    fleet.assert_no_overlap();
    assert_eq!(fleet.who("cancelled"), [0; 0]);
    assert!(
        starts[1].missed >= 198,
        "one run follows for all: {starts:?}"
    );
}

pub(crate) fn a_fixed_delay_counts_from_the_last_end_anywhere(kind: Kind) {
    let server = Server::start(kind);
    let fleet = Fleet::new(&server, "fixed_delay = '200ms'", 100);
    let _replicas = fleet.start_all();
    for pair in fleet.await_starts(5).windows(2) {
        assert!(pair[1].tick - pair[0].tick >= 300_000, "{pair:?}");
    }
    fleet.assert_no_overlap();
}

pub(crate) fn skip_drops_the_ticks_of_a_run_anywhere(kind: Kind) {
    let server = Server::start(kind);
    let fleet = Fleet::new(&server, "fixed_rate = '100ms'\noverlap = 'skip'", 250);
    let _replicas = fleet.start_all();
    for pair in fleet.await_starts(5).windows(2) {
        assert!(pair[1].tick - pair[0].tick >= 300_000, "{pair:?}");
    }
    fleet.assert_no_overlap();
}

pub(crate) fn a_thousand_jobs_with_any_names_each_run_once(kind: Kind) {
    let odd = [
        "it's", "a\"b", "{a,b}", "NULL", "a\\", "a:b", "$1", "a\r\nb", "日报", "Job", "*",
    ];
    let plain = (odd.len()..1000).map(|number| number.to_string());
    let names = Vec::from_iter(odd.map(String::from).into_iter().chain(plain));
    let server = Server::start(kind);
    let fleet = Fleet::new(&server, "", 0);
    let replicas = fleet.start_all_with(|_, command| _ = command.args(&names));
    let runs = || {
        let mut ticks = BTreeMap::<String, BTreeSet<String>>::new();
        for (_, line) in fleet.journal() {
            if let ["more", job, tick, ..] = Vec::from_iter(line.split(' '))[..] {
                assert!(
                    ticks.entry(job.into()).or_default().insert(tick.into()),
                    "{line}"
                );
            }
        }
        ticks
    };
    fleet.await_that("two runs of each job", || {
        runs().values().filter(|ticks| ticks.len() >= 2).count() == names.len()
    });
    stop(replicas);
    assert_eq!(runs().len(), names.len());
}

pub(crate) fn the_callback_of_a_refused_run_now_may_wait_for_the_store(kind: Kind) {
    let server = Server::start(kind);
    let job = "overlap = 'allow'\nexecutor = 'one'\n\
        [executors.one]\ncore_size = 1\nqueue_capacity = 0";
    let fleet = Fleet::new(&server, job, HELD);
    let mut replica = fleet.start(0);
    replica.tell("run_now");
    fleet.await_starts(1);
    assert_eq!(replica.ask("run_now_in_callback"), "Err(Rejected)");
}
