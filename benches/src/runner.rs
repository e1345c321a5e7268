//! Runs a workload's contestants in turn, so that a change in the machine's load falls on all alike.

use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::options::{Length, TRIAL};
use crate::workload::{Contestant, Figures, Unavailable, Workload, parse_figures};

/// One contestant's figures from every round.
pub(crate) type Trials = Result<Vec<Figures>, Unavailable>;

/// Gives the trials of each contestant, in the workload's order.
pub(crate) fn measure(workload: &Workload, length: Length) -> Result<Vec<Trials>> {
    let count = workload.contestants.len();
    let mut all: Vec<Trials> = vec![Ok(Vec::new()); count];
    let began = Instant::now();
    for round in 1.. {
        // The order rotates, so that nobody always runs first.
        for index in (0..count).map(|turn| (turn + round) % count) {
            let contestant = &workload.contestants[index];
            let Ok(trials) = &mut all[index] else {
                continue;
            };
            let name = format!("{}@{}", workload.name, contestant.name);
            let figures = if workload.isolated && !contestant.remote {
                in_child(&name)
            } else {
                (contestant.trial)()
            };
            match figures {
                Ok(figures) => trials.push(figures),
                Err(error) => all[index] = Err(error.downcast().context(name)?),
            }
        }
        let is_over = match length {
            Length::Usual => round >= workload.rounds,
            Length::Rounds(rounds) => round >= rounds,
            Length::Time(time) => began.elapsed() >= time,
        };
        if is_over {
            break;
        }
    }
    Ok(all)
}

fn in_child(name: &str) -> Result<Figures> {
    let mut child = Command::new(std::env::current_exe()?);
    let output = child
        .args([TRIAL, name])
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(
        output.status.success(),
        "the trial ended with {}",
        output.status
    );
    parse_figures(str::from_utf8(&output.stdout)?)
}

/// The child's side of an isolated trial.
pub(crate) fn serve_parent(workload: &Workload) -> Result<()> {
    for Contestant { trial, .. } in &workload.contestants {
        trial()?.iter().for_each(|figure| println!("{figure}"));
    }
    Ok(())
}
