//! Benchmarks durable calls beside apalis and graphile_worker. `--help` says how to run it.
//!
//! Each trial is a process of its own with a new database, so that its CPU and memory are its own.

mod database;
mod meter;
mod plan;
mod queues;
mod report;
#[expect(dead_code, reason = "the tests use more of it")]
#[path = "../../../tests/tests/cluster/servers.rs"]
mod servers;
mod work;
mod workloads;

use std::fs;

use anyhow::{Result, ensure};

use crate::plan::{Figures, Row, Store, Trial, Tuning, Workload};
use crate::servers::{Kind, Server, output};

const USAGE: &str = "\
cargo run --release --manifest-path benches/durable/Cargo.toml -- [OPTIONS] [FILTER..]

It needs Linux and Debian's postgresql, and starts a server of its own. A row runs if its name
contains any FILTER. `crowded` and `steady` take many minutes, and run only when a filter names them.

  --list           Name the rows
  --only NAME      Leave out the other contestants
  --rounds N       Rounds for each row (3; 1 for `crowded` and `steady`)
  --batch N        Calls that a peer fetches at once (5000)
  --slots N        Calls that a peer runs at once (64)
  --connections N  The size of a pool of PostgreSQL connections (16)
  --crowd N        Rows that `crowded` adds (5000000)
  --minutes N      The length of `steady` (10)
";

fn main() -> Result<()> {
    let mut arguments = pico_args::Arguments::from_env();
    if let Some(trial) = arguments.opt_value_from_str::<_, String>(plan::TRIAL)? {
        let trial = serde_json::from_str(&trial)?;
        let figures = tokio::runtime::Runtime::new()?.block_on(workloads::run(&trial))?;
        println!("{}", serde_json::to_string(&figures)?);
        return Ok(());
    }
    if arguments.contains(["-h", "--help"]) {
        print!("{USAGE}");
        return Ok(());
    }
    let only_lists = arguments.contains("--list");
    let only: Option<String> = arguments.opt_value_from_str("--only")?;
    let rounds = arguments.opt_value_from_str("--rounds")?;
    let tuning = Tuning::from_arguments(&mut arguments)?;
    let mut filters = Vec::<String>::new();
    while let Some(filter) = arguments.opt_free_from_str()? {
        filters.push(filter);
    }

    let mut rows = plan::rows();
    rows.retain_mut(|row| {
        (row.entries).retain(|entry| only.as_ref().is_none_or(|only| entry.name == only));
        let is_named = filters.iter().any(|filter| row.name.contains(filter));
        let is_usual = filters.is_empty() && (only_lists || !row.is_long);
        !row.entries.is_empty() && (is_named || is_usual)
    });
    ensure!(!rows.is_empty(), "no row matches; try --list");
    if only_lists {
        rows.iter().for_each(|row| println!("{}", row.name));
        return Ok(());
    }
    ensure!(!cfg!(debug_assertions), "run the benchmarks with --release");

    // `fsync` and `synchronous_commit` are on by default.
    let server = Server::prepare(Kind::Postgres).with(&["-c", "max_connections=200"]);
    report::heading();
    for row in &rows {
        let rounds = rounds.unwrap_or(if row.is_long { 1 } else { 3 });
        report::row(row, &measure(row, rounds, tuning, &server)?);
    }
    Ok(())
}

/// Gives each entry's figures from every round.
fn measure(row: &Row, rounds: usize, tuning: Tuning, server: &Server) -> Result<Vec<Vec<Figures>>> {
    let count = row.entries.len();
    let mut all = vec![Vec::new(); count];
    for round in 0..rounds {
        // The order rotates, so that nobody always runs first.
        for index in (0..count).map(|turn| (turn + round) % count) {
            let entry = &row.entries[index];
            let folder = tempfile::tempdir()?;
            let url = match row.store {
                Store::Sqlite => format!("sqlite:{}", folder.path().join("calls.db").display()),
                Store::Postgres => new_database(server, entry.workload),
            };
            let postmaster = fs::read_to_string(server.path("data/postmaster.pid"))?;
            let trial = Trial {
                workload: entry.workload,
                contestant: entry.contestant,
                bytes: row.bytes,
                url,
                postmaster: postmaster.lines().next().unwrap_or_default().parse()?,
                server_log: server.path("database.log"),
                tuning,
            };
            all[index].push(trial.in_child()?);
        }
    }
    Ok(all)
}

fn new_database(server: &Server, workload: Workload) -> String {
    let sql = |statement: &str| output(server.client().arg(statement));
    sql("DROP DATABASE IF EXISTS trial WITH (FORCE)");
    sql("CREATE DATABASE trial");
    if matches!(workload, Workload::Idle) {
        sql("ALTER DATABASE trial SET log_statement = 'all'");
    }
    let url = server.url();
    format!("{}trial?sslmode=disable", url.trim_end_matches("postgres"))
}
