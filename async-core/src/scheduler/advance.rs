//! Drives the schedules, delays and backoffs on a virtual clock, as the timer does on the real one.

use std::time::Duration;

use super::table::Table;
use crate::time::{Nanos, nanos};

/// The clock stands still for an attempt that may be retried, so that its backoff counts from when
/// it began. A test may be holding it on purpose, so only for this long.
const PATIENCE: Duration = Duration::from_secs(1);

/// Moves the clock on, and stops at each thing that is due until its attempt has ended.
pub(super) async fn advance(table: &Table, span: Duration) {
    let _turn = table.advancing.lock().await;
    let clock = table.context.clock();
    let end = clock.now().mono + nanos(span);
    let (executors, mut is_patient) = (&table.context.executors, true);
    loop {
        is_patient = is_patient && executors.await_attempts(PATIENCE).await;
        if executors.due_in().is_some_and(|left| left <= 0) {
            executors.attempt_next_due().await;
            continue;
        }
        let stop = match &table.cluster {
            Some(cluster) => cluster.catch_up().await,
            None => Nanos::MAX,
        };
        let call_due = executors.due_in().map(|left| clock.now().mono + left);
        let stop = stop.min(call_due.unwrap_or(Nanos::MAX));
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
