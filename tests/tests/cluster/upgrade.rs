//! From storage format 1. `format_1/` has the SQL and the script of version 0.1.0, unchanged.

use crate::fleet::{Fleet, HELD, LEASE, now, stop};
use crate::outages::{KEY, WAITS};
use crate::servers::{Kind, Server, output};

const DAY: i64 = 24 * HOUR;
const HOUR: i64 = 3_600_000_000;

/// A replica of version 0.1.0.
struct Released<'a>(&'a Server);

impl<'a> Released<'a> {
    fn connect(server: &'a Server) -> Self {
        if server.kind != Kind::Redis {
            output(server.client().arg(include_str!("format_1/table.sql")));
        }
        Self(server)
    }

    /// Claims `tick` with a lease of that many microseconds, or with 0 releases it. Gives whether
    /// that was written, and the row's format, revision and tick.
    fn write(&self, revision: i64, tick: i64, lease: i64) -> (bool, [i64; 3]) {
        let (mut client, held) = (self.0.client(), u8::from(lease > 0));
        let reply = if self.0.kind == Kind::Redis {
            let values =
                format!("1 {KEY} 1 {revision} 0 {lease} 1 {tick} 0 old:1:0 {tick} {held} 0");
            client.args(["EVAL", include_str!("format_1/exchange.lua")]);
            output(client.args(values.split(' ')))
        } else {
            let types = "text, int4, text[], int8[], int8[], int8[], bool[], int8[], int8[], \
                text[], int8[], bool[], bool[]";
            let values = format!("job {revision} 0 {lease} t {tick} 0 old:1:0 {tick} {held} f");
            let arrays = Vec::from_iter(values.split(' ').map(|value| format!("'{{{value}}}'")));
            let (exchange, arrays) = (include_str!("format_1/exchange.sql"), arrays.join(", "));
            let sql = format!("PREPARE x ({types}) AS {exchange}; EXECUTE x ('shop', 1, {arrays})");
            output(client.args([&sql, "-q"]))
        };
        let fields = Vec::from_iter(reply.split(['|', '\n']));
        let number = |place| {
            fields
                .get(place)
                .map_or(0, |it: &&str| it.parse().unwrap_or(0))
        };
        (["1", "t"].contains(&fields[1]), [2, 3, 5].map(number))
    }

    fn read(&self) -> [i64; 3] {
        self.write(-1, 0, 0).1
    }

    /// A whole run of `tick`.
    fn run(&self, tick: i64) {
        let (written, [_, revision, _]) = self.write(self.read()[1], tick, HOUR);
        assert!(written && self.write(revision, tick, 0).0);
    }
}

fn midnight() -> i64 {
    now() / DAY * DAY
}

pub(crate) fn a_tick_missed_during_the_upgrade_is_made_up_once(kind: Kind) {
    let server = Server::start(kind);
    let today = midnight();
    Released::connect(&server).run(today - 2 * DAY);
    let fleet = Fleet::new(&server, "cron = '@daily'\nzone = 'UTC'", 0);
    let replicas = [fleet.start_all(), fleet.start_all(), fleet.start_all()];
    let first = fleet.await_starts(1)[0];
    stop(replicas.into_iter().flatten());
    assert_eq!(first.tick - first.missed * DAY, today - DAY);
    fleet.assert_in_order();
}

pub(crate) fn a_schedule_that_changes_with_the_upgrade_makes_up_nothing(kind: Kind) {
    let server = Server::start(kind);
    let began = now();
    Released::connect(&server).run(midnight() - 2 * DAY + 2 * HOUR);
    let fleet = Fleet::new(&server, "cron = '0 0 3 * * *'\nzone = 'UTC'", 0);
    let mut replica = fleet.start(0);
    assert_eq!(replica.ask("run_now"), "Ok(Ok(()))");
    std::thread::sleep(LEASE / 2);
    stop([replica]);
    assert!(fleet.starts().iter().all(|start| start.tick > began));
}

pub(crate) fn both_formats_share_a_row(kind: Kind) {
    let server = Server::start(kind);
    let released = Released::connect(&server);
    let job = "fixed_rate = '100ms'\nretry = { attempts = 3, backoff = '10ms' }";
    let fleet = Fleet::new(&server, job, HELD);

    // Its run keeps its lease while the new version arrives.
    let old_tick = now() / 100_000 * 100_000;
    assert!(released.write(0, old_tick, HOUR).0);
    let mut replica = fleet.start(0);
    fleet.await_that("the store", || replica.ask("last_replica") == "old:1:0");
    assert_eq!((released.read()[0], fleet.starts().len()), (1, 0));
    fleet.await_that("the release", || {
        released.write(released.read()[1], old_tick, 0).0
    });

    // It sees the new version's claim, and cannot write over it from an older revision.
    let first = fleet.await_starts(1)[0];
    assert!(first.tick > old_tick);
    let (written, [format, _, tick]) = released.write(first.token as i64 - 1, first.tick, HOUR);
    assert_eq!((written, format, tick), (false, 1, first.tick));

    // It leaves the attempt in the row as it is, which must not pass for that of its own run.
    replica.0.signal("KILL");
    drop(replica);
    std::thread::sleep(LEASE);
    released.run(first.tick + 100_000);
    let _replica = fleet.start(1);
    assert!(fleet.await_starts(2)[1].tick > first.tick + 100_000);
}

pub(crate) fn a_role_that_may_not_change_tables_is_given_the_sql(kind: Kind) {
    let server = Server::start(kind);
    Released::connect(&server).run(midnight() - DAY);
    let role = "CREATE ROLE worker LOGIN PASSWORD 'hunter2'; \
        GRANT SELECT, INSERT, UPDATE ON async_core_jobs TO worker";
    output(server.client().arg(role));
    let mut fleet = Fleet::new(&server, "cron = '@daily'\nzone = 'UTC'", 0);
    fleet.url = fleet.url.replace("//app:", "//worker:");
    let mut replica = fleet.start(0);
    fleet.await_line(WAITS);
    let error = replica.ask("last_error");
    let (_, sql) = error.split_once("run: ").expect(&error);
    output(server.client().arg(sql));
    fleet.await_starts(1);
}
