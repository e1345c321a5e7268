//! The calls that have keys, and what can be asked of them.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Weak};

use crate::sync::{Mutex, thread};
use crate::task::{
    Call, Ending, Host, Observed, Observer, Outcome, State, TaskError, TaskErrorKind,
};

const LONGEST_KEY: usize = 512;
pub(crate) const ENDED_KEPT: usize = 10_000;

/// How far a call that has a key has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TaskState {
    /// It waits for a delay, a backoff, its turn or the rate limit.
    Pending,
    /// It waits for a slot.
    Queued,
    /// An attempt is running.
    Running,
    /// Its handle has resolved.
    Ended(Outcome),
}

/// A call at one moment, from [`Task::status`](crate::Task::status).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TaskStatus {
    /// How far it has come.
    pub state: TaskState,
    /// The attempts that have started.
    pub attempts: u32,
    /// What the latest attempt last gave to [`progress`](crate::progress): done, and total.
    pub progress: Option<(u64, u64)>,
    /// Why its latest attempt to fail did so, or why it ended without success.
    pub last_error: Option<String>,
}

/// An app's calls in memory that have keys.
#[derive(Clone, Default)]
pub(crate) struct Keys(Arc<Mutex<Table>>);

#[derive(Default)]
struct Table {
    by_key: HashMap<Arc<str>, Arc<Keyed>>,
    /// The keys of `by_key` that have ended, oldest first, and some that have been used again since.
    ended: VecDeque<Arc<Keyed>>,
    reused: usize,
}

/// Follows one call.
struct Keyed {
    key: Arc<str>,
    this: Weak<Self>,
    table: Weak<Mutex<Table>>,
    record: Mutex<Record>,
}

struct Record {
    /// `None` once the status is final.
    call: Option<(Arc<dyn Call>, Arc<dyn Host>)>,
    status: TaskStatus,
}

impl Keys {
    /// The status of the latest call that had the key.
    pub(crate) fn status(&self, key: &str) -> Option<TaskStatus> {
        let keyed = self.0.lock().by_key.get(key).cloned()?;
        loop {
            let record = keyed.record.lock();
            let mut status = record.status.clone();
            let Some((call, host)) = &record.call else {
                return Some(status);
            };
            status.last_error = call.header().last_error();
            status.state = match call.header().state() {
                State::Queued if !host.waits_for_rate() => TaskState::Queued,
                State::New | State::Pending | State::InLine | State::Queued => TaskState::Pending,
                State::Running => TaskState::Running,
                // Its observer is told within a few steps, none of them a user's.
                State::Stopping | State::Done => {
                    drop(record);
                    thread::yield_now();
                    continue;
                }
            };
            return Some(status);
        }
    }

    /// Says whether an unfinished call had the key.
    pub(crate) fn cancel(&self, key: &str) -> bool {
        let keyed = self.0.lock().by_key.get(key).cloned();
        let call = keyed.and_then(|keyed| keyed.record.lock().call.clone());
        let error = TaskError::from(TaskErrorKind::Cancelled).expected();
        call.is_some_and(|(call, host)| host.cancel(&*call, error))
    }

    /// Gives a new call its key, unless an unfinished one has it.
    pub(super) fn claim(
        &self,
        key: Arc<str>,
        call: &Arc<dyn Call>,
        host: Arc<dyn Host>,
    ) -> Result<(), TaskError> {
        check_key(&key)?;
        let mut table = self.0.lock();
        let earlier = table.by_key.get(&key).map(|keyed| {
            keyed
                .record
                .lock()
                .call
                .as_ref()
                .map(|it| it.0.header().state())
        });
        match earlier {
            Some(Some(state)) if !state.is_resolved() => return Err(TaskError::duplicate(&key)),
            Some(None) => table.reused += 1,
            _ => {}
        }
        let status = TaskStatus {
            state: TaskState::Pending,
            attempts: 0,
            progress: None,
            last_error: None,
        };
        let keyed = Arc::new_cyclic(|this| Keyed {
            key: Arc::clone(&key),
            this: this.clone(),
            table: Arc::downgrade(&self.0),
            record: Mutex::new(Record {
                call: Some((Arc::clone(call), host)),
                status,
            }),
        });
        call.header()
            .observe(Observed::new(keyed.clone(), None), None);
        table.by_key.insert(key, keyed);
        Ok(())
    }
}

pub(crate) fn check_key(key: &str) -> Result<(), TaskError> {
    if key.len() > LONGEST_KEY {
        let reason = format!(
            "its key has {} bytes, and the limit is {LONGEST_KEY}",
            key.len()
        );
        return Err(TaskError::new(TaskErrorKind::Rejected, reason));
    }
    Ok(())
}

impl Table {
    fn is_current(by_key: &HashMap<Arc<str>, Arc<Keyed>>, keyed: &Arc<Keyed>) -> bool {
        by_key
            .get(&keyed.key)
            .is_some_and(|it| Arc::ptr_eq(it, keyed))
    }

    fn note_ended(&mut self, keyed: Arc<Keyed>) {
        if Self::is_current(&self.by_key, &keyed) {
            self.ended.push_back(keyed);
        }
        if self.reused > ENDED_KEPT {
            self.ended
                .retain(|keyed| Self::is_current(&self.by_key, keyed));
            self.reused = 0;
        }
        while self.ended.len() > ENDED_KEPT + self.reused
            && let Some(oldest) = self.ended.pop_front()
        {
            match Self::is_current(&self.by_key, &oldest) {
                true => _ = self.by_key.remove(&oldest.key),
                false => self.reused = self.reused.saturating_sub(1),
            }
        }
    }
}

impl Observer for Keyed {
    fn started(&self, attempt: u32) {
        let status = &mut self.record.lock().status;
        (status.attempts, status.progress) = (attempt, None);
    }

    fn progress(&self, done: u64, total: u64) {
        self.record.lock().status.progress = Some((done, total));
    }

    fn resolved(&self, ending: &Ending) {
        let table = self.table.upgrade();
        let mut table = table.as_ref().map(|table| table.lock());
        let mut record = self.record.lock();
        let call = record.call.take();
        record.status.state = TaskState::Ended(ending.outcome());
        record.status.last_error = ending
            .cause()
            .or_else(|| call.as_ref()?.0.header().last_error());
        drop(record);
        if let Some((table, this)) = table.as_mut().zip(self.this.upgrade()) {
            table.note_ended(this);
        }
    }

    fn ended(&self) {}
}
