//! Which app serves the current thread: the one that it has entered, or else the process's.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, PoisonError, RwLock};

use super::shared::Shared;
use super::{Executor, Executors, Stage};
use crate::sync::thread_local;
use crate::task::TaskFn;

/// The process's app. It stays after its shutdown, so that late calls are counted and reported.
static PROCESS: RwLock<Option<Arc<Executors>>> = RwLock::new(None);
/// The id of `PROCESS`, for calls to check their cache against without a lock. No app has id 0.
static PROCESS_ID: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static HERE: RefCell<Here> = const {
        RefCell::new(Here { entered: Vec::new(), cached_app: 0, cached: Vec::new() })
    };
}

struct Here {
    entered: Vec<Entry>,
    cached_app: u64,
    /// By binding. Each thread has `Arc`s of its own, so that callers share no reference count.
    cached: Vec<Option<Arc<Executor>>>,
}

struct Entry {
    executors: Arc<Executors>,
    inside: bool,
}

/// Whether the app has had a signal or begun to drain. A long task can then end early.
///
/// ```
/// #[async_core::async_task]
/// fn reindex(ids: Vec<u64>) -> usize {
///     ids.iter().take_while(|_| !async_core::is_shutting_down()).count()
/// }
/// ```
pub fn is_shutting_down() -> bool {
    current().is_some_and(|executors| executors.shared.has_reached(Stage::Stopping))
}

fn innermost<T>(read: impl FnOnce(&Entry) -> T) -> Option<T> {
    HERE.try_with(|here| here.borrow().entered.last().map(read))
        .ok()
        .flatten()
}

fn current() -> Option<Arc<Executors>> {
    innermost(|entry| Arc::clone(&entry.executors)).or_else(|| {
        PROCESS
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    })
}

/// Whether the current thread is one of the app's own.
pub(super) fn is_inside(app: &Shared) -> bool {
    innermost(|entry| entry.inside && std::ptr::eq(&*entry.executors.shared, app)) == Some(true)
}

#[inline]
pub(super) fn executor_of(function: &TaskFn) -> Option<Arc<Executor>> {
    let cached = HERE.try_with(|here| {
        let here = here.borrow();
        let app = here
            .entered
            .last()
            .map_or_else(|| PROCESS_ID.load(Ordering::Acquire), |it| it.executors.id);
        here.cached
            .get(function.binding())
            .filter(|_| here.cached_app == app)?
            .clone()
    });
    cached.ok().flatten().or_else(|| look_up(function))
}

#[cold]
fn look_up(function: &TaskFn) -> Option<Arc<Executor>> {
    let executors = current()?;
    let executor = Arc::new(executors.bound.get(function.binding())?.clone());
    // An old app's hooks may drop with the old cache, so that is dropped outside the borrow.
    let _old = HERE.try_with(|here| {
        let here = &mut *here.borrow_mut();
        let is_stale = std::mem::replace(&mut here.cached_app, executors.id) != executors.id;
        let old = is_stale
            .then(|| std::mem::replace(&mut here.cached, vec![None; executors.bound.len()]));
        here.cached[function.binding()] = Some(Arc::clone(&executor));
        old
    });
    Some(executor)
}

impl Executors {
    /// Serves the whole process from now on, unless another app does.
    pub(crate) fn serve_process(self: &Arc<Self>) -> bool {
        let mut process = PROCESS.write().unwrap_or_else(PoisonError::into_inner);
        if process
            .as_ref()
            .is_some_and(|other| !other.shared.is_closed())
        {
            return false;
        }
        let previous = process.replace(Arc::clone(self));
        PROCESS_ID.store(self.id, Ordering::Release);
        drop((process, previous));
        true
    }

    /// Sends this thread's calls to this app.
    pub(crate) fn enter(self: &Arc<Self>) -> Scope {
        self.push(false)
    }

    /// As [`enter`](Self::enter), and lets the thread call while the app drains.
    pub(crate) fn enter_inside(self: &Arc<Self>) -> Scope {
        self.push(true)
    }

    pub(crate) fn is_own_thread(&self) -> bool {
        is_inside(&self.shared)
    }

    fn push(self: &Arc<Self>, inside: bool) -> Scope {
        _ = HERE.try_with(|here| {
            here.borrow_mut().entered.push(Entry {
                executors: Arc::clone(self),
                inside,
            })
        });
        Scope {
            app: self.id,
            inside,
        }
    }
}

/// Undoes an `enter` when dropped, in any order.
#[derive(Debug)]
#[must_use]
pub(crate) struct Scope {
    app: u64,
    inside: bool,
}

impl Scope {
    /// Stays entered until the thread ends.
    pub(super) fn keep(self) {
        std::mem::forget(self);
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        let _left = HERE.try_with(|here| {
            let entered = &mut here.borrow_mut().entered;
            let is_ours =
                |entry: &Entry| entry.executors.id == self.app && entry.inside == self.inside;
            entered
                .iter()
                .rposition(is_ours)
                .map(|place| entered.remove(place))
        });
    }
}
