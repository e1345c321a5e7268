//! The tables, as a versioned format that others may make.

use tests::shop::Call;

use crate::fleet::{Fleet, WEB};
use crate::servers::Kind;

pub(crate) fn a_newer_format_is_refused_and_left_alone(kind: Kind) {
    let fleet = Fleet::new(kind);
    fleet.start("web", WEB).store([Call::new(1)]);
    fleet.sql("UPDATE async_core_durable SET format = 2");

    let mut worker = fleet.start("worker", "");
    let report = worker.process().await_line("format 2");
    assert!(report.contains("upgrade async-core"), "{report}");
    assert_eq!((fleet.starts().len(), fleet.unfinished()), (0, 1));

    // The upgrade is rolled back.
    fleet.sql("UPDATE async_core_durable SET format = 1");
    fleet.assert_each_ran_once();
}

#[cfg(feature = "postgres")]
#[test]
#[ignore = "needs Debian's postgresql"]
fn a_role_that_may_not_make_tables_is_given_the_sql() {
    use tests::shop::{Act, Function, Request};

    let mut fleet = Fleet::new(Kind::Postgres);
    let password = crate::servers::PASSWORD;
    fleet.sql(&format!(
        "REVOKE CREATE ON SCHEMA public FROM PUBLIC; CREATE ROLE worker LOGIN PASSWORD '{password}';
        ALTER DEFAULT PRIVILEGES GRANT SELECT, INSERT, UPDATE, DELETE ON TABLES TO worker;
        CREATE TABLE orders (id bigint)"
    ));
    fleet.url = fleet.url.replace("//app:", "//worker:");
    let mut shop = fleet.start("shop", "[tasks.retried]\nretry = { attempts = 1 }");
    let report = shop.process().await_line("this role may not");
    assert!(report.contains("DELETE"), "{report}");
    fleet.sql(report.split_once("run: ").expect(&report).1);

    // Those rights are enough for everything.
    let failing = Call::new(2)
        .to(Function::Retried)
        .doing(Act::Fail("no".into()));
    shop.store([
        Call::new(1).to(Function::Ordered("account".into())),
        failing.key("dead"),
    ]);
    shop.result(2).unwrap_err();
    fleet.ledger.open_gate(None);
    shop.order(Request::Retry("dead".into()));
    shop.order(Request::Begin(Call::new(3)));
    shop.order(Request::Commit);
    fleet.assert_none_lost();
}

#[cfg(feature = "postgres")]
#[test]
#[ignore = "needs Debian's postgresql"]
fn a_database_that_cannot_hold_every_text_is_refused() {
    let mut fleet = Fleet::new(Kind::Postgres);
    fleet.sql("CREATE DATABASE postgres_latin ENCODING 'LATIN1' TEMPLATE template0");
    fleet.url += "_latin";
    let report = fleet.start("shop", "").process().await_line("LATIN1");
    assert!(report.contains("UTF8"), "{report}");
}
