//! The values that an app shares with its tasks, listeners, jobs and hooks.

use std::any::{Any, type_name};
use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, OnceLock, Weak};

use crate::sync::Mutex;

/// A value that the app manages, as a parameter of a task, a listener, a job or a shutdown hook.
///
/// Every app has an `Inject<Scheduler>` and an `Inject<Tasks>`.
///
/// ```
/// use async_core::{App, Inject};
///
/// struct Greeting(&'static str);
///
/// let app = App::builder().manage(Greeting("hello")).start_test()?;
/// let greeting: Inject<Greeting> = app.get();
/// assert_eq!(greeting.0, "hello");
/// # Ok::<(), async_core::StartError>(())
/// ```
#[derive(Debug)]
pub struct Inject<T: ?Sized> {
    shared: Arc<T>,
}

impl<T> Inject<T> {
    /// Wraps a value, so that a test can call a job directly.
    pub fn new(value: T) -> Self {
        Arc::new(value).into()
    }
}

impl<T: ?Sized> From<Arc<T>> for Inject<T> {
    fn from(shared: Arc<T>) -> Self {
        Self { shared }
    }
}

impl<T: ?Sized> Clone for Inject<T> {
    fn clone(&self) -> Self {
        Arc::clone(&self.shared).into()
    }
}

impl<T: ?Sized> Deref for Inject<T> {
    type Target = Arc<T>;

    fn deref(&self) -> &Arc<T> {
        &self.shared
    }
}

/// One value that the drain drops.
pub(crate) struct Managed {
    pub(crate) type_name: &'static str,
    _value: Box<dyn Send + Sync>,
}

/// Where a lookup finds a `T`.
enum Source<T: ?Sized> {
    Managed(Weak<T>),
    /// A part of the app, which is made only when every check has passed.
    BuiltIn(OnceLock<Arc<T>>),
}

/// An app's values.
#[derive(Default)]
pub struct Values {
    /// A `Source` for each type. They are fixed before the start, so a lookup takes no lock.
    sources: Vec<Box<dyn Any + Send + Sync>>,
    /// In the order in which they were given.
    owned: Mutex<Vec<Managed>>,
}

impl Values {
    /// Adds a value, unless there is one of its type.
    pub(crate) fn insert<T: ?Sized + Send + Sync + 'static>(&mut self, value: Arc<T>) -> bool {
        let is_new = self.check::<T>().is_err();
        if is_new {
            self.sources
                .push(Box::new(Source::Managed(Arc::downgrade(&value))));
            self.keep(value);
        }
        is_new
    }

    /// Has the drain drop `value` with the others.
    pub(crate) fn keep<T: ?Sized + Send + Sync + 'static>(&self, value: Arc<T>) {
        self.owned.lock().push(Managed {
            type_name: type_name::<T>(),
            _value: Box::new(value),
        });
    }

    /// Promises a value that [`provide`](Self::provide) will give. A managed one goes before it.
    pub(crate) fn reserve<T: Send + Sync + 'static>(&mut self) {
        self.sources
            .push(Box::new(Source::<T>::BuiltIn(OnceLock::new())));
    }

    pub(crate) fn provide<T: 'static>(&self, value: T) {
        if let Ok(Source::BuiltIn(slot)) = self.source() {
            slot.get_or_init(|| Arc::new(value));
        }
    }

    fn source<T: ?Sized + 'static>(&self) -> Result<&Source<T>, Missing> {
        let found = self.sources.iter().find_map(|source| source.downcast_ref());
        found.ok_or(Missing::of::<T>())
    }

    /// Whether the app will have a value of type `T` when it runs.
    pub fn check<T: ?Sized + 'static>(&self) -> Result<(), Missing> {
        self.source::<T>().map(drop)
    }

    /// The value of type `T`.
    pub fn get<T: ?Sized + 'static>(&self) -> Result<Inject<T>, Missing> {
        let found = match self.source()? {
            Source::Managed(value) => value.upgrade(),
            Source::BuiltIn(slot) => slot.get().cloned(),
        };
        found.map(Inject::from).ok_or(Missing::of::<T>())
    }

    /// Takes out the value that was given last.
    pub(crate) fn pop(&self) -> Option<Managed> {
        self.owned.lock().pop()
    }
}

impl fmt::Debug for Values {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list()
            .entries(self.owned.lock().iter().map(|managed| managed.type_name))
            .finish()
    }
}

/// The app manages no value of a type that was asked for.
#[derive(Clone, Copy, Debug)]
pub struct Missing {
    type_name: &'static str,
}

impl Missing {
    pub(crate) fn of<T: ?Sized>() -> Self {
        let type_name = type_name::<T>();
        Self { type_name }
    }
}

/// The start-up check for one value that a function takes.
pub type Need = fn(&Values) -> Result<(), Missing>;

impl fmt::Display for Missing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the app manages no `{}`; give it one with `.manage(value)`, or with \
             `.manage_arc(arc)` if it is in an `Arc` already",
            self.type_name
        )
    }
}

impl std::error::Error for Missing {}
