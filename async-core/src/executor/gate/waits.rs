//! Which task waits for which call. A test app's clock follows these waits, and a circle of them
//! through a key's line is broken here.
//!
//! A task notes its waits on its own worker, and only whoever asks puts them together.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;

use super::Gate;
use crate::executor::shared::Shared;
use crate::executor::worker::{Awaited, Worker};
use crate::sync::atomic::Ordering::SeqCst;
use crate::task::{Call, Host, State, TaskError, TaskErrorKind};

/// Waits gather for this long before they are searched for circles.
const SEARCH_AFTER: Duration = Duration::from_millis(50);

/// A wait of the current task, until this is dropped.
pub(super) struct Noted {
    worker: Arc<Worker>,
    key: usize,
    is_for_turn: bool,
}

impl Noted {
    /// `None` outside a task, and where nobody will ask.
    pub(super) fn new(gate: &Gate, call: &dyn Fn() -> Arc<dyn Call>) -> Option<Self> {
        let worker = gate.notes_waits.then(Worker::current)??;
        let (waiter, call) = (Arc::downgrade(&worker.call()?), call());
        let is_for_turn = call.order_key().is_some() && may_be_behind(call.header().state());
        let key = worker.awaited.lock().insert(Awaited {
            waiter,
            call,
            executor: address(gate),
            is_doubted: false,
        });
        let shared = worker.shared();
        if is_for_turn {
            shared.waits_for_turns.fetch_add(1, SeqCst);
        }
        if shared.waits_for_turns.load(SeqCst) > 0 {
            shared.new_wait.notify_one();
        }
        Some(Self {
            worker,
            key,
            is_for_turn,
        })
    }
}

impl Drop for Noted {
    fn drop(&mut self) {
        let _awaited = self.worker.awaited.lock().remove(self.key);
        if self.is_for_turn {
            self.worker.shared().waits_for_turns.fetch_sub(1, SeqCst);
        }
    }
}

fn address(gate: &Gate) -> usize {
    std::ptr::from_ref(gate).addr()
}

fn may_be_behind(state: State) -> bool {
    matches!(state, State::Pending | State::InLine)
}

/// A call and its executor.
pub(super) type Node<'a> = (&'a Gate, Arc<dyn Call>);

/// By the address of a running call, the calls that it waits for.
pub(super) struct Waits<'a>(HashMap<usize, Vec<Node<'a>>>);

impl<'a> Waits<'a> {
    pub(super) fn of(gates: &'a [Arc<Gate>]) -> Self {
        let mut waits = HashMap::<_, Vec<_>>::new();
        for gate in gates {
            for worker in gate.workers.records() {
                for (_, it) in worker.awaited.lock().iter().filter(|it| !it.1.is_doubted) {
                    let gate = gates.iter().find(|gate| address(gate) == it.executor);
                    let node = gate.map(|gate| (&**gate, Arc::clone(&it.call)));
                    waits
                        .entry(it.waiter.as_ptr().addr())
                        .or_default()
                        .extend(node);
                }
                // A task waits for the call that it runs as a caller.
                if let Some((outer, call)) =
                    worker.outer().and_then(Worker::call).zip(worker.call())
                {
                    waits.entry(outer.address()).or_default().push((gate, call));
                }
            }
        }
        Self(waits)
    }

    /// What must end before `call` can: the calls that its task waits for, or the first in its line.
    pub(super) fn before(&self, (gate, call): &Node<'a>) -> Vec<Node<'a>> {
        let state = call.header().state();
        if state.holds_slot() {
            let awaited = self.0.get(&call.address()).into_iter().flatten();
            return awaited
                .filter(|(_, it)| !it.header().state().is_resolved())
                .cloned()
                .collect();
        }
        let mut waiting = gate.waiting.lock();
        let line = (waiting.lines.of(&**call))
            .filter(|it| may_be_behind(state) && !Arc::ptr_eq(&it.first, call));
        Vec::from_iter(line.map(|line| (*gate, Arc::clone(&line.first))))
    }

    /// The calls of a circle. It begins with one that waits for its turn, and the task before that in line.
    /// Calls that lead to no such circle are added to `clear`.
    fn find_circle(&self, start: &Node<'a>, clear: &mut HashSet<usize>) -> Option<Vec<Node<'a>>> {
        let mut path = vec![(start.clone(), self.before(start))];
        let mut on_path = HashMap::from([(start.1.address(), 0)]);
        while let Some((node, rest)) = path.last_mut() {
            let Some(next) = rest.pop() else {
                on_path.remove(&node.1.address());
                clear.insert(node.1.address());
                path.pop();
                continue;
            };
            if let Some(&from) = on_path.get(&next.1.address()) {
                let mut circle = Vec::from_iter(path[from..].iter().map(|(node, _)| node.clone()));
                if let Some(behind) = circle
                    .iter()
                    .rposition(|it| may_be_behind(it.1.header().state()))
                {
                    circle.rotate_left(behind);
                    return Some(circle);
                }
            } else if !clear.contains(&next.1.address()) {
                on_path.insert(next.1.address(), path.len());
                path.push((next.clone(), self.before(&next)));
            }
        }
        None
    }
}

/// Rejects `call`, which can never get its turn while `first` waits for it.
pub(super) fn reject(gate: &Gate, call: &dyn Call, first: &dyn Call, how: &str) {
    let reason = format!(
        "task `{}` waits for it{how}, but has the same `ordered_by` key and must end first; drop the handle instead",
        first.header().name()
    );
    gate.abort(
        call,
        TaskError::new(TaskErrorKind::Rejected, reason),
        may_be_behind,
    );
}

/// Has the waits for the circle's calls count for nothing, until their handles are polled again.
fn doubt(gates: &[Arc<Gate>], circle: &[Node<'_>]) {
    let calls = HashSet::<_>::from_iter(circle.iter().map(|it| it.1.address()));
    for worker in gates.iter().flat_map(|gate| gate.workers.records()) {
        for (_, it) in worker.awaited.lock().iter_mut() {
            it.is_doubted |= calls.contains(&it.call.address());
        }
    }
    circle.iter().for_each(|it| it.1.wake_waiter());
}

/// A handle that a task has polled and then left alone looks like a wait. So a circle is broken only if
/// the search before found it too, and its tasks have answered by polling again. Gives the calls of
/// the circles that it has put in doubt.
fn search(gates: &[Arc<Gate>], suspects: &HashSet<usize>) -> HashSet<usize> {
    let (waits, mut clear, mut found) = (Waits::of(gates), HashSet::new(), HashSet::new());
    for start in waits.0.values().flatten() {
        while let Some(circle) = waits.find_circle(start, &mut clear) {
            if circle.iter().any(|it| found.contains(&it.1.address())) {
                break;
            }
            let [(gate, call), (_, first), ..] = &circle[..] else {
                break;
            };
            if circle.iter().all(|it| suspects.contains(&it.1.address())) {
                reject(gate, &**call, &**first, " through other tasks");
            } else {
                found.extend(circle.iter().map(|it| it.1.address()));
                doubt(gates, &circle);
            }
        }
    }
    found
}

/// Only a new wait can close a circle, and only while some task waits for a call's turn.
pub(in crate::executor) async fn break_circles(shared: Arc<Shared>, gates: Arc<[Arc<Gate>]>) {
    let mut suspects = HashSet::new();
    loop {
        shared.new_wait.notified().await;
        tokio::time::sleep(SEARCH_AFTER).await;
        if shared.waits_for_turns.load(SeqCst) == 0 {
            suspects.clear();
            continue;
        }
        let (gates, (done, found)) = (Arc::clone(&gates), oneshot::channel());
        shared.offload(move || _ = done.send(search(&gates, &suspects)));
        suspects = found.await.unwrap_or_default();
    }
}
