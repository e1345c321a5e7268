//! What `health()` says of the store.

use std::time::{Duration, Instant};

use tests::shop::{Call, Request};

use crate::fleet::Fleet;
use crate::servers::Kind;

pub(crate) fn health_stays_bad_while_only_writes_fail(kind: Kind) {
    /// Long enough for the process to read the store twice.
    const WATCHED: Duration = Duration::from_millis(2500);
    let [refuse, accept] = match kind {
        Kind::Sqlite => [
            "CREATE TRIGGER refuse BEFORE INSERT ON async_core_calls BEGIN SELECT RAISE(ABORT, 'no'); END",
            "DROP TRIGGER refuse",
        ],
        _ => [
            "ALTER TABLE async_core_calls ADD CONSTRAINT refuse CHECK (false) NOT VALID",
            "ALTER TABLE async_core_calls DROP CONSTRAINT refuse",
        ],
    };
    let fleet = Fleet::new(kind);
    let mut shop = fleet.start("shop", "");
    shop.store([Call::new(1)]);
    fleet.await_empty();

    fleet.sql(refuse);
    shop.order(Request::Detach(vec![Call::new(2)]));
    let mut is_ready = || shop.ask::<bool>(Request::IsReady);
    fleet.await_that("its health is bad", || !is_ready());
    let began = Instant::now();
    fleet.await_that("it has been watched", || {
        assert!(!is_ready());
        began.elapsed() > WATCHED
    });
    fleet.sql(accept);
    fleet.await_that("its health is good", is_ready);
    fleet.await_starts(2);
}
