//! For each `ordered_by` key that has calls, their line. Only the first may be queued or run.

use std::collections::VecDeque;
use std::sync::Arc;

use hashbrown::HashTable;

use crate::executor::worker::Lender;
use crate::task::{Call, OrderKey};

#[derive(Default)]
pub(super) struct Lines(HashTable<Line>);

pub(super) struct Line {
    /// It keeps its turn through its delay and its backoffs, until its last attempt has ended.
    pub(super) first: Arc<dyn Call>,
    /// A call that is aborted stays until it is passed, or until such calls are the greater part.
    behind: VecDeque<Arc<dyn Call>>,
    aborted: usize,
    /// The tasks that wait for a call in this line, and so lend their slots to each that is first.
    lenders: VecDeque<Lender>,
}

fn is_unresolved(call: &Arc<dyn Call>) -> bool {
    !call.header().state().is_resolved()
}

impl Line {
    fn is_of(&self, key: &dyn OrderKey) -> bool {
        self.first
            .order_key()
            .is_some_and(|own| std::ptr::addr_eq(own, key) || own.equals(key))
    }

    fn hash(&self) -> u64 {
        self.first.order_key().map_or(0, OrderKey::hash_code)
    }

    pub(super) fn add_lender(&mut self, lender: &Lender) {
        if !self.lenders.contains(lender) {
            if self.lenders.len().is_power_of_two() {
                self.lenders.retain(Lender::is_waiting);
            }
            self.lenders.push_back(lender.clone());
        }
    }

    /// Who offers the first call a slot: one whose slot is at hand, or else each when it is.
    pub(super) fn lenders(&mut self) -> Vec<Lender> {
        while self.lenders.pop_front_if(|it| !it.is_waiting()).is_some() {}
        let waiting = self.lenders.iter().filter(|it| it.is_waiting());
        match waiting.clone().find(|it| !it.loan.is_out()) {
            Some(free) => vec![free.clone()],
            None => waiting.cloned().collect(),
        }
    }

    /// As `behind`, with the calls that have been aborted.
    pub(super) fn entries(&self) -> impl Iterator<Item = &Arc<dyn Call>> {
        self.behind.iter()
    }

    pub(super) fn behind(&self) -> impl DoubleEndedIterator<Item = &Arc<dyn Call>> {
        self.behind.iter().filter(|call| is_unresolved(call))
    }
}

impl Lines {
    pub(super) fn iter(&self) -> impl Iterator<Item = &Line> {
        self.0.iter()
    }

    /// `None` if the call has no key, or its key has no calls.
    pub(super) fn of(&mut self, call: &dyn Call) -> Option<&mut Line> {
        let key = call.order_key()?;
        self.0.find_mut(key.hash_code(), |line| line.is_of(key))
    }

    /// Puts a call that has a key at the end of its line.
    pub(super) fn join(&mut self, call: Arc<dyn Call>) {
        if let Some(line) = self.of(&*call) {
            return line.behind.push_back(call);
        }
        let line = Line {
            first: call,
            behind: VecDeque::new(),
            aborted: 0,
            lenders: VecDeque::new(),
        };
        self.0.insert_unique(line.hash(), line, Line::hash);
    }

    /// Takes out a call that has ended or been aborted. Gives the line if it has a new first call.
    /// The last reference to a call owns its key, which is a user's, so those go to `dropped`.
    pub(super) fn leave(
        &mut self,
        call: &dyn Call,
        dropped: &mut Vec<Arc<dyn Call>>,
    ) -> Option<&mut Line> {
        let key = call.order_key()?;
        if self.0.capacity() > 8 * self.0.len().max(1024) {
            self.0.shrink_to_fit(Line::hash);
        }
        let mut entry = self
            .0
            .find_entry(key.hash_code(), |line| line.is_of(key))
            .ok()?;
        let line = entry.get_mut();
        if !std::ptr::addr_eq(&*line.first, call) {
            line.aborted += 1;
            if line.aborted > line.behind.len() / 2 {
                let (live, aborted): (_, VecDeque<_>) =
                    line.behind.drain(..).partition(is_unresolved);
                (line.behind, line.aborted) = (live, 0);
                dropped.extend(aborted);
            }
            return None;
        }
        while let Some(next) = line.behind.pop_front() {
            if is_unresolved(&next) {
                line.first = next;
                return Some(entry.into_mut());
            }
            dropped.push(next);
        }
        entry.remove();
        None
    }
}
