//! Several hosts in one url.

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use tests::Process;

use super::*;
use crate::relay::{self, Faults};
use crate::servers::{Kind, PASSWORD, free_address};

fn url(hosts: &[SocketAddr]) -> String {
    let hosts = Vec::from_iter(hosts.iter().map(ToString::to_string)).join(",");
    format!("postgres://app:{PASSWORD}@{hosts}/postgres")
}

fn standby() -> Server {
    let server = Server::prepare(Kind::Postgres);
    fs::write(server.path("data/standby.signal"), "").unwrap();
    server.with(&["--fsync=off"])
}

fn has_jobs(server: &Server) -> bool {
    sql(server, "SELECT to_regclass('async_core_jobs') IS NOT NULL") == "t"
}

#[test]
#[ignore = "needs Debian's postgresql"]
fn the_primary_is_found_behind_hosts_that_hang_refuse_or_stand_by() {
    let (primary, standby) = (Server::start(Kind::Postgres), standby());
    let listeners = [(); 6].map(|()| TcpListener::bind(free_address()).unwrap());
    let hung = listeners.each_ref().map(|it| it.local_addr().unwrap());
    for others in [&[standby.address][..], &[free_address()], &hung[..1], &hung] {
        let url = url(&[others, &[primary.address]].concat());
        assert_connects(&primary, &url);
    }
    // Also when a request has only a second.
    let fleet = fleet(
        &primary,
        &url(&[&hung[..], &[standby.address, primary.address]].concat()),
    );
    let _replica = fleet.start(0);
    fleet.await_starts(1);
}

#[test]
#[ignore = "needs Debian's postgresql"]
fn the_report_says_what_is_wrong_with_each_host() {
    let (standby, closed) = (standby(), free_address());
    let report = connect(&standby, &url(&[standby.address, closed])).unwrap_err();
    for part in [
        &standby.address.to_string(),
        "does not allow writes",
        &closed.to_string(),
        "refused",
    ] {
        assert!(report.contains(part), "{report}");
    }
}

#[test]
#[ignore = "needs Debian's postgresql"]
fn a_host_that_hangs_does_not_hide_what_is_wrong_with_another() {
    let server = Server::start(Kind::Postgres);
    let hung = TcpListener::bind(free_address()).unwrap();
    let url = url(&[server.address, hung.local_addr().unwrap()]);
    let fleet = fleet(&server, &url.replace("app:", "nobody:"));
    fleet.start(0).0.await_line("authentication failed");
}

#[test]
#[ignore = "needs Debian's postgresql"]
fn a_primary_that_turns_read_only_is_left_for_the_new_one() {
    let (old, new) = (Server::start(Kind::Postgres), standby());
    let fleet = fleet(&old, &url(&[old.address, new.address]));
    let _replica = fleet.start(0);
    fleet.await_starts(1);
    sql(&old, "ALTER SYSTEM SET default_transaction_read_only = on");
    sql(&old, "SELECT pg_reload_conf()");
    sql(&new, "SELECT pg_promote()");
    fleet.await_that("the move", || has_jobs(&new));
    fleet.await_starts(fleet.starts().len() + 3);
    fleet.assert_in_order();
}

#[test]
#[ignore = "needs Debian's postgresql"]
fn a_host_that_falls_silent_is_left() {
    let server = Server::start(Kind::Postgres);
    let faults = Arc::new(Faults::default());
    let relay = relay::start(server.address, &faults, "unused".into());
    let fleet = fleet(&server, &url(&[relay, server.address]));
    let _replica = fleet.start(0);
    fleet.await_starts(1);
    faults.is_silent.store(true, SeqCst);
    fleet.await_starts(fleet.starts().len() + 5);
    fleet.assert_in_order();
}

#[test]
#[ignore = "needs Debian's postgresql"]
fn a_host_that_connects_but_answers_no_request_is_left() {
    let [stuck, other] = [(); 2].map(|()| Server::start(Kind::Postgres));
    assert_connects(&stuck, &stuck.url());
    let _lock = Process::spawn(
        stuck
            .client()
            .arg("LOCK async_core_jobs; SELECT pg_sleep(600)"),
    );
    let sleepers = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
    tests::eventually("the table is locked", || sql(&stuck, sleepers) == "1");
    let fleet = fleet(&stuck, &url(&[stuck.address, other.address]));
    let _replica = fleet.start(0);
    fleet.await_starts(1);
    assert!(has_jobs(&other));
}
