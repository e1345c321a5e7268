//! Workloads that set ours against itself, to show that cost grows no faster than the work.

use anyhow::Result;

use crate::workload::{Contestant, Metric, OURS, Workload};

/// `cost` does work of a size, and gives the cost for each unit of it.
///
/// The sizes should be far apart. A unit may then cost twice as much at the large size, which allows
/// for cache misses and fresh pages but not for a worse order of growth.
pub(crate) fn scaling(
    name: &str,
    unit: &'static str,
    [small, large]: [usize; 2],
    cost: impl Fn(usize) -> Result<f64> + Clone + 'static,
) -> Workload {
    let at = |name: &str, size| {
        let cost = cost.clone();
        Contestant::new(name, move || Ok(vec![cost(size)?]))
    };
    let contestants = [
        at(OURS, large),
        at(&format!("at size {small}"), small).target(0.5),
    ];
    Workload::new(
        format!("{name}/{large}"),
        &[Metric::cost(unit)],
        contestants,
    )
    .slow()
}
