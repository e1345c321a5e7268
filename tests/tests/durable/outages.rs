//! A PostgreSQL that goes away or refuses writes. No stored call is lost, and nothing needs a restart.

use std::fs;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::sleep;
use std::time::{Duration, Instant};

use tests::shop::{Act, Call, Event, Function, Request};

use crate::fleet::{Fleet, SHORT_LEASE, WEB, end_streams, start_streams};
use crate::relay::{self, Faults};
use crate::servers::{Kind, PASSWORD, Server, output};

pub(crate) fn work_goes_on_after_restarts_and_crashes_of_the_server(kind: Kind) {
    // With these, a crash loses each recent commit that did not itself ask to be flushed.
    let options = ["-c", "synchronous_commit=off", "-c", "wal_writer_delay=10s"];
    let mut fleet = Fleet::on(Server::prepare(kind).with(&options));
    let mut shops = fleet.start_many(2, SHORT_LEASE);
    shops[0].store([Call::new(1).doing(Act::Hold)]);
    start_streams(&mut shops);
    // A fast shutdown, and then two immediate ones.
    for signal in ["INT", "QUIT", "QUIT"] {
        fleet.await_traffic(30);
        fleet.server.end_with(signal);
        fleet.server.revive();
    }
    fleet.await_traffic(30);
    fleet.ledger.open_gate(None);
    shops[0].result(1).unwrap();
    end_streams(&mut shops);
    fleet.assert_none_lost();
}

pub(crate) fn a_crash_of_the_server_loses_no_call_that_was_just_stored(kind: Kind) {
    let options = ["-c", "synchronous_commit=off", "-c", "wal_writer_delay=10s"];
    let mut fleet = Fleet::on(Server::prepare(kind).with(&options));
    let mut web = fleet.start("web", WEB);
    (1..=5).for_each(|id| web.store([Call::new(id)]));
    fleet.server.crash();
    fleet.server.revive();
    assert_eq!(fleet.unfinished(), 5);
}

#[test]
#[ignore = "needs Debian's postgresql"]
fn a_failover_to_a_synchronous_standby_loses_no_call() {
    let options = ["-c", "fsync=off", "-c", "synchronous_standby_names=*"];
    let mut fleet = Fleet::on(Server::prepare(Kind::Postgres).with(&options));
    let standby = Server::prepare(Kind::Postgres);
    fs::remove_dir_all(standby.path("data")).unwrap();
    let mut backup = standby.command("pg_basebackup");
    backup.args(["-D", "data", "-R", "-c", "fast", "--no-sync"]);
    output(backup.args(["-d", &fleet.url]));
    let standby = standby.with(&["-c", "fsync=off"]);
    let (first, second) = (fleet.server.address, standby.address);
    fleet.url = format!("postgres://app:{PASSWORD}@{first},{second}/postgres");

    let mut shops = fleet.start_many(2, SHORT_LEASE);
    shops[0].store([Call::new(1).doing(Act::Hold)]);
    start_streams(&mut shops);
    fleet.await_traffic(30);
    fleet.server.crash();
    fleet.server = standby;
    fleet.sql("SELECT pg_promote()");
    fleet.await_traffic(30);
    fleet.ledger.open_gate(None);
    shops[0].result(1).unwrap();
    end_streams(&mut shops);
    fleet.assert_none_lost();
}

#[test]
#[ignore = "needs Debian's postgresql, and takes over a minute"]
fn a_minute_without_the_server_needs_no_restart() {
    let mut fleet = Fleet::new(Kind::Postgres);
    let (mut web, mut shops) = (fleet.start("web", WEB), fleet.start_many(2, ""));
    web.store([
        Call::new(1).doing(Act::Hold),
        Call::new(2).doing(Act::Sleep(3000)),
    ]);
    start_streams(&mut shops);
    fleet.await_traffic(30);
    fleet.server.crash();
    let began = Instant::now();

    let refusal = web.try_store(Call::new(3)).unwrap_err();
    assert_eq!(refusal.kind, "Unavailable");
    web.order(Request::Detach(vec![Call::new(4)]));
    let mut newcomer = fleet.start("newcomer", "");
    sleep(Duration::from_secs(60).saturating_sub(began.elapsed()));
    // The call that nobody waited for was reported.
    assert!(
        fleet
            .ledger
            .entries()
            .iter()
            .any(|entry| { entry.process == "web" && matches!(entry.event, Event::Failure(_)) })
    );

    fleet.server.revive();
    fleet.ledger.open_gate(None);
    fleet.await_traffic(30);
    newcomer.store([Call::new(5)]);
    assert!(web.result(1).is_ok() && web.result(2).is_ok());
    end_streams(&mut shops);
    fleet.assert_none_lost();
    for shop in shops {
        let output = shop.stop();
        assert!(output.lines().count() < 50, "the log is flooded:\n{output}");
    }
}

#[test]
#[ignore = "needs Debian's postgresql"]
fn a_process_that_is_cut_off_stops_its_ordered_call_and_comes_back() {
    let mut fleet = Fleet::new(Kind::Postgres);
    let (direct, faults) = (fleet.url.clone(), Arc::<Faults>::default());
    let relay = relay::start(fleet.server.address, &faults, "unused".into());
    fleet.url = fleet.server.url_at(relay);
    let mut cut_off = fleet.start("cut off", SHORT_LEASE);
    cut_off.store([Call::new(1)
        .to(Function::Ordered("account".into()))
        .doing(Act::Hold)]);
    fleet.await_starts(1);

    // Nothing gets through, and no connection is closed.
    faults.is_silent.store(true, SeqCst);
    fleet.url = direct;
    let heir = fleet.start("heir", "");
    assert_eq!(fleet.await_event(1, &Event::Stopped).process, "cut off");
    fleet.ledger.open_gate(None);
    fleet.assert_none_lost();
    heir.stop();

    faults.is_silent.store(false, SeqCst);
    assert_eq!(cut_off.result(1).unwrap(), "heir");
    cut_off.store([Call::new(2)]);
    assert_eq!(cut_off.result(2).unwrap(), "cut off");
}

#[test]
#[ignore = "needs Debian's postgresql"]
fn a_call_whose_reply_is_lost_runs() {
    const MARKER: &str = "its reply is lost";
    let mut fleet = Fleet::new(Kind::Postgres);
    let faults = Arc::<Faults>::default();
    let relay = relay::start(fleet.server.address, &faults, MARKER.into());
    fleet.url = fleet.server.url_at(relay);
    let mut web = fleet.start("web", WEB);
    faults.loses_a_reply.store(true, SeqCst);
    web.store([Call::new(1).doing(Act::Carry(MARKER.into()))]);
    assert!(!faults.loses_a_reply.load(SeqCst));
    let _worker = fleet.start("worker", "");
    assert_eq!(web.result(1).unwrap(), "worker");
    fleet.assert_none_lost();
}

/// Sets the largest file that the server's processes may write. PostgreSQL takes that for a full disk.
fn limit_files(server: &Server, bytes: &str) {
    let lock_file = fs::read_to_string(server.path("data/postmaster.pid")).unwrap();
    let parent = lock_file.lines().next().unwrap();
    let limit = |process: &str| {
        let mut command: Command = server.command("prlimit");
        command.args(["--pid", process, &format!("--fsize={bytes}:")]);
        command
    };
    output(&mut limit(parent));
    let children = fs::read_to_string(format!("/proc/{parent}/task/{parent}/children")).unwrap();
    // One may have ended since.
    (children.split_whitespace()).for_each(|child| _ = limit(child).output());
}

#[test]
#[ignore = "needs Debian's postgresql"]
fn a_full_server_is_an_error_until_there_is_room() {
    const WAL_SEGMENT: usize = 16 << 20;
    let fleet = Fleet::new(Kind::Postgres);
    let mut web = fleet.start("web", WEB);
    limit_files(&fleet.server, &WAL_SEGMENT.to_string());
    let text = String::from_iter(std::iter::repeat_with(fastrand::alphanumeric).take(900_000));
    let store = |id| {
        web.try_store(Call::new(id).doing(Act::Carry(text.clone())))
            .err()
    };
    let refusal = (1..50).find_map(store).expect("the table is full");
    assert_eq!(refusal.kind, "Unavailable");
    assert!(refusal.text.contains("could not extend"), "{refusal:?}");

    let _worker = fleet.start("worker", "");
    limit_files(&fleet.server, "unlimited");
    web.store([Call::new(50).doing(Act::Carry(text))]);
    fleet.assert_each_ran_once();
}

#[test]
#[ignore = "needs Debian's postgresql"]
fn a_wrong_password_is_reported_and_not_shown() {
    let mut fleet = Fleet::new(Kind::Postgres);
    fleet.url = fleet.url.replace(PASSWORD, &format!("{PASSWORD}-mistyped"));
    let mut shop = fleet.start("shop", "");
    shop.process().await_line("password authentication failed");
    shop.stop();
}
