//! What each worker is running, for the task itself and for whoever looks at the pool.

use std::cell::RefCell;
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use slab::Slab;

use super::{Assignment, Workers};
use crate::executor::pool::{Batch, Loan, Slot};
use crate::executor::shared::Shared;
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::atomic::{AtomicBool, AtomicUsize};
use crate::sync::{Mutex, thread_local};
use crate::task::{Call, Kind, State};

/// On average, the most workers that a lender visits to keep the peak up to date.
const VISITS_PER_LENDER: usize = 64;

thread_local! {
    static CURRENT: RefCell<Option<Arc<Worker>>> = const { RefCell::new(None) };
}

// `index` is written on every call, so it lies in the middle, and shares no cache line with another
// worker's. An alignment would do that too, but makes an allocation much slower.
#[repr(C)]
pub(in crate::executor) struct Worker {
    pub(super) workers: Arc<Workers>,
    role: Role,
    batch: Mutex<Option<Arc<Batch>>>,
    /// The latest call in `batch`, which may have ended.
    index: AtomicUsize,
    /// Spares each call the lock on `loan`.
    has_loan: AtomicBool,
    loan: Mutex<Option<Arc<Loan>>>,
    pub(in crate::executor) awaited: Mutex<Slab<Awaited>>,
}

/// A call that a task on this worker waits for.
pub(in crate::executor) struct Awaited {
    /// The task's own call. A handle that is kept may outlive it.
    pub(in crate::executor) waiter: Weak<dyn Call>,
    pub(in crate::executor) call: Arc<dyn Call>,
    /// The address of the call's executor.
    pub(in crate::executor) executor: usize,
    /// Whether its handle has been woken, and not polled since, so that it may be merely kept.
    pub(in crate::executor) is_doubted: bool,
}

pub(in crate::executor) enum Role {
    /// With the folder in which the system tells the thread's state, if it has one.
    Thread(Option<PathBuf>),
    Async,
    /// A caller that runs its own call. It holds no slot, but the worker that it runs on may.
    Caller(Option<Arc<Worker>>),
}

impl Role {
    pub(super) fn this_thread() -> Self {
        Self::Thread(std::fs::canonicalize("/proc/thread-self").ok())
    }
}

impl Worker {
    /// Is one of `workers` until the guard is dropped.
    pub(in crate::executor) fn register(workers: &Arc<Workers>, role: Role) -> Registered {
        let worker = Arc::new(Self {
            workers: Arc::clone(workers),
            role,
            batch: Mutex::default(),
            index: AtomicUsize::new(0),
            loan: Mutex::default(),
            has_loan: AtomicBool::new(false),
            awaited: Mutex::default(),
        });
        let key = workers.records.lock().insert(Arc::clone(&worker));
        Registered { worker, key }
    }

    #[inline]
    pub(in crate::executor) fn current() -> Option<Arc<Self>> {
        CURRENT
            .try_with(|current| current.borrow().clone())
            .ok()
            .flatten()
    }

    pub(in crate::executor) fn current_call() -> Option<Arc<dyn Call>> {
        Self::current()?.call()
    }

    /// The worker whose slot the current code runs in, past any calls that it runs as a caller.
    #[inline]
    pub(in crate::executor) fn current_with_slot() -> Option<Arc<Self>> {
        let mut worker = Self::current()?;
        while let Role::Caller(outer) = &worker.role {
            worker = outer.clone()?;
        }
        Some(worker)
    }

    /// The worker of the current task, if it is one of `workers`.
    #[inline]
    pub(in crate::executor) fn current_in(workers: &Arc<Workers>) -> Option<Arc<Self>> {
        Self::current_with_slot().filter(|worker| worker.is_of(workers))
    }

    /// The worker whose task runs this one's call as its caller.
    pub(in crate::executor) fn outer(&self) -> Option<&Self> {
        match &self.role {
            Role::Caller(outer) => outer.as_deref(),
            _ => None,
        }
    }

    pub(in crate::executor) fn shared(&self) -> &Shared {
        &self.workers.pool.shared
    }

    pub(in crate::executor) fn is_of(&self, workers: &Arc<Workers>) -> bool {
        Arc::ptr_eq(&self.workers, workers)
    }

    pub(in crate::executor) fn is_caller(&self) -> bool {
        matches!(self.role, Role::Caller(_))
    }

    pub(in crate::executor) fn is_thread(&self) -> bool {
        matches!(self.role, Role::Thread(_))
    }

    /// Whether the thread waits for anything but a processor. If the system does not tell, it may.
    pub(super) fn is_asleep(&self) -> bool {
        // The state follows the thread's name, which is in brackets and may hold any byte.
        let stat = self.system_file("stat");
        let after_name = stat.rsplit(|&byte| byte == b')').next();
        !after_name.is_some_and(|fields| fields.starts_with(b" R"))
    }

    /// Whether it waits in a lock, a channel or a join, all of which are futexes. If the system does
    /// not tell, it may.
    pub(super) fn may_wait_for_thread(&self) -> bool {
        let waits_in = String::from_utf8(self.system_file("wchan")).unwrap_or_default();
        match waits_in.as_str() {
            "" | "0" => self.is_asleep(),
            function => function.contains("futex"),
        }
    }

    fn system_file(&self, name: &str) -> Vec<u8> {
        match &self.role {
            Role::Thread(Some(folder)) => std::fs::read(folder.join(name)).unwrap_or_default(),
            _ => Vec::new(),
        }
    }

    pub(in crate::executor) fn call(&self) -> Option<Arc<dyn Call>> {
        let batch = self.batch.lock();
        batch
            .as_ref()?
            .calls()
            .get(self.index.load(Relaxed))
            .cloned()
    }

    pub(in crate::executor) fn running(&self) -> Option<Arc<dyn Call>> {
        let kind = if matches!(self.role, Role::Async) {
            Kind::Async
        } else {
            Kind::Blocking
        };
        (self.call()).filter(|call| {
            call.header().state().holds_slot() && call.header().status().kind() == kind
        })
    }

    pub(super) fn batch(&self) -> Option<Arc<Batch>> {
        self.batch.lock().clone()
    }

    pub(in crate::executor) fn set_batch(&self, batch: Option<Arc<Batch>>) {
        let previous = std::mem::replace(&mut *self.batch.lock(), batch);
        drop(previous);
    }

    #[inline]
    pub(super) fn set_index(&self, index: usize) {
        self.index.store(index, Relaxed);
    }

    pub(in crate::executor) fn loan(&self) -> Arc<Loan> {
        self.has_loan.store(true, Relaxed);
        Arc::clone(self.loan.lock().get_or_insert_default())
    }

    pub(super) fn has_stand_in(&self) -> bool {
        self.loan
            .lock()
            .as_ref()
            .is_some_and(|loan| loan.stands_in())
    }

    /// The task has ended. Gives its `slot` back, unless a borrower is still using it.
    #[inline]
    pub(super) fn settle(&self, slot: &mut Option<Slot>) {
        if self.has_loan.load(Relaxed) {
            self.has_loan.store(false, Relaxed);
            let loan = self.loan.lock().take();
            if let Some(loan) = loan {
                *slot = loan.settle(slot.take()).0;
            }
        }
    }

    /// The task goes on beside its borrower. That takes a slot of its own if one is free, and
    /// otherwise counts toward the peak.
    fn go_on_beside(&self, loan: &Arc<Loan>, borrower: State) {
        // An `async fn` that is cancelled stops waiting only because it is being dropped.
        if !self.is_thread() && (self.call()).is_some_and(|it| it.header().status().is_cancelled())
        {
            return;
        }
        let pool = &self.workers.pool;
        let mut current = self.loan.lock();
        let Some(current_loan) = current.as_mut().filter(|it| Arc::ptr_eq(it, loan)) else {
            return;
        };
        let mut unused = None;
        if pool.take_slot() {
            let (slot, next) = loan.settle(Some(Slot::Own));
            (unused, *current_loan) = (slot, Arc::new(next));
        }
        drop(current);
        if unused.is_some() {
            pool.slots.close_above(0);
            self.workers.wake_for_backlog();
        }
        // Counting visits every worker, so among many only a sample of the lenders do it.
        let workers = self.workers.records.lock().len();
        if fastrand::usize(..=workers / VISITS_PER_LENDER) == 0 {
            let running = self.workers.running().len() + usize::from(borrower == State::Queued);
            pool.counters.note_running(running as u64);
        }
    }
}

/// A task that lends its slot while it waits for something in its own executor.
#[derive(Clone)]
pub(in crate::executor) struct Lender {
    worker: Arc<Worker>,
    pub(in crate::executor) loan: Arc<Loan>,
}

impl PartialEq for Lender {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.loan, &other.loan)
    }
}

impl Lender {
    pub(in crate::executor) fn is_waiting(&self) -> bool {
        self.loan.has_waits()
    }

    pub(in crate::executor) fn is_running(&self, call: &Arc<dyn Call>) -> bool {
        self.worker
            .call()
            .is_some_and(|own| Arc::ptr_eq(&own, call))
    }

    /// Lends the slot to `call` if it is queued, after the task's own earlier calls.
    pub(in crate::executor) fn offer(&self, call: Arc<dyn Call>) {
        if call.header().state() == State::Queued {
            self.lend(self.loan.offer(call));
        }
    }

    /// Lends the slot to `call` itself, unless it is lent already.
    pub(in crate::executor) fn offer_now(&self, call: Arc<dyn Call>) {
        self.lend(self.loan.offer_now(call));
    }

    fn lend(&self, borrower: Option<Arc<dyn Call>>) {
        if let Some(call) = borrower {
            let slot = Slot::Borrowed(Arc::clone(&self.loan));
            self.worker.workers.dispatch(Assignment::Run(call, slot));
        }
    }
}

/// One wait of a lender.
pub(in crate::executor) struct Waiting {
    pub(in crate::executor) lender: Lender,
}

impl Waiting {
    pub(in crate::executor) fn begin(worker: Arc<Worker>) -> Self {
        let loan = worker.loan();
        loan.begin_wait();
        let lender = Lender { worker, loan };
        Self { lender }
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        let Lender { worker, loan } = &self.lender;
        if let Some(borrower) = loan.end_wait() {
            worker.go_on_beside(loan, borrower);
        }
    }
}

pub(in crate::executor) struct Registered {
    worker: Arc<Worker>,
    key: usize,
}

impl Registered {
    /// Makes this the current thread's worker, until the guard is dropped.
    pub(in crate::executor) fn enter(&self) -> Entered {
        let outer = CURRENT.try_with(|current| current.replace(Some(Arc::clone(&self.worker))));
        Entered(outer.ok().flatten())
    }
}

impl Deref for Registered {
    type Target = Worker;

    fn deref(&self) -> &Worker {
        &self.worker
    }
}

impl Drop for Registered {
    fn drop(&mut self) {
        self.worker.workers.records.lock().remove(self.key);
    }
}

pub(in crate::executor) struct Entered(Option<Arc<Worker>>);

impl Drop for Entered {
    fn drop(&mut self) {
        _ = CURRENT.try_with(|current| current.replace(self.0.take()));
    }
}
