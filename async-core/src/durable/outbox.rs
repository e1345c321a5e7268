//! Stores new calls in the order made. Those that come during one commit share the next.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{Notify, watch};

use super::consumer::Inbox;
use super::context::{Context, pause_after, shut_down, unavailable};
use super::receipt::Receipt;
use super::results::Results;
use crate::executor::Busy;
use crate::store::calls::{self, NewCall};
use crate::sync::Mutex;
use crate::task::{TaskError, TaskErrorKind};

/// How long a call waits for a store that fails. A restart or a failover is usually over by then.
pub(super) const PATIENCE: Duration = Duration::from_secs(10);
const MOST_WAITING: (usize, usize) = (1_000_000, 512 << 20);
/// Calls, and bytes of arguments.
const LARGEST_BATCH: (usize, usize) = (2000, 4 << 20);

pub(super) struct Outbox {
    context: Arc<Context>,
    waiting: Mutex<Waiting>,
    pushed: Notify,
    /// How many calls have been stored or refused.
    settled: watch::Sender<u64>,
}

#[derive(Default)]
struct Waiting {
    calls: VecDeque<Entry>,
    bytes: usize,
    pushed: u64,
    /// The drain waits for the calls.
    busy: Option<Busy>,
}

struct Entry {
    receipt: Arc<Receipt>,
    row: NewCall,
    made: Instant,
}

impl Outbox {
    pub(super) fn new(context: Arc<Context>) -> Self {
        Self {
            context,
            waiting: Mutex::default(),
            pushed: Notify::new(),
            settled: watch::Sender::new(0),
        }
    }

    pub(super) fn push(&self, receipt: &Arc<Receipt>, row: NewCall) -> Result<(), TaskError> {
        let (executors, mut waiting) = (&self.context.executors, self.waiting.lock());
        // Asked twice, so that callers who are refused cannot keep the app busy.
        let busy =
            (executors.takes_calls().then(|| executors.busy())).filter(|_| executors.takes_calls());
        let busy = busy.ok_or_else(shut_down)?;
        if waiting.calls.len() >= MOST_WAITING.0 || waiting.bytes >= MOST_WAITING.1 {
            let reason = "a million calls, or 512 MiB of arguments, are waiting to be stored; await `stored()`";
            return Err(TaskError::new(TaskErrorKind::Rejected, reason));
        }
        waiting.busy.get_or_insert(busy);
        waiting.bytes += row.arguments.len();
        waiting.pushed += 1;
        let (receipt, made) = (Arc::clone(receipt), Instant::now());
        waiting.calls.push_back(Entry { receipt, row, made });
        drop(waiting);
        self.pushed.notify_one();
        Ok(())
    }

    /// Resolves once the calls that have been made so far are stored, or have been refused.
    pub(super) fn flushed(&self) -> impl Future<Output = ()> + use<> {
        let (pushed, mut settled) = (self.waiting.lock().pushed, self.settled.subscribe());
        async move { _ = settled.wait_for(|&settled| settled >= pushed).await }
    }

    pub(super) async fn run(&self, results: &Results, consumer: &Inbox) {
        let mut link = self.context.link(None);
        let mut failing: Option<(Instant, u32)> = None;
        loop {
            let mut batch = self.next_batch();
            if batch.is_empty() {
                failing = None;
                self.pushed.notified().await;
                continue;
            }
            let taken = batch.len();
            let cancelled = Vec::from_iter(batch.extract_if(.., |it| it.receipt.is_resolved()));
            self.refuse(
                cancelled,
                TaskError::from(TaskErrorKind::Cancelled).expected(),
            );
            let rows = Vec::from_iter(batch.iter().map(|it| &it.row));
            let fault = match calls::insert(&mut link, &rows).await {
                Ok(ids) => {
                    failing = None;
                    self.context.note_answer();
                    self.settle(batch, &ids, results, consumer);
                    self.settled.send_modify(|settled| *settled += taken as u64);
                    continue;
                }
                Err(fault) => fault,
            };
            self.context.note_failure(&fault);
            let (since, failures) = failing.get_or_insert((Instant::now(), 0));
            let dropped = taken - batch.len();
            let late = self.put_back(batch, *since);
            self.settled
                .send_modify(|settled| *settled += (dropped + late.len()) as u64);
            self.refuse(late, unavailable(&fault));
            *failures += 1;
            tokio::time::sleep(pause_after(*failures, Duration::from_millis(250))).await;
        }
    }

    fn next_batch(&self) -> Vec<Entry> {
        let (mut waiting, mut batch, mut bytes) = (self.waiting.lock(), Vec::new(), 0);
        while batch.len() < LARGEST_BATCH.0
            && bytes < LARGEST_BATCH.1
            && let Some(entry) = waiting.calls.pop_front()
        {
            bytes += entry.row.arguments.len();
            batch.push(entry);
        }
        waiting.bytes -= bytes;
        if batch.is_empty() {
            waiting.calls.shrink_to(LARGEST_BATCH.0);
            waiting.busy = None;
        }
        batch
    }

    /// Gives the calls that have waited too long for a store that has failed `since` then.
    fn put_back(&self, batch: Vec<Entry>, since: Instant) -> Vec<Entry> {
        let waiting = &mut *self.waiting.lock();
        batch
            .into_iter()
            .rev()
            .for_each(|it| waiting.calls.push_front(it));
        let late = (waiting.calls).partition_point(|it| it.made.max(since).elapsed() >= PATIENCE);
        let late = waiting.calls.drain(..late).collect();
        waiting.bytes = waiting.calls.iter().map(|it| it.row.arguments.len()).sum();
        late
    }

    fn settle(&self, batch: Vec<Entry>, ids: &[Option<i64>], results: &Results, consumer: &Inbox) {
        let stored = || (ids.iter().zip(&batch)).filter_map(|(id, it)| Some(((*id)?, it)));
        results.watch(stored().map(|(id, it)| (id, &it.receipt)));
        stored().for_each(|(id, it)| it.receipt.note_stored(id));
        consumer.note_calls(stored().map(|(_, it)| it.row.function));
        let duplicates = batch.into_iter().zip(ids).filter(|(_, id)| id.is_none());
        let duplicates = Vec::from_iter(duplicates.map(|(entry, _)| entry));
        if !duplicates.is_empty() {
            self.context.executors.offload(move || {
                for Entry { receipt, row, .. } in duplicates {
                    receipt.refuse(TaskError::duplicate(&row.key.unwrap_or_default()));
                }
            });
        }
    }

    fn refuse(&self, entries: Vec<Entry>, error: TaskError) {
        if !entries.is_empty() {
            let refuse = move || {
                entries
                    .into_iter()
                    .for_each(|it| it.receipt.refuse(error.clone()))
            };
            self.context.executors.offload(refuse);
        }
    }

    /// Refuses what a drain that gave up has left.
    pub(super) fn close(&self) {
        let left = std::mem::take(&mut self.waiting.lock().calls);
        self.settled.send_replace(u64::MAX);
        left.into_iter()
            .for_each(|it| it.receipt.refuse(shut_down()));
    }
}
