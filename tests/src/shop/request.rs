//! What a test can ask of a program, and what comes back.

use std::time::Duration;

use async_core::{TaskError, TaskStatus};
use serde::{Deserialize, Serialize};

/// What a call does once it has started.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub enum Act {
    /// Succeeds, with the name of its process.
    #[default]
    Return,
    /// Does so after this many milliseconds.
    Sleep(u64),
    /// Reports progress of 1 in 2, and waits for the gate.
    Hold,
    /// Waits for the gate, and then fails if it is in this process.
    HoldAndFailIn(String),
    /// Fails with this text until the gate is open.
    Fail(String),
    /// Fails in its first attempt only.
    FailOnce,
    /// Aborts its process, once this many attempts at any call have started there.
    Abort(usize),
    /// Notes whether the table `orders` has its number.
    ReadOrder,
    /// Succeeds, and has this among its arguments.
    Carry(String),
}

/// Which function a call is to.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub enum Function {
    /// An `async fn` with no option but `durable`.
    #[default]
    Plain,
    /// A `fn`, which nothing can stop.
    Blocking,
    /// An `async fn` that blocks its runtime's thread.
    Hogging,
    /// One on the executor `mail`.
    Mail,
    /// One with three attempts, 300 and 600 ms apart.
    Retried,
    /// One that is ordered by this key, and is retried.
    Ordered(String),
    /// An event with two durable listeners.
    Published,
    /// `greet`, which the next release renames.
    Greet,
    /// `resize`, to which the next release adds an optional parameter.
    Resize,
    /// `bill`, to which the next release adds a required one.
    Bill,
    /// `audit`, which only the next release has.
    Audit,
}

/// A call to make.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Call {
    /// Its number in the ledger.
    pub id: u64,
    /// Whom it is to.
    pub function: Function,
    /// What it does.
    pub act: Act,
    /// Its key.
    pub key: Option<String>,
    /// Its delay.
    pub delay: Option<Duration>,
}

impl Call {
    /// A plain call that returns at once.
    pub fn new(id: u64) -> Self {
        Self {
            id,
            ..Self::default()
        }
    }

    /// The same, to another function.
    pub fn to(self, function: Function) -> Self {
        Self { function, ..self }
    }

    /// The same, doing something else.
    pub fn doing(self, act: Act) -> Self {
        Self { act, ..self }
    }

    /// The same, with a key.
    pub fn key(self, key: &str) -> Self {
        let key = Some(key.into());
        Self { key, ..self }
    }

    /// The same, with a delay.
    pub fn after(self, delay: Duration) -> Self {
        let delay = Some(delay);
        Self { delay, ..self }
    }
}

/// Values that JSON or a database may not keep as they are.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Sample {
    /// Any text.
    pub text: String,
    /// Too large for a float, or for a database's integer.
    pub integers: (u64, u128, i128),
    /// The bits of a float, which is passed as an `Option<f64>`.
    pub float: u64,
}

/// A line of a program's standard input.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub enum Request {
    /// Makes the calls in order, and waits until all are stored or refused. Gives the first refusal.
    Store(Vec<Call>),
    /// Makes the calls, and drops their handles.
    Detach(Vec<Call>),
    /// Keeps storing short calls, numbered from here, in the background.
    Stream(u64),
    /// Ends that, once its last calls are stored or refused.
    EndStream,
    /// Gives the result of a call that this process stored.
    Await(u64),
    /// Cancels such a call through its handle.
    CancelHandle(u64),
    /// Begins a transaction, and writes an order and the call in it.
    Begin(Call),
    /// Commits that transaction.
    Commit,
    /// Rolls it back.
    RollBack,
    /// Passes the sample to a call, and gives the `Debug` text of what that returns.
    Echo(Sample),
    /// Gives a key's [`Status`], if it has one.
    Status(String),
    /// Cancels the call with a key.
    Cancel(String),
    /// Retries the dead letter with a key.
    Retry(String),
    /// Deletes it.
    Delete(String),
    /// Gives the `Debug` text of each dead letter's function, arguments and errors.
    Dead,
    /// Gives whether the app's health is good.
    IsReady,
}

/// A [`TaskStatus`], with its state as `Debug` text.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[expect(missing_docs, reason = "the fields are those of `TaskStatus`")]
pub struct Status {
    pub state: String,
    pub attempts: u32,
    pub progress: Option<(u64, u64)>,
    pub last_error: Option<String>,
}

impl From<TaskStatus> for Status {
    fn from(status: TaskStatus) -> Self {
        Self {
            state: format!("{:?}", status.state),
            attempts: status.attempts,
            progress: status.progress,
            last_error: status.last_error,
        }
    }
}

/// A [`TaskError`].
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Refusal {
    /// The `Debug` text of its kind.
    pub kind: String,
    /// Its message, with its causes.
    pub text: String,
}

impl From<TaskError> for Refusal {
    fn from(error: TaskError) -> Self {
        Self {
            kind: format!("{:?}", error.kind()),
            text: format!("{:#}", anyhow::Error::new(error)),
        }
    }
}

/// What a request gave.
pub type Answer = Result<serde_json::Value, Refusal>;
