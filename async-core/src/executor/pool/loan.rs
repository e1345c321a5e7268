//! A slot that a waiting task lends to the calls it waits for.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use crate::sync::Mutex;
use crate::task::{Call, State};

/// The right to run one task.
pub(in crate::executor) enum Slot {
    /// Counted in the pool's slots.
    Own,
    Borrowed(Arc<Loan>),
}

/// A task has one loan out at a time. While a call that it waits for is queued, the slot goes to
/// the task's own calls in the order made, and then to that call.
#[derive(Default)]
pub(in crate::executor) struct Loan(Mutex<Terms>);

#[derive(Default)]
struct Terms {
    /// The call that has the slot, or had it last if its worker is yet to come back.
    borrower: Option<Arc<dyn Call>>,
    own: VecDeque<Arc<dyn Call>>,
    awaited: VecDeque<Arc<dyn Call>>,
    /// How many things the lender is waiting for.
    waits: usize,
    /// The slot that the borrower keeps, if the lender no longer wants it back.
    kept: Option<Slot>,
}

/// What a borrower's worker does after the call.
pub(in crate::executor) enum AfterLoan {
    Run(Arc<dyn Call>),
    Keep(Slot),
    Returned,
}

fn is_queued(call: &Arc<dyn Call>) -> bool {
    call.header().state() == State::Queued
}

impl Terms {
    fn forget_started(&mut self) {
        while self.own.pop_front_if(|call| !is_queued(call)).is_some() {}
        while self.awaited.pop_front_if(|call| !is_queued(call)).is_some() {}
    }

    fn next_borrower(&mut self) -> Option<Arc<dyn Call>> {
        self.forget_started();
        self.borrower =
            (self.awaited.front()).map(|awaited| self.own.front().unwrap_or(awaited).clone());
        self.borrower.clone()
    }

    fn live_borrower(&self) -> Option<State> {
        let state = self.borrower.as_ref()?.header().state();
        matches!(state, State::Queued | State::Running | State::Stopping).then_some(state)
    }
}

impl Loan {
    /// The lender has made `call` on its own executor.
    pub(in crate::executor) fn note_own(&self, call: Arc<dyn Call>) {
        let mut terms = self.0.lock();
        terms.forget_started();
        terms.own.push_back(call);
    }

    pub(in crate::executor) fn begin_wait(&self) {
        self.0.lock().waits += 1;
    }

    /// Gives the borrower's state, if the lender now goes on beside one.
    pub(in crate::executor) fn end_wait(&self) -> Option<State> {
        let mut terms = self.0.lock();
        terms.waits -= 1;
        if terms.waits > 0 {
            return None;
        }
        terms.awaited.clear();
        terms.live_borrower()
    }

    /// Gives a borrower if the slot is at hand; the lender must then send a worker off with it.
    pub(in crate::executor) fn offer(&self, call: Arc<dyn Call>) -> Option<Arc<dyn Call>> {
        let mut terms = self.0.lock();
        // A lender offers a call again each time that it polls it, and polls few at a time.
        let is_listed = terms
            .awaited
            .iter()
            .rev()
            .take(32)
            .any(|it| Arc::ptr_eq(it, &call));
        if terms.waits > 0 && !is_listed {
            terms.awaited.push_back(call);
        }
        terms.borrower.is_none().then(|| terms.next_borrower())?
    }

    /// As `offer`, but the slot goes to `call` itself, and only if it is at hand.
    pub(in crate::executor) fn offer_now(&self, call: Arc<dyn Call>) -> Option<Arc<dyn Call>> {
        let borrower = &mut self.0.lock().borrower;
        borrower
            .is_none()
            .then(|| Arc::clone(borrower.insert(call)))
    }

    pub(in crate::executor) fn has_waits(&self) -> bool {
        self.0.lock().waits > 0
    }

    pub(in crate::executor) fn is_out(&self) -> bool {
        self.0.lock().borrower.is_some()
    }

    /// Whether the lender waits, and another task runs in its place.
    pub(in crate::executor) fn stands_in(&self) -> bool {
        let terms = self.0.lock();
        terms.waits > 0 && terms.live_borrower().is_some()
    }

    /// Whether the lender has calls queued, and waits for none of them yet.
    pub(in crate::executor) fn has_only_unawaited(&self) -> bool {
        let mut terms = self.0.lock();
        terms.forget_started();
        terms.awaited.is_empty() && !terms.own.is_empty()
    }

    pub(in crate::executor) fn after_call(&self) -> AfterLoan {
        let mut terms = self.0.lock();
        match terms.next_borrower() {
            Some(call) => AfterLoan::Run(call),
            None => terms
                .kept
                .take()
                .map_or(AfterLoan::Returned, AfterLoan::Keep),
        }
    }

    /// Ends the loan, and gives the lender's next. `slot` comes back unless a borrower keeps it.
    pub(in crate::executor) fn settle(&self, slot: Option<Slot>) -> (Option<Slot>, Self) {
        let mut terms = self.0.lock();
        terms.awaited.clear();
        let next = Self(Mutex::new(Terms {
            own: mem::take(&mut terms.own),
            ..Terms::default()
        }));
        if terms.borrower.is_none() {
            return (slot, next);
        }
        terms.kept = slot;
        (None, next)
    }
}
