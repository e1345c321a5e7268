//! Claims calls and acknowledges them, on the app's own thread, which runs no user code.
//!
//! It has one request under way at a time, and what happens meanwhile goes into the next. With
//! nothing to write, it *looks*: soon after any activity, and then ever more seldom.

mod claim;
mod inbox;
mod leases;
mod queues;
mod rules;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use futures_util::future::{OptionFuture, join};
use tokio::time::{sleep, timeout};

use self::claim::{Claim, Origin};
pub(super) use self::inbox::Inbox;
use self::inbox::Rest;
use self::queues::{Purpose, Queues};
use super::context::{Context, POLL, pause_after};
use super::plan::Function;
use super::results::Results;
use crate::config::Consume;
use crate::executor::{Busy, Stage};
use crate::store::Fault;
use crate::store::calls::{self, Ack, Batch, Claimed, Link, Next, Pick};
use crate::time::{Nanos, duration};

const SOONEST_LOOK: Duration = Duration::from_millis(3);
const ACKS_APART: usize = 500;
/// How often calls that are held have their progress stored, and their leases checked.
const TEND_EVERY: Duration = Duration::from_millis(250);

/// What the consumer tells the other parts.
#[derive(Clone)]
pub(super) struct Outlets {
    pub(super) results: Arc<Results>,
    /// Woken when it has written rows that will need pruning.
    pub(super) has_kept_rows: Arc<tokio::sync::Notify>,
    /// Whether a test's `advance` waits for the runs that start now.
    pub(super) is_followed: Arc<AtomicBool>,
}

pub(super) struct Consumer {
    context: Arc<Context>,
    inbox: Arc<Inbox>,
    outlets: Outlets,
    link: Link,
    second_link: Link,
    functions: BTreeMap<&'static str, Function>,
    queues: Queues,
    /// What the next exchange writes.
    batch: Batch,
    /// Those of the batch's acknowledgements, and of its renewals.
    acknowledged: Vec<Arc<Claim>>,
    renewing: Vec<Arc<Claim>>,
    has_wanted: bool,
    /// When the first lease in the store ends, on the app's monotonic clock.
    recover_at: Option<Nanos>,
    last_active: Instant,
    next_look: Instant,
    /// Looks take no more than a twentieth of the time.
    no_look_before: Instant,
    next_tend: Instant,
    next_check: Instant,
    failures: u32,
    /// After an outage, the other processes get time to renew their leases.
    no_recovery_before: Nanos,
    steps: u64,
    is_last: bool,
    busy: Option<Busy>,
}

impl Consumer {
    pub(super) fn new(
        context: Arc<Context>,
        inbox: Arc<Inbox>,
        outlets: Outlets,
        functions: BTreeMap<&'static str, Function>,
        consume: Consume,
    ) -> Self {
        let (hearer, now) = (Arc::clone(&inbox), Instant::now());
        let listener = Arc::new(move |function: &str| hearer.note_calls([function]));
        let listens = consume != Consume::Only(Vec::new()) && !functions.is_empty();
        Self {
            link: context.link(listens.then_some(listener)),
            second_link: context.link(None),
            queues: Queues::new(&functions, consume),
            context,
            inbox,
            outlets,
            functions,
            batch: Batch::default(),
            acknowledged: Vec::new(),
            renewing: Vec::new(),
            has_wanted: false,
            recover_at: None,
            last_active: now.checked_sub(POLL).unwrap_or(now),
            next_look: now,
            no_look_before: now,
            next_tend: now,
            next_check: now,
            failures: 0,
            no_recovery_before: 0,
            steps: 0,
            is_last: false,
            busy: None,
        }
    }

    /// Ends after [`Inbox::finish`].
    pub(super) async fn run(mut self) {
        let (inbox, lease) = (Arc::clone(&self.inbox), self.context.lease);
        let consume = async {
            loop {
                self.read_news();
                if self.is_last && self.batch.acks.is_empty() {
                    return;
                }
                match self.step().await {
                    Ok(true) => {}
                    Ok(false) => self.rest().await,
                    Err(fault) => self.fail(&fault).await,
                }
            }
        };
        let keep_order = leases::keep_order(&inbox, lease);
        futures_util::future::select(std::pin::pin!(consume), std::pin::pin!(keep_order)).await;
    }

    fn mono(&self) -> Nanos {
        self.context.executors.timer().clock().now().mono
    }

    fn read_news(&mut self) {
        let (news, now) = (self.inbox.take(), Instant::now());
        self.busy = news.busy.or(self.busy.take());
        self.is_last |= news.is_last;
        self.has_wanted |= news.has_wanted || !news.functions.is_empty();
        for function in &news.functions {
            self.batch.has_arrivals |= self.queues.mark_due(function);
        }
        if news.must_look {
            self.look_soon();
            self.next_tend = now;
        }
        for (claim, ack) in news.acks {
            let pool = self.queues.pools.entry(claim.pool).or_default();
            pool.calls -= 1;
            self.queues.alone -= usize::from(claim.origin == Origin::Alone);
            let started = claim.state.lock().started;
            if started.is_some_and(|it| now - it < rules::AHEAD) {
                pool.note_brief(now);
            }
            // The next in its line is most likely of the same function, and so claimed along with this.
            if ack.line.is_some() {
                self.queues.mark_due(claim.function.task.name());
            }
            self.acknowledged.push(claim);
            self.batch.acks.push(ack);
        }
    }

    fn look_soon(&mut self) {
        self.last_active = Instant::now();
        let soon = match self.context.is_test() {
            true => self.last_active,
            false => (self.last_active + SOONEST_LOOK).max(self.no_look_before),
        };
        self.next_look = self.next_look.min(soon);
    }

    /// Makes one request, if any is called for.
    async fn step(&mut self) -> Result<bool, Fault> {
        if !self.is_last && self.next_look <= Instant::now() {
            self.look().await?;
            // Only a write shows that an outage is over. Taking in arrivals is a harmless one.
            self.batch.has_arrivals |= self.context.outage().is_some();
        }
        let checked = self.tend();
        let purposes = self.choose();
        if self.has_work() {
            // A renewal gives the same answer as a check.
            if !checked.is_empty() {
                self.renewing = checked;
            }
            self.batch.renew = leases::ids(&self.renewing);
            self.exchange(purposes).await?;
        } else if !checked.is_empty() {
            let ours = calls::standing(&mut self.link, &leases::ids(&checked)).await?;
            leases::hear(&checked, ours, None);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn has_work(&self) -> bool {
        let Batch {
            acks,
            progress,
            recover,
            has_arrivals,
            picks,
            ..
        } = &self.batch;
        let has_writes = acks.len() + self.renewing.len() + progress.len() + picks.len() > 0;
        has_writes || recover.is_some() || *has_arrivals
    }

    async fn look(&mut self) -> Result<(), Fault> {
        // Connecting is no part of what a look costs.
        self.link.sql().await?;
        let (began, before) = (Instant::now(), self.mono());
        let look = calls::look(&mut self.link).await?;
        let (now, is_test) = (Instant::now(), self.context.is_test());
        // A virtual clock may have been moved since the store read it.
        let mono = if is_test { before } else { self.mono() };
        self.queues.learn(&look, mono);
        (self.queues).warn_of_unclaimed(&self.context.executors, &look, self.context.lease);
        self.recover_at = (look.lease_until).map(|it| mono + Nanos::from(it - look.now) * 1000);
        self.batch.has_arrivals |= look.has_arrivals;
        self.has_wanted = true;
        self.no_look_before = now + (20 * (now - began)).min(POLL);
        let pause = (3 * (now - self.last_active)).clamp(SOONEST_LOOK, POLL);
        // Nobody else writes to a test app's store, but its executors may be resized or resumed.
        let pause = if is_test { POLL } else { pause };
        self.next_look = (now + pause).max(self.no_look_before);
        Ok(())
    }

    /// Sees to the calls that are held. Gives those to ask after, in case they have been cancelled.
    fn tend(&mut self) -> Vec<Arc<Claim>> {
        let now = Instant::now();
        if now < self.next_tend {
            return Vec::new();
        }
        self.next_tend = now + TEND_EVERY.min(self.context.lease / 10);
        let mut claims = self.inbox.claims();
        self.give_back_surplus(&claims, now);
        self.renewing = leases::due_for_renewal(&claims, self.context.lease);
        self.batch.progress = leases::new_progress(&claims);
        if now < self.next_check {
            return Vec::new();
        }
        self.next_check = now + POLL;
        claims.retain(|claim| !claim.state.lock().is_acknowledged);
        claims
    }

    /// Calls that have been fetched ahead, and would now wait long, go back for other processes.
    fn give_back_surplus(&mut self, claims: &[Arc<Claim>], now: Instant) {
        let executors = &self.context.executors;
        let is_waiting = |it: &&Arc<Claim>| it.origin != Origin::Wanted && !it.status().0;
        let mut waiting = Vec::from_iter(claims.iter().filter(is_waiting));
        waiting.sort_unstable_by_key(|claim| (claim.pool, std::cmp::Reverse(claim.call.at)));
        for waiting in waiting.chunk_by(|a, b| a.pool == b.pool) {
            let placement = self.queues.placement(executors, waiting[0].function);
            let placement = placement.filter(|_| !executors.has_reached(Stage::Stopping));
            let pool = self.queues.pools.entry(waiting[0].pool).or_default();
            let stalled = placement.as_ref().filter(|it| {
                pool.is_stalled(it, now) && waiting.iter().any(|it| now - it.since >= rules::STALL)
            });
            let kept = match placement.as_ref().filter(|_| stalled.is_none()) {
                // Twice the target, so that a pace that wavers gives nothing back.
                Some(placement) => pool.target(placement, now).saturating_mul(2),
                None => 0,
            };
            let surplus = waiting.iter().take(pool.calls.saturating_sub(kept));
            surplus.for_each(|claim| claim.give_back_unstarted());
            if let Some(placement) = stalled {
                pool.stalled_at = placement.busy_mark();
            }
        }
    }

    /// Decides what the next exchange claims.
    fn choose(&mut self) -> Vec<Purpose> {
        let (executors, mono) = (Arc::clone(&self.context.executors), self.mono());
        let mut picks = Vec::new();
        if std::mem::take(&mut self.has_wanted) && !self.is_last {
            picks = self.wanted();
        }
        if !executors.has_reached(Stage::Stopping) {
            picks.extend(self.queues.picks(&executors, self.context.lease, mono));
            let is_due = self
                .recover_at
                .is_some_and(|at| at.max(self.no_recovery_before) <= mono);
            self.batch.recover = is_due.then_some(rules::ALONE_AFTER);
        }
        let purposes;
        (self.batch.picks, purposes) = picks.into_iter().unzip();
        purposes
    }

    /// For a call that waits for its turn, it is the call that has the turn that must run first.
    fn wanted(&mut self) -> Vec<(Pick, Purpose)> {
        let executors = &self.context.executors;
        let (mut by_name, mut lines) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for receipt in self.inbox.wanted() {
            match (
                &receipt.line,
                receipt.id().filter(|&id| self.inbox.claim(id).is_none()),
            ) {
                (_, None) => {}
                (Some(line), Some(_)) => lines.push(line.clone()),
                (None, Some(id)) => by_name.entry(&**receipt.task.name()).or_default().push(id),
            }
        }
        if executors.has_reached(Stage::Draining) || by_name.is_empty() && lines.is_empty() {
            return Vec::new();
        }
        let picks = self.functions.iter().filter_map(|(&name, &function)| {
            let pick = match by_name.remove(name) {
                Some(ids) => Pick::These(ids),
                None if function.task.is_ordered && !lines.is_empty() => {
                    Pick::Turns(name, lines.clone())
                }
                None => return None,
            };
            self.queues.placement(executors, function)?;
            let origin = Origin::Wanted;
            Some((pick, Purpose { function, origin }))
        });
        picks.collect()
    }

    async fn exchange(&mut self, purposes: Vec<Purpose>) -> Result<(), Fault> {
        // A call that was lost, and has been claimed here again, answers to its new claim alone.
        {
            let held = self.inbox.held.lock();
            (self.batch.acks)
                .retain(|ack| held.get(&ack.id).is_some_and(|it| it.number == ack.claim));
        }
        let (number, lease, sent) = (fastrand::i64(1..), self.context.lease, Instant::now());
        // A server deletes a large batch on another core while it claims the next. Turns pass in one commit.
        let is_apart = self.batch.acks.len() >= ACKS_APART
            && !self.context.database.is_embedded()
            && self.batch.acks.iter().all(|ack| ack.line.is_none());
        let mut apart = Batch::default();
        if is_apart {
            std::mem::swap(&mut apart.acks, &mut self.batch.acks);
        }
        let acknowledge =
            is_apart.then(|| calls::exchange(&mut self.second_link, &apart, number, lease));
        let claim = async {
            let mut done = calls::exchange(&mut self.link, &self.batch, number, lease).await?;
            // Those that it leaves without arguments are given back.
            let fetched = calls::fetch(&mut self.link, &mut done.claimed).await;
            Ok::<_, Fault>((done, fetched))
        };
        let (acknowledged, claimed) = join(OptionFuture::from(acknowledge), claim).await;
        self.batch.acks.append(&mut apart.acks);
        let (done, fetched) = claimed?;
        let (mut batch, took) = (std::mem::take(&mut self.batch), sent.elapsed());
        let acknowledged = acknowledged.transpose().map(drop);
        match acknowledged {
            Ok(()) => self.note_acknowledged(&batch.acks),
            Err(_) => self.batch.acks = std::mem::take(&mut batch.acks),
        }
        leases::hear(
            &std::mem::take(&mut self.renewing),
            done.renewed,
            Some(sent + lease),
        );

        let mut must_look = batch.recover.is_some();
        for ((pick, purpose), claimed) in batch.picks.iter().zip(purposes).zip(done.claimed) {
            must_look |= self.queues.note_claimed(pick, &claimed);
            self.launch(claimed, &purpose, (number, sent + lease));
        }
        for function in &done.ready {
            self.queues.mark_due(function);
        }
        self.batch.has_arrivals = done.has_arrivals;
        self.has_wanted |= !done.ready.is_empty();
        if must_look
            || batch
                .acks
                .iter()
                .any(|it| matches!(it.next, Next::GiveBack | Next::Retry { .. }))
        {
            self.look_soon();
        }
        self.recover_at.take_if(|_| batch.recover.is_some());
        if self.context.database.is_embedded() && took > SOONEST_LOOK && !self.context.is_test() {
            // Other writers, the application's too, only get the file if they find it free.
            sleep((took / 8).min(10 * SOONEST_LOOK)).await;
        }
        acknowledged.and(fetched)?;
        self.failures = 0;
        self.context.note_answer();
        Ok(())
    }

    fn note_acknowledged(&mut self, acks: &[Ack]) {
        self.steps += acks.len() as u64;
        let mut held = self.inbox.held.lock();
        for claim in &self.acknowledged {
            // If it had been lost, this process may have claimed it again.
            if held
                .get(&claim.id())
                .is_some_and(|it| Arc::ptr_eq(it, claim))
            {
                held.remove(&claim.id());
            }
        }
        drop(held);
        self.acknowledged.clear();
        self.outlets.results.hurry(acks.iter().map(|ack| ack.id));
        if acks.iter().any(|ack| matches!(ack.next, Next::End(_))) {
            self.outlets.has_kept_rows.notify_one();
        }
        for ack in acks.iter().filter(|_| self.context.is_test()) {
            if let Next::Retry { after, .. } = ack.next {
                self.end_backoff_in_real_time(ack, after);
            }
        }
    }

    /// In a test app, a backoff ends with real time or with `advance`, whichever comes first. `idle`
    /// sits out a brief one.
    fn end_backoff_in_real_time(&self, &Ack { id, attempts, .. }: &Ack, after: Duration) {
        let (context, inbox) = (Arc::clone(&self.context), Arc::clone(&self.inbox));
        let busy = (after.as_secs() == 0).then(|| context.executors.busy());
        tokio::spawn(async move {
            sleep(after).await;
            _ = calls::hasten(&mut *context.queries.lock().await, id, attempts).await;
            inbox.note_change();
            drop(busy);
        });
    }

    fn launch(
        &mut self,
        claimed: Vec<Claimed>,
        &Purpose { function, origin }: &Purpose,
        lease: (i64, Instant),
    ) {
        let executors = &self.context.executors;
        let Some(placement) = executors
            .placement(function.task)
            .filter(|_| !claimed.is_empty())
        else {
            return;
        };
        self.steps += claimed.len() as u64;
        self.queues.pools.entry(placement.index).or_default().calls += claimed.len();
        self.queues.alone += claimed.len() * usize::from(origin == Origin::Alone);
        let is_late = origin != Origin::Wanted && executors.has_reached(Stage::Stopping);
        let cancelled = self.inbox.cancelled();
        let claims = Vec::from_iter(claimed.into_iter().map(|mut call| {
            call.arguments
                .take_if(|_| is_late || cancelled.contains(&call.at.id));
            Claim::new(
                self.inbox.clone(),
                lease,
                call,
                (function, placement.index, origin),
            )
        }));
        let mut held = self.inbox.held.lock();
        let lost = Vec::from_iter(
            claims
                .iter()
                .filter_map(|it| held.insert(it.id(), Arc::clone(it))),
        );
        drop(held);
        lost.iter().for_each(|claim| claim.give_back());
        let is_followed = self.outlets.is_followed.load(SeqCst);
        claims
            .iter()
            .for_each(|it| it.launch(executors, &placement, is_followed));

        // Whoever waits for one of them can lend it a slot now.
        let mut wanted = self.inbox.wanted();
        wanted.retain(|receipt| claims.iter().any(|claim| claim.is_next_for(receipt)));
        if !wanted.is_empty() {
            executors.offload(move || wanted.iter().for_each(|it| it.call.wake_waiter()));
        }
    }

    async fn fail(&mut self, fault: &Fault) {
        let lease = self.context.lease;
        self.context.note_failure(fault);
        self.failures += 1;
        sleep(pause_after(self.failures, (lease / 10).min(POLL))).await;
        // The acknowledgements stay. The rest is worked out anew.
        self.batch = Batch {
            acks: std::mem::take(&mut self.batch.acks),
            ..Batch::default()
        };
        self.renewing.clear();
        self.no_recovery_before = self.mono() + crate::time::nanos(lease / 3);
        (self.next_tend, self.next_look) = (Instant::now(), Instant::now());
    }

    async fn rest(&mut self) {
        let (now, mono) = (Instant::now(), self.mono());
        let due = self.queues.next_due(mono);
        let recover_at = self.recover_at.map(|at| at.max(self.no_recovery_before));
        let waits = [
            Some(self.next_look.saturating_duration_since(now)),
            (!self.inbox.held.lock().is_empty())
                .then(|| self.next_tend.saturating_duration_since(now)),
            (due.into_iter()
                .chain(recover_at.filter(|&at| at > mono))
                .min())
            .filter(|_| !self.context.is_test())
            .map(|at| duration(at - mono)),
        ];
        let wait = waits.into_iter().flatten().min().unwrap_or(POLL);
        if self.context.is_test() && self.next_look > now {
            self.inbox.rest(Rest {
                due,
                steps: self.steps,
            });
            self.busy = None;
        }
        _ = timeout(wait, self.inbox.changed.notified()).await;
    }
}
