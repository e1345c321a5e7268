//! Which app serves the current thread: the one that it has entered, or else the process's.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, PoisonError, RwLock};

use crate::inject::{Inject, Missing, Values};
use crate::sync::thread_local;
use crate::task::{HostRef, Overrides};

/// Where a function's calls go, and what is special about them.
#[derive(Clone)]
pub(super) struct Route {
    pub(super) host: HostRef,
    pub(super) overrides: Option<Arc<Overrides>>,
}

/// An app, as the threads that it serves see it.
pub(super) trait App: Send + Sync {
    /// Never 0.
    fn id(&self) -> u64;

    /// How the app runs the function with this binding.
    fn route(&self, binding: usize) -> Option<Route>;

    fn values(&self) -> Option<Arc<Values>>;

    fn is_stopping(&self) -> bool;

    fn has_closed(&self) -> bool;

    /// Whether a call that is not [late](crate::task::Status::is_late) is unfinished.
    fn has_timely_calls(&self) -> bool;
}

/// The process's app. It stays after its shutdown, so that calls are still counted and reported.
static PROCESS: RwLock<Option<Arc<dyn App>>> = RwLock::new(None);
/// The id of `PROCESS`, for calls to check their cache against without a lock.
static PROCESS_ID: AtomicU64 = AtomicU64::new(0);
static REBINDS: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static HERE: RefCell<Here> = const {
        RefCell::new(Here { entered: Vec::new(), cached_for: (0, 0), cached: Vec::new() })
    };
}

struct Here {
    entered: Vec<Entry>,
    /// An app, and the count of `REBINDS`.
    cached_for: (u64, u64),
    /// By binding.
    cached: Vec<Option<Route>>,
}

struct Entry {
    app: Arc<dyn App>,
    id: u64,
    /// Whether the thread is one of the app's own.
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
    current().is_some_and(|app| app.is_stopping())
}

/// The managed values of the app that serves this thread.
pub(crate) fn current_values() -> Option<Arc<Values>> {
    innermost(|entry| entry.app.values()).unwrap_or_else(|| current()?.values())
}

/// The value for a parameter of the task or job that this thread is about to run.
///
/// # Panics
///
/// If there is none, which start-up rules out unless the type is generic.
#[track_caller]
pub(crate) fn injected<T: ?Sized + 'static>() -> Inject<T> {
    match current_values().map_or(Err(Missing::of::<T>()), |values| values.get()) {
        Ok(value) => value,
        Err(missing) => panic!("{missing}"),
    }
}

fn innermost<T>(read: impl FnOnce(&Entry) -> T) -> Option<T> {
    HERE.try_with(|here| here.borrow().entered.last().map(read))
        .ok()
        .flatten()
}

fn current() -> Option<Arc<dyn App>> {
    innermost(|entry| Arc::clone(&entry.app)).or_else(|| {
        PROCESS
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    })
}

/// Whether the current thread is one of the app's own.
pub(super) fn is_inside(app: u64) -> bool {
    innermost(|entry| entry.inside && entry.id == app) == Some(true)
}

#[inline]
pub(super) fn route_of(binding: usize) -> Option<Route> {
    let cached = HERE.try_with(|here| {
        let here = here.borrow();
        let app =
            (here.entered.last()).map_or_else(|| PROCESS_ID.load(Ordering::Acquire), |it| it.id);
        let is_fresh = here.cached_for == (app, REBINDS.load(Ordering::Acquire));
        here.cached.get(binding).filter(|_| is_fresh)?.clone()
    });
    cached.ok().flatten().or_else(|| look_up(binding))
}

#[cold]
fn look_up(binding: usize) -> Option<Route> {
    let (app, rebinds) = (current()?, REBINDS.load(Ordering::Acquire));
    let route = app.route(binding)?;
    // An old app's hooks may drop with the old cache, so that is dropped outside the borrow.
    let _old = HERE.try_with(|here| {
        let here = &mut *here.borrow_mut();
        let is_stale =
            std::mem::replace(&mut here.cached_for, (app.id(), rebinds)) != (app.id(), rebinds);
        let old = is_stale.then(|| std::mem::take(&mut here.cached));
        here.cached.resize(here.cached.len().max(binding + 1), None);
        here.cached[binding] = Some(route.clone());
        old
    });
    Some(route)
}

/// An app has bound its functions anew.
pub(super) fn forget_routes() {
    REBINDS.fetch_add(1, Ordering::Release);
}

/// Has `app` serve the whole process from now on, unless another does.
pub(super) fn serve_process(app: Arc<dyn App>) -> bool {
    let mut process = PROCESS.write().unwrap_or_else(PoisonError::into_inner);
    if process.as_ref().is_some_and(|other| !other.has_closed()) {
        return false;
    }
    PROCESS_ID.store(app.id(), Ordering::Release);
    let previous = process.replace(app);
    drop((process, previous));
    true
}

/// Sends this thread's calls to an app, until it is dropped. Scopes may end in any order.
#[derive(Debug)]
#[must_use]
pub(crate) struct Scope {
    id: u64,
    inside: bool,
}

impl Scope {
    pub(super) fn enter(app: Arc<dyn App>, inside: bool) -> Self {
        let id = app.id();
        _ = HERE.try_with(|here| here.borrow_mut().entered.push(Entry { app, id, inside }));
        Self { id, inside }
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        let _left = HERE.try_with(|here| {
            let entered = &mut here.borrow_mut().entered;
            let is_ours = |entry: &Entry| (entry.id, entry.inside) == (self.id, self.inside);
            entered
                .iter()
                .rposition(is_ours)
                .map(|place| entered.remove(place))
        });
    }
}
