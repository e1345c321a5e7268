//! For each `ordered_by` key that has calls, their line. Only the first may be queued or run.

use std::collections::VecDeque;
use std::sync::Arc;

use hashbrown::hash_table::{HashTable, OccupiedEntry};

use crate::executor::worker::Lender;
use crate::task::{Call, OrderKey};

#[derive(Default)]
pub(super) struct Lines(HashTable<Line>);

/// A line whose only call has [ended alone](crate::task::OrderKey::turn) is spent. It stays until
/// that call's worker has finished its batch, or the key comes again.
pub(super) struct Line {
    hash: u64,
    /// It keeps its turn through its delay and its backoffs, until its last attempt has ended.
    pub(super) first: Arc<dyn Call>,
    /// Most lines have one call, and are spared this.
    rest: Option<Box<Rest>>,
}

#[derive(Default)]
struct Rest {
    /// A call that is aborted stays until it is passed, or until such calls are the greater part.
    behind: VecDeque<Arc<dyn Call>>,
    aborted: usize,
    /// The tasks that wait for a call in this line, and so lend their slots to each that is first.
    lenders: VecDeque<Lender>,
}

fn is_unresolved(call: &Arc<dyn Call>) -> bool {
    !call.header().state().is_resolved()
}

/// Gives `false` if `call` has ended alone.
fn follow(call: &dyn Call) -> bool {
    call.order_key().is_some_and(|key| key.turn().follow())
}

impl Line {
    pub(super) fn add_lender(&mut self, lender: &Lender) {
        let lenders = &mut self.rest.get_or_insert_default().lenders;
        if !lenders.contains(lender) {
            if lenders.len().is_power_of_two() {
                lenders.retain(Lender::is_waiting);
            }
            lenders.push_back(lender.clone());
        }
    }

    /// Who offers the first call a slot: one whose slot is at hand, or else each when it is.
    pub(super) fn lenders(&mut self) -> Vec<Lender> {
        let Some(Rest { lenders, .. }) = self.rest.as_deref_mut() else {
            return Vec::new();
        };
        while lenders.pop_front_if(|it| !it.is_waiting()).is_some() {}
        let waiting = lenders.iter().filter(|it| it.is_waiting());
        match waiting.clone().find(|it| !it.loan.is_out()) {
            Some(free) => vec![free.clone()],
            None => waiting.cloned().collect(),
        }
    }

    /// As `behind`, with the calls that have been aborted.
    pub(super) fn entries(&self) -> impl DoubleEndedIterator<Item = &Arc<dyn Call>> {
        self.rest.iter().flat_map(|rest| &rest.behind)
    }

    pub(super) fn behind(&self) -> impl DoubleEndedIterator<Item = &Arc<dyn Call>> {
        self.entries().filter(|call| is_unresolved(call))
    }
}

// The last reference to a call owns its key, which is a user's, so those go to `dropped`.
impl Lines {
    pub(super) fn iter(&self) -> impl Iterator<Item = &Line> {
        self.0.iter()
    }

    fn entry(&mut self, call: &dyn Call) -> Option<OccupiedEntry<'_, Line>> {
        let key = call.order_key()?;
        let hash = key.hash_code();
        let is_same = |own: &dyn OrderKey| std::ptr::addr_eq(own, key) || own.equals(key);
        let is_of_key =
            |line: &Line| line.hash == hash && line.first.order_key().is_some_and(is_same);
        self.0.find_entry(hash, is_of_key).ok()
    }

    /// `None` if the call has no key, or its key has no calls.
    pub(super) fn of(&mut self, call: &dyn Call) -> Option<&mut Line> {
        self.entry(call).map(OccupiedEntry::into_mut)
    }

    /// Whether a new call would be first. If not, the first will pass its turn on.
    pub(super) fn is_free(&mut self, call: &dyn Call, dropped: &mut Vec<Arc<dyn Call>>) -> bool {
        match self.entry(call) {
            Some(entry)
                if entry.get().entries().next().is_some() || follow(&*entry.get().first) =>
            {
                return false;
            }
            Some(spent) => dropped.push(spent.remove().0.first),
            None => {}
        }
        true
    }

    /// Puts a call that has a key at the end of its line, as [`is_free`](Self::is_free) has found it.
    pub(super) fn join(&mut self, call: Arc<dyn Call>, is_free: bool) {
        if !is_free && let Some(line) = self.of(&*call) {
            return line.rest.get_or_insert_default().behind.push_back(call);
        }
        let hash = call.order_key().map_or(0, OrderKey::hash_code);
        let line = Line {
            hash,
            first: call,
            rest: None,
        };
        self.0.insert_unique(hash, line, |line| line.hash);
    }

    /// Takes out the line of a call that has ended alone, unless its key has come again.
    pub(super) fn forget(&mut self, call: &dyn Call) {
        self.trim();
        let hash = call.order_key().map_or(0, OrderKey::hash_code);
        if let Ok(spent) = self
            .0
            .find_entry(hash, |line| line.first.address() == call.address())
        {
            spent.remove();
        }
    }

    fn trim(&mut self) {
        if self.0.capacity() > 8 * self.0.len().max(1024) {
            self.0.shrink_to_fit(|line| line.hash);
        }
    }

    /// Takes out a call that has ended or been aborted. Gives the line if it has a new first call.
    pub(super) fn leave(
        &mut self,
        call: &dyn Call,
        dropped: &mut Vec<Arc<dyn Call>>,
    ) -> Option<&mut Line> {
        self.trim();
        let mut entry = self.entry(call)?;
        let Line { first, rest, .. } = entry.get_mut();
        if first.address() != call.address() {
            let rest = rest.as_mut()?;
            rest.aborted += 1;
            if rest.aborted > rest.behind.len() / 2 {
                let (live, aborted): (_, VecDeque<_>) =
                    rest.behind.drain(..).partition(is_unresolved);
                (rest.behind, rest.aborted) = (live, 0);
                dropped.extend(aborted);
            }
            return None;
        }
        while let Some(rest) = rest
            && let Some(next) = rest.behind.pop_front()
        {
            if is_unresolved(&next) {
                if !rest.behind.is_empty() {
                    follow(&*next);
                }
                *first = next;
                return Some(entry.into_mut());
            }
            dropped.push(next);
        }
        entry.remove();
        None
    }
}
