//! Resolves the handles of stored calls, by asking the store how they ended. So it is the same
//! whichever process ran them.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use tokio::sync::Notify;
use tokio::time::timeout;

use super::context::{Context, POLL};
use super::receipt::Receipt;
use crate::executor::{Busy, Stage};
use crate::store::calls;
use crate::sync::Mutex;
use crate::task::{TaskError, TaskErrorKind};

/// Most handles are dropped as soon as their calls are stored, and are not worth a query.
const FIRST_ASK: Duration = Duration::from_millis(5);

pub(super) struct Results {
    context: Arc<Context>,
    watched: Mutex<Watched>,
    changed: Notify,
}

#[derive(Default)]
struct Watched {
    /// Each with the time since when.
    by_id: HashMap<i64, (Weak<Receipt>, Instant)>,
    /// When the next query is due, if any is.
    due: Option<Instant>,
    /// Known to have ended.
    ended: Vec<i64>,
    /// Keeps a test app from being idle until those have been resolved.
    busy: Option<Busy>,
}

impl Results {
    pub(super) fn new(context: Arc<Context>) -> Self {
        Self {
            context,
            watched: Mutex::default(),
            changed: Notify::new(),
        }
    }

    pub(super) fn watch<'a>(&self, stored: impl Iterator<Item = (i64, &'a Arc<Receipt>)>) {
        let (now, mut watched) = (Instant::now(), self.watched.lock());
        // The outbox has the only other reference to a receipt that nobody waits for.
        let alive = stored.filter(|(_, receipt)| Arc::strong_count(receipt) > 1);
        (watched.by_id).extend(alive.map(|(id, it)| (id, (Arc::downgrade(it), now))));
        self.ask_by(&mut watched, now + FIRST_ASK);
    }

    fn ask_by(&self, watched: &mut Watched, then: Instant) {
        if !watched.by_id.is_empty() && watched.due.is_none_or(|due| then < due) {
            watched.due = Some(then);
            self.changed.notify_one();
        }
    }

    /// This process has just ended these calls, or given them back.
    pub(super) fn hurry(&self, ids: impl Iterator<Item = i64>) {
        let watched = &mut *self.watched.lock();
        if watched.by_id.is_empty() {
            return;
        }
        (watched.ended).extend(ids.filter(|id| watched.by_id.contains_key(id)));
        if !watched.ended.is_empty() {
            watched
                .busy
                .get_or_insert_with(|| self.context.executors.busy());
            self.changed.notify_one();
        }
    }

    /// Has each handle polled again, and asks after all of them now.
    pub(super) fn review(&self) {
        let mut watched = self.watched.lock();
        self.ask_by(&mut watched, Instant::now());
        let receipts = Vec::from_iter(watched.by_id.values().filter_map(|it| it.0.upgrade()));
        drop(watched);
        if !receipts.is_empty() {
            let wake = move || receipts.iter().for_each(|it| it.call.wake_waiter());
            self.context.executors.offload(wake);
        }
    }

    /// `held` gives the calls that this process has claimed.
    pub(super) async fn run(&self, held: impl Fn() -> HashSet<i64>) {
        loop {
            let (ids, is_all, busy) = self.next();
            if ids.is_empty() {
                let due = self.watched.lock().due;
                let wait = due.map_or(Duration::MAX, |it| {
                    it.saturating_duration_since(Instant::now())
                });
                _ = timeout(wait, self.changed.notified()).await;
                continue;
            }
            let (began, is_draining) = (
                Instant::now(),
                self.context.executors.has_reached(Stage::Draining),
            );
            self.ask(&ids, is_draining.then(&held)).await;
            drop(busy);
            if is_all {
                // Asking after a great many takes no more than a fifth of the time.
                let rested = Instant::now() + (4 * began.elapsed()).min(4 * POLL);
                let mut watched = self.watched.lock();
                watched.due = watched.due.map(|due| due.max(rested));
            }
        }
    }

    /// The calls to ask after now, and whether those are all.
    fn next(&self) -> (Vec<i64>, bool, Option<Busy>) {
        let (now, watched) = (Instant::now(), &mut *self.watched.lock());
        let (mut ids, busy) = (std::mem::take(&mut watched.ended), watched.busy.take());
        if watched.due.is_none_or(|due| now < due) {
            return (ids, false, busy);
        }
        watched
            .by_id
            .retain(|_, (receipt, _)| receipt.strong_count() > 0);
        // So a result comes at most an eighth later than it might.
        let youngest = watched.by_id.values().map(|(_, since)| now - *since).min();
        watched.due = youngest.map(|age| now + (age / 8).clamp(FIRST_ASK, POLL));
        let old = watched
            .by_id
            .iter()
            .filter(|(_, (_, since))| now - *since >= FIRST_ASK);
        ids.extend(old.map(|(id, _)| id));
        (ids, true, busy)
    }

    /// At the end of the drain.
    pub(super) async fn finish(&self) {
        let ids = Vec::from_iter(self.watched.lock().by_id.keys().copied());
        if !ids.is_empty() {
            self.ask(&ids, Some(HashSet::new())).await;
        }
    }

    /// A drain waits only for the calls that are `held` here, so the others' handles give up.
    async fn ask(&self, ids: &[i64], held: Option<HashSet<i64>>) {
        let ended = calls::ended_among(&mut *self.context.queries.lock().await, ids).await;
        let is_left = |id: &&i64| {
            held.as_ref()
                .is_some_and(|it| ended.is_err() || !it.contains(id))
        };
        let left = Vec::from_iter(ids.iter().filter(is_left));
        let mut watched = self.watched.lock();
        let mut take = |id: &i64| watched.by_id.remove(id)?.0.upgrade();
        let ended = ended.into_iter().flatten();
        let ended = Vec::from_iter(ended.filter_map(|it| Some((take(&it.id)?, it))));
        let left = Vec::from_iter(left.into_iter().filter_map(take));
        drop(watched);
        if !(ended.is_empty() && left.is_empty()) {
            self.context.executors.offload(move || {
                ended.iter().for_each(|(receipt, ended)| receipt.end(ended));
                left.iter().for_each(|it| it.resolve(Err(left_in_store())));
            });
        }
    }

    /// Gives up on the handles that are left.
    pub(super) fn close(&self) {
        let watched = std::mem::take(&mut *self.watched.lock());
        let receipts = watched.by_id.into_values().filter_map(|it| it.0.upgrade());
        receipts.for_each(|it| it.resolve(Err(left_in_store())));
    }
}

fn left_in_store() -> TaskError {
    let reason = "the app shut down first; the call stays in the store, and will run";
    TaskError::new(TaskErrorKind::NotRunning, reason)
}
