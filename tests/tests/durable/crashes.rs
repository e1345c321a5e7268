//! Processes that are killed, frozen or busy.

use std::thread::sleep;
use std::time::Duration;

use tests::Process;
use tests::shop::{Act, Call, Event, Function, Request};

use crate::fleet::{Fleet, SHOP, SHORT_LEASE, STREAM, WEB, end_streams, start_streams};
use crate::servers::Kind;
use crate::sql::freeze;

pub(crate) fn with_no_fault_each_call_runs_once(kind: Kind) {
    let fleet = Fleet::new(kind);
    let mut shops = fleet.start_many(3, "");
    start_streams(&mut shops);
    shops[0].store((1..=500).map(Call::new));
    fleet.await_traffic(100);
    end_streams(&mut shops);
    fleet.assert_each_ran_once();
    assert_eq!(fleet.failures(), [""; 0]);
}

pub(crate) fn twenty_queued_mails_survive_a_kill(kind: Kind) {
    let fleet = Fleet::new(kind);
    let mut first = fleet.start("first", SHORT_LEASE);
    first.store((1..=20).map(|id| Call::new(id).to(Function::Mail).doing(Act::Hold)));
    fleet.await_starts(1);
    drop(first);

    fleet.ledger.open_gate(None);
    let _second = fleet.start("second", SHORT_LEASE);
    fleet.assert_none_lost();
    // A crash spends no attempt.
    let starts = fleet.starts();
    assert!(
        starts.iter().all(|it| it.event == Event::Started(1)),
        "{starts:?}"
    );
}

pub(crate) fn no_stored_call_is_lost_to_random_kills(kind: Kind) {
    let fleet = Fleet::new(kind);
    let mut shops = fleet.start_many(3, SHORT_LEASE);
    start_streams(&mut shops);
    fleet.await_traffic(20);
    for round in 4..20 {
        sleep(Duration::from_millis(fastrand::u64(..150)));
        drop(shops.swap_remove(fastrand::usize(..shops.len())));
        let mut next = fleet.start(&round.to_string(), SHORT_LEASE);
        next.order(Request::Stream(round * STREAM));
        shops.push(next);
    }
    fleet.await_traffic(20);
    end_streams(&mut shops);
    fleet.assert_none_lost();
}

pub(crate) fn a_process_frozen_at_any_moment_holds_up_no_call(kind: Kind) {
    let fleet = Fleet::new(kind);
    let mut shops = fleet.start_many(3, SHORT_LEASE);
    start_streams(&mut shops);
    for frozen in &mut shops[..2] {
        fleet.await_traffic(20);
        freeze(&fleet.server, frozen.process());
        let stored = fleet.calls(&Event::Stored);
        fleet.await_that("the others have run its calls", || {
            stored.is_subset(&fleet.calls(&Event::Succeeded))
        });
        frozen.signal("CONT");
    }
    end_streams(&mut shops);
    fleet.assert_none_lost();

    // It works on without a restart.
    shops.truncate(1);
    shops[0].store([Call::new(1)]);
    assert_eq!(shops[0].result(1).unwrap(), "0");
}

pub(crate) fn a_result_from_a_lost_lease_is_refused(kind: Kind) {
    let fleet = Fleet::new(kind);
    let mut web = fleet.start("web", WEB);
    let mut stale = fleet.start("stale", SHORT_LEASE);
    let acts = [
        ("succeeds", Act::Hold),
        ("fails", Act::HoldAndFailIn("stale".into())),
    ];
    let call = |((key, act), id)| Call::new(id).to(Function::Blocking).doing(act).key(key);
    web.store(acts.into_iter().zip(1..).map(call));
    fleet.await_starts(2);
    freeze(&fleet.server, stale.process());

    let _heir = fleet.start("heir", "");
    fleet.await_starts(4);
    fleet.ledger.open_gate(Some("stale"));
    stale.signal("CONT");
    fleet.await_event(1, &Event::Succeeded);
    fleet.await_event(2, &Event::Stopped);
    // By its end, it has told the store all that it ever will.
    stale.stop();
    for key in ["succeeds", "fails"] {
        let status = web.status(key);
        assert_eq!((&*status.state, status.attempts), ("Running", 1), "{key}");
    }

    fleet.ledger.open_gate(None);
    assert_eq!([1, 2].map(|id| web.result(id).unwrap()), ["heir"; 2]);
    assert_eq!(fleet.starts().len(), 4);
}

pub(crate) fn blocked_pools_cost_no_call_its_lease(kind: Kind) {
    const LEASE: Duration = Duration::from_secs(2);
    let fleet = Fleet::new(kind);
    let settings =
        format!("lease = '{LEASE:?}'\n[executors.default]\ncore_size = 2\nasync_threads = 1");
    let mut busy = fleet.start("busy", &settings);
    // The first blocks the only thread, so the others are fetched and cannot start.
    busy.store((1..=3).map(|id| Call::new(id).to(Function::Hogging).doing(Act::Hold)));
    fleet.await_starts(1);
    let _other = fleet.start("other", &settings);
    fleet.ledger.open_gate(Some("other"));
    sleep(LEASE * 2);
    fleet.ledger.open_gate(None);
    fleet.assert_each_ran_once();
}

pub(crate) fn a_call_that_aborts_its_process_dies_alone(kind: Kind) {
    let fleet = Fleet::new(kind);
    let mut web = fleet.start("web", WEB);
    let neighbours = (2..=5).map(|id| Call::new(id).doing(Act::Hold));
    web.store(
        [Call::new(1).doing(Act::Abort(5)).key("poison")]
            .into_iter()
            .chain(neighbours),
    );

    let start = || Process::spawn(&mut fleet.command(&[SHOP], "worker", "lease = '500ms'"));
    let (mut worker, mut crashes) = (start(), 0);
    fleet.await_that("the store is empty", || {
        if worker.child().try_wait().unwrap().is_some() {
            crashes += 1;
            if crashes == 2 {
                fleet.ledger.open_gate(None);
            }
            worker = start();
        }
        fleet.unfinished() == 0
    });

    assert!((2..=5).contains(&crashes), "{crashes}");
    assert_eq!(Vec::from_iter(fleet.calls(&Event::Succeeded)), [2, 3, 4, 5]);
    let dead = web.dead_letters();
    assert!(dead.len() == 1 && dead[0].contains("Abort"), "{dead:?}");
    assert_eq!(web.status("poison").state, "Ended(Failed)");
    assert_eq!(web.result(1).unwrap_err().kind, "Failed");
}
