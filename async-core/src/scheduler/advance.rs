//! Drives the schedules on a virtual clock, as the timer does on the real one.

use std::time::Duration;

use super::table::Table;
use crate::time::{Nanos, nanos};

/// Moves the clock on, and stops at each due job until its run has ended.
pub(super) async fn advance(table: &Table, span: Duration) {
    let _turn = table.advancing.lock().await;
    let clock = table.context.clock();
    let end = clock.now().mono + nanos(span);
    loop {
        let stop = match &table.cluster {
            Some(cluster) => cluster.catch_up().await,
            None => Nanos::MAX,
        };
        match table.local.step_towards(end.min(stop)) {
            Some((record, due)) => {
                if let Some(launch) = table.local.fire(&record, due) {
                    let ended = launch.watch();
                    launch.go();
                    _ = ended.await;
                }
            }
            None if stop > end => break,
            None => {}
        }
    }
}
