//! The command line.

use std::time::Duration;

use anyhow::{Result, bail};

use crate::workload::Workload;

pub(crate) const USAGE: &str = "\
cargo run --release -p benches -- [OPTIONS] [FILTER...]

  FILTER        The start of a workload's name, as in `fn/collected`. After `@`, the start of a
                contestant's, as in `fan-out@ours`. With no filter, all but the slowest run.
  --quick       One round
  --rounds N    Trials of each contestant (default: 5, and at most 3 of the slow workloads)
  --seconds N   Repeat each workload for this long, for a profiler
  --list        Print the workloads and their contestants
";

/// Runs one trial of exactly `WORKLOAD@CONTESTANT` here, and prints its figures.
pub(crate) const TRIAL: &str = "--trial";

/// Takes `PORTxCOUNT`, and is the clients of a parent's loopback server.
pub(crate) const CLIENTS: &str = "--clients";

/// How long each workload is repeated.
#[derive(Clone, Copy)]
pub(crate) enum Length {
    Usual,
    Rounds(usize),
    Time(Duration),
}

pub(crate) enum Mode {
    Help,
    List,
    Trial,
    Clients(String),
    Measure(Length),
}

pub(crate) struct Options {
    pub(crate) mode: Mode,
    filters: Vec<String>,
}

impl Options {
    pub(crate) fn from_args() -> Result<Self> {
        let mut args = pico_args::Arguments::from_env();
        let quick = args.contains("--quick").then_some(1);
        let rounds = args.opt_value_from_str("--rounds")?.or(quick);
        let seconds = args.opt_value_from_str("--seconds")?;
        let mode = if args.contains(["-h", "--help"]) {
            Mode::Help
        } else if args.contains("--list") {
            Mode::List
        } else if let Some(orders) = args.opt_value_from_str(CLIENTS)? {
            Mode::Clients(orders)
        } else if args.contains(TRIAL) {
            Mode::Trial
        } else {
            Mode::Measure(match (seconds, rounds) {
                (Some(seconds), _) => Length::Time(Duration::from_secs(seconds)),
                (None, Some(rounds)) => Length::Rounds(rounds),
                (None, None) => Length::Usual,
            })
        };
        let mut filters = Vec::new();
        while let Some(filter) = args.opt_free_from_str::<String>()? {
            if filter.starts_with('-') {
                bail!("unknown option `{filter}`\n\n{USAGE}");
            }
            filters.push(filter);
        }
        Ok(Self { mode, filters })
    }

    /// Keeps the contestants that the filters ask for, and says whether any is left.
    pub(crate) fn select(&self, workload: &mut Workload) -> bool {
        if self.filters.is_empty() {
            return !workload.opt_in || matches!(self.mode, Mode::List);
        }
        let fits = |name: &str, wanted: &str| match self.mode {
            Mode::Trial => name == wanted,
            _ => name.starts_with(wanted),
        };
        workload.contestants.retain(|contestant| {
            self.filters.iter().any(|filter| {
                let (what, who) = filter.split_once('@').unwrap_or((filter, ""));
                fits(&workload.name, what) && fits(&contestant.name, who)
            })
        });
        !workload.contestants.is_empty()
    }
}
