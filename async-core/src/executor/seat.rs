//! What each worker is running, for the task itself and for whoever looks at the pool.

use std::cell::RefCell;
use std::ops::Deref;
use std::sync::Arc;

use tokio::runtime::{Handle, RuntimeFlavor};

use super::admission::Caller;
use super::batch::Batch;
use super::loan::{Loan, Slot};
use super::pool::Pool;
use super::shift::Order;
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::atomic::{AtomicBool, AtomicUsize};
use crate::sync::{Mutex, thread_local};
use crate::task::{Call, Lane};

thread_local! {
    static CURRENT: RefCell<Option<Arc<Seat>>> = const { RefCell::new(None) };
}

/// Whether the task that is running here has been cancelled or has timed out.
///
/// A `fn` cannot be stopped from outside, so a long one should ask now and then.
///
/// ```
/// #[async_core::async_task(timeout = "1m")]
/// fn count_lines(files: Vec<std::path::PathBuf>) -> usize {
///     let wanted = files.iter().take_while(|_| !async_core::is_cancelled());
///     wanted.flat_map(std::fs::read_to_string).map(|text| text.lines().count()).sum()
/// }
/// ```
pub fn is_cancelled() -> bool {
    Seat::current_call().is_some_and(|call| call.header().phase().is_aborted())
}

// Each seat is written on every call, so none may share a cache line with another.
#[repr(align(128))]
pub(super) struct Seat {
    pub(super) pool: Arc<Pool>,
    role: Role,
    batch: Mutex<Option<Arc<Batch>>>,
    /// The latest call in `batch`, which may have ended.
    index: AtomicUsize,
    loan: Mutex<Option<Arc<Loan>>>,
    /// Spares each call the lock on `loan`.
    has_loan: AtomicBool,
}

pub(super) enum Role {
    Worker(Lane),
    /// A caller that runs its own call. It holds no slot, but the seat that it came from may.
    Caller(Option<Arc<Seat>>),
}

impl Seat {
    /// Takes a seat in `pool`, until the guard is dropped.
    pub(super) fn take(pool: &Arc<Pool>, role: Role) -> Taken {
        let seat = Arc::new(Self {
            pool: Arc::clone(pool),
            role,
            batch: Mutex::default(),
            index: AtomicUsize::new(0),
            loan: Mutex::default(),
            has_loan: AtomicBool::new(false),
        });
        let key = pool.seats.lock().insert(Arc::clone(&seat));
        Taken { seat, key }
    }

    pub(super) fn current() -> Option<Arc<Self>> {
        CURRENT
            .try_with(|current| current.borrow().clone())
            .ok()
            .flatten()
    }

    pub(super) fn current_call() -> Option<Arc<dyn Call>> {
        Self::current()?.call()
    }

    /// The worker's seat under the current code, past any calls that it runs as a caller.
    pub(super) fn current_worker() -> Option<(Arc<Self>, Lane)> {
        let mut seat = Self::current()?;
        loop {
            seat = match &seat.role {
                &Role::Worker(lane) => return Some((seat, lane)),
                Role::Caller(outer) => outer.clone()?,
            };
        }
    }

    /// The seat of the current task, if it holds one of `pool`'s slots.
    pub(super) fn current_in(pool: &Arc<Pool>) -> Option<Arc<Self>> {
        Self::current_worker()
            .map(|(seat, _)| seat)
            .filter(|seat| Arc::ptr_eq(&seat.pool, pool))
    }

    pub(super) fn is_caller(&self) -> bool {
        matches!(self.role, Role::Caller(_))
    }

    pub(super) fn call(&self) -> Option<Arc<dyn Call>> {
        self.batch
            .lock()
            .as_ref()?
            .calls()
            .get(self.index.load(Relaxed))
            .cloned()
    }

    pub(super) fn batch(&self) -> Option<Arc<Batch>> {
        self.batch.lock().clone()
    }

    pub(super) fn set_batch(&self, batch: Option<Arc<Batch>>) {
        let previous = std::mem::replace(&mut *self.batch.lock(), batch);
        drop(previous);
    }

    #[inline]
    pub(super) fn set_index(&self, index: usize) {
        self.index.store(index, Relaxed);
    }

    /// Lends this seat's slot to `call`, now or after the calls that it was lent to before.
    pub(super) fn lend(&self, call: Arc<dyn Call>) {
        let loan = Arc::clone(self.loan.lock().get_or_insert_default());
        self.has_loan.store(true, Relaxed);
        self.pool.queue.note_stale();
        if let Some(call) = loan.offer(call) {
            self.pool.dispatch(Order::Run(call, Slot::Borrowed(loan)));
        }
    }

    /// Whether a borrower has this seat's slot.
    pub(super) fn is_lent(&self) -> bool {
        self.loan.lock().as_ref().is_some_and(|loan| loan.is_out())
    }

    #[inline]
    pub(super) fn take_loan(&self) -> Option<Arc<Loan>> {
        if !self.has_loan.load(Relaxed) {
            return None;
        }
        self.has_loan.store(false, Relaxed);
        self.loan.lock().take()
    }
}

/// Tells whether the current code may be blocked until `pool` has room.
pub(super) fn caller_of(pool: &Arc<Pool>) -> Caller {
    match Seat::current_worker() {
        Some((seat, Lane::Blocking)) if !Arc::ptr_eq(&seat.pool, pool) => Caller::OtherExecutor,
        Some(_) => Caller::MustNotBlock,
        None if tokio::task::try_id().is_some() => Caller::MustNotBlock,
        None if runtime_flavor() == Some(RuntimeFlavor::CurrentThread) => Caller::MustNotBlock,
        None => Caller::Thread,
    }
}

pub(super) fn runtime_flavor() -> Option<RuntimeFlavor> {
    Handle::try_current()
        .ok()
        .map(|runtime| runtime.runtime_flavor())
}

pub(super) struct Taken {
    seat: Arc<Seat>,
    key: usize,
}

impl Taken {
    /// Makes this the current thread's seat, until the guard is dropped.
    pub(super) fn enter(&self) -> Entered {
        Entered(
            CURRENT
                .try_with(|current| current.replace(Some(Arc::clone(&self.seat))))
                .ok()
                .flatten(),
        )
    }
}

impl Deref for Taken {
    type Target = Seat;

    fn deref(&self) -> &Seat {
        &self.seat
    }
}

impl Drop for Taken {
    fn drop(&mut self) {
        self.seat.pool.seats.lock().remove(self.key);
    }
}

pub(super) struct Entered(Option<Arc<Seat>>);

impl Drop for Entered {
    fn drop(&mut self) {
        _ = CURRENT.try_with(|current| current.replace(self.0.take()));
    }
}
