//! Drives the schedules, delays and backoffs on a virtual clock, as the timer does on the real one.

use std::time::Duration;

use super::table::Table;
use crate::time::{CatchUp, Nanos, nanos};

/// The clock stands still for an attempt that may be retried, so that its backoff counts from when
/// it began. A test may be holding it on purpose, so only for this long.
const PATIENCE: Duration = Duration::from_secs(1);

/// Moves the clock on, and stops at each thing that is due until its attempt has ended, or itself
/// waits for the clock.
pub(super) async fn advance(table: &Table, span: Duration, stored: &mut impl CatchUp) {
    let _turn = table.advancing.lock().await;
    let clock = table.context.clock();
    let end = clock.now().mono + nanos(span);
    let (calls, mut is_patient) = (table.context.executors.virtual_time(), true);
    loop {
        calls.await_followed().await;
        is_patient = is_patient && calls.await_retried(PATIENCE).await;
        if calls.due_in().is_some_and(|left| left <= 0) {
            calls.end_next_wait();
            continue;
        }
        let stop = match &table.cluster {
            Some(cluster) => cluster.catch_up().await,
            None => Nanos::MAX,
        };
        let stop = stop.min(stored.catch_up().await);
        let call_due = calls.due_in().map(|left| clock.now().mono + left);
        let stop = stop.min(call_due.unwrap_or(Nanos::MAX));
        match table.local.step_towards(end.min(stop)) {
            Some((record, due)) => {
                if let Some(launch) = table.local.fire(&record, due) {
                    let ended = launch.watch();
                    match launch.start() {
                        Some(run) => run.follow(calls, ended),
                        None => _ = ended.await,
                    }
                }
            }
            None if stop > end => break,
            None => {}
        }
    }
}
