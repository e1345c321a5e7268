//! The calls that have keys, and what can be asked of them.

use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::sync::{Arc, Weak};

use crate::sync::{Mutex, thread};
use crate::task::{
    Call, Ending, Host, Observed, Observer, Outcome, State, TaskError, TaskErrorKind,
};

const LONGEST_KEY: usize = 512;
const ENDED_KEPT: usize = 10_000;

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

/// A call at one moment, from [`Task::status`].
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

/// An app's calls that have keys, for code that cannot borrow the [`App`](crate::App).
#[derive(Clone)]
pub struct Tasks(Arc<Mutex<Table>>);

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

impl Tasks {
    pub(super) fn new() -> Self {
        Self(Arc::default())
    }

    /// The call that has `key`, now or when it is asked.
    pub fn get(&self, key: impl AsRef<str>) -> Task {
        Task {
            tasks: self.clone(),
            key: key.as_ref().into(),
        }
    }

    /// Gives a new call its key, unless an unfinished one has it.
    pub(super) fn claim(
        &self,
        key: Arc<str>,
        call: &Arc<dyn Call>,
        host: Arc<dyn Host>,
    ) -> Result<(), TaskError> {
        check(&key)?;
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
            Some(Some(state)) if !state.is_resolved() => {
                let reason = format!("an unfinished call has the key {key:?}");
                return Err(TaskError::new(TaskErrorKind::Duplicate, reason).expected());
            }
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

fn check(key: &str) -> Result<(), TaskError> {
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

/// The call that has a key, from [`App::task`](crate::App::task). The last 10,000 keys whose calls
/// have ended are remembered.
///
/// ```
/// use async_core::{App, Outcome, Submit, TaskState, async_task};
///
/// #[async_task]
/// fn export() {
///     async_core::progress(3, 3);
/// }
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> anyhow::Result<()> {
/// let app = App::builder().start_test()?;
/// Submit::now().key("export").call(export).await?;
/// let status = app.task("export").status().await?.unwrap();
/// assert_eq!((status.state, status.progress), (TaskState::Ended(Outcome::Succeeded), Some((3, 3))));
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Task {
    tasks: Tasks,
    key: Arc<str>,
}

impl Task {
    /// The key.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The status of the latest call that had the key, or `None` if none is remembered.
    ///
    /// # Errors
    ///
    /// If the key is too long for any call to have.
    pub async fn status(&self) -> Result<Option<TaskStatus>, TaskError> {
        self.status_blocking()
    }

    /// As [`status`](Self::status), for code that is not async.
    pub fn status_blocking(&self) -> Result<Option<TaskStatus>, TaskError> {
        let Some(keyed) = self.find()? else {
            return Ok(None);
        };
        loop {
            let record = keyed.record.lock();
            let mut status = record.status.clone();
            let Some((call, host)) = &record.call else {
                return Ok(Some(status));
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
            return Ok(Some(status));
        }
    }

    /// Cancels the call as its handle would, and says whether there was an unfinished one.
    ///
    /// # Errors
    ///
    /// If the key is too long for any call to have.
    pub async fn cancel(&self) -> Result<bool, TaskError> {
        self.cancel_blocking()
    }

    /// As [`cancel`](Self::cancel), for code that is not async.
    pub fn cancel_blocking(&self) -> Result<bool, TaskError> {
        let call = self
            .find()?
            .and_then(|keyed| keyed.record.lock().call.clone());
        let error = TaskError::from(TaskErrorKind::Cancelled).expected();
        Ok(call.is_some_and(|(call, host)| host.cancel(&*call, error)))
    }

    fn find(&self) -> Result<Option<Arc<Keyed>>, TaskError> {
        check(&self.key)?;
        Ok(self.tasks.0.lock().by_key.get(&self.key).cloned())
    }
}

impl fmt::Debug for Tasks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tasks").finish_non_exhaustive()
    }
}
