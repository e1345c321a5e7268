//! The same on PostgreSQL, in the process's own app, with what only a server can show.

use tests::{Gate, eventually};

use crate::api::{await_counts, count_list_retry_and_delete};
use crate::builder;
use crate::rig::{Held, Server};
use crate::servers::{self, Kind, output};

#[test]
#[ignore = "needs Debian's postgresql"]
fn calls_of_others_are_counted_and_an_outage_is_told_of() {
    let (mut store, gate) = (servers::Server::start(Kind::Postgres), Gate::default());
    let config = format!("[durable]\nurl = '{}'", store.url());
    let app = builder(&gate).config_str(config).start().unwrap();
    let (server, held) = (Server::of(&app), Held(gate));
    count_list_retry_and_delete(&app, &server, &held.0);
    held.0.open();

    // A connection shows its last query, so the search had one that `status` does not use.
    server.get("api/dead?error=slow");
    app.tasks().get("none").status_blocking().unwrap();
    let searches =
        "SELECT count(*) FROM pg_stat_activity WHERE query LIKE 'SELECT id, function%strpos%'";
    assert_eq!(output(store.client().arg(searches)), "1");

    let strangers =
        "INSERT INTO async_core_calls (function) SELECT 'f' || n FROM generate_series(101, 250) n";
    output(store.client().arg(strangers));
    assert_eq!(await_counts(&server, "f101", [0, 1, 0, 0])["known"], false);
    await_counts(&server, "(other functions)", [0, 50, 0, 0]);

    store.crash();
    eventually("it is not ready", || server.get("health").status == 503);
    assert!(
        server
            .get("health")
            .text
            .contains("the store of durable calls")
    );
    assert_eq!(
        ["api/dead", "api/executors", "metrics"].map(|it| server.get(it).status),
        [503, 200, 200]
    );
    store.revive();
    eventually("it is ready", || server.get("health").status == 200);
    await_counts(&server, "f101", [0, 1, 0, 0]);
}
