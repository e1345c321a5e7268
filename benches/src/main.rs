//! Benchmarks `async-core` beside its peers. `--help` says how to run it.
//!
//! To add a workload, write a file in `workloads/` and name it in that module's list.

mod entry;
mod http;
mod jobs;
mod jvm;
mod options;
mod pools;
mod races;
mod report;
mod runner;
mod scaling;
mod system;
mod workload;
mod workloads;

use anyhow::{Result, ensure};

use options::{Mode, Options};

fn main() -> Result<()> {
    let options = Options::from_args()?;
    let mut groups = workloads::all();
    for group in &mut groups {
        group.workloads.retain_mut(|each| options.select(each));
    }
    groups.retain(|group| !group.workloads.is_empty());
    ensure!(!groups.is_empty(), "no workload matches; try --list");
    let mut workloads = groups.iter().flat_map(|group| &group.workloads);

    match options.mode {
        Mode::Help => print!("{}", options::USAGE),
        Mode::List => workloads.for_each(report::list),
        Mode::Trial => workloads.try_for_each(runner::serve_parent)?,
        Mode::Clients(orders) => http::be_crowd(&orders)?,
        Mode::Measure(length) => {
            ensure!(!cfg!(debug_assertions), "run the benchmarks with --release");
            println!("{}", system::describe()?);
            let mut tally = report::Tally::default();
            for group in &groups {
                report::heading(group);
                for workload in &group.workloads {
                    report::rows(workload, &runner::measure(workload, length)?, &mut tally);
                }
            }
            println!("\n{tally}");
        }
    }
    Ok(())
}
