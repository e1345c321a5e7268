//! Calls that are written in the application's transaction, or with plain SQL.

use tests::shop::{Act, Call, Event, Function, Request};

use crate::fleet::{Fleet, Shop, WEB, now};
use crate::servers::Kind;

/// A web process and a worker, with the application's table.
fn shop(kind: Kind) -> (Fleet, Shop, Shop) {
    let fleet = Fleet::new(kind);
    fleet.sql("CREATE TABLE orders (id bigint)");
    let (web, worker) = (fleet.start("web", WEB), fleet.start("worker", ""));
    (fleet, web, worker)
}

pub(crate) fn a_committed_call_runs_and_sees_its_rows(kind: Kind) {
    let (fleet, mut web, mut worker) = shop(kind);
    web.order(Request::Begin(Call::new(1).doing(Act::ReadOrder)));
    // On SQLite, the open transaction keeps every other writer out.
    if kind != Kind::Sqlite {
        worker.store([Call::new(2)]);
        worker.result(2).unwrap();
        assert_eq!(fleet.starts().len(), 1);
    }
    web.order(Request::Commit);
    drop(web);
    fleet.await_event(1, &Event::Succeeded);
    assert_eq!(fleet.all(&Event::Saw("1 order".into())).len(), 1);
}

pub(crate) fn a_transaction_that_is_not_committed_leaves_no_call(kind: Kind) {
    let (fleet, mut web, mut worker) = shop(kind);
    web.order(Request::Begin(Call::new(1).key("order")));
    web.order(Request::RollBack);
    web.order(Request::Begin(Call::new(2).key("order")));
    drop(web);

    worker.store([Call::new(3).key("order")]);
    fleet.assert_each_ran_once();
    assert_eq!(fleet.starts().len(), 1);
    assert_eq!(fleet.sql("SELECT count(*) FROM orders"), "0");
}

pub(crate) fn a_key_in_use_does_not_spoil_the_transaction(kind: Kind) {
    let (fleet, mut web, mut worker) = shop(kind);
    worker.store([Call::new(1).doing(Act::Hold).key("order")]);
    let refused = web.try_ask::<()>(Request::Begin(Call::new(2).key("order")));
    assert_eq!(refused.unwrap_err().kind, "Duplicate");
    web.order(Request::Commit);
    assert_eq!(fleet.sql("SELECT id FROM orders"), "2");
    assert_eq!(fleet.unfinished(), 1);
}

#[cfg(feature = "postgres")]
pub(crate) fn a_key_in_an_open_transaction_holds_up_no_other_call(kind: Kind) {
    let (fleet, mut web, mut worker) = shop(kind);
    web.order(Request::Begin(Call::new(1).key("order")));
    worker.order(Request::Detach(vec![Call::new(2).key("order")]));
    worker.store([Call::new(3)]);
    worker.result(3).unwrap();

    // The call that waited for the key gets it.
    web.order(Request::RollBack);
    fleet.await_event(2, &Event::Succeeded);
    fleet.assert_each_ran_once();
    assert_eq!(fleet.starts().len(), 2);
}

pub(crate) fn an_event_reaches_each_listener_only_if_committed(kind: Kind) {
    let (fleet, mut web, _worker) = shop(kind);
    for (id, end) in [(1, Request::RollBack), (2, Request::Commit)] {
        web.order(Request::Begin(Call::new(id).to(Function::Published)));
        web.order(end);
    }
    fleet.await_empty();
    for listener in ["pack", "thank"] {
        let seen = fleet.all(&Event::Saw(listener.into()));
        assert!(seen.len() == 1 && seen[0].call == 2, "{seen:?}");
    }
}

pub(crate) fn plain_sql_makes_a_call(kind: Kind) {
    let (fleet, mut web, _worker) = shop(kind);
    assert_eq!(web.dead_letters(), [""; 0]);
    let due = now() + 700_000;
    fleet.sql(&format!(
        r#"INSERT INTO async_core_calls (function, arguments) VALUES ('greet', '{{"id": 1}}');
        INSERT INTO async_core_calls (function, arguments, key, run_at) VALUES ('greet', '{{"id": 2}}', 'later', {due});
        INSERT INTO async_core_calls (function, arguments, namespace) VALUES ('greet', '{{"id": 3}}', 'other');
        INSERT INTO async_core_calls (function, arguments) VALUES ('greet', '{{"id": "four"}}')"#
    ));
    fleet.await_that("only the other namespace's is left", || {
        fleet.unfinished() == 1
    });

    assert_eq!(Vec::from_iter(fleet.calls(&Event::Succeeded)), [1, 2]);
    assert!(fleet.await_event(2, &Event::Started(1)).at >= due);
    assert_eq!(web.status("later").state, "Ended(Succeeded)");
    let dead = web.dead_letters();
    assert!(dead.len() == 1 && dead[0].contains("`u64`"), "{dead:?}");
}
