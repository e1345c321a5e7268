//! What is measured: the rows, their contestants, and one trial's orders.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

/// The option that makes this program a trial's process.
pub(crate) const TRIAL: &str = "--trial";

/// Each value with its unit. The first is the one that is compared.
pub(crate) type Figures = Vec<(f64, String)>;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Store {
    Sqlite,
    Postgres,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub(crate) enum Contestant {
    Ours,
    Apalis,
    Graphile,
}

/// How a caller stores a call.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub(crate) enum Way {
    Plain,
    /// In its own transaction, beside a row of its own.
    Transaction,
}

/// What else is in the store while calls are drained.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub(crate) enum Crowd {
    Nothing,
    Backlog,
    /// A backlog that came so suddenly that the planner's statistics show an empty table.
    Burst,
    Delayed,
    Dead,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub(crate) enum Workload {
    Store(Way, usize),
    Drain,
    /// From a commit to the start. With no `Way`, the caller is in the worker's process.
    Latency(Option<Way>),
    /// The calling process of a `Latency` trial.
    Caller(Way),
    Idle,
    Crowded(Crowd),
    Steady,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub(crate) struct Tuning {
    pub(crate) batch: usize,
    pub(crate) slots: usize,
    pub(crate) connections: u32,
    pub(crate) crowd: u64,
    pub(crate) minutes: u64,
}

impl Tuning {
    pub(crate) fn from_arguments(arguments: &mut pico_args::Arguments) -> Result<Self> {
        Ok(Self {
            batch: arguments.opt_value_from_str("--batch")?.unwrap_or(5000),
            slots: arguments.opt_value_from_str("--slots")?.unwrap_or(64),
            connections: arguments.opt_value_from_str("--connections")?.unwrap_or(16),
            crowd: (arguments.opt_value_from_str("--crowd")?).unwrap_or(5_000_000),
            minutes: arguments.opt_value_from_str("--minutes")?.unwrap_or(10),
        })
    }
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Trial {
    pub(crate) workload: Workload,
    pub(crate) contestant: Contestant,
    /// The length of the text among a call's arguments.
    pub(crate) bytes: usize,
    pub(crate) url: String,
    pub(crate) postmaster: i32,
    pub(crate) server_log: PathBuf,
    pub(crate) tuning: Tuning,
}

impl Trial {
    pub(crate) fn in_child(&self) -> Result<Figures> {
        let mut child = Command::new(std::env::current_exe()?);
        child.args([TRIAL, &serde_json::to_string(self)?]);
        let output = child.stderr(Stdio::inherit()).output()?;
        let (workload, contestant) = (self.workload, self.contestant);
        ensure!(
            output.status.success(),
            "{workload:?} of {contestant:?} ended with {}",
            output.status
        );
        Ok(serde_json::from_slice(&output.stdout)?)
    }
}

/// Entries whose figures are compared with the first one's.
pub(crate) struct Row {
    pub(crate) name: String,
    pub(crate) store: Store,
    pub(crate) bytes: usize,
    pub(crate) is_long: bool,
    pub(crate) entries: Vec<Entry>,
}

pub(crate) struct Entry {
    pub(crate) name: &'static str,
    pub(crate) contestant: Contestant,
    pub(crate) workload: Workload,
}

const SMALL: usize = 16;
const LARGE: usize = 4096;

pub(crate) fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for (prefix, store) in [("sqlite", Store::Sqlite), ("postgres", Store::Postgres)] {
        let mut add = |name: &str, bytes, is_long, entries| {
            rows.push(Row {
                name: format!("{prefix}/{name}"),
                store,
                bytes,
                is_long,
                entries,
            });
        };
        for (name, workload) in [
            ("store/64", Workload::Store(Way::Plain, 64)),
            ("store/1", Workload::Store(Way::Plain, 1)),
            ("store/transactions", Workload::Store(Way::Transaction, 64)),
            ("drain", Workload::Drain),
        ] {
            for (size, bytes) in [("small", SMALL), ("large", LARGE)] {
                let name = format!("{name}/{size}");
                add(&name, bytes, false, everyone(store, workload));
            }
        }
        for (name, way) in [
            ("latency/same-process", None),
            ("latency/other-process", Some(Way::Plain)),
            ("latency/transaction", Some(Way::Transaction)),
        ] {
            add(name, SMALL, false, everyone(store, Workload::Latency(way)));
        }
        add("idle", SMALL, false, everyone(store, Workload::Idle));
        let crowds = [
            ("nothing", Crowd::Nothing),
            ("backlog", Crowd::Backlog),
            ("delayed", Crowd::Delayed),
            ("dead", Crowd::Dead),
        ];
        let burst = (store == Store::Postgres).then_some(("burst", Crowd::Burst));
        let crowds = crowds.into_iter().chain(burst);
        let crowds = crowds.map(|(name, crowd)| ours(name, Workload::Crowded(crowd)));
        add("crowded", SMALL, true, crowds.collect());
        add("steady", SMALL, true, vec![ours("ours", Workload::Steady)]);
    }
    rows
}

fn ours(name: &'static str, workload: Workload) -> Entry {
    Entry {
        name,
        contestant: Contestant::Ours,
        workload,
    }
}

fn everyone(store: Store, workload: Workload) -> Vec<Entry> {
    let graphile = (store == Store::Postgres).then_some(("graphile", Contestant::Graphile));
    let others = [("ours", Contestant::Ours), ("apalis", Contestant::Apalis)];
    let entry = |(name, contestant)| Entry {
        name,
        contestant,
        workload,
    };
    others.into_iter().chain(graphile).map(entry).collect()
}
