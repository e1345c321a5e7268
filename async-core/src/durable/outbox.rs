//! Stores new calls in the order made. Those that come during one commit share the next.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use tokio::sync::{Notify, watch};

use super::consumer::Inbox;
use super::context::{Context, PATIENCE, pause_after, shut_down, unavailable};
use super::receipt::Receipt;
use super::results::Results;
use crate::executor::Busy;
use crate::store::Fault;
use crate::store::calls::{self, Link, NewCall};
use crate::store::sql::Locked;
use crate::sync::Mutex;
use crate::task::{TaskError, TaskErrorKind};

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
    number: u64,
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

    /// The calls are stored together, or else all refused.
    pub(super) fn push(&self, calls: Vec<(Arc<Receipt>, NewCall)>) {
        let (executors, mut waiting) = (&self.context.executors, self.waiting.lock());
        // Asked twice, so that callers who are refused cannot keep the app busy.
        let busy =
            (executors.takes_calls().then(|| executors.busy())).filter(|_| executors.takes_calls());
        let is_full = waiting.calls.len() >= MOST_WAITING.0 || waiting.bytes >= MOST_WAITING.1;
        let Some(busy) = busy.filter(|_| !is_full) else {
            drop(waiting);
            let reason = "a million calls, or 512 MiB of arguments, are waiting to be stored; await `stored()`";
            let error = if is_full {
                TaskError::new(TaskErrorKind::Rejected, reason)
            } else {
                shut_down()
            };
            return calls
                .iter()
                .for_each(|(receipt, _)| receipt.refuse(error.clone()));
        };
        waiting.busy.get_or_insert(busy);
        let made = Instant::now();
        for (receipt, row) in calls {
            waiting.bytes += row.arguments.len();
            waiting.pushed += 1;
            let number = waiting.pushed;
            waiting.calls.push_back(Entry {
                receipt,
                row,
                made,
                number,
            });
        }
        drop(waiting);
        self.pushed.notify_one();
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
                self.context.is_storing_again.store(false, Relaxed);
                self.pushed.notified().await;
                continue;
            }
            let cancelled = Vec::from_iter(batch.extract_if(.., |it| it.receipt.is_resolved()));
            self.refuse(
                cancelled,
                TaskError::from(TaskErrorKind::Cancelled).expected(),
            );
            let settle = |batch, ids: Vec<_>| self.settle(batch, &ids, results, consumer);
            let Err((mut left, fault)) = store(&mut link, batch, settle).await else {
                failing = None;
                continue;
            };
            let (since, failures) = failing.get_or_insert((Instant::now(), 0));
            let is_late = |it: &mut Entry| it.made.max(*since).elapsed() >= PATIENCE;

            let mut late = Vec::from_iter(left.extract_if(.., is_late));
            let is_outage = !fault.is::<Locked>();
            {
                let waiting = &mut *self.waiting.lock();
                while is_outage && let Some(entry) = waiting.calls.pop_front_if(is_late) {
                    waiting.bytes -= entry.row.arguments.len();
                    late.push(entry);
                }
                waiting.bytes += left.iter().map(|it| it.row.arguments.len()).sum::<usize>();
                left.into_iter()
                    .rev()
                    .for_each(|it| waiting.calls.push_front(it));
            }
            self.refuse(late, unavailable(&fault));
            if is_outage {
                self.context.is_storing_again.store(true, Relaxed);
                self.context.note_failure(&fault);
                *failures += 1;
                tokio::time::sleep(pause_after(*failures, Duration::from_millis(250))).await;
            }
        }
    }

    fn next_batch(&self) -> Vec<Entry> {
        let (mut waiting, mut batch, mut bytes) = (self.waiting.lock(), Vec::new(), 0);
        let has_room = |calls, bytes| calls < LARGEST_BATCH.0 && bytes < LARGEST_BATCH.1;
        while let Some(entry) =
            (waiting.calls).pop_front_if(|it| has_room(batch.len(), bytes) || it.row.part > 0)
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

    fn settle(&self, batch: Vec<Entry>, ids: &[Option<i64>], results: &Results, consumer: &Inbox) {
        let stored = || (ids.iter().zip(&batch)).filter_map(|(id, it)| Some(((*id)?, it)));
        self.context.is_storing_again.store(false, Relaxed);
        self.context.note_answer();
        results.watch(stored().map(|(id, it)| (id, &it.receipt)));
        stored().for_each(|(id, it)| it.receipt.note_stored(id));
        consumer.note_calls(stored().map(|(_, it)| it.row.function));
        self.settled
            .send_modify(|settled| *settled += ids.len() as u64);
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
            self.settled
                .send_modify(|settled| *settled += entries.len() as u64);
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

/// Gives back the calls that are not stored, in order. A key that an open transaction has written
/// holds up only its own call and those behind that in line: the batch is halved until that is found.
async fn store(
    link: &mut Link,
    batch: Vec<Entry>,
    settle: impl Fn(Vec<Entry>, Vec<Option<i64>>),
) -> Result<(), (Vec<Entry>, Fault)> {
    let (mut rest, mut left, mut lines) = (vec![batch], Vec::new(), HashSet::new());
    let (began, mut last) = (Instant::now(), None);
    while let Some(mut batch) = rest.pop() {
        left.extend(batch.extract_if(.., |it| {
            it.row.line.as_ref().is_some_and(|it| lines.contains(it))
        }));
        let rows = Vec::from_iter(batch.iter().map(|it| &it.row));
        let fault = match calls::insert(link, &rows).await {
            Ok(ids) if ids.is_empty() => continue,
            Ok(ids) => {
                settle(batch, ids);
                continue;
            }
            Err(fault) => fault,
        };
        // With the whole table locked, every half would wait in turn.
        let goes_on = fault.is::<Locked>() && began.elapsed() < PATIENCE / 5;
        last = Some(fault);
        let cuts = Vec::from_iter((1..batch.len()).filter(|&at| batch[at].row.part == 0));
        match cuts.get(cuts.len() / 2) {
            Some(&middle) if goes_on => rest.extend([batch.split_off(middle), batch]),
            _ => {
                lines.extend(batch.iter().filter_map(|it| it.row.line.clone()));
                left.append(&mut batch);
                while !goes_on && let Some(batch) = rest.pop() {
                    left.extend(batch);
                }
            }
        }
    }
    left.sort_by_key(|it| it.number);
    last.map_or(Ok(()), |fault| Err((left, fault)))
}

/// Gathers the calls of one event, and gives them to the outbox when it is dropped.
pub(super) struct Together(
    pub(super) Arc<Outbox>,
    pub(super) Vec<(Arc<Receipt>, NewCall)>,
);

impl Drop for Together {
    fn drop(&mut self) {
        self.0.push(std::mem::take(&mut self.1));
    }
}
