//! From older storage formats. `format_1/` and `format_2/` have their SQL and scripts, unchanged.

use crate::fleet::{Fleet, HELD, LEASE, now, stop};
use crate::history::outcomes;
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

/// Writes the row as a replica of format 2 does, with a run of `tick` whose first attempt of a daily
/// job was cut short. Gives whether that was written.
fn write_format_2(server: &Server, tick: i64) -> bool {
    let (revision, since) = (Released(server).read()[1], tick - DAY);
    let values = format!(
        "{revision}|0|{tick}|0|0|{tick}|0|two:1:0|7|1|0|cron @daily in UTC|{since}||1|{tick}000|0|7"
    );
    let mut client = server.client();
    let reply = if server.kind == Kind::Redis {
        client.args(["EVAL", include_str!("format_2/exchange.lua"), "1", KEY]);
        output(client.args(["2", "1", "", "0"]).args(values.split('|')))
    } else {
        let array = |value| match value {
            "" => "'{NULL}'".to_owned(),
            value => format!("'{{{value}}}'"),
        };
        let arrays = Vec::from_iter(values.split('|').map(array)).join(", ");
        let (exchange, types) = (include_str!("format_2/exchange.sql"), ", text[]".repeat(19));
        let sql = format!(
            "PREPARE x (text, int4, int4{types}) AS {exchange}; EXECUTE x ('shop', 2, 1, '{{job}}', {arrays})"
        );
        output(client.args([&sql, "-q"]))
    };
    matches!(reply.split(['|', '\n']).nth(1), Some("1" | "t"))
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

pub(crate) fn a_row_of_format_2_opens_whole(kind: Kind) {
    let server = Server::start(kind);
    Released::connect(&server);
    if kind != Kind::Redis {
        let step = include_str!(
            "../../../async-core/src/store/postgres/migrations/0002_schedules_and_attempts.sql"
        );
        output(server.client().arg(step));
    }
    let (today, tick) = (midnight(), midnight() - 2 * DAY);
    assert!(write_format_2(&server, tick));
    let job = "cron = '@daily'\nzone = 'UTC'\nretry = { attempts = 2, backoff = '10ms' }";
    let fleet = Fleet::new(&server, job, 0);
    let mut replica = fleet.start(0);

    // Its attempt is repeated, and then the ticks of its schedule are made up.
    let starts = fleet.await_starts(2);
    assert_eq!(starts[0].tick, tick);
    assert_eq!(starts[1].tick - starts[1].missed * DAY, today - DAY);
    fleet.await_that("the history", || {
        outcomes(&mut replica) == ["succeeded 1", "succeeded 2", "cancelled 1"]
    });
}

pub(crate) fn older_formats_leave_the_pause_and_the_history_alone(kind: Kind) {
    let server = Server::start(kind);
    let released = Released::connect(&server);
    let fleet = Fleet::new(&server, "cron = '@yearly'", 0);
    let mut replica = fleet.start(0);
    replica.ask("run_now");
    replica.ask("pause");
    let history = replica.ask("history");
    stop([replica]);

    assert!(write_format_2(&server, midnight()));
    released.run(now());
    let mut replica = fleet.start(1);
    fleet.await_that("the store", || replica.ask("last_replica") == "old:1:0");
    assert_eq!(replica.ask("paused"), "true");
    assert_eq!(replica.ask("history"), history);
}
