//! The race between a result, the time limit, the completers' drop and the client's leaving.
//!
//! The ending is set once, under the lock. Whoever takes the lock past the deadline ends the race as
//! timed out, so the outcome does not depend on how soon the timer is served. No user code runs
//! under the lock.

use std::fmt;
use std::task::{Poll, Waker};

use tokio::sync::Notify;
use tokio::time::Instant;

use super::Result;
use crate::sync::Mutex;

/// How a [`Deferred`](super::Deferred) ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ending {
    /// A completer gave a value.
    Completed,
    /// A completer gave an error.
    Failed,
    /// The time limit passed.
    TimedOut,
    /// Every completer was dropped.
    Abandoned,
    /// The `Deferred` was dropped before it gave its result, as it is when the client goes away.
    Disconnected,
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Completed => "it was completed",
            Self::Failed => "it was given an error",
            Self::TimedOut => "it timed out",
            Self::Abandoned => "its completer was dropped",
            Self::Disconnected => "its client had gone",
        })
    }
}

pub(super) struct Race<T> {
    /// `None` for a limit too long to count.
    pub(super) deadline: Option<Instant>,
    state: Mutex<State<T>>,
    watchers: Notify,
}

struct State<T> {
    ending: Option<Ending>,
    result: Option<Result<T>>,
    completers: usize,
    request: Option<Waker>,
}

impl<T> Race<T> {
    pub(super) fn new(deadline: Option<Instant>) -> Self {
        Self {
            deadline,
            state: Mutex::new(State {
                ending: None,
                result: None,
                completers: 0,
                request: None,
            }),
            watchers: Notify::new(),
        }
    }

    /// Runs `step` under the lock, and wakes everyone if the race has ended by that or by the clock.
    fn update<R>(&self, step: impl FnOnce(&mut State<T>) -> R) -> R {
        let mut state = self.state.lock();
        let was_open = state.ending.is_none();
        if was_open && self.deadline.is_some_and(|at| at <= Instant::now()) {
            state.ending = Some(Ending::TimedOut);
        }
        let outcome = step(&mut state);
        if was_open && state.ending.is_some() {
            let request = state.request.take();
            drop(state);
            request.into_iter().for_each(Waker::wake);
            self.watchers.notify_waiters();
        }
        outcome
    }

    /// Ends the race with `wrap(offer)`, or gives the offer back with the ending that beat it.
    pub(super) fn offer<V>(&self, offer: V, wrap: fn(V) -> Result<T>) -> Result<(), (Ending, V)> {
        self.update(|state| {
            if let Some(ending) = state.ending {
                return Err((ending, offer));
            }
            state.ending = Some(match state.result.insert(wrap(offer)) {
                Ok(_) => Ending::Completed,
                Err(_) => Ending::Failed,
            });
            Ok(())
        })
    }

    pub(super) fn join(&self) {
        self.state.lock().completers += 1;
    }

    pub(super) fn leave(&self) {
        self.update(|state| {
            state.completers -= 1;
            if state.completers == 0 {
                state.ending.get_or_insert(Ending::Abandoned);
            }
        });
    }

    pub(super) fn ending(&self) -> Option<Ending> {
        self.update(|state| state.ending)
    }

    pub(super) async fn ended(&self) -> Ending {
        loop {
            let notified = self.watchers.notified();
            match self.ending() {
                Some(ending) => return ending,
                None => notified.await,
            }
        }
    }

    /// Takes the outcome, or has `waker` woken when there is one.
    pub(super) fn poll(&self, waker: &Waker) -> Poll<(Ending, Option<Result<T>>)> {
        self.update(|state| match state.ending {
            Some(ending) => {
                state.request = None;
                Poll::Ready((ending, state.result.take()))
            }
            None => {
                state.request = Some(waker.clone());
                Poll::Pending
            }
        })
    }

    /// Ends the race with `ending` unless it is over, and takes the outcome.
    pub(super) fn close(&self, ending: Ending) -> (Ending, Option<Result<T>>) {
        self.update(|state| {
            state.request = None;
            (*state.ending.get_or_insert(ending), state.result.take())
        })
    }
}
