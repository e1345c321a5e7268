//! The primitives that the pool's protocol runs on: std's, or the model checker's under `--cfg model`.

use std::cell::Cell;
use std::sync::PoisonError;
use std::sync::atomic::Ordering::SeqCst;
use std::task::Waker;

use tokio::runtime::Handle;
use tokio::sync::Notify;
use tokio::sync::futures::Notified;

#[cfg(all(test, model))]
pub(crate) use shuttle::{sync as primitives, thread, thread_local};
#[cfg(not(all(test, model)))]
pub(crate) use std::{sync as primitives, thread, thread_local};

pub(crate) use primitives::{Condvar, MutexGuard, Once, atomic};

/// Whether this is the model checker's build, which has no clock and runs all threads on one.
pub(crate) const MODEL: bool = cfg!(all(test, model));

/// Spawns a detached task.
pub(crate) fn spawn(_runtime: &Handle, task: impl Future<Output = ()> + Send + 'static) {
    #[cfg(all(test, model))]
    shuttle::future::spawn(task);
    #[cfg(not(all(test, model)))]
    _runtime.spawn(task);
}

/// A mutex without poisoning: no user code runs under our locks, so their data is always whole.
#[derive(Debug, Default)]
pub(crate) struct Mutex<T: ?Sized>(primitives::Mutex<T>);

impl<T> Mutex<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self(primitives::Mutex::new(value))
    }
}

impl<T: ?Sized> Mutex<T> {
    #[inline]
    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A lock for a few instructions that two threads seldom want at once. Since nobody sleeps on it,
/// it takes one atomic step where a [`Mutex`] takes two.
#[cfg(not(all(test, model)))]
pub(crate) struct BriefLock<T: ?Sized>(spin::mutex::SpinMutex<T>);

#[cfg(all(test, model))]
pub(crate) use Mutex as BriefLock;

#[cfg(not(all(test, model)))]
impl<T: ?Sized> BriefLock<T> {
    #[inline(always)]
    pub(crate) const fn new(value: T) -> Self
    where
        T: Sized,
    {
        Self(spin::mutex::SpinMutex::new(value))
    }

    #[inline]
    pub(crate) fn lock(&self) -> spin::mutex::SpinMutexGuard<'_, T> {
        loop {
            match self.0.try_lock() {
                Some(guard) => return guard,
                None => wait_while(&|| self.0.is_locked()),
            }
        }
    }
}

#[cfg(not(all(test, model)))]
#[cold]
fn wait_while(is_locked: &dyn Fn() -> bool) {
    let backoff = crossbeam_utils::Backoff::new();
    while is_locked() {
        match backoff.is_completed() {
            false => backoff.snooze(),
            // The holder has lost its core, and a yield gives none to a thread of lower priority.
            true => thread::sleep(std::time::Duration::from_micros(50)),
        }
    }
}

/// Something that may happen often, and costs one load while nobody listens for it.
#[derive(Default)]
pub(crate) struct Event {
    has_listeners: atomic::AtomicBool,
    notify: Notify,
}

impl Event {
    /// Resolves at the next [`announce`](Self::announce). Look at the state after calling this.
    pub(crate) fn listen(&self) -> Notified<'_> {
        let notified = self.notify.notified();
        self.has_listeners.store(true, SeqCst);
        notified
    }

    #[inline]
    pub(crate) fn announce(&self) {
        if self.has_listeners.load(SeqCst) && self.has_listeners.swap(false, SeqCst) {
            self.notify.notify_waiters();
        }
    }

    /// Resolves once `condition` holds, which is asked again at each announcement.
    pub(crate) async fn until(&self, condition: impl Fn() -> bool) {
        loop {
            let announced = self.listen();
            if condition() {
                return;
            }
            announced.await;
        }
    }
}

std::thread_local! {
    static IS_INTERNAL: Cell<bool> = const { Cell::new(false) };
}

/// Marks the timer's and the service's threads, which must stay free of user code.
pub(crate) fn mark_internal_thread() {
    IS_INTERNAL.set(true);
}

pub(crate) fn is_internal_thread() -> bool {
    IS_INTERNAL.get()
}

/// Wakes `work` on a thread of its own, or here if the system refuses one.
pub(crate) fn wake_on_new_thread(work: Waker) {
    let moved = work.clone();
    if thread::Builder::new().spawn(|| moved.wake()).is_err() {
        work.wake();
    }
}
