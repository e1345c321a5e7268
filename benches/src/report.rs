//! Prints results as Markdown.

use std::fmt;

use crate::runner::Trials;
use crate::workload::{Figures, Group, OURS, Workload, quantile};

/// How many targets were met, and which were not.
#[derive(Default)]
pub(crate) struct Tally {
    met: usize,
    missed: Vec<String>,
}

impl Tally {
    fn judge(&mut self, is_met: bool, what: String) -> &'static str {
        if is_met {
            self.met += 1;
            return "yes";
        }
        self.missed.push(what);
        "**no**"
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "Targets met: {} of {}.",
            self.met,
            self.met + self.missed.len()
        )?;
        self.missed
            .iter()
            .try_for_each(|what| write!(f, "\n- Missed: {what}"))
    }
}

pub(crate) fn list(workload: &Workload) {
    let names: Vec<_> = workload
        .contestants
        .iter()
        .map(|each| &*each.name)
        .collect();
    let note = if workload.opt_in {
        " (only by filter)"
    } else {
        ""
    };
    println!("{}{note}: {}", workload.name, names.join(" | "));
}

pub(crate) fn heading(group: &Group) {
    println!("\n## {}\n\n{}\n", group.title, group.about);
    println!("| Workload | Contestant | Median | Range | Ours is | Target | Met |");
    println!("|---|---|--:|--:|--:|--:|---|");
}

pub(crate) fn rows(workload: &Workload, all: &[Trials], tally: &mut Tally) {
    let results = || workload.contestants.iter().zip(all);
    let ours = results().find(|(contestant, _)| contestant.name == OURS);
    let ours = ours.and_then(|(_, trials)| trials.as_ref().ok());
    for (index, metric) in workload.metrics.iter().enumerate() {
        let ours = ours.map(|trials| summary(trials, index)[1]);
        for (contestant, trials) in results() {
            let (name, who, unit) = (&workload.name, &contestant.name, metric.unit);
            let [least, median, most] = match trials {
                Ok(trials) => summary(trials, index),
                Err(why) => {
                    println!("| `{name}` | {who} | not run: {why} | | | | |");
                    continue;
                }
            };
            let (mut ratio, mut target, mut met) = (String::new(), String::new(), "");
            if who == OURS {
                if let Some(limit) = metric.limit {
                    target = format!("{} {limit}", if metric.more_is_better { "≥" } else { "≤" });
                    let what = format!("`{name}`: {} {unit}, for {target}", short(median));
                    met = tally.judge(metric.advantage(median, limit) >= 1.0, what);
                }
            } else if let Some(ours) = ours {
                let advantage = metric.advantage(ours, median);
                ratio = format!("{advantage:.2}×");
                if let Some(&wanted) = contestant.targets.get(index) {
                    target = format!("{}×", (wanted * 100.0).round() / 100.0);
                    let what = format!("`{name}`, {unit}: {ratio} {who}, for {target}");
                    met = tally.judge(advantage >= wanted, what);
                }
            }
            let [least, median, most] = [least, median, most].map(short);
            println!(
                "| `{name}` | {who} | {median} {unit} | {least}–{most} | {ratio} | {target} | {met} |"
            );
        }
    }
}

/// The least, the median and the most of one metric.
fn summary(trials: &[Figures], metric: usize) -> [f64; 3] {
    let mut values: Vec<_> = trials.iter().map(|figures| figures[metric]).collect();
    [0.0, 0.5, 1.0].map(|fraction| quantile(&mut values, fraction))
}

/// About three significant digits.
fn short(value: f64) -> String {
    let decimals = match value {
        100.0.. => 0,
        10.0.. => 1,
        _ => 2,
    };
    format!("{value:.decimals$}")
}
