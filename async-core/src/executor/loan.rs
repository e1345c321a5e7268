//! A slot that a waiting task lends to the calls it waits for.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use crate::sync::Mutex;
use crate::task::Call;

/// The right to run one task.
pub(super) enum Slot {
    /// Counted in the pool's crew.
    Own,
    Borrowed(Arc<Loan>),
}

#[derive(Default)]
pub(super) struct Loan(Mutex<Terms>);

#[derive(Default)]
struct Terms {
    /// Whether a worker has the slot.
    out: bool,
    /// Calls that the lender also waits for, which get the slot one after another.
    next: VecDeque<Arc<dyn Call>>,
    /// The addresses in `next`, since a lender offers a call again each time that it polls it.
    listed: HashSet<usize>,
    /// The lender's own slot, if its task ended first.
    bequest: Option<Slot>,
}

/// What a borrower does after a call.
pub(super) enum Sequel {
    Run(Arc<dyn Call>),
    Inherit(Slot),
    Returned,
}

impl Loan {
    /// Gives `call` back if the slot is at hand; the lender must then send a worker off with it.
    pub(super) fn offer(&self, call: Arc<dyn Call>) -> Option<Arc<dyn Call>> {
        let mut terms = self.0.lock();
        if !std::mem::replace(&mut terms.out, true) {
            return Some(call);
        }
        if terms.listed.insert(Arc::as_ptr(&call).addr()) {
            terms.next.push_back(call);
        }
        None
    }

    pub(super) fn is_out(&self) -> bool {
        self.0.lock().out
    }

    pub(super) fn sequel(&self) -> Sequel {
        let mut terms = self.0.lock();
        while let Some(call) = terms.next.pop_front() {
            terms.listed.remove(&Arc::as_ptr(&call).addr());
            if call.header().phase().is_queued() {
                return Sequel::Run(call);
            }
        }
        terms.out = false;
        terms
            .bequest
            .take()
            .map_or(Sequel::Returned, Sequel::Inherit)
    }

    /// The lender's task has ended. It keeps `slot` unless a borrower is still using it.
    pub(super) fn settle(&self, slot: Option<Slot>) -> Option<Slot> {
        let mut terms = self.0.lock();
        terms.next.clear();
        if !terms.out {
            return slot;
        }
        terms.bequest = slot;
        None
    }
}
