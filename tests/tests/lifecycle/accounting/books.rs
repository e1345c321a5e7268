//! What happened to each call, kept apart from the library's own counts.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard};

use async_core::{Failure, FailureKind, Outcome, TaskError, TaskErrorKind};

pub(super) const OUTCOMES: [Outcome; 6] = [
    Outcome::Succeeded,
    Outcome::Failed,
    Outcome::Rejected,
    Outcome::Cancelled,
    Outcome::TimedOut,
    Outcome::NotRunning,
];

type Tally = [AtomicU64; OUTCOMES.len()];

pub(super) struct Books {
    calls: AtomicUsize,
    entries: Vec<Mutex<Entry>>,
    received: Tally,
    reported: Tally,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Entry {
    /// Whether the body can end well.
    pub(super) may_succeed: bool,
    pub(super) detached: bool,
    pub(super) cancelled: bool,
    pub(super) starts: u8,
    drops: u8,
    receipts: u8,
    reports: u8,
}

/// The argument of a call, which counts its drops.
pub(super) struct Token {
    pub(super) id: usize,
    pub(super) books: Arc<Books>,
}

impl Drop for Token {
    fn drop(&mut self) {
        self.books.entry(self.id).drops += 1;
    }
}

fn add(tally: &Tally, outcome: Outcome) {
    let index = OUTCOMES.iter().position(|&it| it == outcome).unwrap();
    tally[index].fetch_add(1, SeqCst);
}

fn outcome_of(kind: FailureKind) -> Outcome {
    match kind {
        FailureKind::Error | FailureKind::Panicked => Outcome::Failed,
        FailureKind::Rejected => Outcome::Rejected,
        FailureKind::Cancelled => Outcome::Cancelled,
        FailureKind::TimedOut => Outcome::TimedOut,
        FailureKind::NotRunning => Outcome::NotRunning,
        other => panic!("no call ends as {other:?}"),
    }
}

impl Books {
    pub(super) fn new(most_calls: usize) -> Self {
        Self {
            calls: AtomicUsize::new(0),
            entries: (0..most_calls).map(|_| Mutex::default()).collect(),
            received: Tally::default(),
            reported: Tally::default(),
        }
    }

    pub(super) fn open(self: &Arc<Self>) -> Token {
        Token {
            id: self.calls.fetch_add(1, SeqCst),
            books: Arc::clone(self),
        }
    }

    pub(super) fn entry(&self, id: usize) -> MutexGuard<'_, Entry> {
        self.entries[id].lock().unwrap()
    }

    pub(super) fn note_receipt(&self, id: usize, result: Result<Result<usize, usize>, TaskError>) {
        let (owner, outcome) = match result.map_err(|error| TaskErrorKind::into(error.kind())) {
            Ok(Ok(owner)) => (owner, Outcome::Succeeded),
            Ok(Err(owner)) => (owner, Outcome::Failed),
            Err(kind) => (id, outcome_of(kind)),
        };
        // Another call's result would leave this one without a receipt.
        self.entry(id).receipts += u8::from(owner == id);
        add(&self.received, outcome);
    }

    pub(super) fn note_report(&self, failure: &Failure) {
        let id = failure.args().trim_start_matches("id = ").parse().unwrap();
        self.entry(id).reports += 1;
        add(&self.reported, outcome_of(failure.kind()));
    }

    /// Checks the books against the outcomes that the executors `counted`.
    pub(super) fn audit(
        &self,
        counted: [u64; OUTCOMES.len()],
        discards: bool,
        shutdown_may_cancel: bool,
    ) -> Result<(), String> {
        let calls = self.calls.load(SeqCst);
        if counted.iter().sum::<u64>() != calls as u64 {
            return Err(format!("{calls} calls have the outcomes {counted:?}"));
        }
        if let Some(id) = (0..calls).find(|&id| !self.entry(id).holds(discards)) {
            return Err(format!("call {id} is {:?}", self.entry(id)));
        }
        for (index, outcome) in OUTCOMES.into_iter().enumerate() {
            let [received, reported] =
                [&self.received, &self.reported].map(|tally| tally[index].load(SeqCst));
            let counted = counted[index];
            let balances = match outcome {
                Outcome::Succeeded => received <= counted,
                Outcome::Rejected if discards => received <= counted && reported == 0,
                Outcome::Cancelled => {
                    received + reported <= counted && (shutdown_may_cancel || reported == 0)
                }
                _ => received + reported == counted,
            };
            if !balances {
                return Err(format!(
                    "{outcome:?}: {counted} counted, {received} received, {reported} reported"
                ));
            }
        }
        Ok(())
    }
}

impl Entry {
    fn holds(&self, discards: bool) -> bool {
        let ran = self.starts == 1;
        let may_be_silent = self.cancelled || if ran { self.may_succeed } else { discards };
        let told = match (self.detached, self.receipts, self.reports) {
            (false, 1, 0) | (true, 0, 1) => true,
            (true, 0, 0) => may_be_silent,
            _ => false,
        };
        told && self.drops == 1 && self.starts <= 1
    }
}
