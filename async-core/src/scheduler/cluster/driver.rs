//! The task that talks to the store, on the app's service runtime. It has one exchange under way
//! at a time, and what falls due meanwhile goes into the next.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use async_calendar::display_duration;
use tokio::time::{sleep, timeout};

use super::Cluster;
use crate::log;
use crate::store::{Ask, Reply, Server};
use crate::task::causes;
use crate::time::{Nanos, duration};

const SECOND: Duration = Duration::from_secs(1);
/// Stands for "never" in a timer.
const LONGEST_SLEEP: Duration = Duration::from_secs(3600);

pub(super) async fn drive(cluster: Arc<Cluster>, mut server: Option<Box<dyn Server>>) {
    let (cluster, mut is_outage) = (&cluster, false);
    loop {
        expire(cluster);
        let sent = cluster.now().mono;
        let asks = cluster.batcher.lock().gather(sent, true);
        if is_outage && !cluster.batcher.lock().is_cut_off() {
            is_outage = false;
            tracing::info!(target: "async_core", "the cluster's store answers again");
        }
        if asks.is_empty() {
            cluster.exchanged.send_replace(());
            let wake = cluster.batcher.lock().next_wake();
            _ = timeout(until(cluster, wake), cluster.changed.notified()).await;
            continue;
        }
        let reply = match &mut server {
            Some(server) => guarding(cluster, ask(&mut **server, &asks, cluster.lease)).await,
            None => Ok(cluster
                .batcher
                .lock()
                .memory
                .exchange(&asks, cluster.now().wall)),
        };
        let (received, has_failed) = (cluster.now().mono, reply.is_err());
        let effects = match reply {
            Ok(reply) => cluster.batcher.lock().hear(&asks, reply, sent, received),
            Err(reason) => cluster.batcher.lock().fail(&asks, &reason),
        };
        effects.into_iter().for_each(|it| _ = cluster.carry_out(it));
        cluster.exchanged.send_replace(());
        if has_failed && cluster.batcher.lock().is_cut_off() {
            is_outage = true;
            guarding(cluster, sleep((cluster.lease / 10).min(SECOND))).await;
        }
        // The store in memory never makes this task wait, and other tasks share its thread.
        tokio::task::yield_now().await;
    }
}

/// The limit covers connecting too. A renewal begins with over half its lease left, so there is
/// time for another try.
async fn ask(server: &mut dyn Server, asks: &[Ask], lease: Duration) -> Result<Reply, String> {
    let limit = (lease / 4).clamp(SECOND, 10 * SECOND);
    match timeout(limit, server.exchange(asks)).await {
        Ok(reply) => reply.map_err(|error| log::one_line(&causes::text(&*error))),
        Err(_) => Err(format!("no answer within {}", display_duration(limit))),
    }
}

/// Awaits `work`, and meanwhile cancels each run whose lease is about to end.
async fn guarding<T>(cluster: &Arc<Cluster>, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    loop {
        if let Ok(done) = timeout(until(cluster, expire(cluster)), &mut work).await {
            return done;
        }
    }
}

fn expire(cluster: &Arc<Cluster>) -> Nanos {
    let (lost, next) = cluster.batcher.lock().expire(cluster.now().mono);
    lost.into_iter().for_each(|it| _ = cluster.carry_out(it));
    next
}

fn until(cluster: &Cluster, mono: Nanos) -> Duration {
    duration(mono - cluster.now().mono).min(LONGEST_SLEEP)
}
