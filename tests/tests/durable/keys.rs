//! Keys, status, cancel, delays and order, across processes and restarts.

use std::collections::BTreeMap;
use std::time::Duration;

use tests::shop::{Act, Call, Event, Function, Request};

use crate::fleet::{Fleet, SHORT_LEASE, WEB, now};
use crate::servers::Kind;

const HOUR: Duration = Duration::from_secs(3600);

pub(crate) fn of_callers_that_race_for_a_key_one_wins(kind: Kind) {
    const KEYS: u64 = 50;
    let fleet = Fleet::new(kind);
    let mut shops = fleet.start_many(3, WEB);
    for (shop, number) in shops.iter_mut().zip(1..) {
        let call = |key: u64| Call::new(number * KEYS + key).key(&key.to_string());
        let mut calls = Vec::from_iter((0..KEYS).map(call));
        // Batches that take the same keys in different orders could deadlock.
        fastrand::shuffle(&mut calls);
        shop.tell(&Request::Store(calls));
    }
    for refusal in shops
        .iter_mut()
        .filter_map(|shop| shop.answer::<()>().err())
    {
        assert_eq!(refusal.kind, "Duplicate", "{refusal:?}");
    }
    let mut keys = Vec::from_iter(fleet.calls(&Event::Stored).iter().map(|id| id % KEYS));
    keys.sort_unstable();
    assert_eq!(keys, Vec::from_iter(0..KEYS));

    let _worker = fleet.start("worker", "");
    fleet.assert_each_ran_once();
    assert_eq!(fleet.starts().len() as u64, KEYS);
    assert_eq!(fleet.failures(), [""; 0]);
}

pub(crate) fn a_key_is_taken_over_a_restart_until_its_call_is_cancelled(kind: Kind) {
    let fleet = Fleet::new(kind);
    (fleet.start("first", "")).store([Call::new(1).key("expire").after(HOUR)]);

    let mut second = fleet.start("second", "");
    assert_eq!(second.status("expire").state, "Pending");
    let again = second.try_store(Call::new(2).key("expire"));
    assert_eq!(again.unwrap_err().kind, "Duplicate");
    assert!(second.ask::<bool>(Request::Cancel("expire".into())));
    assert!(!second.ask::<bool>(Request::Cancel("expire".into())));
    drop(second);

    let mut third = fleet.start("third", "");
    assert_eq!(third.status("expire").state, "Ended(Cancelled)");
    third.store([Call::new(3).key("expire")]);
    third.result(3).unwrap();
    assert_eq!(third.status("expire").state, "Ended(Succeeded)");
    assert_eq!(fleet.starts().len(), 1);
}

pub(crate) fn a_delayed_call_outlives_its_caller_and_is_never_early(kind: Kind) {
    let fleet = Fleet::new(kind);
    let mut first = fleet.start("first", WEB);
    let due = now() + 800_000;
    first.store([Call::new(1).after(Duration::from_millis(800))]);
    drop(first);
    let _second = fleet.start("second", "");
    assert!(fleet.await_starts(1)[0].at >= due);
}

pub(crate) fn another_process_sees_status_progress_and_the_result(kind: Kind) {
    let fleet = Fleet::new(kind);
    let mut web = fleet.start("web", WEB);
    web.store([Call::new(1).doing(Act::Hold).key("export")]);
    let status = web.status("export");
    assert_eq!((&*status.state, status.attempts), ("Queued", 0));

    let worker = fleet.start("worker", "");
    fleet.await_that("it shows progress", || {
        web.status("export").progress == Some((1, 2))
    });
    let status = web.status("export");
    assert_eq!((&*status.state, status.attempts), ("Running", 1));
    fleet.ledger.open_gate(None);
    assert_eq!(web.result(1).unwrap(), "worker");
    drop((web, worker));

    let status = fleet.start("later", WEB).status("export");
    assert_eq!(
        (&*status.state, status.progress),
        ("Ended(Succeeded)", Some((2, 2)))
    );
}

pub(crate) fn a_cancel_stops_a_call_in_another_process(kind: Kind) {
    let fleet = Fleet::new(kind);
    let (mut web, mut admin) = (fleet.start("web", WEB), fleet.start("admin", WEB));
    let mut worker = fleet.start("worker", "lease = '3s'");
    web.store([
        Call::new(1).doing(Act::Hold).key("export"),
        Call::new(2).doing(Act::Hold),
    ]);
    fleet.await_starts(2);

    assert!(admin.ask::<bool>(Request::Cancel("export".into())));
    web.order(Request::CancelHandle(2));
    for id in [1, 2] {
        assert_eq!(web.result(id).unwrap_err().kind, "Cancelled");
        fleet.await_event(id, &Event::Stopped);
    }
    fleet.await_empty();
    assert_eq!(worker.status("export").state, "Ended(Cancelled)");
    assert_eq!(worker.dead_letters(), [""; 0]);
    assert_eq!(fleet.failures(), [""; 0]);
}

const ACCOUNTS: u64 = 4;

fn entry(id: u64, act: Act) -> Call {
    let account = format!("account {}", id % ACCOUNTS);
    Call::new(id).to(Function::Ordered(account)).doing(act)
}

/// No call of an account starts before the one ahead of it has succeeded, or after the next has begun.
#[track_caller]
fn assert_in_order(fleet: &Fleet) {
    let mut latest = BTreeMap::new();
    for entry in fleet.ledger.entries() {
        let (id, account) = (entry.call, entry.call % ACCOUNTS);
        match entry.event {
            Event::Started(_) => {
                let before = latest.insert(account, (id, false));
                let is_in_turn = match before {
                    None => id <= ACCOUNTS,
                    Some((last, has_ended)) => id == last || has_ended && id == last + ACCOUNTS,
                };
                assert!(is_in_turn, "{entry:?} came after {before:?}");
            }
            Event::Succeeded => _ = latest.insert(account, (id, true)),
            _ => {}
        }
    }
}

pub(crate) fn ordered_calls_take_turns_across_processes(kind: Kind) {
    let fleet = Fleet::new(kind);
    let mut shops = fleet.start_many(3, "");
    for round in 0..15 {
        let act = |id| {
            if id % 13 == 0 {
                Act::FailOnce
            } else {
                Act::Sleep(3)
            }
        };
        let ids = round * 8 + 1..=round * 8 + 8;
        shops[round as usize % 3].store(ids.map(|id| entry(id, act(id))));
    }
    fleet.assert_none_lost();
    assert_in_order(&fleet);
    assert_eq!(fleet.all(&Event::Succeeded).len(), 120);
}

pub(crate) fn a_killed_call_keeps_its_turn(kind: Kind) {
    let fleet = Fleet::new(kind);
    let mut first = fleet.start("first", SHORT_LEASE);
    first.store((1..=12).map(|id| entry(id, Act::Hold)));
    // Other accounts run beside it.
    fleet.await_starts(ACCOUNTS as usize);
    drop(first);
    fleet.ledger.open_gate(None);
    let _heirs = fleet.start_many(2, "");
    fleet.assert_none_lost();
    assert_in_order(&fleet);
}

pub(crate) fn a_call_that_is_cancelled_or_dead_passes_its_turn_on(kind: Kind) {
    let fleet = Fleet::new(kind);
    let mut shop = fleet.start("shop", "");
    shop.store([
        entry(4, Act::Return).after(HOUR).key("delayed"),
        entry(8, Act::Fail("no funds".into())),
        entry(12, Act::Return),
    ]);
    shop.store([entry(1, Act::Return)]);
    shop.result(1).unwrap();
    assert_eq!(fleet.starts().len(), 1);

    assert!(
        fleet
            .start("admin", WEB)
            .ask::<bool>(Request::Cancel("delayed".into()))
    );
    shop.result(12).unwrap();
    let order = Vec::from_iter(fleet.starts().iter().map(|start| start.call));
    assert_eq!(order, [1, 8, 8, 8, 12]);
}

pub(crate) fn old_endings_are_forgotten_but_for_dead_letters_and_the_last_keys(kind: Kind) {
    let fleet = Fleet::new(kind);
    let mut shop = fleet.start("shop", "");
    shop.store([Call::new(1)]);
    fleet.await_empty();
    // Of each four, two have keys, one has only a result, and one is a dead letter.
    fleet.sql(
"WITH RECURSIVE old(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM old WHERE n < 24000)
         INSERT INTO async_core_ended (id, namespace, function, key, part, ended_at, outcome, dead, attempts)
         SELECT -n, 'default', 'f', CASE WHEN n % 4 < 2 THEN 'k' || n END, 0, n, 'failed', n % 4 = 3, 1 FROM old");
    drop(shop);

    let mut shop = fleet.start("next", "");
    shop.store([Call::new(2).key("new")]);
    let count = |rows: &str| {
        fleet.sql(&format!(
            "SELECT count(*) FROM async_core_ended WHERE {rows}"
        ))
    };
    fleet.await_that("the old rows have gone", || {
        count("id < 0 AND NOT dead").trim() == "10000"
    });
    assert_eq!(count("dead").trim(), "6000");
    assert_eq!(count("key IN ('k24000', 'new')").trim(), "2");
}
