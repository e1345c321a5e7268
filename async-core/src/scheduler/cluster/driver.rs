//! The task that talks to the store, on the app's service runtime. It has one exchange under way
//! at a time, and what falls due meanwhile goes into the next.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use async_calendar::display_duration;
use tokio::time::{sleep, timeout};

use super::Cluster;
use crate::log;
use crate::scheduler::job::Context;
use crate::store::{Ask, Reply, Server, describe};
use crate::time::{Nanos, duration};

const SECOND: Duration = Duration::from_secs(1);
/// Stands for "never" in a timer.
const LONGEST_NAP: Duration = Duration::from_secs(3600);

impl Cluster {
    pub(super) async fn drive(
        self: Arc<Self>,
        context: Arc<Context>,
        mut server: Option<Box<dyn Server>>,
    ) {
        let mut is_outage = false;
        loop {
            self.expire(&context);
            let sent = context.clock().now();
            let asks = self.desk.lock().gather(sent, true);
            if is_outage && !self.desk.lock().is_cut_off() {
                is_outage = false;
                tracing::info!(target: "async_core", "the cluster's store answers again");
            }
            if asks.is_empty() {
                self.exchanged.send_replace(());
                let wake = self.desk.lock().next_wake();
                _ = timeout(until(&context, wake), self.bell.notified()).await;
                continue;
            }
            let reply = match &mut server {
                Some(server) => {
                    self.guarding(&context, self.ask(&mut **server, &asks))
                        .await
                }
                None => Ok(self
                    .memory
                    .lock()
                    .exchange(&asks, context.clock().now().wall)),
            };
            let (received, has_failed) = (context.clock().now().mono, reply.is_err());
            let effects = match reply {
                Ok(reply) => self.desk.lock().hear(&asks, reply, sent.mono, received),
                Err(reason) => self.desk.lock().fail(&asks, &reason),
            };
            self.carry_out(effects);
            self.exchanged.send_replace(());
            if has_failed && self.desk.lock().is_cut_off() {
                is_outage = true;
                let pause = (self.lease / 10).min(SECOND);
                self.guarding(&context, sleep(pause)).await;
            }
            // The store in memory never makes this task wait, and signals share its thread.
            tokio::task::yield_now().await;
        }
    }

    /// The limit covers connecting too. A renewal begins with over half its lease left, so there
    /// is time for another try.
    async fn ask(&self, server: &mut dyn Server, asks: &[Ask]) -> Result<Reply, String> {
        let limit = (self.lease / 4).clamp(SECOND, 10 * SECOND);
        match timeout(limit, server.exchange(asks)).await {
            Ok(reply) => reply.map_err(|error| log::one_line(&describe(&*error))),
            Err(_) => Err(format!("no answer within {}", display_duration(limit))),
        }
    }

    /// Awaits `work`, and meanwhile cancels each run whose lease is about to end.
    async fn guarding<T>(&self, context: &Context, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        loop {
            let deadline = self.expire(context);
            if let Ok(done) = timeout(until(context, deadline), &mut work).await {
                return done;
            }
        }
    }

    fn expire(&self, context: &Context) -> Nanos {
        let (lost, next) = self.desk.lock().expire(context.clock().now());
        self.carry_out(lost);
        next
    }
}

fn until(context: &Context, mono: Nanos) -> Duration {
    duration(mono - context.clock().now().mono).min(LONGEST_NAP)
}
