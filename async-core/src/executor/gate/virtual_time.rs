//! The calls of a test app, as `advance` sees them.

use std::collections::HashSet;
use std::future::poll_fn;
use std::mem;
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::Poll;
use std::time::Duration;

use tokio::sync::oneshot::{Receiver, error::TryRecvError};

use super::Gate;
use super::pending::Base;
use super::waits::Waits;
use crate::sync::Mutex;
use crate::task::{Call, State};
use crate::time::{Countdown, Nanos, Timer};

/// Announcing each step of each call would cost every app, so `advance` looks this often.
const LOOK_EVERY: Duration = Duration::from_micros(200);

pub(crate) struct VirtualTime {
    gates: Arc<[Arc<Gate>]>,
    timer: Arc<Timer>,
    /// What `advance` has started and is yet to see end.
    followed: Mutex<Vec<Followed>>,
}

struct Followed {
    gate: Arc<Gate>,
    /// Weak, since a run holds its app.
    call: Weak<dyn Call>,
    ended: Receiver<()>,
}

impl VirtualTime {
    pub(in crate::executor) fn new(gates: Arc<[Arc<Gate>]>, timer: Arc<Timer>) -> Self {
        Self {
            gates,
            timer,
            followed: Mutex::default(),
        }
    }

    /// How long until a pending call is due; not positive if one is.
    pub(crate) fn due_in(&self) -> Option<Nanos> {
        self.next().map(|(left, ..)| left)
    }

    fn next(&self) -> Option<(Nanos, &Arc<Gate>, Base)> {
        let queues = (self.gates.iter()).flat_map(|it| [(it, Base::Virtual), (it, Base::Wall)]);
        let due = queues.filter_map(|(gate, base)| {
            let mut locked = gate.lock();
            let left = locked.waiting.pending.next_due(base)? - locked.now(base);
            Some((left, gate, base))
        });
        due.min_by_key(|&(left, ..)| left)
    }

    /// Moves on the call that has been due for longest. If it has its turn, follows its attempt, and
    /// those of the calls that wait only for it.
    pub(crate) fn end_next_wait(&self) -> Option<()> {
        let (_, gate, base) = self.next()?;
        let mut locked = gate.lock();
        let now = locked.now(base);
        let (key, call) = locked.waiting.pending.pop_due(base, now)?;
        let line = locked.waiting.lines.of(&*call).map(|line| &*line);
        if line.is_none_or(|line| Arc::ptr_eq(&line.first, &call)) {
            let behind = line.into_iter().flat_map(|line| line.behind());
            let next = behind.take_while(|it| it.header().state() != State::Pending);
            for call in std::iter::once(&call).chain(next) {
                let ended = call.header().watch_attempt();
                // A call that was aborted before it had the watcher would keep it.
                if !call.header().state().is_resolved() {
                    self.follow(gate, call, ended);
                }
            }
        }
        locked.end_wait(key, call);
        Some(())
    }

    pub(in crate::executor) fn follow(
        &self,
        gate: &Arc<Gate>,
        call: &Arc<dyn Call>,
        ended: Receiver<()>,
    ) {
        let (gate, call) = (Arc::clone(gate), Arc::downgrade(call));
        self.followed.lock().push(Followed { gate, call, ended });
    }

    /// Waits until each call that is followed has ended, or needs the clock to move.
    pub(crate) async fn await_followed(&self) {
        let mut followed = mem::take(&mut *self.followed.lock());
        loop {
            followed.retain_mut(|it| it.ended.try_recv() == Err(TryRecvError::Empty));
            let waits = Waits::of(&self.gates);
            let is_busy = |it: &&mut Followed| {
                (it.call.upgrade()).is_none_or(|call| !needs_clock(&it.gate, call, &waits))
            };
            let Some(Followed { ended, .. }) = followed.iter_mut().find(is_busy) else {
                return self.followed.lock().append(&mut followed);
            };
            let mut pause = Countdown::new(LOOK_EVERY);
            poll_fn(|context| match Pin::new(&mut *ended).poll(context) {
                Poll::Pending => pause.poll(&self.timer, context.waker()),
                Poll::Ready(_) => Poll::Ready(()),
            })
            .await;
        }
    }

    /// Waits for the attempts that a backoff may follow. Gives `false` if they outlast `limit`.
    pub(crate) async fn await_retried(&self, limit: Duration) -> bool {
        let limit = Countdown::new(limit);
        let is_busy = |gate: &Arc<Gate>| {
            let retried = gate.lock().retried();
            let waits = Waits::of(&self.gates);
            (retried.into_iter()).any(|call| !needs_clock(gate, call, &waits))
        };
        while self.gates.iter().any(is_busy) && !limit.left().is_zero() {
            let mut pause = Countdown::new(LOOK_EVERY);
            poll_fn(|context| pause.poll(&self.timer, context.waker())).await;
        }
        !limit.left().is_zero()
    }
}

/// Whether `call` waits for a delay, a long backoff or a pause: its own, or that of a call that it waits for.
fn needs_clock<'a>(gate: &'a Gate, call: Arc<dyn Call>, waits: &Waits<'a>) -> bool {
    let (mut rest, mut seen) = (vec![(gate, call)], HashSet::new());
    while let Some(node) = rest.pop() {
        let (gate, call) = &node;
        let waiting = gate.waiting.lock();
        let status = call.header().status();
        match status.state() {
            State::Pending if !waiting.pending.is_brief(status.data()) => return true,
            State::Queued if gate.pool().settings.is_paused() => return true,
            State::InLine | State::Running if seen.insert(call.address()) => {
                drop(waiting);
                rest.extend(waits.before(&node));
            }
            _ => {}
        }
    }
    false
}
