//! The latest changes, and the requests that wait for the next one.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard};

use async_core::web::{Completer, Success};
use serde::Serialize;

use crate::state::Change;

/// How far a client may fall behind and still miss nothing.
const KEPT: usize = 1000;

/// `data` is `null` if the wait ends without a change.
pub(super) type Reply = Success<Option<Event>>;

#[derive(Clone, Serialize)]
pub(super) struct Event {
    number: u64,
    kind: &'static str,
    path: String,
    sha256: String,
}

#[derive(Default)]
pub(crate) struct Feed(Mutex<State>);

#[derive(Default)]
struct State {
    recent: VecDeque<Event>,
    waiting: Vec<Completer<Reply>>,
    closed: bool,
}

impl Feed {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("nothing panics under this lock")
    }

    pub(crate) fn publish(&self, change: &Change) {
        let mut state = self.state();
        let event = Event {
            number: state.recent.back().map_or(0, |last| last.number) + 1,
            kind: change.kind,
            path: change.path.to_string_lossy().into_owned(),
            sha256: change.digest.clone(),
        };
        state.answer_all(&Success::new(Some(event.clone())));
        if state.recent.len() == KEPT {
            state.recent.pop_front();
        }
        state.recent.push_back(event);
    }

    /// Answers with the first change whose number is above `after`, or else with the next to come.
    pub(super) fn subscribe(&self, after: u64, request: Completer<Reply>) {
        let mut state = self.state();
        if let Some(missed) = state.recent.iter().find(|event| event.number > after) {
            _ = request.complete(Success::new(Some(missed.clone())));
        } else if state.closed {
            _ = request.complete(stopping());
        } else {
            state.waiting.push(request);
        }
    }

    /// Forgets the requests that have timed out or lost their client.
    pub(super) fn weed(&self) {
        self.state().waiting.retain(Completer::is_waiting);
    }

    pub(super) fn waiting(&self) -> usize {
        self.state().waiting.len()
    }

    /// Ends every wait, now and from now on.
    pub(super) fn close(&self) {
        let mut state = self.state();
        state.closed = true;
        state.answer_all(&stopping());
    }
}

impl State {
    fn answer_all(&mut self, reply: &Reply) {
        for request in self.waiting.drain(..) {
            _ = request.complete(reply.clone()); // too late only if nobody waits any more
        }
    }
}

fn stopping() -> Reply {
    Success::new(None).msg("the watcher is stopping")
}
