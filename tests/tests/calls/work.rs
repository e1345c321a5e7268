//! Scripted work, the tasks that play it, and a journal of their attempts.

use std::fmt::{self, Debug};
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_core::{App, Retry, Scheduler, TaskError, TaskHandle, TaskState, TaskStatus};
use chrono::{DateTime, Utc};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tests::{Gate, PATIENCE, eventually};

use crate::rig::{Events, Rig};

pub(crate) const MILLI: Duration = Duration::from_millis(1);
pub(crate) const MINUTE: Duration = Duration::from_secs(60);
pub(crate) const HOUR: Duration = Duration::from_secs(3600);

/// The attempt that succeeded.
pub(crate) type Attempted = Result<u32, Fault>;
pub(crate) type Handle = TaskHandle<Attempted>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Fault {
    pub(crate) attempt: u32,
    pub(crate) retry: Retry,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "fault {}", self.attempt)
    }
}

pub(crate) fn advice(fault: &Fault) -> Retry {
    fault.retry
}

/// Defines a function that plays work in a `fn` or an `async fn` with these options. The name in
/// brackets is that of an argument, for `ordered_by`.
macro_rules! task {
    ($name:ident($key:ident) $($option:tt)*) => {
        pub(crate) fn $name(kind: $crate::rig::Kind, work: $crate::work::Work) -> $crate::work::Handle {
            use $crate::work::{Attempted, Work};

            #[async_core::async_task(executor = "pool", $($option)*)]
            fn plain($key: u64, work: Work) -> Attempted {
                assert_eq!($key, work.key);
                work.play_blocking()
            }

            #[async_core::async_task(executor = "pool", $($option)*)]
            async fn asynchronous($key: u64, work: Work) -> Attempted {
                assert_eq!($key, work.key);
                work.play().await
            }

            if kind.next_is_async() { asynchronous(work.key, work) } else { plain(work.key, work) }
        }
    };
}

task!(once(key));
task!(ordered(key) ordered_by = key);
task!(retried(key) retry(attempts = 3, backoff = "1h", when = advice));
task!(ordered_retried(key) ordered_by = key, retry(attempts = 3, backoff = "1h", when = advice));

/// The start of an attempt.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Start {
    pub(crate) id: u64,
    pub(crate) attempt: u32,
    /// On the app's clock, since the journal was made.
    pub(crate) at: Duration,
    pub(crate) real: Instant,
}

/// Clones share one list.
#[derive(Clone)]
pub(crate) struct Journal {
    starts: Events<Start>,
    clock: Scheduler,
    began: DateTime<Utc>,
    /// Each piece of work has a clone.
    token: Arc<()>,
}

impl Journal {
    pub(crate) fn of(app: &App) -> Self {
        Self {
            starts: Events::default(),
            clock: app.scheduler(),
            began: app.scheduler().now(),
            token: Arc::default(),
        }
    }

    /// Work that succeeds at once, and has the order key 0.
    pub(crate) fn work(&self, id: u64) -> Work {
        Work {
            journal: self.clone(),
            id,
            key: 0,
            failures: 0,
            retry: Retry::Backoff,
            step: None,
        }
    }

    pub(crate) fn starts(&self) -> Vec<Start> {
        self.starts.all()
    }

    /// The work of each attempt so far.
    pub(crate) fn ids(&self) -> Vec<u64> {
        self.starts().iter().map(|start| start.id).collect()
    }

    /// The minute on the app's clock of each attempt so far.
    pub(crate) fn minutes(&self) -> Vec<u64> {
        let minute = |start: &Start| start.at.as_secs() / 60;
        self.starts().iter().map(minute).collect()
    }

    /// The pieces of work that have not been dropped, if the journal has no other clones.
    pub(crate) fn alive(&self) -> usize {
        Arc::strong_count(&self.token) - 1
    }
}

type Step = Arc<dyn Fn() -> BoxFuture<'static, ()> + Send + Sync>;

#[derive(Clone)]
pub(crate) struct Work {
    journal: Journal,
    id: u64,
    pub(crate) key: u64,
    failures: u32,
    retry: Retry,
    step: Option<Step>,
}

impl Work {
    pub(crate) fn key(self, key: u64) -> Self {
        Self { key, ..self }
    }

    /// The first `failures` attempts fail.
    pub(crate) fn failing(self, failures: u32) -> Self {
        Self { failures, ..self }
    }

    /// What `when` says of its errors.
    pub(crate) fn advising(self, retry: Retry) -> Self {
        Self { retry, ..self }
    }

    pub(crate) fn pausing(self, pause: Duration) -> Self {
        self.advising(Retry::After(pause))
    }

    /// Each attempt awaits what `step` gives.
    pub(crate) fn doing<F>(self, step: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output: Sized> + Send + 'static,
    {
        let step: Step = Arc::new(move || step().map(drop).boxed());
        let step = Some(step);
        Self { step, ..self }
    }

    /// Each attempt waits at `gate`.
    pub(crate) fn held(self, gate: &Gate) -> Self {
        let gate = gate.clone();
        self.doing(move || {
            let gate = gate.clone();
            async move { gate.pass().await }
        })
    }

    pub(crate) async fn play(self) -> Attempted {
        let (attempt, journal, retry) = (async_core::attempt(), &self.journal, self.retry);
        journal.starts.push(Start {
            id: self.id,
            attempt,
            at: (journal.clock.now() - journal.began)
                .to_std()
                .unwrap_or_default(),
            real: Instant::now(),
        });
        if let Some(step) = &self.step {
            step().await;
        }
        match attempt > self.failures {
            true => Ok(attempt),
            false => Err(Fault { attempt, retry }),
        }
    }

    pub(crate) fn play_blocking(self) -> Attempted {
        futures_executor::block_on(tokio::task::coop::unconstrained(self.play()))
    }
}

/// A rig whose pool has these keys, and its journal.
pub(crate) fn rig(keys: &str) -> (Rig, Journal) {
    let rig = Rig::new(keys);
    let journal = Journal::of(&rig.app);
    (rig, journal)
}

/// Waits until exactly this many calls are running, queued and pending.
#[track_caller]
pub(crate) fn await_load(rig: &Rig, load: (usize, usize, usize)) {
    eventually(&format!("{load:?} run, are queued and are pending"), || {
        let stats = rig.pool.stats();
        (stats.running, stats.queued, stats.pending) == load
    });
}

#[track_caller]
pub(crate) fn status(app: &App, key: &str) -> TaskStatus {
    app.task(key).status_blocking().unwrap().unwrap()
}

#[track_caller]
pub(crate) fn await_state(app: &App, key: &str, state: TaskState, attempts: u32) {
    eventually(&format!("{key} is {state:?} after {attempts}"), || {
        let status = status(app, key);
        (status.state, status.attempts) == (state, attempts)
    });
}

/// Why the call gave no value, in full. Fails rather than hangs.
#[track_caller]
pub(crate) fn task_error<R: Debug>(mut handle: TaskHandle<R>) -> TaskError {
    let result = handle.wait_timeout(PATIENCE);
    result.expect("the handle never resolved").unwrap_err()
}

#[track_caller]
pub(crate) fn assert_says(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{text:?} lacks {part:?}");
}
