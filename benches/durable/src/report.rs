//! Prints results as Markdown.

use crate::plan::{Figures, Row};

pub(crate) fn heading() {
    println!("| Row | Contestant | Median | Range | First ÷ this | Other medians |");
    println!("|---|---|--:|--:|--:|---|");
}

pub(crate) fn row(row: &Row, all: &[Vec<Figures>]) {
    let first = summary(&all[0], 0)[1];
    for (entry, rounds) in row.entries.iter().zip(all) {
        let figure = |index: usize| {
            let median = short(summary(rounds, index)[1]);
            format!("{median} {}", rounds[0][index].1)
        };
        let [least, median, most] = summary(rounds, 0);
        println!(
            "| `{}` | {} | {} | {}–{} | {:.2} | {} |",
            row.name,
            entry.name,
            figure(0),
            short(least),
            short(most),
            first / median,
            Vec::from_iter((1..rounds[0].len()).map(figure)).join("; "),
        );
    }
}

/// The least, the median and the most of one figure.
fn summary(rounds: &[Figures], index: usize) -> [f64; 3] {
    let mut values = Vec::from_iter(rounds.iter().map(|figures| figures[index].0));
    [0.0, 0.5, 1.0].map(|fraction| quantile(&mut values, fraction))
}

pub(crate) fn quantile(values: &mut [f64], fraction: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * fraction).round() as usize]
}

fn short(value: f64) -> String {
    let decimals = if value.abs() < 100.0 { 2 } else { 0 };
    format!("{value:.decimals$}")
}
