//! What a benchmark is made of.

use anyhow::Result;

/// The contestant that the others are compared with.
pub(crate) const OURS: &str = "ours";

/// One trial's figures, one for each of its workload's metrics.
pub(crate) type Figures = Vec<f64>;

/// The workloads of one table.
pub(crate) struct Group {
    pub(crate) title: &'static str,
    pub(crate) about: &'static str,
    pub(crate) workloads: Vec<Workload>,
}

/// Something that a trial measures.
#[derive(Clone, Copy)]
pub(crate) struct Metric {
    pub(crate) unit: &'static str,
    pub(crate) more_is_better: bool,
    /// The worst figure that ours may have.
    pub(crate) limit: Option<f64>,
}

impl Metric {
    /// More is better.
    pub(crate) const fn rate(unit: &'static str) -> Self {
        Self {
            more_is_better: true,
            ..Self::cost(unit)
        }
    }

    /// Less is better.
    pub(crate) const fn cost(unit: &'static str) -> Self {
        Self {
            unit,
            more_is_better: false,
            limit: None,
        }
    }

    /// How many times better `ours` is than `theirs`.
    pub(crate) fn advantage(self, ours: f64, theirs: f64) -> f64 {
        match self.more_is_better {
            _ if ours == theirs => 1.0,
            true => ours / theirs,
            false => theirs / ours,
        }
    }
}

/// The same work, done by several contestants.
pub(crate) struct Workload {
    pub(crate) name: String,
    pub(crate) metrics: Vec<Metric>,
    pub(crate) contestants: Vec<Contestant>,
    pub(crate) rounds: usize,
    pub(crate) isolated: bool,
    pub(crate) opt_in: bool,
}

impl Workload {
    pub(crate) fn new(
        name: impl Into<String>,
        metrics: &[Metric],
        contestants: impl IntoIterator<Item = Contestant>,
    ) -> Self {
        Self {
            name: name.into(),
            metrics: metrics.to_vec(),
            contestants: contestants.into_iter().collect(),
            rounds: 5,
            isolated: false,
            opt_in: false,
        }
    }

    /// Sets the worst figure that ours may have in one metric.
    pub(crate) fn limit(mut self, metric: usize, limit: f64) -> Self {
        self.metrics[metric].limit = Some(limit);
        self
    }

    /// Runs fewer rounds by default.
    pub(crate) fn slow(self) -> Self {
        Self { rounds: 3, ..self }
    }

    /// Gives each trial a fresh process, whose memory and threads are all the trial's.
    pub(crate) fn isolated(self) -> Self {
        Self {
            isolated: true,
            ..self
        }
    }

    /// Runs only when a filter names it.
    pub(crate) fn opt_in(self) -> Self {
        Self {
            opt_in: true,
            ..self
        }
    }
}

/// One way to do a workload.
pub(crate) struct Contestant {
    pub(crate) name: String,
    /// Sets up, warms up, measures once and cleans up.
    pub(crate) trial: Box<dyn Fn() -> Result<Figures>>,
    /// For each metric from the first, how many times better than this contestant ours should be.
    pub(crate) targets: Vec<f64>,
    /// It needs no child process: the work happens in another already, or cannot happen.
    pub(crate) remote: bool,
}

impl Contestant {
    pub(crate) fn new(
        name: impl Into<String>,
        trial: impl Fn() -> Result<Figures> + 'static,
    ) -> Self {
        Self {
            name: name.into(),
            trial: Box::new(trial),
            targets: Vec::new(),
            remote: false,
        }
    }

    /// Sets the target of the next metric that has none.
    pub(crate) fn target(mut self, advantage: impl Into<Option<f64>>) -> Self {
        self.targets.extend(advantage.into());
        self
    }
}

/// A trial's error when its contestant is not installed. Its rows say so, and the run goes on.
#[derive(Clone, Debug)]
pub(crate) struct Unavailable(pub(crate) String);

impl std::fmt::Display for Unavailable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Unavailable {}

/// The value that `fraction` of `values` do not exceed.
///
/// # Panics
///
/// If there are no values.
pub(crate) fn quantile(values: &mut [f64], fraction: f64) -> f64 {
    let rank = ((values.len() - 1) as f64 * fraction).round() as usize;
    *values.select_nth_unstable_by(rank, f64::total_cmp).1
}

/// Reads the figures that a child process printed.
pub(crate) fn parse_figures(line: &str) -> Result<Figures> {
    line.split_whitespace()
        .map(|word| Ok(word.parse()?))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_advantage_is_above_one_when_ours_is_better() {
        assert_eq!(Metric::rate("").advantage(6.0, 2.0), 3.0);
        assert_eq!(Metric::cost("").advantage(6.0, 3.0), 0.5);
        assert_eq!(Metric::cost("").advantage(0.0, 0.0), 1.0);
    }

    #[test]
    fn quantiles_go_by_rank() {
        let mut values: Vec<_> = (0..=100).rev().map(f64::from).collect();
        let found = [0.0, 0.5, 0.99, 1.0].map(|fraction| quantile(&mut values, fraction));
        assert_eq!(found, [0.0, 50.0, 99.0, 100.0]);
    }
}
