//! The values that an app shares with its jobs and hooks.

use std::any::{Any, type_name};
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use crate::sync::Mutex;

/// A value that the app manages, as a parameter of a job or a shutdown hook.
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

/// One managed value: an `Inject<T>` and the name of `T`.
pub(crate) struct Managed {
    pub(crate) type_name: &'static str,
    value: Box<dyn Any + Send + Sync>,
}

/// The managed values, in the order in which they were given.
#[derive(Default)]
pub struct Values(Mutex<Vec<Managed>>);

impl Values {
    /// Adds a value, unless there is one of its type.
    pub(crate) fn insert<T: ?Sized + Send + Sync + 'static>(&self, value: Arc<T>) -> bool {
        let is_new = self.get::<T>().is_err();
        if is_new {
            let value = Box::new(Inject::from(value));
            self.0.lock().push(Managed {
                type_name: type_name::<T>(),
                value,
            });
        }
        is_new
    }

    /// The value of type `T`.
    pub fn get<T: ?Sized + 'static>(&self) -> Result<Inject<T>, Missing> {
        let values = self.0.lock();
        let found = values
            .iter()
            .find_map(|managed| managed.value.downcast_ref::<Inject<T>>());
        found.cloned().ok_or(Missing {
            type_name: type_name::<T>(),
        })
    }

    /// Takes out the value that was given last.
    pub(crate) fn pop(&self) -> Option<Managed> {
        self.0.lock().pop()
    }
}

impl fmt::Debug for Values {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list()
            .entries(self.0.lock().iter().map(|managed| managed.type_name))
            .finish()
    }
}

/// The app manages no value of a type that was asked for.
#[derive(Clone, Copy, Debug)]
pub struct Missing {
    type_name: &'static str,
}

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
