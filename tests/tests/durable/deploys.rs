//! Processes that differ, and ones that come and go.

use tests::shop::{Act, Call, Event, Function, Request};

use crate::fleet::{Fleet, SHOP_NEXT, Shop, WEB, now};
use crate::servers::Kind;

/// Longer than any test, so a call that waits for its lease fails the test.
const LONG_LEASE: &str = "lease = '1h'";

pub(crate) fn twenty_processes_start_at_once(kind: Kind) {
    let fleet = Fleet::new(kind);
    let mut shops = fleet.start_many(20, "");
    for (shop, id) in shops.iter_mut().zip(1..) {
        shop.tell(&Request::Store(vec![Call::new(id)]));
    }
    shops.iter_mut().for_each(|shop| shop.answer().unwrap());
    fleet.assert_each_ran_once();
    assert_eq!(fleet.starts().len(), 20);
    shops.iter_mut().for_each(|shop| shop.signal("TERM"));
    for (is_clean, output) in shops.into_iter().map(Shop::finish) {
        assert!(is_clean && !output.contains("ERROR"), "{output}");
    }
}

pub(crate) fn a_rolling_deploy_adds_renames_and_changes_functions(kind: Kind) {
    use Function::{Audit, Bill, Greet, Resize};
    let fleet = Fleet::new(kind);
    let start_next = |name, settings| Shop::start(&mut fleet.command(&[SHOP_NEXT], name, settings));
    let (mut old_web, mut new_web) = (fleet.start("old web", WEB), start_next("new web", WEB));

    // The old worker runs what it knows, new parameters or not, and leaves the rest alone.
    let old_worker = fleet.start("old worker", "");
    let calls = [(1, Audit), (2, Greet), (3, Resize), (4, Bill)];
    new_web.store(calls.map(|(id, function)| Call::new(id).to(function)));
    fleet.await_that("it has run two", || fleet.unfinished() == 2);
    old_worker.stop();
    assert_eq!(Vec::from_iter(fleet.calls(&Event::Succeeded)), [3, 4]);

    let calls = [(5, Greet), (6, Resize), (7, Bill)];
    old_web.store(calls.map(|(id, function)| Call::new(id).to(function)));
    new_web.store([Call::new(8).to(Resize)]);
    let _new_worker = start_next("new worker", "");
    fleet.await_empty();
    let saw = |text: &str| Vec::from_iter(fleet.calls(&Event::Saw(text.into())));
    assert_eq!(saw("audit"), [1]);
    assert_eq!(saw("welcome"), [2, 5]);
    assert_eq!(saw("resize to None"), [6]);
    assert_eq!(saw("resize to Some(640)"), [8]);
    let dead = old_web.dead_letters();
    assert!(dead.len() == 1 && dead[0].contains("currency"), "{dead:?}");
    assert_eq!(old_web.result(7).unwrap_err().kind, "Failed");
}

pub(crate) fn calls_that_nobody_claims_are_warned_of(kind: Kind) {
    let fleet = Fleet::new(kind);
    fleet.start("web", WEB).dead_letters();
    let an_hour_ago = now() - 3_600_000_000;
    fleet.sql(&format!(
        "INSERT INTO async_core_calls (function, arguments, run_at) VALUES ('misspelt', '{{}}', {an_hour_ago})"
    ));
    let mut worker = fleet.start("worker", "lease = '1s'");
    let warning = worker.process().await_line("misspelt");
    assert!(warning.contains("WARN"), "{warning}");
    assert_eq!(fleet.unfinished(), 1);
}

pub(crate) fn consume_says_who_runs_what(kind: Kind) {
    let fleet = Fleet::new(kind);
    let mut web = fleet.start("web", WEB);
    web.store([Call::new(1), Call::new(2).to(Function::Mail)]);
    let _mailer = fleet.start("mailer", "consume = ['mail']");
    assert_eq!(web.result(2).unwrap(), "mailer");
    assert_eq!(fleet.starts().len(), 1);
    let _worker = fleet.start("worker", "");
    assert_eq!(web.result(1).unwrap(), "worker");
}

pub(crate) fn namespaces_do_not_meet(kind: Kind) {
    let fleet = Fleet::new(kind);
    let mut ours = fleet.start("ours", "namespace = 'ours'\nconsume = false");
    let mut theirs = fleet.start("theirs", "namespace = 'theirs'");
    let call = |id| {
        Call::new(id)
            .to(Function::Ordered("account".into()))
            .key("key")
    };
    ours.store([call(1)]);
    theirs.store([call(2)]);
    assert_eq!(theirs.result(2).unwrap(), "theirs");
    assert!(!theirs.ask::<bool>(Request::Cancel("key".into())));
    assert_eq!(ours.status("key").state, "Queued");
    assert_eq!(fleet.starts().len(), 1);
}

pub(crate) fn a_busy_process_leaves_the_backlog_to_others(kind: Kind) {
    let fleet = Fleet::new(kind);
    let mut busy = fleet.start("busy", LONG_LEASE);
    busy.store((1..=100).map(|id| Call::new(id).to(Function::Mail).doing(Act::Hold)));
    fleet.await_starts(1);
    fleet.ledger.open_gate(Some("free"));
    let _free = fleet.start("free", LONG_LEASE);
    fleet.await_that("the free one has run nearly all", || {
        fleet.unfinished() <= 10
    });
    fleet.ledger.open_gate(None);
    fleet.assert_each_ran_once();
}

pub(crate) fn a_shutdown_finishes_running_calls_and_gives_back_the_rest(kind: Kind) {
    let fleet = Fleet::new(kind);
    let mut first = fleet.start("first", LONG_LEASE);
    first.store((1..=10).map(|id| Call::new(id).to(Function::Mail).doing(Act::Hold)));
    fleet.await_starts(1);
    first.signal("TERM");
    fleet.await_event(0, &Event::Stopping);

    // They do not wait for the end of the drain.
    fleet.ledger.open_gate(Some("second"));
    let _second = fleet.start("second", LONG_LEASE);
    fleet.await_that("only the running call is left", || fleet.unfinished() == 1);
    fleet.ledger.open_gate(None);
    let (is_clean, output) = first.finish();
    assert!(is_clean, "{output}");
    fleet.assert_each_ran_once();
    assert_eq!(fleet.failures(), [""; 0]);
}

pub(crate) fn a_call_that_a_shutdown_abandons_runs_elsewhere(kind: Kind) {
    let fleet = Fleet::new(kind);
    let mut first = fleet.start("first", "lease = '1s'\n[shutdown]\ntimeout = '100ms'");
    let held = |id| Call::new(id).doing(Act::Hold);
    first.store([held(1), held(2).to(Function::Blocking)]);
    fleet.await_starts(2);
    first.signal("TERM");
    first.finish();

    fleet.ledger.open_gate(None);
    let _second = fleet.start("second", "");
    fleet.assert_none_lost();
}

pub(crate) fn a_shutdown_stores_the_calls_that_nobody_waited_for(kind: Kind) {
    let fleet = Fleet::new(kind);
    let mut web = fleet.start("web", WEB);
    web.order(Request::Detach((1..=2000).map(Call::new).collect()));
    web.stop();
    assert_eq!(fleet.unfinished(), 2000);
}
