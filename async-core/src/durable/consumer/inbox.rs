//! What the rest of the process tells the consumer, and the calls that the consumer holds.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Weak};

use tokio::sync::{Notify, watch};

use super::claim::{Acks, Claim};
use crate::durable::context::Context;
use crate::durable::receipt::Receipt;
use crate::executor::Busy;
use crate::store::calls::Ack;
use crate::sync::Mutex;
use crate::time::Nanos;

pub(in crate::durable) struct Inbox {
    context: Arc<Context>,
    news: Mutex<News>,
    pub(super) changed: Notify,
    /// By id, from the claim until its acknowledgement is committed.
    pub(super) held: Mutex<HashMap<i64, Arc<Claim>>>,
    /// Calls that someone here waits for, and that would not be claimed in their turn.
    wanted: Mutex<Vec<Weak<Receipt>>>,
    /// Calls whose handles have cancelled them, until the store knows.
    cancelled: Mutex<Vec<Weak<Receipt>>>,
    /// `None` while the consumer has something to do.
    pub(super) at_rest: watch::Sender<Option<Rest>>,
}

#[derive(Default)]
pub(super) struct News {
    pub(super) acks: Vec<(Arc<Claim>, Ack)>,
    /// The functions that may have new calls.
    pub(super) functions: BTreeSet<String>,
    /// Whether the store has changed in some other way.
    pub(super) must_look: bool,
    pub(super) has_wanted: bool,
    pub(super) is_last: bool,
    /// A test app is not idle until the consumer has dealt with the news.
    pub(super) busy: Option<Busy>,
    is_any: bool,
}

#[derive(Clone, Copy)]
pub(in crate::durable) struct Rest {
    /// When the next call is due, on the app's monotonic clock.
    pub(in crate::durable) due: Option<Nanos>,
    /// Counts the calls that have been claimed, and those acknowledged.
    pub(in crate::durable) steps: u64,
}

impl Inbox {
    pub(in crate::durable) fn new(context: Arc<Context>) -> Self {
        Self {
            context,
            news: Mutex::default(),
            changed: Notify::new(),
            held: Mutex::default(),
            wanted: Mutex::default(),
            cancelled: Mutex::default(),
            at_rest: watch::Sender::new(None),
        }
    }

    fn tell(&self, change: impl FnOnce(&mut News)) {
        let mut news = self.news.lock();
        change(&mut news);
        if std::mem::replace(&mut news.is_any, true) {
            return;
        }
        if self.context.is_test() {
            news.busy = Some(self.context.executors.busy());
            self.at_rest.send_replace(None);
        }
        drop(news);
        self.changed.notify_one();
    }

    pub(super) fn take(&self) -> News {
        std::mem::take(&mut self.news.lock())
    }

    /// Unless there is news.
    pub(super) fn rest(&self, rest: Rest) {
        let news = self.news.lock();
        if !news.is_any {
            self.at_rest.send_replace(Some(rest));
        }
    }

    pub(in crate::durable) fn note_calls<'a>(&self, functions: impl IntoIterator<Item = &'a str>) {
        self.tell(|news| {
            for function in functions {
                if !news.functions.contains(function) {
                    news.functions.insert(function.into());
                }
            }
        });
    }

    pub(in crate::durable) fn note_change(&self) {
        self.tell(|news| news.must_look = true);
    }

    pub(in crate::durable) fn want(&self, receipt: &Arc<Receipt>) {
        self.wanted.lock().push(Arc::downgrade(receipt));
        self.tell(|news| news.has_wanted = true);
    }

    pub(super) fn wanted(&self) -> Vec<Arc<Receipt>> {
        let mut wanted = self.wanted.lock();
        let mut receipts = Vec::from_iter(wanted.iter().filter_map(Weak::upgrade));
        *wanted = (receipts
            .iter()
            .filter(|it| !it.is_resolved())
            .map(Arc::downgrade))
        .collect();
        drop(wanted);
        receipts.retain(|it| !it.is_resolved());
        receipts
    }

    /// The claim that must end next for `receipt`'s call to end.
    pub(in crate::durable) fn next_for(&self, receipt: &Receipt) -> Option<Arc<Claim>> {
        let held = self.held.lock();
        match &receipt.line {
            None => held.get(&receipt.id()?).cloned(),
            Some(_) => held
                .values()
                .find(|claim| claim.is_next_for(receipt) && claim.run().is_some())
                .cloned(),
        }
    }

    /// Keeps the call from running here, for as long as `receipt` lives.
    pub(in crate::durable) fn note_cancelled(&self, receipt: &Arc<Receipt>) {
        self.cancelled.lock().push(Arc::downgrade(receipt));
        (receipt.id().and_then(|id| self.claim(id))).inspect(|claim| claim.cancel());
    }

    pub(super) fn cancelled(&self) -> BTreeSet<i64> {
        let mut cancelled = self.cancelled.lock();
        cancelled.retain(|it| it.strong_count() > 0);
        let receipts = Vec::from_iter(cancelled.iter().filter_map(Weak::upgrade));
        drop(cancelled);
        receipts.iter().filter_map(|it| it.id()).collect()
    }

    /// The consumer ends once it has nothing left to acknowledge.
    pub(in crate::durable) fn finish(&self) {
        self.tell(|news| news.is_last = true);
    }

    /// In a test app, has the consumer catch up with the clock.
    pub(in crate::durable) async fn catch_up(&self) -> Option<Rest> {
        self.note_change();
        let mut at_rest = self.at_rest.subscribe();
        *at_rest.wait_for(Option::is_some).await.ok()?
    }

    pub(in crate::durable) fn claim(&self, id: i64) -> Option<Arc<Claim>> {
        self.held.lock().get(&id).cloned()
    }

    /// Gives how many there were.
    pub(in crate::durable) fn forget_claims(&self) -> usize {
        let (held, _news) = (std::mem::take(&mut *self.held.lock()), self.take());
        self.at_rest.send_replace(Some(Rest {
            due: None,
            steps: 0,
        }));
        held.len()
    }

    pub(in crate::durable) fn claims(&self) -> Vec<Arc<Claim>> {
        self.held.lock().values().cloned().collect()
    }
}

impl Acks for Inbox {
    fn acknowledge(&self, claim: Arc<Claim>, ack: Ack) {
        self.tell(|news| news.acks.push((claim, ack)));
    }
}
